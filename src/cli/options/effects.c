#include "cli/options/effects.h"

#include <stdarg.h>

#include "base/text.h"

#define TASKS (KIND(BY_PROCESS) | KIND(BY_THREAD))
#define PARTS (TASKS | KIND(BY_CPU))

__attribute__((format(printf, 1, 2))) static void warn(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	autofree char *message = xvasprintf(format, arguments);

	va_end(arguments);
	autofree char *printable = text_printable(message);

	fprintf(stderr, "cgperf: warning: %s\n", printable);
}

static bool uses_screen(const struct options *options)
{
	return (options->command == COMMAND_BROWSE || options->command == COMMAND_REPLAY) &&
	       !options_want_reports(options);
}

static bool lacks_screen(const struct options *options)
{
	return !uses_screen(options);
}

static bool forces_color_without_screen(const struct options *options)
{
	return options->color == COLOR_WHEN_ALWAYS && !uses_screen(options);
}

static bool opens_several_views(const struct options *options)
{
	return uses_screen(options) && __builtin_popcount(options->display.breakdowns) > 1;
}

static bool writes_folded(const struct options *options)
{
	return options->format == FORMAT_FOLDED;
}

static bool folds_other_than_stacks(const struct options *options)
{
	return writes_folded(options) && (options->display.breakdowns & ~KIND(BY_FUNCTION));
}

static bool writes_openmetrics(const struct options *options)
{
	return options->format == FORMAT_OPENMETRICS;
}

static bool profiles(const struct options *options)
{
	return options->command == COMMAND_PROFILE;
}

static bool profiles_as_text(const struct options *options)
{
	return profiles(options) && options->format == FORMAT_TEXT;
}

static bool replays_total(const struct options *options)
{
	return options->command == COMMAND_REPLAY &&
	       (options->total || writes_folded(options) || writes_openmetrics(options));
}

static bool reads_recordings(const struct options *options)
{
	return options->command == COMMAND_REPLAY || options->command == COMMAND_DIFF;
}

static bool serves_without_recording(const struct options *options)
{
	return options->command == COMMAND_SERVE && !options->record;
}

static bool writes_to_stdout(const struct options *options)
{
	return options->output && text_equal(options->output, "-");
}

static bool uses_files_backend(const struct options *options)
{
	return options->live.backend == BACKEND_FILES;
}

static bool counts_alone(const struct options *options)
{
	return options->no_share ||
	       (uses_files_backend(options) && options->command != COMMAND_DOCTOR);
}

/* The first rule that applies to an option is the one told. */
static const struct rule {
	const char *options;
	bool (*applies)(const struct options *options);
	const char *complaint; /* follows the option's name */
} rules[] = {
	{ "sort reverse columns depth filter flat top all", writes_folded,
	  "has no effect on folded stacks, which are all written; narrow them with CGROUP or --self" },
	{ "by", folds_other_than_stacks, "has no effect on folded stacks; use -f json" },
	{ "sort reverse columns flat", writes_openmetrics,
	  "has no effect on OpenMetrics, whose series are fixed; use -f json" },
	{ "columns by", serves_without_recording,
	  "adds nothing to /metrics, whose series are fixed; add --record DIR to keep it in recordings" },
	{ "depth flat", profiles_as_text,
	  "has no effect on a list of functions; use -f json, which lists cgroups too" },
	{ "all", profiles, "has no effect on a profile, which has only what ran; leave it out" },
	{ "delay", replays_total, "has no effect on one report of the whole span; leave it out" },
	{ "by", opens_several_views,
	  "opens only one view on the screen; give one value, or use -f text for them all" },
	{ "snapshot-dir", lacks_screen,
	  "has no effect on reports, which take no keys; use -o FILE" },
	{ "color", forces_color_without_screen,
	  "has no effect here, as only the interactive screen has colours; leave it out" },
	{ "verbose", reads_recordings,
	  "has no effect on recordings, for which no BPF is loaded; leave it out" },
	{ "force", writes_to_stdout,
	  "has no effect on standard output, which replaces no file; leave it out" },
	{ "max-cost", uses_files_backend,
	  "has no effect, as --backend files reads no counters; leave one out" },
	{ "socket", counts_alone,
	  "has no effect, as --no-share and --backend files count alone; leave one out" },
};

static bool names_option(const struct rule *rule, const char *name)
{
	word_list words = parse_words(rule->options);
	bool named = false;

	vec_each(word, &words)
		named |= !strcmp(*word, name);
	parse_words_free(&words);
	return named;
}

static const char *find_complaint(const struct options *options, const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(rules); i++)
		if (names_option(&rules[i], name) && rules[i].applies(options))
			return rules[i].complaint;
	return NULL;
}

static uint32_t first_view(const struct options *options)
{
	return KIND(options->display.breakdowns ? __builtin_ctz(options->display.breakdowns)
						: BY_CGROUP);
}

/* The KIND()s of the rows that -c chooses columns for. */
static uint32_t rows_with_columns(const struct options *options)
{
	const uint32_t asked = options->display.breakdowns;

	if (profiles(options))
		return KIND(BY_FUNCTION) | (profiles_as_text(options) ? 0 : KIND(BY_CGROUP));
	if (options->format == FORMAT_CSV)
		return first_view(options);
	if (uses_screen(options))
		return UINT32_MAX;
	/* A recording of either has both. */
	if ((options->command == COMMAND_RECORD || options->record) && (asked & TASKS))
		return KIND(BY_CGROUP) | asked | TASKS;
	return KIND(BY_CGROUP) | asked;
}

/* The KIND()s of the rows that --sort orders. In reports, neighbours are always worst first. */
static uint32_t rows_with_order(const struct options *options)
{
	if (profiles(options))
		return KIND(BY_FUNCTION);
	if (uses_screen(options))
		return first_view(options);
	return KIND(BY_CGROUP) | (options->display.breakdowns & ~KIND(BY_NEIGHBOUR));
}

/* A name that is not in the catalog yet is an event's, or will be refused. */
static const struct column *find_column(const struct catalog *catalog, const char *name)
{
	return catalog_find(catalog, name, NULL) ?: catalog_find(catalog, "switches_per_s", NULL);
}

static const char *name_rows(uint32_t kinds)
{
	return breakdown_names[__builtin_ctz(kinds)];
}

static void check_column(const struct options *options, const char *name,
			 const struct column *column)
{
	const bool stored = options->command == COMMAND_RECORD || options->record;
	const uint32_t parts = options->display.breakdowns & PARTS;

	/* Every format has it beside the neighbours. */
	if (!strcmp(column->key, "verdict") && (options->display.breakdowns & KIND(BY_NEIGHBOUR)))
		return;
	if (column->unit == UNIT_TREND && !uses_screen(options) && !stored)
		warn("--columns %s is drawn only on the interactive screen; leave it out", name);
	else if (!(column->kinds & rows_with_columns(options)))
		warn("--columns %s is left out, as it belongs to %s rows and there are none here; see --by in `cgperf --help`",
		     name, name_rows(column->kinds));
	else if (parts && !stored && column->kinds == KIND(BY_CGROUP))
		warn("--columns %s is measured only for cgroups, so the rows of --by %s lack it",
		     name, name_rows(parts));
}

static void check_sort(const struct options *options, const struct column *column)
{
	if (column->unit == UNIT_TREND || !(column->kinds & rows_with_order(options)))
		warn("--sort %s has no effect, as %s rows cannot be ordered by it; choose another column",
		     options->display.sort, name_rows(rows_with_order(options)));
}

static void check_columns(const struct options *options)
{
	word_list names = parse_words(options->display.columns ?: "");
	struct catalog catalog = { 0 };

	catalog_fill(&catalog, NULL);
	if (!find_complaint(options, "columns"))
		vec_each(name, &names)
			check_column(options, *name, find_column(&catalog, *name));
	if (options->display.sort && !find_complaint(options, "sort"))
		check_sort(options, find_column(&catalog, options->display.sort));
	catalog_clear(&catalog);
	parse_words_free(&names);
}

static const struct given_option *find_last(const given_list *given, const struct option_info *info)
{
	const struct given_option *last = NULL;

	vec_each(option, given)
		if (option->info == info)
			last = option;
	return last;
}

static void check_option(const struct options *options, const struct given_option *option,
			 const struct given_option *last)
{
	const char *name = option->info->name;
	const char *complaint = find_complaint(options, name);

	if (option != last) {
		if (!option_accumulates(option->info) && !text_equal(option->value, last->value))
			warn("--%s '%.80s' is replaced by the later '%.80s'; give it once", name,
			     option->value, last->value);
	} else if (options->list_columns && strcmp(name, "list-columns") != 0) {
		warn("--%s has no effect beside --list-columns; leave one out", name);
	} else if (complaint) {
		warn("--%s %s", name, complaint);
	}
}

void option_effects_warn(const struct options *options, const given_list *given)
{
	vec_each(option, given)
		check_option(options, option, find_last(given, option->info));
	if (!options->list_columns && (options->display.columns || options->display.sort))
		check_columns(options);
}
