#include "cli/remote/script.h"

#include <langinfo.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/remote/relay.h"

/* A file on a noexec mount fails `test -x`. */
static const char make_directory[] =
	"directory=\n"
	"trap 'rm -rf \"$directory\"' EXIT\n"
	"trap exit HUP INT PIPE TERM\n"
	"for base in \"${TMPDIR:-/tmp}\" /var/tmp \"$HOME\" ''; do\n"
	"	[ \"$base\" ] || fail 'no directory there can hold a program; set TMPDIR on it'\n"
	"	directory=$(mktemp -d \"$base/cgperf.XXXXXX\" 2>/dev/null) || continue\n"
	"	program=$directory/cgperf\n"
	"	touch \"$program\" && chmod 700 \"$program\" && [ -x \"$program\" ] && break\n"
	"	rm -rf \"$directory\"\n"
	"done\n";

static const char find_program[] =
	"fits() {\n"
	"	[ \"$(\"$@\" " VIA_RELAY_OPTION " - -V 2>/dev/null </dev/null)\" = "
	"'cgperf " CGPERF_VERSION "' ]\n"
	"}\n"
	"if fits cgperf; then\n"
	"	program=$(command -v cgperf)\n"
	"else\n"
	"	printf '\\n" SCRIPT_NEEDS "%s\\n' \"$(uname -sm)\"\n"
	"	read -r size || exit\n"
	"	head -c \"$size\" >\"$program\" || fail \"cannot write $program; make room there\"\n"
	"	fits \"$program\" ||\n"
	"		fail 'the static file is of another version, or cannot run there; "
	"run `make static` again'\n"
	"fi\n";

/* The letters are those of enum privilege. */
static const char choose_privilege[] = "privilege=e sudo=\n"
				       "if [ \"$(id -u)\" = 0 ] || enough; then :\n"
				       "elif ! command -v sudo >/dev/null; then privilege=s\n"
				       "elif fits sudo -n \"$program\"; then sudo='sudo -n'\n"
				       "elif $can_ask; then privilege=p sudo=sudo\n"
				       "else privilege=t\n"
				       "fi\n";

/* The command's shell outlives it, to turn a signal into a status. */
static const char start_relay[] =
	"[ $privilege = p ] || redirect=\n"
	"printf '%s\\n' 'trap : INT QUIT' \"$locale\" \"sudo='$sudo' program=$(quote \"$program\")\" "
	"\"relay=$(quote \"$directory/relay\")\" \"$command $redirect\" exit "
	">\"$directory/" SCRIPT_COMMAND "\" ||\n"
	"	fail \"cannot write to $directory; make room there\"\n"
	"printf '\\n" SCRIPT_READY "%s%s\\n' $privilege \"$directory\"\n"
	"\"$program\" " RELAY_OPTION " \"$directory/relay\"\n"
	"exit\n";

static const char functions[] =
	"fail() { printf 'cgperf: %s: %s\\n' \"$host\" \"$1\" >&2; exit 1; }\n"
	"quote() { printf \"'%s'\" \"$(printf %s \"$1\" | sed \"s/'/'\\\\\\\\''/g\")\"; }\n";

static void write_word(FILE *stream, const char *before, const char *text)
{
	fprintf(stream, "%s'", before);
	for (; *text; text++)
		if (*text == '\'')
			fputs("'\\''", stream);
		else
			putc(*text, stream);
	putc('\'', stream);
}

char *script_quote(const char *text)
{
	char *word = NULL;
	size_t size = 0;
	FILE *stream = alloc_check(open_memstream(&word, &size));

	write_word(stream, "", text);
	fclose(stream);
	return word;
}

static char *make_command(const struct options *options)
{
	const char *no_color = getenv("NO_COLOR");
	char *command = NULL;
	size_t size = 0;
	FILE *stream = alloc_check(open_memstream(&command, &size));

	fputs("$sudo \"$program\" " VIA_RELAY_OPTION " \"$relay\"", stream);
	if (no_color && *no_color && options->color == COLOR_WHEN_AUTO)
		fputs(" --color never", stream);
	for (char *const *argument = options->arguments; *argument; argument++)
		write_word(stream, " ", *argument);
	fclose(stream);
	return command;
}

/* A shell function: whether the login needs no more privilege. Recordings need only be readable. */
static void write_enough(FILE *stream, const struct options *options)
{
	fprintf(stream, "enough() { %s", options->no_sudo || options->files[0] ? "true" : "false");
	for (size_t i = 0; i < ARRAY_SIZE(options->files) && !options->no_sudo; i++) {
		if (options->files[i] && strcmp(options->files[i], "-") != 0)
			write_word(stream, " && test -r ", options->files[i]);
	}
	fputs("; }\n", stream);
}

char *script_make(const struct options *options, bool can_ask)
{
	const bool utf8 = !strcmp(nl_langinfo(CODESET), "UTF-8");
	autofree char *command = make_command(options);
	char *script = NULL;
	size_t size = 0;
	FILE *stream = alloc_check(open_memstream(&script, &size));

	/* One compound command, so that the shell has read all of it before anything else is sent.
	 */
	write_word(stream, "{\nhost=", options->ssh);
	write_word(stream, " command=", command);
	/* The terminal is the user's, and the host may lack the user's locale. */
	write_word(stream, " locale=", utf8 ? "export LC_CTYPE=C.UTF-8" : "export LC_CTYPE=C");
	/* Through the terminal that sudo asks on, output for a pipe or a file would be changed. */
	write_word(stream,
		   " redirect=", isatty(STDOUT_FILENO) ? "" : ">\"$relay/" RELAY_STDOUT "\"");
	fprintf(stream, " can_ask=%s\n", can_ask ? "true" : "false");
	write_enough(stream, options);
	fprintf(stream, "%s%s%s%s%s}\n", functions, make_directory, find_program, choose_privilege,
		start_relay);
	fclose(stream);
	return script;
}
