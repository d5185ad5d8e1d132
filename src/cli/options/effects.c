#include "cli/options/effects.h"

#include "base/text.h"
#include "model/profile/rows.h"

/* What is said after the option's name, or NULL if it has its effect. */
static const char *find_complaint(const struct options *options, const char *name)
{
	const enum command_id command = options->command;
	const uint32_t by = options->display.breakdowns;
	const bool screen = options_want_screen(options);
	const bool folded = options->format == FORMAT_FOLDED;
	const bool svg = options->format == FORMAT_SVG;
	const bool openmetrics = options->format == FORMAT_OPENMETRICS;
	const bool files = options->live.backend == BACKEND_FILES;
	/* The first rule that applies to an option is the one told. */
	const struct {
		const char *options;
		bool applies;
		const char *complaint;
	} rules[] = {
		{ "sort reverse columns depth filter flat top all", folded,
		  "has no effect on folded stacks, which are all written; narrow them with CGROUP or --self" },
		{ "by", folded && (by & ~PROFILE_KINDS),
		  "has no effect on folded stacks; use -f json" },
		{ "sort reverse columns depth flat top all", svg,
		  "has no effect on a flame graph; narrow it with CGROUP or --self, and mark frames with --filter" },
		{ "by", svg && (by & ~PROFILE_KINDS),
		  "has no effect on a flame graph; use -f json" },
		{ "depth", command == COMMAND_DIFF && (by & KIND(BY_FUNCTION)),
		  "has no effect on a list of functions; narrow it with CGROUP or --self" },
		{ "sort reverse columns flat", openmetrics,
		  "has no effect on OpenMetrics, whose series are fixed; use -f json" },
		{ "columns by", command == COMMAND_SERVE && !options->record,
		  "adds nothing to /metrics, whose series are fixed; add --record DIR to keep it in recordings" },
		{ "command-lines", command == COMMAND_SERVE && !options->record,
		  "has no effect without recordings; add --record DIR" },
		{ "depth flat", command == COMMAND_PROFILE && options->format == FORMAT_TEXT,
		  "has no effect on a list of functions; use -f json, which lists cgroups too" },
		{ "sort reverse columns depth filter flat all",
		  command == COMMAND_WHY && options->format == FORMAT_TEXT,
		  "has no effect on the answer in text; use -f json, which lists the tree too" },
		{ "top",
		  command == COMMAND_WHY && options->format == FORMAT_TEXT &&
			  (options->display.cgroup || options->pid),
		  "has no effect on the answer for one cgroup; leave out CGROUP for the rankings" },
		{ "self",
		  command == COMMAND_WHY && options->format == FORMAT_TEXT &&
			  !options->display.cgroup && !options->pid,
		  "has no effect on the rankings, which are of each cgroup's own tasks; leave it out" },
		{ "all", command == COMMAND_PROFILE,
		  "has no effect on a profile, which has only what ran; leave it out" },
		{ "delay",
		  command == COMMAND_REPLAY && (options->total || folded || svg || openmetrics),
		  "has no effect on one report of the whole span; leave it out" },
		{ "by", screen && __builtin_popcount(by) > 1,
		  "opens only one view on the screen; give one value, or use -f text for them all" },
		{ "snapshot-dir", !screen,
		  "has no effect on reports, which take no keys; use -o FILE" },
		{ "color", !screen && options->color == COLOR_WHEN_ALWAYS,
		  "has no effect here, as only the interactive screen has colours; leave it out" },
		{ "verbose", command == COMMAND_REPLAY || command == COMMAND_DIFF,
		  "has no effect on recordings, for which no BPF is loaded; leave it out" },
		{ "force", text_equal(options->output, "-"),
		  "has no effect on standard output, which replaces no file; leave it out" },
		{ "max-cost", files,
		  "has no effect, as --backend files reads no counters; leave one out" },
		{ "no-sudo", !options->ssh, "has no effect without --ssh; leave it out" },
		{ "socket", options->no_share || (files && command != COMMAND_DOCTOR),
		  "has no effect, as --no-share and --backend files count alone; leave one out" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rules); i++)
		if (rules[i].applies && parse_has_word(rules[i].options, name))
			return rules[i].complaint;
	return NULL;
}

static bool is_stored(const struct options *options)
{
	return options->command == COMMAND_RECORD || options->record;
}

static uint32_t first_view(const struct options *options)
{
	/* Its rows are still cgroups. */
	if (options->command == COMMAND_DIFF && options->display.breakdowns == KIND(BY_TIME))
		return KIND(BY_CGROUP);
	return KIND(options->display.breakdowns ? __builtin_ctz(options->display.breakdowns)
						: BY_CGROUP);
}

/* The KIND()s of the rows that -c chooses columns for. */
static uint32_t rows_with_columns(const struct options *options)
{
	const uint32_t asked = options->display.breakdowns;
	uint32_t kinds = KIND(BY_CGROUP) | asked;

	if (options->command == COMMAND_PROFILE)
		return KIND(BY_FUNCTION) | (options->format == FORMAT_TEXT ? 0 : KIND(BY_CGROUP));
	if (options->format == FORMAT_CSV || options->command == COMMAND_DIFF)
		return first_view(options);
	if (options_want_screen(options))
		return UINT32_MAX;
	/* A recording has every view that is made from the same detail. */
	for (int by = 0; by < VIEW_COUNT && is_stored(options); by++)
		for (int other = 0; other < VIEW_COUNT; other++)
			if ((asked & KIND(by)) && views[other]->detail == views[by]->detail)
				kinds |= KIND(other);
	return kinds;
}

/* The KIND()s of the rows that --sort orders. In reports, some keep their own order. */
static uint32_t rows_with_order(const struct options *options)
{
	uint32_t kinds = KIND(BY_CGROUP);

	if (options->command == COMMAND_PROFILE)
		return KIND(BY_FUNCTION);
	if (options_want_screen(options) || options->command == COMMAND_DIFF)
		return first_view(options);
	for (int by = 0; by < VIEW_COUNT; by++)
		if (views[by]->usual_sort)
			kinds |= options->display.breakdowns & KIND(by);
	return kinds;
}

/* A name that is not in the catalog yet is an event's, or will be refused. */
static const struct column *find_column(const struct catalog *catalog, const char *name)
{
	return catalog_find(catalog, name, NULL) ?: catalog_find(catalog, "switches_per_s", NULL);
}

static const char *name_rows(uint32_t kinds)
{
	return views[__builtin_ctz(kinds)]->name;
}

static void check_column(const struct options *options, const char *name,
			 const struct column *column)
{
	const bool stored = is_stored(options);
	const uint32_t parts = options->display.breakdowns & view_kinds(ROWS_COUNTED);

	/* Every format has it beside the neighbours. */
	if (!strcmp(column->key, "verdict") && options_want_verdict(options))
		return;
	if (column->unit == UNIT_TREND && !options_want_screen(options) && !stored)
		error_log(
			"warning: --columns %s is drawn only on the interactive screen; leave it out",
			name);
	else if (column->unit == UNIT_TEXT && options->command == COMMAND_DIFF &&
		 !text_equal(column->key, "object"))
		error_log("warning: --columns %s is left out, as only figures are compared", name);
	else if (!(column->kinds & rows_with_columns(options)))
		error_log(
			"warning: --columns %s is left out, as it belongs to %s rows and there are none here; see --by in `cgperf --help`",
			name, name_rows(column->kinds));
	else if ((parts & ~column->kinds) && !stored && (column->kinds & KIND(BY_CGROUP)))
		error_log(
			"warning: --columns %s is measured only for cgroups%s, so the rows of --by %s lack it",
			name, column->kinds == KIND(BY_CGROUP) ? "" : " and tasks",
			name_rows(parts & ~column->kinds));
}

static void check_sort(const struct options *options, const struct column *column)
{
	if (column->unit == UNIT_TREND || !(column->kinds & rows_with_order(options)) ||
	    (column->unit == UNIT_TEXT && options->command == COMMAND_DIFF))
		error_log(
			"warning: --sort %s has no effect, as %s rows cannot be ordered by it; choose another column",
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
			error_log(
				"warning: --%s '%.80s' is replaced by the later '%.80s'; give it once",
				name, option->value, last->value);
	} else if (options->list_columns && strcmp(name, "list-columns") != 0) {
		error_log("warning: --%s has no effect beside --list-columns; leave one out", name);
	} else if (complaint) {
		error_log("warning: --%s %s", name, complaint);
	}
}

void option_effects_warn(const struct options *options, const given_list *given)
{
	vec_each(option, given)
		check_option(options, option, find_last(given, option->info));
	if (!options->list_columns && (options->display.columns || options->display.sort))
		check_columns(options);
}
