/*
 * Prints what completion needs from cgperf's tables, as a function that bash and zsh both read.
 * `_cgperf_table QUESTION` prints one answer a line: a word, or a word, a tab and its meaning.
 */
#include <stdio.h>

#include "backend/pmu/parse/event_parse.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/options/table.h"
#include "model/columns/columns.h"
#include "model/views/view.h"

static void begin_answer(const char *topic, const char *subject)
{
	printf("\t'%s%s') printf '%%s\\n'", topic, subject);
}

static void print_word(const char *word, const char *meaning)
{
	autofree char *quoted = meaning ? text_shell_word(meaning) : NULL;

	printf(" \\\n\t\t%s%s%s", word, quoted ? "$'\\t'" : "", quoted ?: "");
}

static void end_answer(void)
{
	puts(" ;;");
}

static void put_choices(const char *option, const char *const *names)
{
	begin_answer("values ", option);
	while (*names)
		print_word(*names++, NULL);
	end_answer();
}

static void put_commands(void)
{
	begin_answer("commands", "");
	for (int id = COMMAND_BROWSE + 1; id < COMMAND_COUNT; id++)
		print_word(commands[id].name, commands[id].help);
	end_answer();
}

static void put_options(int id)
{
	begin_answer("options ", commands[id].name);
	for (size_t i = 0; i < option_count; i++) {
		const struct option_info *info = &option_table[i];
		autofree char *name = xasprintf("--%s", info->name);
		autofree char *help = option_help(info, COMMAND_BROWSE);

		if (!(info->commands & FOR(id)))
			continue;
		print_word(name, help);
		if (info->letter)
			print_word((char[]){ '-', info->letter, '\0' }, help);
	}
	end_answer();
}

static void put_formats(const struct command *command)
{
	begin_answer("formats ", command->name);
	for (int format = 0; format_names[format]; format++)
		if (command->formats & FORMAT(format))
			print_word(format_names[format], NULL);
	end_answer();
}

static void put_operands(const struct command *command)
{
	int place = 0;

	while (place < command->most_files)
		printf("\t'operand %s %d') echo FILE ;;\n", command->name, place++);
	if (command->takes_cgroup)
		printf("\t'operand %s %d') echo CGROUP ;;\n", command->name, place);
	if (command->takes_child)
		printf("\t'child %s') echo yes ;;\n", command->name);
}

static void put_argument(const struct option_info *info)
{
	printf("\t'takes --%s'", info->name);
	if (info->letter)
		printf(" | 'takes -%c'", info->letter);
	printf(") echo '%s %s' ;;\n", info->name, info->argument);
}

static void put_columns(void)
{
	struct catalog catalog = { 0 };

	catalog_fill(&catalog, NULL);
	begin_answer("columns", "");
	vec_each(column, &catalog.columns)
		print_word(column->key, column->help);
	end_answer();
	catalog_clear(&catalog);
}

/* The linker puts this in the place of hint_offer(), to which each known event is shown. */
void offer_event(struct hint *hint, const char *name) __asm__("__wrap_hint_offer");

void offer_event(struct hint *hint UNUSED, const char *name)
{
	print_word(name, NULL);
}

static void put_events(void)
{
	begin_answer("values ", "events");
	event_hint_generic(NULL);
	end_answer();
}

int main(void)
{
	puts("_cgperf_table() {\n\tcase $1 in");
	put_commands();
	for (int id = 0; id < COMMAND_COUNT; id++) {
		put_options(id);
		put_formats(&commands[id]);
		put_operands(&commands[id]);
	}
	for (size_t i = 0; i < option_count; i++)
		if (option_table[i].argument)
			put_argument(&option_table[i]);
	put_columns();
	put_events();
	begin_answer("values ", "by");
	for (int by = 0; by < VIEW_COUNT; by++)
		print_word(views[by]->name, NULL);
	end_answer();
	put_choices("backend", backend_names);
	put_choices("color", color_names);
	puts("\tesac\n}");
	return fflush(stdout) || ferror(stdout);
}
