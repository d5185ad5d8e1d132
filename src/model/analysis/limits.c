/* Whose limit a cgroup ran into, how a CPU limit bites, and who filled a shared memory limit. */
#include <math.h>

#include "model/analysis/cause.h"

/* Of a memory limit, for a cgroup to be at it. */
#define FULL_SHARE 0.9
/* Bytes a second, below which nobody is taking memory to speak of. */
#define LEAST_CHARGED 1048576.0
#define HEADROOM 1.1

/* Of the cgroups above the victim or in it, the one in which a flow grew most; or NULL. */
static const struct node *find_grower(const struct window *window, enum cgroup_stat_id stat)
{
	const struct node *grower = NULL;
	struct idmap sums = { 0 };
	double most = 0;

	window_each(interval, window) {
		vec_each(read, &interval->sample.budget_stats) {
			if (read->stat != stat || !read->value)
				continue;
			const struct node *node =
				tree_find(&window->rollup->model->tree, read->cgroup);

			if (!node ||
			    !(node_within(window->node, node) || window_covers(window, node->id)))
				continue;
			double *sum = idmap_obtain(&sums, node->id, sizeof(*sum));

			*sum += (double)read->value;
			if (*sum > most) {
				most = *sum;
				grower = node;
			}
		}
	}
	idmap_free(&sums, free);
	return grower;
}

/* Before a flow has been read twice, a limit is known to be the one only if there is no other. */
static const struct node *find_sole_cpu_limit(const struct window *window)
{
	const struct node *sole = NULL;

	if (!window_is_single(window))
		return NULL;
	for (const struct node *node = window->node; node; node = node->parent) {
		if (!isfinite(window_level(window, node, STAT_CPU_LIMIT)))
			continue;
		if (sole)
			return NULL;
		sole = node;
	}
	return sole;
}

void limit_find_cpu(struct cause *cause)
{
	const struct window *window = &cause->window;
	const struct node *node =
		find_grower(window, STAT_THROTTLED_NS) ?: find_sole_cpu_limit(window);

	if (node)
		cause->limit = (struct limit){
			LIMIT_CPU, node, .value = window_level(window, node, STAT_CPU_LIMIT) / 1000
		};
}

/* A cpuset is inherited, so it is that of the highest cgroup that has so few CPUs. */
void limit_find_cpuset(struct cause *cause)
{
	const struct window *window = &cause->window;
	const uint32_t on_cpu = RUNNING_PARTS | PART_BIT(PART_INTERRUPT) | PART_BIT(PART_STEAL);
	const double used = spent_ns(&window->spent, on_cpu) / (double)window->span_ns;

	for (const struct node *node = window->node; node; node = node->parent) {
		const double cpus = window_level(window, node, STAT_CPUSET_CPUS);

		if (cause->limit.kind && cpus > cause->limit.value)
			return;
		if (cpus < window->rollup->sample->cpu_count && used >= cpus / 2)
			cause->limit = (struct limit){ LIMIT_CPUSET, node, .value = cpus };
	}
}

/* A kill frees the memory, so only its own interval can show that memory.max was not reached. */
static bool was_read_at_kill(const struct cause *cause, const struct node *node)
{
	const struct window intervals = window_unsummed(&cause->window);

	window_each(interval, &intervals)
		if (interval->sample.time_ns == cause->since_ns)
			return sample_budget_stat(&interval->sample, node->id,
						  STAT_MEMORY_MAX_EVENTS);
	return false;
}

void limit_find_memory(struct cause *cause)
{
	static const struct {
		enum limit_kind kind;
		enum cgroup_stat_id events, bytes;
	} limits[] = { { LIMIT_MEMORY_HIGH, STAT_MEMORY_HIGH_EVENTS, STAT_MEMORY_HIGH_BYTES },
		       { LIMIT_MEMORY_MAX, STAT_MEMORY_MAX_EVENTS, STAT_MEMORY_LIMIT_BYTES } };
	const struct window *window = &cause->window;
	/* memory.high never kills. */
	const size_t first = cause->verdict == VERDICT_OOM_KILLED;

	for (size_t i = first; i < ARRAY_SIZE(limits); i++) {
		const struct node *node = find_grower(window, limits[i].events);

		if (node) {
			cause->limit = (struct limit){ limits[i].kind, node,
						       .value = window_level(window, node,
									     limits[i].bytes) };
			return;
		}
	}
	/* A task can sleep off its excess over memory.high for seconds, in which nothing is
	 * counted. */
	for (const struct node *node = cause->subject ?: window->node; node; node = node->parent) {
		for (size_t i = first; i < ARRAY_SIZE(limits); i++) {
			const double bytes = window_level(window, node, limits[i].bytes);

			const bool killed =
				cause->subject && isfinite(bytes) && !was_read_at_kill(cause, node);

			if (killed ||
			    window_level(window, node, STAT_MEMORY_BYTES) >= FULL_SHARE * bytes) {
				cause->limit =
					(struct limit){ limits[i].kind, node, .value = bytes };
				return;
			}
		}
	}
}

static double read_memory(const struct window *window, const struct node *node,
			  enum cgroup_stat_id stat)
{
	if (!stat_is_flow(stat))
		return window_level(window, node, stat);
	const struct flow flow = window_flow(window, node, stat);

	return 1e9 * flow.value / flow.span_ns;
}

/* The deepest cgroup in `top`, apart from the victim, that has half of `whole` in a stat. */
static void find_memory_user(struct cause *cause, const struct node *top, enum cgroup_stat_id stat,
			     double whole)
{
	const struct window *window = &cause->window;

	window_each(interval, window) {
		vec_each(read, &interval->sample.budget_stats) {
			const struct node *node =
				read->stat == stat
					? tree_find(&window->rollup->model->tree, read->cgroup)
					: NULL;

			if (!node || !node_within(node, top) || node_within(window->node, node) ||
			    node_within(node, window->node) ||
			    (cause->culprit.node && node->depth <= cause->culprit.node->depth))
				continue;
			const double pct = 100 * read_memory(window, node, stat) / whole;

			if (pct >= 50)
				cause->culprit =
					(struct culprit){ node,		  false, BASIS_APPORTIONED,
							  fmin(pct, 100), 0,	 0 };
		}
	}
}

/* Whoever keeps taking memory makes the others reclaim. Failing that, it is whoever holds most. */
void culprit_find_memory_user(struct cause *cause)
{
	const struct window *window = &cause->window;
	const struct node *top = cause->limit.node ?: window->rollup->model->tree.root;
	double charged = 0;

	if (node_within(top, window->node))
		return;
	node_each_child(child, top)
		charged += fmax(read_memory(window, child, STAT_MEMORY_CHARGED_BYTES), 0);
	charged = fmax(charged, read_memory(window, top, STAT_MEMORY_CHARGED_BYTES));
	if (charged >= LEAST_CHARGED)
		find_memory_user(cause, top, STAT_MEMORY_CHARGED_BYTES, charged);
	if (!cause->culprit.node && cause->limit.node)
		find_memory_user(cause, top, STAT_MEMORY_BYTES, cause->limit.value);
}

/* The CPUs that its threads could use at once. */
static double count_usable_cpus(const struct window *window, const struct node *node)
{
	double cpus = window->rollup->sample->cpu_count;

	for (; node; node = node->parent)
		cpus = fmin(cpus, window_level(window, node, STAT_CPUSET_CPUS));
	return cpus;
}

/*
 * cpu.stat may not have been read for the first of the throttling. Its count is then scaled up by
 * the throttled time of the intervals in which it was.
 */
static double count_stopped_periods(const struct window *window, const struct node *node,
				    double throttled_ns)
{
	const struct window intervals = window_unsummed(window);
	double periods = 0, covered_ns = 0;

	window_each(interval, &intervals) {
		const struct stat_value *read =
			sample_budget_stat(&interval->sample, node->id, STAT_CPU_THROTTLED_PERIODS);
		struct window one = intervals;

		if (!read)
			continue;
		one.first = one.last = (size_t)(interval - window->rollup->model->intervals.at);
		periods += (double)read->value;
		covered_ns += (double)window_budget(&one, node).ns[PART_THROTTLED];
	}
	return periods > 0 && covered_ns > 0 ? periods * throttled_ns / covered_ns : NAN;
}

struct quota_use limit_quota_use(const struct cause *cause)
{
	const struct window *window = &cause->window;
	const struct node *node = cause->limit.node;
	const struct budget budget = window_budget(window, node);
	const struct spent spent = spent_of(&budget);
	const double throttled_ns = spent.ns[PART_THROTTLED], span_ns = (double)window->span_ns;
	const double stopped = count_stopped_periods(window, node, throttled_ns);
	const double throttles = budget.throttles ? (double)budget.throttles : NAN;
	struct quota_use use = {
		.cpus = spent_ns(&spent, RUNNING_PARTS | PART_BIT(PART_INTERRUPT)) / span_ns,
		.threads = throttles / stopped,
		.period_ns = window_level(window, node, STAT_CPU_PERIOD_NS),
	};

	use.spent_ns = use.period_ns - throttled_ns / throttles;
	use.periods_pct = 100 * stopped * use.period_ns / span_ns;
	/* In a period in which it was stopped, it wanted its quota and at most the time stopped. */
	double wanted = cause->limit.value + throttled_ns / (stopped * use.period_ns);

	if (isnan(wanted))
		wanted = fmax(use.cpus, cause->limit.value) + throttled_ns / span_ns;
	wanted = HEADROOM * fmin(wanted, count_usable_cpus(window, node));
	use.advised_cpus = ceil(10 * wanted - 0.01) / 10;
	if (!(use.advised_cpus > cause->limit.value))
		use.advised_cpus = NAN;
	return use;
}
