/*
 * Copies Markdown from stdin to stdout, and makes each table that follows a line
 * "<!-- table: NAME -->" anew from cgperf's own table of that name.
 */
#include <error.h>
#include <stdio.h>

#include "cli/commands/commands.h"
#include "cli/options/table.h"
#include "model/columns/columns.h"
#include "ui/input/keys.h"

#define EVERY_COMMAND (FOR(COMMAND_COUNT) - 1)

static void put_text(const char *text)
{
	for (; *text; text++)
		printf("%s%c", strchr("|*<\\", *text) ? "\\" : "", *text);
}

static void put_commands(void)
{
	puts("| Command | Does |\n|---|---|");
	for (const struct command *each = commands; each < commands + COMMAND_COUNT; each++) {
		printf("| `cgperf %s%s[OPTION]...%s%s` | ", each->name, *each->name ? " " : "",
		       *each->operands ? " " : "", each->operands);
		put_text(each->help);
		puts(" |");
	}
}

static void put_takers(uint32_t takers)
{
	const char *separator = "";

	if ((takers & EVERY_COMMAND) == EVERY_COMMAND) {
		fputs("all", stdout);
		return;
	}
	for (int id = 0; id < COMMAND_COUNT; id++) {
		if (!(takers & FOR(id)))
			continue;
		printf("%s%s", separator, *commands[id].name ? commands[id].name : "cgperf");
		separator = ", ";
	}
}

static void put_options(void)
{
	puts("| Option | Meaning | Commands |\n|---|---|---|");
	for (const struct option_info *each = option_table; each < option_table + option_count;
	     each++) {
		autofree char *help = option_help(each, COMMAND_BROWSE);

		fputs("| ", stdout);
		if (each->letter)
			printf("`-%c`, ", each->letter);
		printf("`--%s%s", each->name, each->argument ? " " : "");
		put_text(each->argument ?: "");
		fputs("` | ", stdout);
		put_text(help);
		fputs(" | ", stdout);
		put_takers(each->commands);
		puts(" |");
	}
}

static void put_keys(void)
{
	const struct keymap map = keys_map();

	puts("| Keys | Action |\n|---|---|");
	for (size_t i = 0; i < map.len; i++) {
		autofree char *label = keys_help_label(&map, i);

		if (!map.at[i].help)
			continue;
		printf("| `%s` | ", label);
		put_text(map.at[i].help);
		puts(" |");
	}
}

static void put_columns(void)
{
	struct catalog catalog = { 0 };

	catalog_fill(&catalog, NULL);
	puts("| Column | Meaning | Title |\n|---|---|---|");
	vec_each(column, &catalog.columns) {
		printf("| `%s` | ", column->key);
		put_text(column->help);
		printf(" | %s |\n", column->title);
	}
	catalog_clear(&catalog);
}

static void put_warnings(void)
{
	puts("| Warning | Meaning |\n|---|---|");
	for (const struct warning_info *each = warning_table; each < warning_table + warning_count;
	     each++) {
		printf("| `%s` | ", each->code);
		put_text(each->meaning);
		if (each->remedy) {
			putchar(' ');
			put_text(each->remedy);
		}
		puts(" |");
	}
}

static void put_table(const char *name)
{
	static const struct {
		const char *name;
		void (*put)(void);
	} tables[] = {
		{ "commands", put_commands }, { "options", put_options },   { "keys", put_keys },
		{ "columns", put_columns },   { "warnings", put_warnings },
	};
	size_t i = 0;

	while (i < ARRAY_SIZE(tables) && strcmp(tables[i].name, name) != 0)
		i++;
	if (i == ARRAY_SIZE(tables))
		error(EXIT_FAILURE, 0,
		      "no table '%s'; use commands, options, keys, columns or warnings", name);
	else
		tables[i].put();
}

int main(void)
{
	autofree char *line = NULL;
	bool replacing = false;

	for (size_t size = 0; getline(&line, &size, stdin) > 0;) {
		char name[32];

		if (replacing && *line == '|')
			continue;
		fputs(line, stdout);
		replacing = sscanf(line, "<!-- table: %31s", name) == 1;
		if (replacing)
			put_table(name);
	}
	return fflush(stdout) || ferror(stdout);
}
