#include "cli/options/help.h"

#include <sys/param.h>

#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/options/table.h"

enum {
	LINE_WIDTH = 79,
	OPTION_WIDTH = 27,
};

static void print_usage(FILE *stream, const struct command *command)
{
	fprintf(stream, "  cgperf %s%s[OPTION]...%s%s\n      ", command->name,
		*command->name ? " " : "", *command->operands ? " " : "", command->operands);
	text_print_wrapped(stream, (int)strlen("      "), LINE_WIDTH, command->help);
}

static void print_option(FILE *stream, const struct option_info *info)
{
	autofree char *letter = info->letter ? xasprintf("-%c,", info->letter) : xstrdup("");
	autofree char *name = xasprintf("  %3s --%s %s", letter, info->name, info->argument ?: "");
	autofree char *help = option_help(info);

	fprintf(stream, "%-*s", OPTION_WIDTH, name);
	text_print_wrapped(stream, OPTION_WIDTH, LINE_WIDTH, help);
}

void help_print(FILE *stream, enum command_id command)
{
	const bool general = command == COMMAND_BROWSE;

	fputs("cgperf: top for the CPU's counters, by cgroup\n\nUsage:\n", stream);
	for (enum command_id id = 0; id < COMMAND_COUNT; id++)
		if (general || id == command)
			print_usage(stream, &commands[id]);
	fputs("\nOptions:\n", stream);
	for (size_t i = 0; i < option_count; i++)
		if (option_table[i].commands & FOR(command))
			print_option(stream, &option_table[i]);
	if (general)
		fputs("\nOptions of other commands (`cgperf COMMAND --help` has each one's):\n",
		      stream);
	for (size_t i = 0; general && i < option_count; i++)
		if (!(option_table[i].commands & FOR(command)))
			print_option(stream, &option_table[i]);
	if (commands[command].takes_cgroup)
		fputs("\nCGROUP is a path, a line of /proc/PID/cgroup, a unit, container or pod name, or\n"
		      "the start of a container id. Counters need root. In the browser, ? is help.\n",
		      stream);
	fputs("\nExit status: 0 done, 1 failed, 2 wrong usage, 3 --require not met.\n", stream);
	if (general || commands[command].takes_child)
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
