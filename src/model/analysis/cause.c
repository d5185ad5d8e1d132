#include "model/analysis/cause.h"

#include <math.h>
#include <sys/param.h>

#include "base/text.h"
#include "model/analysis/diagnosis.h"
#include "model/analysis/suspects.h"

#define LONG_STALL_NS (100 * NS_PER_MS)
/* A flush to a busy disk can take a tenth of a second on a healthy host. */
#define LONG_IO_STALL_NS (500 * NS_PER_MS)
#define MOST_OF 0.9
/* For steal that is known only of the host: of its busy time. /proc/stat counts in 10 ms. */
#define LEAST_STOLEN 0.15
#define LEAST_STEAL_NS (50 * NS_PER_MS)
/* Of the window, for a cgroup whose speed on a CPU is to matter. */
#define LEAST_RUNNING 0.05

#define VERDICT_NAME(id, name) [id] = name,
const char *const verdict_names[VERDICT_COUNT] = { VERDICTS(VERDICT_NAME) };

const char *const basis_names[] = { "measured", "apportioned", "correlated" };

const char *const limit_names[] = { NULL,	   "cpu.max",	 "cpuset.cpus",
				    "memory.high", "memory.max", "io.max" };

static const struct {
	enum verdict verdict;
	const char *label;
} losses[PART_COUNT + 1] = {
	[PART_INTERRUPT] = { VERDICT_INTERRUPTS, "interrupts" },
	[PART_STEAL] = { VERDICT_STEAL, "hypervisor" },
	[PART_QUEUED_SELF] = { VERDICT_SELF, "own tasks" },
	[PART_QUEUED_OTHERS] = { VERDICT_CPU_NEIGHBOUR, "CPU queue" },
	[PART_THROTTLED] = { VERDICT_THROTTLED, "CPU limit" },
	[PART_MEMORY] = { VERDICT_MEMORY, "memory" },
	[PART_IO] = { VERDICT_IO, "I/O" },
	[PART_LOCK] = { VERDICT_LOCK, "kernel lock" },
	[PART_BLOCKED] = { VERDICT_UNKNOWN, "blocked" },
	[PART_COUNT] = { VERDICT_NONE, "" },
};

/* A kill is counted in every cgroup above it too, so the deepest one is where it happened. */
static void note_oom_kills(struct cause *cause, const struct sample *sample)
{
	const struct window *window = &cause->window;
	const struct node *deepest = NULL;
	double kills = 0;

	vec_each(read, &sample->budget_stats) {
		if (read->stat != STAT_OOM_KILLS || !read->value)
			continue;
		const struct node *node = tree_find(&window->rollup->model->tree, read->cgroup);

		if (!node || !node_within(node, window->node))
			continue;
		kills = fmax(kills, (double)read->value);
		if (!deepest || node->depth > deepest->depth)
			deepest = node;
	}
	if (!deepest || (window->self && deepest != window->node))
		return;
	cause->amount += kills;
	cause->subject = deepest;
	cause->since_ns = sample->time_ns;
}

static bool find_oom_kills(struct cause *cause)
{
	const struct rollup *rollup = cause->window.rollup;
	const struct interval *intervals = rollup->model->intervals.at;
	const struct window own = window_unsummed(&cause->window);
	const struct interval *first = &intervals[own.first], *last = &intervals[own.last];

	while (first > intervals && last->stamp - first[-1].stamp < OOM_MEMORY_NS)
		first--;
	for (const struct interval *each = first; each <= last; each++)
		if (each->has_oom_kills)
			note_oom_kills(cause, &each->sample);
	if (!cause->subject)
		return false;
	cause->verdict = VERDICT_OOM_KILLED;
	cause->window =
		window_recent(rollup, cause->window.node, cause->window.self, OOM_MEMORY_NS);
	limit_find_memory(cause);
	culprit_find_memory_user(cause);
	if (cause->since_ns == last->sample.time_ns && !sample_dates_events(&last->sample))
		cause->since_ns = 0;
	return true;
}

static bool was_frozen(const struct window *window, size_t index, const void *subject)
{
	const struct sample *sample = &window->rollup->model->intervals.at[index].sample;
	const struct node *node = subject;
	const struct stat_value *read = sample_budget_stat(sample, node->id, STAT_FROZEN);
	const size_t at = sample_seek(&sample->budgets, node->id);

	if (read && read->value)
		return true;
	return at < sample->budgets.len && sample->budgets.at[at].cgroup == node->id &&
	       sample->budgets.at[at].budget.frozen_ns;
}

/* Whether a cgroup that was frozen for `pct` of the rollup's interval still is at its end. */
static bool is_still_frozen(const struct window *window, double pct)
{
	const size_t last = window_unsummed(window).last;
	const struct stat_value *read = sample_budget_stat(
		&window->rollup->model->intervals.at[last].sample, window->node->id, STAT_FROZEN);

	return read ? read->value : pct >= 100 * MOST_OF;
}

/* One paused container does not make its whole slice frozen. */
static bool find_frozen(struct cause *cause)
{
	const struct window *window = &cause->window;
	const struct total *total = rollup_total(window->rollup, window->node);

	if (!total || (!total->halted && !total->budget.frozen_ns))
		return false;
	const struct budget budget = rollup_budget(window->rollup, window->node, window->self);
	const double frozen_ns = (double)budget.frozen_ns;
	const double least_ns =
		total->self_budget->frozen_ns
			? LEAST_RUNNING * (double)window->rollup->sample->interval_ns
			: MOST_OF * (double)budget_total_ns(&budget);
	const struct stat_value *read =
		sample_budget_stat(window->rollup->sample, window->node->id, STAT_FROZEN);

	if (!(read && read->value) && !(frozen_ns > 0 && frozen_ns >= least_ns))
		return false;
	cause->verdict = VERDICT_FROZEN;
	cause->subject = window->node;
	cause->amount = 100 * frozen_ns / fmax((double)budget_total_ns(&budget), 1);
	cause->thawed = !is_still_frozen(window, cause->amount);
	/* A freeze takes in the whole subtree, and is undone where it was made. */
	for (const struct node *above = window->node->parent; above; above = above->parent)
		if (window_level(window, above, STAT_FROZEN) > 0)
			cause->subject = above;
	cause->since_ns = window_onset_ns(window, window_onset(window, was_frozen, window->node));
	return true;
}

static bool had_loss(const struct window *window, size_t index, const void *context)
{
	const enum budget_part *part = context;
	const struct spent spent = rollup_spent(window->rollup, index, window->node, window->self);
	const uint64_t interval_ns = window->rollup->model->intervals.at[index].sample.interval_ns;

	return spent_severity(&spent, *part, interval_ns) >=
	       spent_severity(&window->spent, *part, window->span_ns) / 4;
}

/* The kernel hands softirqs to ksoftirqd when there are too many to run as they come. */
static bool is_behind_softirqs(const struct cause *cause)
{
	if (!cause->culprit.node || cause->culprit.node->parent)
		return false;
	autofree char *programs = culprit_processes(&cause->window, &cause->culprit);

	return programs && text_starts_with(programs, "ksoftirqd/");
}

/* Finds who or what is behind `cause->part`. That can show the cause to be another. */
static void attribute_loss(struct cause *cause)
{
	const struct spent *spent = &cause->window.spent;

	cause->verdict = losses[cause->part].verdict;
	if (cause->part == PART_IO && disks_are_thrashing(&cause->window)) {
		limit_find_memory(cause);
		cause->verdict = cause->limit.kind ? VERDICT_MEMORY : VERDICT_IO;
	}
	/* A wait for a journal's commit is not counted as I/O, though it is the disk that is slow.
	 */
	if (cause->part == PART_BLOCKED && spent->ns[PART_IO] >= spent->ns[PART_BLOCKED] / 50) {
		culprit_find_disk_user(cause);
		if (cause->culprit.node || cause->limit.kind)
			cause->verdict = VERDICT_IO;
	} else if (cause->verdict == VERDICT_IO) {
		culprit_find_disk_user(cause);
	} else if (cause->verdict == VERDICT_MEMORY) {
		limit_find_memory(cause);
		culprit_find_memory_user(cause);
	} else if (cause->verdict == VERDICT_THROTTLED) {
		limit_find_cpu(cause);
	} else if (cause->verdict == VERDICT_SELF) {
		limit_find_cpuset(cause);
	} else if (cause->verdict == VERDICT_CPU_NEIGHBOUR && !culprit_find_holder(cause)) {
		cause->verdict = VERDICT_UNKNOWN;
	} else if (cause->verdict == VERDICT_CPU_NEIGHBOUR && is_behind_softirqs(cause)) {
		cause->verdict = VERDICT_INTERRUPTS;
		cause->culprit = cause->usual = (struct culprit){ 0 };
	}
}

bool stall_is_long(const struct stall *stall)
{
	return stall->cause > PART_QUEUED_SELF && stall->cause < PART_SLEEP &&
	       stall->duration_ns >= (stall->cause == PART_IO ? LONG_IO_STALL_NS : LONG_STALL_NS);
}

/* A stall speaks for a parent only if its cgroup does most of the parent's work. */
static bool is_telling(const struct window *window, const struct stall *stall)
{
	const struct node *node = tree_find(&window->rollup->model->tree, stall->cgroup);

	if (!node || !stall_is_long(stall))
		return false;
	if (stall->cause == PART_QUEUED_OTHERS &&
	    (!stall->holders[0].cgroup || window_covers(window, stall->holders[0].cgroup)))
		return false;
	if (node == window->node)
		return true;
	const struct window own = window_recent(window->rollup, node, true, STALL_MEMORY_NS);

	return 2 * spent_ns(&own.spent, AWAKE_PARTS) >= spent_ns(&window->spent, AWAKE_PARTS);
}

static bool find_stalls(struct cause *cause)
{
	const struct window window = window_recent(cause->window.rollup, cause->window.node,
						   cause->window.self, STALL_MEMORY_NS);

	if (window.spent.longest_stall_ns < (float)LONG_STALL_NS)
		return false;
	stall_list stalls = window_stalls(&window);

	vec_each(stall, &stalls) {
		if (!is_telling(&window, stall))
			continue;
		if (!cause->stall_count)
			cause->stall = *stall;
		cause->stall_count += stall->cause == cause->stall.cause;
	}
	vec_free(&stalls);
	if (!cause->stall_count)
		return false;
	cause->window = window;
	cause->part = cause->stall.cause;
	attribute_loss(cause);
	return true;
}

/* The time that a slowdown of its instructions cost, if that is more than `rival_ns`. */
static bool outweighs(const struct cause *cause, double slowdown_pct, double rival_ns)
{
	const double running_ns = spent_ns(&cause->window.spent, RUNNING_PARTS);

	return running_ns * slowdown_pct / (100 + slowdown_pct) > rival_ns;
}

/* A parent's IPC also moves with the mix of its children, which slows none of them. */
static struct anomaly find_own_anomaly(const struct window *window)
{
	const struct total *top = rollup_total(window->rollup, window->node);

	for (const struct total *total = top; total; total = total_next(top, total))
		if (window->self ||
		    (double)total->self->cpu_ns >= MOST_OF * (double)top->counts.cpu_ns)
			return anomaly_find(window->rollup, total->node, true);
	return (struct anomaly){ ANOMALY_NONE, 0, 0 };
}

static bool find_slowdown(struct cause *cause, double rival_ns)
{
	const struct window *window = &cause->window;
	const struct anomaly anomaly = find_own_anomaly(window);
	const double slowdown_pct = -100 * anomaly.change_pct / (100 + anomaly.change_pct);

	if (!cause->thorough && anomaly.kind == ANOMALY_NONE)
		return false;
	struct suspects suspects = suspects_find(window->rollup, window->node, window->self);
	const struct suspect *first = suspects.list.len ? suspects.list.at : NULL;

	cause->cache_checked = suspects.checked;
	if (first && first->accused && outweighs(cause, suspects.slowdown_pct, rival_ns)) {
		cause->verdict = VERDICT_CACHE_NEIGHBOUR;
		cause->amount = suspects.slowdown_pct;
		cause->culprit = (struct culprit){
			first->node, true, BASIS_CORRELATED, 100 * first->correlation, 0, 0
		};
	} else if (anomaly.kind == ANOMALY_IPC_DROP && outweighs(cause, slowdown_pct, rival_ns)) {
		cause->verdict = VERDICT_UNKNOWN;
		cause->amount = slowdown_pct;
	}
	vec_free(&suspects.list);
	if (cause->amount > 0)
		cause->since_ns = anomaly.since_ns;
	return cause->amount > 0;
}

/* Where the kernel does not say whose time was stolen, everybody who ran is taken to have lost. */
static void find_host_steal(struct cause *cause)
{
	double steal_ns = 0, busy_ns = 0;

	if (!(cause->window.rollup->sample->unmeasured_parts & PART_BIT(PART_STEAL)))
		return;
	window_each(interval, &cause->window) {
		const struct sample *sample = &interval->sample;

		steal_ns += (double)sample->steal_ns;
		busy_ns += (double)sample_capacity_ns(sample) - (double)sample->idle.cpu_ns;
	}
	if (steal_ns < LEAST_STEAL_NS || steal_ns < LEAST_STOLEN * busy_ns)
		return;
	cause->verdict = VERDICT_STEAL;
	cause->amount = 100 * steal_ns / fmax(busy_ns, steal_ns);
}

/* Of a cgroup with no threads, it cannot be said that nothing held them back. */
static bool is_unseen(const struct window *window)
{
	if (spent_ns(&window->spent, AWAKE_PARTS) > 0)
		return false;
	const struct budget budget = rollup_budget(window->rollup, window->node, window->self);

	return !budget_total_ns(&budget);
}

struct cause cause_find(const struct rollup *rollup, const struct node *node, bool self,
			bool thorough)
{
	struct cause cause = { .verdict = VERDICT_NONE,
			       .window = window_choose(rollup, node, self),
			       .part = PART_COUNT,
			       .thorough = thorough };
	const struct window *window = &cause.window;

	if (find_frozen(&cause) || find_oom_kills(&cause))
		return cause;
	const enum budget_part worst = window_worst(window);
	const bool ran =
		spent_ns(&window->spent, RUNNING_PARTS) >= LEAST_RUNNING * (double)window->span_ns;

	if (ran && find_slowdown(&cause, worst < PART_COUNT ? window->spent.ns[worst] : 0))
		return cause;
	if (worst < PART_COUNT) {
		cause.part = worst;
		if (thorough)
			cause.since_ns =
				window_onset_ns(window, window_onset(window, had_loss, &worst));
		attribute_loss(&cause);
	} else if (!find_stalls(&cause) && ran) {
		find_host_steal(&cause);
	}
	if (thorough && cause.verdict == VERDICT_NONE && is_unseen(window))
		cause.verdict = VERDICT_UNKNOWN;
	return cause;
}

const char *cause_part_label(enum budget_part part)
{
	return losses[part].label;
}

const char *const verdict_titles[VERDICT_COUNT] = {
	[VERDICT_UNKNOWN] = "No verdict",
	[VERDICT_NONE] = "No long waits",
	[VERDICT_SELF] = "Queued behind itself",
	[VERDICT_STEAL] = "Slowed by the hypervisor",
	[VERDICT_INTERRUPTS] = "Slowed by interrupts",
	[VERDICT_LOCK] = "Waiting for kernel locks",
	[VERDICT_IO] = "Waiting for I/O",
	[VERDICT_THROTTLED] = "Throttled by a CPU limit",
	[VERDICT_CACHE_NEIGHBOUR] = "Cache neighbour suspected",
	[VERDICT_CPU_NEIGHBOUR] = "Queued behind a neighbour",
	[VERDICT_MEMORY] = "Short of memory",
	[VERDICT_FROZEN] = "Frozen",
	[VERDICT_OOM_KILLED] = "Killed for lack of memory",
};

const char *cause_label(const struct cause *cause)
{
	static const char *const limits[] = { NULL,	      "CPU limit",    "cpuset",
					      "memory limit", "memory limit", "I/O limit" };
	static const char *const verdicts[VERDICT_COUNT] = {
		[VERDICT_STEAL] = "hypervisor",	     [VERDICT_CACHE_NEIGHBOUR] = "shared cache",
		[VERDICT_INTERRUPTS] = "interrupts", [VERDICT_IO] = "I/O",
		[VERDICT_FROZEN] = "frozen",	     [VERDICT_OOM_KILLED] = "OOM kill",
	};

	if (cause->verdict == VERDICT_CPU_NEIGHBOUR && cause->culprit.node)
		return cause->culprit.node->parent ? node_title(cause->culprit.node)
						   : "root's tasks";
	if (cause->limit.kind && cause->verdict != VERDICT_OOM_KILLED)
		return limits[cause->limit.kind];
	if (cause->verdict == VERDICT_UNKNOWN && cause->part == PART_COUNT)
		return cause->amount > 0 ? "IPC fell" : "";
	return verdicts[cause->verdict] ?: losses[cause->part].label;
}
