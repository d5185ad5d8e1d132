#include "cli/options/options.h"

#include <getopt.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/parse.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/options/effects.h"
#include "cli/remote/relay.h"
#include "model/views/view.h"

/* getopt_long() returns these for an operand, and this plus its index for a long option. */
enum {
	OPERAND = 1,
	FIRST_OPTION = 256
};

enum {
	DEFAULT_MAX_COST_PPM = 10000
};

struct parser {
	struct options *options;
	struct option *longs;
	char *shorts;
	given_list given;
	VEC(char *) operands;
};

static void describe_to_getopt(struct parser *parser)
{
	char *end = parser->shorts = xcalloc(2 * option_count + 3, 1);

	/* Operands in their place, and errors left to us. */
	end = stpcpy(end, "-:");
	parser->longs = xcalloc(option_count + 1, sizeof(*parser->longs));
	for (size_t i = 0; i < option_count; i++) {
		const struct option_info *info = &option_table[i];

		parser->longs[i] = (struct option){ info->name, info->argument != NULL, NULL,
						    FIRST_OPTION + (int)i };
		if (info->letter)
			*end++ = info->letter;
		if (info->letter && info->argument)
			*end++ = ':';
	}
}

static const struct option_info *find_option(int code)
{
	for (size_t i = 0; i < option_count; i++)
		if (code == FIRST_OPTION + (int)i || (code && code == option_table[i].letter))
			return &option_table[i];
	return NULL;
}

/* What perf's options are called here. */
static const struct {
	char letter;
	const char *name, *instead;
} perf_options[] = {
	{ 'I', "interval-print", "use -b -d 1s for a report each second" },
	{ 0, "interval-count", "use -n to stop after that many intervals" },
	{ 'x', "field-separator", "use -f csv" },
	{ 'j', "json-output", "use -f json" },
	{ 'G', "cgroup", "every cgroup is counted, and `cgperf CGROUP` starts at one" },
	{ 0, "for-each-cgroup",
	  "every cgroup is counted; narrow the rows with CGROUP or --filter" },
	{ 0, "bpf-counters", "cgperf counts with BPF by default, so leave it out" },
	{ 'A', "no-aggr", "use --by cpu" },
	{ 0, "per-thread", "use --by thread" },
	{ 'g', "call-graph", "`cgperf profile` always takes call stacks" },
};

static int refuse_option(int code, const char *typed, struct error *error)
{
	const struct option_info *info = find_option(optopt);
	autofree char *name = xstrndup(typed, strcspn(typed, "="));
	const char *nearest = "help", *bare = name + strspn(name, "-");

	if (info && code == ':')
		return error_usage(error, "--%s needs a value; give it a %s", info->name,
				   info->argument);
	if (info)
		return error_usage(error, "--%s takes no value; leave it out", info->name);
	for (size_t i = 0; i < ARRAY_SIZE(perf_options); i++) {
		if (optopt && optopt == perf_options[i].letter)
			return error_usage(error, "-%c is perf's option; %s", optopt,
					   perf_options[i].instead);
		if (!optopt && !strcmp(bare, perf_options[i].name))
			return error_usage(error, "--%s is perf's option; %s", bare,
					   perf_options[i].instead);
	}
	if (optopt)
		return error_usage(error, "unknown option '-%c'; see `cgperf --help`", optopt);
	for (size_t i = 0; i < option_count; i++)
		if (text_distance(bare, option_table[i].name) < text_distance(bare, nearest))
			nearest = option_table[i].name;
	return error_usage(
		error,
		"unknown option '%.80s'; the nearest is --%s, and `cgperf --help --all` has them all",
		name, nearest);
}

static int take_arguments(struct parser *parser, int argc, char **argv, struct error *error)
{
	optind = 0;
	for (int code;
	     (code = getopt_long(argc, argv, parser->shorts, parser->longs, NULL)) != -1;) {
		const struct option_info *info = find_option(code);

		if (code == OPERAND) {
			vec_push(&parser->operands, optarg);
			continue;
		}
		if (!info)
			return refuse_option(code, argv[optind - 1], error);
		autofree char *what = xasprintf("--%s", info->name);

		*vec_add(&parser->given) = (struct given_option){ info, optarg };
		if (info->take(parser->options, info, what, optarg, error))
			return -1;
	}
	if (optind < argc)
		parser->options->child = argv + optind;
	return 0;
}

/* Returns how many operands that took: a command's name wins over a cgroup's. */
static size_t take_command(struct parser *parser)
{
	for (int id = COMMAND_BROWSE + 1; id < COMMAND_COUNT && parser->operands.len; id++) {
		if (text_same_word(parser->operands.at[0], commands[id].name)) {
			parser->options->command = id;
			return 1;
		}
	}
	return 0;
}

static bool is_relative(const char *path)
{
	const size_t dots = strspn(path, ".");

	return dots && dots <= 2 && (!path[dots] || path[dots] == '/');
}

static bool is_cgroup_mount(const struct statfs *mount)
{
	return mount->f_type == CGROUP_SUPER_MAGIC || mount->f_type == CGROUP2_SUPER_MAGIC;
}

/* Two spans need only one recording, so what follows it is a CGROUP unless it could be another. */
static bool is_second_recording(const struct options *options, const char *typed, bool last)
{
	struct statfs mount;

	if (!last || !options->before || !options->after || !strcmp(typed, "-"))
		return true;
	return strcmp(typed, "/") != 0 && !statfs(typed, &mount) && !is_cgroup_mount(&mount);
}

static int take_cgroup(struct options *options, const char *typed, struct error *error)
{
	autofree char *word = text_trim(typed);
	struct statfs mount;

	options->live.cgroup = options->display.cgroup = typed;
	if (strchr(word, '\n'))
		return error_usage(error,
				   "CGROUP has several lines; give one of them, or use --pid");
	if (!is_relative(word))
		return 0;
	if (commands[options->command].least_files || statfs(word, &mount) ||
	    !is_cgroup_mount(&mount))
		return error_usage(
			error,
			"'%.80s' leads to no cgroup from here; give a name, or a path from /",
			word);
	options->live.cgroup = options->display.cgroup =
		vec_push(&options->joined, realpath(word, NULL) ?: xstrdup(word));
	return 0;
}

static int take_operands(struct parser *parser, size_t next, const char *usage, struct error *error)
{
	struct options *options = parser->options;
	const struct command *command = &commands[options->command];
	int files = 0;

	while (!command->takes_child && options->child && *options->child)
		vec_push(&parser->operands, *options->child++);
	if (!command->takes_child)
		options->child = NULL;
	while (files < command->most_files && next < parser->operands.len &&
	       (!files || is_second_recording(options, parser->operands.at[next],
					      next + 1 == parser->operands.len)))
		options->files[files++] = parser->operands.at[next++];
	if (command->takes_cgroup && next < parser->operands.len &&
	    take_cgroup(options, parser->operands.at[next++], error))
		return -1;
	if (next < parser->operands.len)
		return error_usage(error, "unexpected argument '%.80s'; use: %s",
				   parser->operands.at[next], usage);
	if (files < command->least_files)
		return error_usage(error, "no recording was named; use: %s", usage);
	if (options->command == COMMAND_STAT && !options->child)
		return error_usage(error, "there is no COMMAND after '--'; use: %s", usage);
	return 0;
}

static int choose_format(struct options *options, struct error *error)
{
	const char *names[FORMAT_COUNT + 1] = { 0 };
	enum output_format formats[ARRAY_SIZE(names)];
	size_t count = 0;

	for (enum output_format format = 0; format_names[format]; format++) {
		if (commands[options->command].formats & FORMAT(format)) {
			formats[count] = format;
			names[count++] = format_names[format];
		}
	}
	const int chosen = parse_choice("--format", options->format_typed, names, error);

	if (chosen < 0)
		return -1;
	options->format = formats[chosen];
	return 0;
}

static int check_command_line(struct parser *parser, size_t taken, struct error *error)
{
	struct options *options = parser->options;
	const struct command *command = &commands[options->command];
	autofree char *called = xasprintf("cgperf%s%s", *command->name ? " " : "", command->name);
	autofree char *usage = xasprintf("%s [OPTION]... %s", called, command->operands);

	if (take_operands(parser, taken, usage, error))
		return -1;
	vec_each(given, &parser->given)
		if (!(given->info->commands & FOR(options->command)))
			return error_usage(error, "--%s is not an option of `%s`; see `%s --help`",
					   given->info->name, called, called);
	if (options->off_cpu && options->live.events)
		return error_usage(error,
				   "--off-cpu measures time blocked, not an event; leave out -e");
	if (options->format_typed && choose_format(options, error))
		return -1;
	if (!options->format_typed && (command->formats & FORMAT(FORMAT_SVG)) &&
	    !strcasecmp(strrchr(options->output ?: "", '.') ?: "", ".svg"))
		options->format = FORMAT_SVG;
	if (options->command == COMMAND_DIFF && options->format == FORMAT_SVG)
		options->display.breakdowns |= KIND(BY_FUNCTION);
	if (options->command == COMMAND_DIFF &&
	    (options->display.breakdowns & ~KIND(BY_FUNCTION)) &&
	    options->display.breakdowns != KIND(BY_TIME))
		return error_usage(
			error,
			"diff cannot compare those rows; give --by cgroup, function or time");
	if (options->format == FORMAT_CSV && __builtin_popcount(options->display.breakdowns) > 1)
		return error_usage(
			error, "CSV holds one kind of record; give --by one value, or use -f json");
	if (options->pid && options->display.cgroup)
		return error_usage(error,
				   "--pid and CGROUP both choose the cgroup; give one of them");
	return 0;
}

static bool keeps_counting(const struct options *options)
{
	if (options->command == COMMAND_BROWSE)
		return !options_want_reports(options) || options_want_many(options);
	return options->command == COMMAND_RECORD || options->command == COMMAND_SERVE;
}

int options_parse(struct options *options, int argc, char **argv, struct error *error)
{
	struct parser parser = { .options = options };

	*options = (struct options){ .delay_ns = NS_PER_S, .display.depth = DEPTH_UNLIMITED };
	getrlimit(RLIMIT_NOFILE, &options->files_limit);
	if (argc > 2 && !strcmp(argv[1], VIA_RELAY_OPTION)) {
		options->relay = argv[2];
		argc -= 2;
		argv += 2;
	}
	options->arguments = argv + 1;
	describe_to_getopt(&parser);
	int result = take_arguments(&parser, argc, argv, error);
	const size_t taken = take_command(&parser);

	if (!result && !options->help && !options->version && !options->list_columns)
		result = check_command_line(&parser, taken, error);
	if (!options->live.max_cost_given && keeps_counting(options))
		options->live.max_cost_ppm = DEFAULT_MAX_COST_PPM;
	/* With --ssh, both ends parse the same words, and the near one warns. */
	if (!result && !options->help && !options->version && !(options->ssh && options->relay))
		option_effects_warn(options, &parser.given);
	free(parser.longs);
	free(parser.shorts);
	vec_free(&parser.given);
	vec_free(&parser.operands);
	return result;
}

void options_clear(struct options *options)
{
	vec_each(text, &options->joined)
		free(*text);
	vec_free(&options->joined);
	vec_free(&options->live.cpus);
}

bool options_want_reports(const struct options *options)
{
	return options->format_typed || options->output || options->batch || options->iterations ||
	       options->duration_ns || options->total || !isatty(STDOUT_FILENO);
}

bool options_want_screen(const struct options *options)
{
	return (options->command == COMMAND_BROWSE || options->command == COMMAND_REPLAY) &&
	       !options_want_reports(options);
}

bool options_want_many(const struct options *options)
{
	return options->batch || options->duration_ns || options->iterations > 1;
}

bool options_want_verdict(const struct options *options)
{
	for (int by = 0; by < VIEW_COUNT; by++)
		if ((options->display.breakdowns & KIND(by)) && views[by]->verdict)
			return true;
	return false;
}

bool options_want_stacks(const struct options *options)
{
	return options->format == FORMAT_FOLDED || options->format == FORMAT_SVG;
}
