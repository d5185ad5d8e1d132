#include "cli/options/help.h"

#include <sys/param.h>

#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/options/table.h"

enum {
	LINE_WIDTH = 79,
	OPTION_WIDTH = 27,
};

/* Plain --help gives only these, so that it fits on two screens. */
static const char *const common_options[] = { "delay",	"batch", "iterations", "format",
					      "output", "sort",	 "columns",    "list-columns",
					      "by",	"flat",	 "top",	       "pid",
					      "events", "ssh",	 "version",    NULL };

static bool is_common(const struct option_info *info)
{
	for (const char *const *name = common_options; *name; name++)
		if (!strcmp(*name, info->name))
			return true;
	return false;
}

static void print_option(FILE *stream, const struct option_info *info, enum command_id command)
{
	autofree char *letter = info->letter ? xasprintf("-%c,", info->letter) : xstrdup("");
	autofree char *name = xasprintf("  %3s --%s %s", letter, info->name, info->argument ?: "");
	autofree char *help = option_help(info, command);

	fprintf(stream, "%-*s", OPTION_WIDTH, name);
	text_print_wrapped(stream, OPTION_WIDTH, LINE_WIDTH, help);
}

void help_print(FILE *stream, enum command_id id, bool all)
{
	const struct command *command = &commands[id];
	const bool general = id == COMMAND_BROWSE, brief = general && !all;

	fprintf(stream,
		"cgperf: top for the CPU's counters, by cgroup\n\n"
		"Usage: cgperf %s%s[OPTION]...%s%s\n  ",
		command->name, general ? "" : " ", *command->operands ? " " : "",
		command->operands);
	text_print_wrapped(stream, (int)strlen("  "), LINE_WIDTH, command->help);
	fprintf(stream, "\nExamples:\n%s", command->examples);
	if (general)
		fputs("\nCommands, each with its own --help:\n", stream);
	for (int each = COMMAND_BROWSE + 1; general && each < COMMAND_COUNT; each++)
		fprintf(stream, "  cgperf %-*s%s\n", OPTION_WIDTH - (int)strlen("  cgperf "),
			commands[each].name, commands[each].summary);
	fputs(brief ? "\nCommon options (`cgperf --help --all` and `man cgperf` have the rest):\n"
		    : "\nOptions:\n",
	      stream);
	for (size_t i = 0; i < option_count; i++)
		if (brief ? is_common(&option_table[i]) : option_table[i].commands & FOR(id))
			print_option(stream, &option_table[i], id);
	if (general && all)
		fputs("\nOptions of other commands:\n", stream);
	for (size_t i = 0; general && all && i < option_count; i++)
		if (!(option_table[i].commands & FOR(id)))
			print_option(stream, &option_table[i], id);
	if (command->takes_cgroup)
		fputs("\nCGROUP is a path, a line of /proc/PID/cgroup, a unit, container or pod name, or\n"
		      "the start of a container id. Counters need root. On the screen, ? is help.\n",
		      stream);
	if (brief)
		return;
	fputs("\nExit status: 0 done, 1 failed, 2 wrong usage, 3 --require not met.\n", stream);
	if (general || command->takes_child)
		fputs("With a COMMAND: its status; 125 if cgperf failed, 126 or 127 if it did not run.\n",
		      stream);
}

void help_list_columns(FILE *stream)
{
	struct catalog catalog = { 0 };
	int width = 0;

	catalog_fill(&catalog, NULL);
	vec_each(column, &catalog.columns)
		width = MAX(width, (int)strlen(column->key) + 2);
	vec_each(column, &catalog.columns) {
		fprintf(stream, "%-*s", width, column->key);
		text_print_wrapped(stream, width, LINE_WIDTH, column->help);
	}
	fputs("\nAn event added by -e has NAME_per_s and NAME_pki, with '_' for '-' and ':'.\n",
	      stream);
	catalog_clear(&catalog);
}
