#include "model/comparison/comparison.h"

#include <assert.h>
#include <math.h>

#include "base/parse.h"
#include "base/text.h"
#include "model/profile/rows.h"

const char *const side_names[SIDE_COUNT] = { "before", "after" };
const char *const outcome_names[OUTCOME_COUNT] = { "path", "workload", "appeared", "vanished",
						   "unrecorded" };

static bool differ(const char *a, const char *b)
{
	return strcmp(a ?: "", b ?: "") != 0;
}

static void note_differences(struct sample *notes, const struct sample *before,
			     const struct sample *after)
{
	const struct env *a = before->env, *b = after->env;
	bool same_events =
		a->event_count == b->event_count && !differ(a->cache_level, b->cache_level);

	for (int i = 0; same_events && i < a->event_count; i++) {
		const int match = env_find_event(b, a->events[i].name);

		same_events = match >= 0 && !differ(a->events[i].spec, b->events[match].spec);
	}
	if (differ(a->host, b->host) || differ(a->cpu_model, b->cpu_model))
		sample_warn(notes, "hosts_differ",
			    "the hosts differ: %s (%s) before, %s (%s) after", a->host,
			    a->cpu_model, b->host, b->cpu_model);
	if (!same_events)
		sample_warn(notes, "events_differ",
			    "the events differ; a change is given only where both sides counted "
			    "the same thing");
	if (differ(a->hierarchy, b->hierarchy))
		sample_warn(notes, "trees_differ", "the trees differ: %s before, %s after",
			    a->hierarchy, b->hierarchy);
	if (before->cpu_count != after->cpu_count)
		sample_warn(notes, "cpus_differ", "%u CPUs were counted before, and %u after",
			    before->cpu_count, after->cpu_count);
}

struct metric_input comparison_input(const struct comparison *comparison, const struct pair *pair,
				     enum side side)
{
	const struct pair_side *cgroups = &pair->sides[side];
	struct metric_input input = rollup_input(comparison->rollups[side], &cgroups->counts);

	if (cgroups->blind || !cgroups->nodes.len)
		input.interval_ns = 0;
	return input;
}

static void sum_side(const struct comparison *comparison, struct pair *pair, enum side side)
{
	struct pair_side *cgroups = &pair->sides[side];

	vec_each(node, &cgroups->nodes) {
		const struct metric_input own =
			rollup_input_of(comparison->rollups[side], *node, comparison->self);

		counts_add(&cgroups->counts, own.counts);
		cgroups->blind |= !own.interval_ns;
		if (comparison_has_budget(comparison, pair, side)) {
			const struct budget budget =
				rollup_budget(comparison->rollups[side], *node, comparison->self);

			budget_add(&cgroups->budget, &budget);
		}
	}
}

bool comparison_has_budget(const struct comparison *comparison, const struct pair *pair,
			   enum side side)
{
	return (comparison->rollups[side]->sample->details & DETAIL_BUDGET) &&
	       pair->sides[side].nodes.len && !pair->sides[side].blind;
}

/* In threads, so that spans may differ in length. */
static double measure_loss(const struct comparison *comparison, const struct pair *pair,
			   enum side side)
{
	const struct spent spent = spent_of(&pair->sides[side].budget);

	return spent_ns(&spent, LOST_PARTS) /
	       (double)comparison->rollups[side]->sample->interval_ns;
}

double comparison_value(const struct comparison *comparison, const struct pair *pair,
			const struct measure *measure, enum side side)
{
	const struct column *column = measure->sides[side];
	const struct pair_side *cgroups = &pair->sides[side];

	if (!column)
		return NAN;
	if (pair->function) {
		const struct row before = profile_row_before(pair->function);

		return column_value(column, side == SIDE_BEFORE ? &before : pair->function);
	}
	if (column->of_metric && !column->value) {
		const struct metric_input input = comparison_input(comparison, pair, side);

		return metric_value(&input, column->metric);
	}
	/* Only counts and budgets add up over replicas, as they do over a process's threads. */
	const bool of_budget = column->details == DETAIL_BUDGET &&
			       (column->kinds & KIND(BY_PROCESS)) &&
			       comparison_has_budget(comparison, pair, side);

	if (cgroups->nodes.len != 1 && !of_budget)
		return NAN;
	struct row row =
		table_cgroup_row(comparison->rollups[side], cgroups->nodes.at[0], comparison->self);

	row.budget = of_budget ? &cgroups->budget : NULL;
	return column_value(column, &row);
}

double comparison_change(const struct comparison *comparison, const struct pair *pair,
			 const struct measure *measure)
{
	const double before = comparison_value(comparison, pair, measure, SIDE_BEFORE);
	const double after = comparison_value(comparison, pair, measure, SIDE_AFTER);
	/* What did not exist used no CPU, though it had no IPC. */
	const bool of_cpu = measure->column->of_metric && measure->column->metric == METRIC_CPU_PCT;

	if (of_cpu && pair->outcome == OUTCOME_APPEARED)
		return after;
	if (of_cpu && pair->outcome == OUTCOME_VANISHED)
		return 0 - before;
	return measure->alike && isfinite(before) && isfinite(after) ? after - before : NAN;
}

static int find_measure(const struct comparison *comparison, const char *name,
			struct measure *measure, struct error *error)
{
	const struct model *before = comparison->rollups[SIDE_BEFORE]->model;
	const struct model *after = comparison->rollups[SIDE_AFTER]->model;

	measure->column = catalog_find(&after->catalog, name, NULL)
				  ?: catalog_find(&before->catalog, name, error);
	if (!measure->column)
		return -1;
	const struct column *then = catalog_find(&before->catalog, measure->column->key, NULL);
	const struct column *now = catalog_find(&after->catalog, measure->column->key, NULL);

	measure->sides[SIDE_BEFORE] = then;
	measure->sides[SIDE_AFTER] = now;
	measure->alike = then && now &&
			 (!now->of_metric ||
			  metric_alike(before->metrics, then->metric, after->metrics, now->metric));
	return 0;
}

static bool is_figure(const struct comparison *comparison, const struct column *column)
{
	return column->unit >= UNIT_TENTHS && (column->kinds & KIND(comparison->by));
}

static void add_measure(measure_list *measures, const struct measure *measure)
{
	vec_each(listed, measures)
		if (listed->column == measure->column)
			return;
	vec_push(measures, *measure);
}

int comparison_pick(const struct comparison *comparison, const char *names, measure_list *measures,
		    struct error *error)
{
	word_list words = parse_words(names);
	int result = 0;

	for (size_t i = 0; i < words.len && !result; i++) {
		struct measure measure;

		result = find_measure(comparison, words.at[i], &measure, error);
		if (!result && is_figure(comparison, measure.column))
			add_measure(measures, &measure);
	}
	parse_words_free(&words);
	return result;
}

measure_list comparison_measures(const struct comparison *comparison)
{
	measure_list measures = { 0 };

	vec_each(measure, &comparison->usual)
		add_measure(&measures, measure);
	vec_each(measure, &comparison->chosen)
		add_measure(&measures, measure);
	return measures;
}

static bool pair_matches(const struct pair *pair, const char *filter)
{
	if (!filter)
		return true;
	for (int side = 0; side < SIDE_COUNT; side++)
		vec_each(node, &pair->sides[side].nodes) {
			autofree char *path = node_path(*node);

			if (strcasestr(path, filter) || strcasestr(node_title(*node), filter))
				return true;
		}
	autofree char *name = comparison_name(pair);

	return strcasestr(name, filter);
}

/* What was not measured comes last, either way round. */
static int compare_changes(const void *left, const void *right, void *reverse)
{
	const struct pair *a = left, *b = right;
	const double x = a->order, y = b->order;
	const int order = *(const bool *)reverse ? COMPARE(x, y) : COMPARE(y, x);

	return COMPARE(!!isnan(x), !!isnan(y)) ?: order ?: COMPARE(a->rank, b->rank);
}

static void pair_clear(struct pair *pair)
{
	for (int side = 0; side < SIDE_COUNT; side++)
		vec_free(&pair->sides[side].nodes);
}

static void select_pairs(struct comparison *comparison, const struct display_options *display,
			 const struct measure *sort)
{
	autofree char *filter = table_clean_filter(
		display->filter, comparison->rollups[SIDE_AFTER]->sample->env->mount);
	bool reverse = display->reverse;
	size_t kept = 0;

	vec_each(pair, &comparison->pairs) {
		for (int side = 0; side < SIDE_COUNT; side++)
			sum_side(comparison, pair, side);
		pair->order = sort->column->unit == UNIT_NAME
				      ? -(double)pair->rank
				      : fabs(comparison_change(comparison, pair, sort));
		if (comparison->budgets && !display->sort)
			pair->order = pair->outcome == OUTCOME_UNRECORDED
					      ? NAN
					      : fabs(measure_loss(comparison, pair, SIDE_AFTER) -
						     measure_loss(comparison, pair, SIDE_BEFORE));
	}
	if (comparison->pairs.len)
		qsort_r(comparison->pairs.at, comparison->pairs.len, sizeof(struct pair),
			compare_changes, &reverse);
	vec_each(pair, &comparison->pairs) {
		const bool worth_listing = pair->function || pair->outcome == OUTCOME_APPEARED ||
					   pair->outcome == OUTCOME_VANISHED ||
					   pair->sides[SIDE_BEFORE].counts.cpu_ns ||
					   pair->sides[SIDE_AFTER].counts.cpu_ns ||
					   measure_loss(comparison, pair, SIDE_BEFORE) > 0 ||
					   measure_loss(comparison, pair, SIDE_AFTER) > 0;

		if ((!display->top || kept < display->top) && worth_listing &&
		    pair_matches(pair, filter))
			comparison->pairs.at[kept++] = *pair;
		else
			pair_clear(pair);
	}
	comparison->pairs.len = kept;
}

int comparison_make(struct comparison *comparison, const struct rollup *before,
		    const struct rollup *after, const struct display_options *display,
		    struct error *error)
{
	const bool functions = display->breakdowns & KIND(BY_FUNCTION);
	struct measure sort = { 0 };

	*comparison = (struct comparison){
		{ before, after },	   .by = functions ? BY_FUNCTION : BY_CGROUP,
		.self = display->self,	   .budgets = display->breakdowns & KIND(BY_TIME),
		.filter = display->filter, .sort = display->sort
	};
	comparison_pick(comparison,
			functions ? "self_per_s,total_per_s,self_pct,total_pct"
				  : "cpu_pct,ipc,miss_pct,mpki",
			&comparison->usual, NULL);
	for (int side = 0; side < SIDE_COUNT; side++) {
		const bool has_budget = comparison->rollups[side]->sample->details & DETAIL_BUDGET;

		if (has_budget)
			comparison_pick(comparison, "lost_pct", &comparison->usual, NULL);
		else if (comparison->budgets)
			return error_set(
				error,
				"the side %s has no time budget, or not throughout; record it without --no-budget or -C",
				side_names[side]);
	}
	vec_each(column, &after->model->catalog.columns)
		if (comparison->budgets && (column->sets & IN_SET(SET_TIME)) &&
		    column->details == DETAIL_BUDGET)
			comparison_pick(comparison, column->key, &comparison->usual, NULL);
	vec_each(measure, &comparison->usual)
		if (display->columns_added)
			add_measure(&comparison->chosen, measure);
	if (comparison_pick(comparison, display->columns ?: "", &comparison->chosen, error) ||
	    (display->sort && find_measure(comparison, display->sort, &sort, error)) ||
	    (display->cgroup && comparison_find_roots(comparison, display->cgroup, error)))
		return -1;
	if (!sort.column || (sort.column->unit != UNIT_NAME && !is_figure(comparison, sort.column)))
		sort = comparison->usual.at[0];
	note_differences(&comparison->notes, before->sample, after->sample);
	if (!functions)
		comparison_match(comparison, display->depth);
	else if (comparison_match_functions(comparison, error))
		return -1;
	select_pairs(comparison, display, &sort);
	return 0;
}

void comparison_clear(struct comparison *comparison)
{
	vec_each(pair, &comparison->pairs)
		pair_clear(pair);
	vec_free(&comparison->pairs);
	for (int side = 0; side < SIDE_COUNT; side++) {
		vec_free(&comparison->roots[side]);
		profile_clear(&comparison->profiles[side]);
	}
	vec_free(&comparison->usual);
	vec_free(&comparison->chosen);
	table_clear(&comparison->functions);
	sample_clear(&comparison->notes);
}

static const struct node *newest_node(const struct pair *pair)
{
	const bool after = pair->sides[SIDE_AFTER].nodes.len;

	assert(after || pair->sides[SIDE_BEFORE].nodes.len);
	return *vec_last(&pair->sides[after ? SIDE_AFTER : SIDE_BEFORE].nodes);
}

char *comparison_path(const struct pair *pair)
{
	return pair->outcome == OUTCOME_WORKLOAD ? NULL : node_path(newest_node(pair));
}

char *comparison_workload(const struct pair *pair)
{
	if (pair->outcome == OUTCOME_WORKLOAD)
		return comparison_workload_key(newest_node(pair));
	return xstrdup(node_label(newest_node(pair), LABEL_WORKLOAD));
}

char *comparison_name(const struct pair *pair)
{
	if (pair->function)
		return xstrdup(pair->function->label);
	const struct node *node = newest_node(pair);

	if (pair->outcome == OUTCOME_WORKLOAD)
		return comparison_workload_key(node);
	return node->naming ? xstrdup(node->naming->title) : node_path(node);
}
