#include "model/model.h"

#include <assert.h>
#include <math.h>
#include <sys/param.h>

#include "base/clock.h"
#include "model/rollup.h"

#define COARSEST_INTERVAL_NS (30 * NS_PER_S)

enum {
	LEAST_BUDGET = 6 << 20,
	GREATEST_BUDGET = 64 << 20,
	BUDGET_INTERVALS = 48, /* between those two, room for this many intervals like the newest */
	MOST_INTERVALS = 640,
	FINE_INTERVALS = 16, /* the newest are never added together */
	NODE_BYTES = 192,
};

static void interval_clear(struct interval *interval)
{
	sample_clear(&interval->sample);
	vec_free(&interval->points);
}

static size_t interval_bytes(const struct interval *interval)
{
	return sizeof(*interval) + sample_bytes(&interval->sample) +
	       interval->points.cap * sizeof(struct point);
}

static void drop_interval(struct model *model, size_t index)
{
	struct interval *interval = &model->intervals.at[index];

	interval_clear(interval);
	model->intervals.len--;
	memmove(interval, interval + 1, (model->intervals.len - index) * sizeof(*interval));
}

void model_clear(struct model *model)
{
	vec_each(interval, &model->intervals)
		interval_clear(interval);
	vec_free(&model->intervals);
	tree_clear(&model->tree);
	catalog_clear(&model->catalog);
	metrics_free(model->metrics);
	env_unref(model->env);
	*model = (struct model){ .keep_ns = model->keep_ns };
}

static int compare_points(const void *a, const void *b)
{
	return COMPARE(((const struct point *)a)->cgroup, ((const struct point *)b)->cgroup);
}

static struct point *add_point(struct interval *interval, uint64_t cgroup,
			       struct metric_input input)
{
	struct point *point = vec_add(&interval->points);

	point->cgroup = cgroup;
	point->domains = input.counts->domains;
	for (int metric = 0; metric < HISTORY_METRICS; metric++)
		point->values[metric] = (float)metric_value(&input, metric);
	return point;
}

static void keep_points(struct model *model, size_t index)
{
	struct interval *interval = &model->intervals.at[index];
	struct rollup *rollup = rollup_new(model, index);

	vec_free(&interval->points);
	vec_reserve(&interval->points, rollup->totals.len + 1);
	add_point(interval, 0, rollup_input(rollup, &rollup->busy));
	idmap_each(slot, &rollup->totals) {
		const struct total *total = slot->value;

		add_point(interval, slot->id, rollup_input(rollup, &total->counts))->spent =
			total_spent(total);
	}
	vec_sort(&interval->points, compare_points);
	rollup_free(rollup);
}

static bool is_held(const struct model *model, size_t index)
{
	return model->intervals.at[index].stamp == model->held_stamp &&
	       model->intervals.at[index].sample.interval_ns;
}

/* The first interval that may be dropped, which is the last if there is no other. */
static size_t first_loose(const struct model *model)
{
	return model->intervals.len > 1 && is_held(model, 0);
}

/* Adds the two neighbours that are shortest together. False if no two may be added. */
static bool merge_shortest(struct model *model)
{
	struct interval *intervals = model->intervals.at;
	uint64_t shortest = COARSEST_INTERVAL_NS;
	size_t best = SIZE_MAX;

	for (size_t i = 0; i + 1 + FINE_INTERVALS < model->intervals.len; i++) {
		const uint64_t both =
			intervals[i].sample.interval_ns + intervals[i + 1].sample.interval_ns;

		if (both < shortest && !intervals[i + 1].sample.gap && !is_held(model, i) &&
		    !is_held(model, i + 1)) {
			/* A later pair must be a tenth shorter, or jitter would choose. */
			shortest = both - both / 10;
			best = i;
		}
	}
	if (best == SIZE_MAX)
		return false;
	sample_add(&intervals[best].sample, &intervals[best + 1].sample);
	intervals[best].stamp = intervals[best + 1].stamp;
	intervals[best].has_oom_kills |= intervals[best + 1].has_oom_kills;
	drop_interval(model, best + 1);
	keep_points(model, best);
	return true;
}

static bool over_budget(const struct model *model)
{
	const size_t budget = BUDGET_INTERVALS * interval_bytes(vec_last(&model->intervals));
	size_t bytes = model->tree.removed.len * NODE_BYTES;

	vec_each(interval, &model->intervals)
		bytes += interval_bytes(interval);
	return model->intervals.len > MOST_INTERVALS || model->tree.name_bytes > GREATEST_BUDGET ||
	       bytes > MIN(MAX(budget, LEAST_BUDGET), GREATEST_BUDGET);
}

static void hold_node(struct model *model, uint64_t id)
{
	struct node *node = tree_find(&model->tree, id);

	if (node)
		node->ran = model->stamps[0];
}

static void forget_nodes(struct model *model)
{
	const struct interval *oldest = &model->intervals.at[first_loose(model)];
	const uint64_t late = model->stamps[1] - MIN(model->stamps[1], TREE_LINGER_NS);

	hold_node(model, model->held);
	if (is_held(model, 0))
		vec_each(account, &model->intervals.at[0].sample.cgroups)
			hold_node(model, account->cgroup);
	tree_forget(&model->tree, MIN(late, model->stamps[REMOVED_INTERVALS - 1]),
		    oldest->stamp - MIN(oldest->stamp, oldest->sample.interval_ns));
}

bool model_continues(const struct model *model, const struct sample *sample)
{
	vec_each(change, &sample->changes)
		if (change->kind == CHANGE_PUT && !change->parent && model->tree.root &&
		    model->tree.root->id != change->id)
			return false;
	return !model->env || env_compatible(model->env, sample->env);
}

/* Takes the env and the changes to the tree, and moves the stamps on. */
static void apply_sample(struct model *model, const struct sample *sample, uint64_t interval_ns)
{
	struct env *env = sample->env;

	if (!model_continues(model, sample))
		model_clear(model);
	if (!model->env)
		catalog_fill(&model->catalog, env);
	if (!model->env || env->members.len > model->env->members.len) {
		metrics_free(model->metrics);
		model->metrics = metrics_new(env);
	}
	env_ref(env);
	env_unref(model->env);
	model->env = env;
	memmove(&model->stamps[1], &model->stamps[0], sizeof(model->stamps) - sizeof(uint64_t));
	model->stamps[0] += MAX(interval_ns, 1);
	model->has_budgets |= sample->details & DETAIL_BUDGET;
	tree_apply(&model->tree, sample, model->stamps[0]);
}

static void push_interval(struct model *model, const struct sample *sample)
{
	struct interval *interval = vec_add(&model->intervals);
	struct sample counts = *sample;

	counts.changes.len = 0;
	sample_add(&interval->sample, &counts);
	interval->stamp = model->stamps[0];
	interval->removed_since = model->stamps[REMOVED_INTERVALS - 1];
	vec_each(read, &sample->budget_stats)
		interval->has_oom_kills |= read->stat == STAT_OOM_KILLS && read->value;
}

void model_add_tree(struct model *model, const struct sample *sample)
{
	apply_sample(model, sample, 0);
	if (model->intervals.len && vec_last(&model->intervals)->sample.interval_ns)
		return;
	/* Until there are figures, an interval of no length shows the tree and the warnings. */
	if (model->intervals.len)
		drop_interval(model, 0);
	push_interval(model, &(struct sample){ .env = sample->env,
					       .time_ns = sample->time_ns,
					       .warnings = sample->warnings });
}

void model_add(struct model *model, const struct sample *sample)
{
	if (!sample->interval_ns) {
		model_add_tree(model, sample);
		return;
	}
	apply_sample(model, sample, sample->interval_ns);
	push_interval(model, sample);
	if (model->keep_ns)
		keep_points(model, model->intervals.len - 1);
	/* Trim the history: by age, and then by memory. */
	while (first_loose(model) + 1 < model->intervals.len) {
		const struct interval *oldest = &model->intervals.at[first_loose(model)];

		if (oldest->sample.interval_ns && model->stamps[0] - oldest->stamp < model->keep_ns)
			break;
		drop_interval(model, first_loose(model));
	}
	forget_nodes(model);
	while (first_loose(model) + 1 < model->intervals.len && over_budget(model)) {
		if (merge_shortest(model))
			continue;
		drop_interval(model, first_loose(model));
		forget_nodes(model);
	}
}

void model_add_summary(struct model *model, const struct sample *sum)
{
	model_add(model, sum);
	vec_last(&model->intervals)->summary = true;
}

const struct point *model_point(const struct model *model, size_t index, const struct node *node)
{
	const struct interval *interval = &model->intervals.at[index];
	const size_t at = sample_seek(&interval->points, node->id);

	if (at < interval->points.len && interval->points.at[at].cgroup == node->id)
		return &interval->points.at[at];
	return NULL;
}

size_t model_interval_at(const struct model *model, uint64_t stamp)
{
	size_t index = model->intervals.len - 1;

	assert(model->intervals.len);
	while (index && model->intervals.at[index - 1].stamp >= stamp)
		index--;
	return index;
}

double model_series(const struct model *model, size_t index, const struct node *node, bool self,
		    enum metric_id metric)
{
	static const struct counts nothing;
	const struct interval *interval = &model->intervals.at[index];
	const struct sample *sample = &interval->sample;
	struct metric_input input = { &nothing, sample->interval_ns, sample->absent,
				      model->metrics };

	if (!node)
		return interval->points.len ? interval->points.at[0].values[metric] : NAN;
	if (node->born > interval->stamp ||
	    (sample->blind_depth && node->depth >= sample->blind_depth))
		return NAN;
	if (self) {
		const struct account_span own = accounts_of(&sample->cgroups, node->id);

		input.counts = own.len ? &own.at->counts : &nothing;
		return metric_value(&input, metric);
	}
	const struct point *point = model_point(model, index, node);

	return point ? point->values[metric] : metric_value(&input, metric);
}

uint64_t model_domains(const struct model *model, size_t index, const struct node *node, bool self)
{
	const struct interval *interval = &model->intervals.at[index];
	const struct account_span own = accounts_of(&interval->sample.cgroups, node->id);
	const struct point *point = self ? NULL : model_point(model, index, node);

	if (point)
		return point->domains;
	return own.len ? own.at->counts.domains : 0;
}

bool model_same_cores(const struct model *model, size_t one, size_t other, const struct node *node,
		      bool self)
{
	if (!model->env->cpus.len || !model->env->cpus.at[0].core_type[0])
		return true;
	const uint64_t both =
		model_domains(model, one, node, self) | model_domains(model, other, node, self);
	const uint64_t first = both ? UINT64_C(1) << __builtin_ctzll(both) : 0;

	return !(both & ~env_alike_domains(model->env, first));
}
