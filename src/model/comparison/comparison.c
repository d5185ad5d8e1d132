#include "model/comparison/comparison.h"

#include <assert.h>
#include <math.h>

#include "base/text.h"

#define FAULTS "page-faults"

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

const struct metric *comparison_measure(int measure)
{
	static const struct metric faults = { .title = "FAULTS/s", .unit = UNIT_COUNT };

	if (measure == MEASURE_FAULTS_PER_S)
		return &faults;
	return metric_row(measure == MEASURE_SWITCHES_PER_S ? METRIC_SWITCHES_PER_S : measure);
}

static void sum_side(const struct comparison *comparison, struct pair *pair, enum side side)
{
	struct pair_side *cgroups = &pair->sides[side];

	vec_each(node, &cgroups->nodes) {
		const struct metric_input own =
			rollup_input_of(comparison->rollups[side], *node, comparison->self);

		counts_add(&cgroups->counts, own.counts);
		cgroups->blind |= !own.interval_ns;
	}
	const struct metric_input input = comparison_input(comparison, pair, side);
	const struct env *env = comparison->rollups[side]->sample->env;
	int faults = env_find_event(env, FAULTS);

	/* Another event may be counted under that name. */
	if (faults >= 0 && differ(env->events[faults].spec, FAULTS))
		faults = -1;
	for (int id = 0; id < HEADLINE_METRICS; id++)
		cgroups->values[id] = metric_value(&input, id);
	cgroups->values[MEASURE_FAULTS_PER_S] = metric_value(&input, metric_of_rate(faults));
	cgroups->values[MEASURE_SWITCHES_PER_S] = metric_value(&input, METRIC_SWITCHES_PER_S);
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
static int compare_cpu_changes(const void *left, const void *right, void *reverse)
{
	const struct pair *a = left, *b = right;
	const double x = fabs(a->changes[METRIC_CPU_PCT]), y = fabs(b->changes[METRIC_CPU_PCT]);
	const int order = *(const bool *)reverse ? COMPARE(x, y) : COMPARE(y, x);

	return COMPARE(!!isnan(x), !!isnan(y)) ?: order ?: COMPARE(a->rank, b->rank);
}

static void pair_clear(struct pair *pair)
{
	for (int side = 0; side < SIDE_COUNT; side++)
		vec_free(&pair->sides[side].nodes);
}

static void select_pairs(struct comparison *comparison, const struct display_options *display)
{
	autofree char *filter = table_clean_filter(
		display->filter, comparison->rollups[SIDE_AFTER]->sample->env->mount);
	bool reverse = display->reverse;
	size_t kept = 0;

	if (comparison->pairs.len)
		qsort_r(comparison->pairs.at, comparison->pairs.len, sizeof(struct pair),
			compare_cpu_changes, &reverse);
	vec_each(pair, &comparison->pairs) {
		const bool worth_listing = pair->outcome == OUTCOME_APPEARED ||
					   pair->outcome == OUTCOME_VANISHED ||
					   pair->sides[SIDE_BEFORE].counts.cpu_ns ||
					   pair->sides[SIDE_AFTER].counts.cpu_ns;

		if ((!display->top || kept < display->top) && worth_listing &&
		    pair_matches(pair, filter))
			comparison->pairs.at[kept++] = *pair;
		else
			pair_clear(pair);
	}
	comparison->pairs.len = kept;
}

void comparison_make(struct comparison *comparison, const struct rollup *before,
		     const struct rollup *after, const struct display_options *display)
{
	uint32_t unlike = 0;

	for (int id = 0; id < HEADLINE_METRICS; id++)
		if (!metric_alike(before->model->metrics, after->model->metrics, id))
			unlike |= 1U << id;
	*comparison = (struct comparison){ { before, after }, .self = display->self };
	note_differences(&comparison->notes, before->sample, after->sample);
	comparison_match(comparison, display->depth);
	vec_each(pair, &comparison->pairs) {
		const double *from = pair->sides[SIDE_BEFORE].values;
		const double *to = pair->sides[SIDE_AFTER].values;

		for (int side = 0; side < SIDE_COUNT; side++)
			sum_side(comparison, pair, side);
		for (int measure = 0; measure < MEASURE_COUNT; measure++)
			pair->changes[measure] =
				unlike >> measure & 1 ? NAN : to[measure] - from[measure];
		/* What did not exist used no CPU, though it had no IPC. */
		if (pair->outcome == OUTCOME_APPEARED)
			pair->changes[METRIC_CPU_PCT] = to[METRIC_CPU_PCT];
		if (pair->outcome == OUTCOME_VANISHED)
			pair->changes[METRIC_CPU_PCT] = 0 - from[METRIC_CPU_PCT];
	}
	select_pairs(comparison, display);
}

void comparison_clear(struct comparison *comparison)
{
	vec_each(pair, &comparison->pairs)
		pair_clear(pair);
	vec_free(&comparison->pairs);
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
	const struct node *node = newest_node(pair);

	if (pair->outcome == OUTCOME_WORKLOAD)
		return comparison_workload_key(node);
	return node->naming ? xstrdup(node->naming->title) : node_path(node);
}
