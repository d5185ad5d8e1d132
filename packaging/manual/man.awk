# Turns docs/reference/manual.md into cgperf(1). It knows headings, paragraphs, `code`, links, fenced
# blocks, and tables, whose rows become tagged paragraphs. Takes -v version=… -v date=….

function roff(text,    out, c, i, code) {
	out = "\\&"
	for (i = 1; i <= length(text); i++) {
		c = substr(text, i, 1)
		if (c == "`" && !fenced) {
			code = !code
			out = out (code ? "\\fB" : "\\fR")
			continue
		}
		if (c == "\\" && !code && !fenced)
			c = substr(text, ++i, 1)
		out = out (c in glyph ? glyph[c] : c)
	}
	return out
}

# [TITLE](PAGE.md) becomes the path of that page in share/doc/cgperf.
function unlinked(text,    link) {
	while (match(text, /\[[^]]*\]\([^)]*\)/)) {
		link = substr(text, RSTART, RLENGTH - 1)
		sub(/.*\(/, "", link)
		sub(/#.*/, "", link)
		if (!sub(/^\.\.\//, "", link))
			link = "reference/" link
		text = substr(text, 1, RSTART - 1) link substr(text, RSTART + RLENGTH)
	}
	return text
}

function row(line,    cell, count, i) {
	count = split(substr(line, 3, length(line) - 4), cell, / \| /)
	if (!rows++) {
		for (i = 1; i <= count; i++)
			heading[i] = cell[i]
		return
	}
	gsub(/\\\|/, "|", cell[1])
	print ".TP\n" roff(cell[1]) "\n" roff(unlinked(cell[2]))
	for (i = 3; i <= count; i++)
		print ".br\n" roff(heading[i] ": " cell[i])
}

BEGIN {
	glyph["\\"] = "\\e"; glyph["-"] = "\\-"; glyph["'"] = "\\(aq"; glyph["~"] = "\\(ti"
	print ".TH CGPERF 1 " date " \"cgperf " version "\" \"User Commands\"\n.nh\n.ad l"
	print ".SH NAME\ncgperf \\- top for the CPU's counters, by cgroup"
	print ".SH SYNOPSIS\n.B cgperf\n.RI [ COMMAND \"] [\" OPTION \"]... [\" CGROUP ]"
}

/^```/ { fenced = !fenced; print fenced ? ".PP\n.RS 4\n.EX" : ".EE\n.RE"; next }
fenced { print roff($0); next }
/^# / { print ".SH DESCRIPTION"; fresh = 0; opened = 1; next }
/^## / { print ".SH " toupper(substr($0, 4)); opened = 1; next }
/^<!--/ || /^\|-/ { next }
/^$/ { fresh = 1; rows = 0; next }
/^\|/ { row($0); opened = 0; next }
{
	if (fresh && !opened)
		print ".PP"
	fresh = opened = 0
	print roff(unlinked($0))
}
