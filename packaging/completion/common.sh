# shellcheck shell=bash disable=SC2034
# What may come next on cgperf's command line, in the language that bash and zsh share.
# A cgroup's name is untrusted: it is only ever printed and compared, never expanded.

# The mount point of each cgroup tree, then its kind, and its options.
_cgperf_mounts() {
	awk '$3 == "cgroup2" || $3 == "cgroup" { print $2, $3, $4 }' /proc/self/mounts
}

_cgperf_hierarchies() {
	_cgperf_mounts | awk '
		NR == FNR { known[$1]; next }
		$2 == "cgroup2" { print "unified"; next }
		{ for (i = split($3, each, ","); i; i--) if (each[i] in known) print each[i] }
	' /proc/cgroups - 2>/dev/null
}

# The cgroups beside the one that $1 begins, in any tree, written as $1 is; and services by name.
_cgperf_cgroups() {
	local above=${1%"${1##*/}"} mount
	if [[ $above == /sys/* ]]; then
		echo
	else
		_cgperf_mounts | cut -d ' ' -f 1
	fi | while read -r mount; do
		find "$mount/$above" -mindepth 1 -maxdepth 1 -type d -printf '%f/\n' 2>/dev/null
		if [[ -n $1 && -z $above ]]; then
			find "$mount" -mindepth 2 -maxdepth 3 -type d -name '*.service' -printf '%f\n' 2>/dev/null
		fi
	done | LC_ALL=C sort -u | while IFS= LC_ALL=C read -r mount; do
		printf '%s\n' "$above$mount"
	done
}

# The name and placeholder of the option in $1, if the next word is its value.
_cgperf_awaited() {
	local word=$1
	# Flags can share a word, as in -bn.
	while [[ $word == -[!-]?* && -z $(_cgperf_table "takes ${word:0:2}") ]]; do
		word=-${word:2}
	done
	_cgperf_table "takes $word"
}

# Reads the words before the cursor into the caller's subcommand, awaited, operands and child.
_cgperf_read() {
	local word place=0
	for word in "$@"; do
		place=$((place + 1))
		if [[ -n $awaited ]]; then
			awaited=
		elif [[ $word == -- && -n $(_cgperf_table "child $subcommand") ]]; then
			child=$place
			return
		elif [[ $word == -?* ]]; then
			awaited=$(_cgperf_awaited "$word")
		elif [[ $operands$subcommand == 0 && -n $(_cgperf_table "options $word") ]]; then
			subcommand=$word
		else
			operands=$((operands + 1))
		fi
	done
}

_cgperf_value() {
	case $awaited in
	*\ FILE | *\ PATH) kind=files ;;
	*\ DIR) kind=directories ;;
	*\ PID) kind=pids ;;
	format\ *) offers=$(_cgperf_table "formats $subcommand") ;;
	hierarchy\ *) offers=$(_cgperf_hierarchies) ;;
	sort\ * | columns\ * | require\ *) offers=$(_cgperf_table columns) ;;
	*) offers=$(_cgperf_table "values ${awaited% *}") ;;
	esac
	if [[ $awaited == *\ LIST || $awaited == by\ * ]]; then
		lead=$lead${current%"${current##*[,+=]}"}
		current=${current##*[,+=]}
	fi
}

_cgperf_operand() {
	case $(_cgperf_table "operand $subcommand $operands") in
	FILE) kind=files ;;
	CGROUP) kind=cgroups ;;
	esac
	[[ $operands$subcommand != 0 ]] || offers=$(_cgperf_table commands)
}

# Given the words before the cursor, and the caller's `current`, sets the caller's
#   child    the number of words up to "--", if a COMMAND follows it
#   lead     the start of the current word that stays, which is taken off `current`
#   offers   lines from the table
#   kind     files, directories, pids or cgroups, if those are offered too
_cgperf_expect() {
	local subcommand='' awaited='' operands=0
	_cgperf_read "$@"
	[[ -z $child ]] || return 0
	if [[ -z $awaited && $current == --*=* ]]; then
		awaited=$(_cgperf_awaited "${current%%=*}")
		lead=${current%%=*}=
		current=${current#*=}
		[[ -z $awaited ]] || _cgperf_value
	elif [[ -n $awaited ]]; then
		_cgperf_value
	elif [[ $current == -* ]]; then
		offers=$(_cgperf_table "options $subcommand")
	else
		_cgperf_operand
	fi
}
