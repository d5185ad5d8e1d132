/*
 * Which of those who held a victim's CPU is to blame. It need not be the one that held it longest:
 * a server always waits a little for its own clients, and the question is what has changed.
 */
#include <sys/param.h>

#include "base/text.h"
#include "model/analysis/cause.h"

/* Of the wait behind others: for known holders together, and for one that is named. */
#define LEAST_EXPLAINED 0.25
#define LEAST_NAMED 0.2
/* With no history to go by, turns this much longer tell a hog from a client. */
#define LONGER_TURNS 3.0
/* A newcomer does not take the blame from one that still holds the CPU this many times as long. */
#define FAR_MORE 2.0

enum {
	CANDIDATES = 4,
	NAMED_PROCESSES = 2
};

static int compare_holders(const void *left, const void *right)
{
	const struct holder *a = left, *b = right;

	return COMPARE(b->wait_ns, a->wait_ns) ?: COMPARE(a->node->id, b->node->id);
}

holder_list holders_list(const struct window *window)
{
	holder_list holders = { 0 };
	struct idmap sums = { 0 };

	window_each(interval, window) {
		window_each_entry(wait, window, &interval->sample.waits) {
			if (wait->holder && window_covers(window, wait->cgroup))
				*(double *)idmap_obtain(&sums, wait->holder, sizeof(double)) +=
					(double)wait->wait_ns;
		}
	}
	idmap_each(slot, &sums) {
		const struct node *node = tree_find(&window->rollup->model->tree, slot->id);

		if (node && !window_covers(window, slot->id))
			vec_push(&holders,
				 ((struct holder){ node, .wait_ns = *(double *)slot->value }));
	}
	idmap_free(&sums, free);
	vec_sort(&holders, compare_holders);
	return holders;
}

static double held_ns(const struct window *window, size_t index, const struct holder *holder)
{
	const struct sample *sample = &window->rollup->model->intervals.at[index].sample;
	double ns = 0;

	window_each_entry(wait, window, &sample->waits)
		if (wait->holder == holder->node->id && window_covers(window, wait->cgroup))
			ns += (double)wait->wait_ns;
	return ns;
}

static bool was_holding(const struct window *window, size_t index, const void *context)
{
	const struct holder *holder = context;
	const uint64_t interval_ns = window->rollup->model->intervals.at[index].sample.interval_ns;

	return held_ns(window, index, holder) / (double)interval_ns >=
	       holder->wait_ns / (double)window->span_ns / 4;
}

/* Its percentage of the wait from the interval `onset` on, if that is within the window. */
static double held_pct_since(const struct window *window, const struct holder *holder, size_t onset)
{
	const struct window intervals = window_unsummed(window);
	double held = 0, queued = 0;

	if (!onset || onset < intervals.first)
		return 100 * holder->wait_ns / window->spent.ns[PART_QUEUED_OTHERS];
	for (size_t i = onset; i <= intervals.last; i++) {
		held += held_ns(window, i, holder);
		queued += rollup_spent(window->rollup, i, window->node, window->self)
				  .ns[PART_QUEUED_OTHERS];
	}
	return 100 * held / MAX(queued, held);
}

/* A holder is new only to a victim that was already at work. */
static void date_holder(const struct window *window, struct holder *holder)
{
	const struct rollup *rollup = window->rollup;
	const size_t onset = window_onset(window, was_holding, holder);

	if (!onset)
		return;
	const struct spent before = rollup_spent(rollup, onset - 1, window->node, window->self);

	if (!(spent_ns(&before, RUNNING_PARTS) > 0))
		return;
	holder->onset = onset;
	holder->pct = held_pct_since(window, holder, onset);
}

/* How long it keeps a CPU once it has one. */
static double mean_turn_ns(const struct window *window, const struct node *node)
{
	double cpu_ns = 0, switches = 0;

	window_each(interval, window) {
		const struct account_span own = accounts_of(&interval->sample.cgroups, node->id);

		vec_each(account, &own) {
			cpu_ns += (double)account->counts.cpu_ns;
			switches += (double)account->counts.switches;
		}
	}
	return cpu_ns / MAX(switches, 1);
}

bool holder_has_longer_turns(const struct window *window, const struct node *one,
			     const struct node *other)
{
	return mean_turn_ns(window, one) > LONGER_TURNS * mean_turn_ns(window, other);
}

/* Whether `other`, which held the CPU for less time than `best`, is more to blame. */
static bool is_likelier(const struct window *window, const struct holder *other,
			const struct holder *best)
{
	/* Two that start together may be seen an interval apart. */
	if (best->onset > other->onset + 1)
		return false;
	if (other->onset > best->onset + 1 &&
	    held_pct_since(window, best, other->onset) < FAR_MORE * other->pct)
		return true;
	return holder_has_longer_turns(window, other->node, best->node);
}

static struct culprit blame_holder(const struct window *window, const struct holder *holder)
{
	return (struct culprit){ holder->node,
				 true,
				 BASIS_MEASURED,
				 MIN(holder->pct, 100),
				 window_onset_ns(window, holder->onset),
				 holder->onset };
}

/* A build is many small cgroups, of which no one stands out but their parent does. */
static void blame_parent(struct cause *cause, const holder_list *holders)
{
	for (const struct node *above = holders->at[0].node->parent;
	     above && !node_within(cause->window.node, above); above = above->parent) {
		double pct = 0;

		vec_each(holder, holders)
			if (node_within(holder->node, above))
				pct += 100 * holder->wait_ns /
				       cause->window.spent.ns[PART_QUEUED_OTHERS];
		if (pct >= 50) {
			cause->culprit = (struct culprit){ above,	  false, BASIS_MEASURED,
							   MIN(pct, 100), 0,	 0 };
			return;
		}
	}
}

static bool blame_stall_holder(struct cause *cause)
{
	const struct stall_holder *first = &cause->stall.holders[0];
	const double pct = 100 * (double)first->ns / (double)cause->stall.duration_ns;
	const struct node *node = tree_find(&cause->window.rollup->model->tree, first->cgroup);

	if (node && pct >= 100 * LEAST_EXPLAINED)
		cause->culprit =
			(struct culprit){ node, true, BASIS_MEASURED, MIN(pct, 100), 0, 0 };
	return cause->culprit.node;
}

/* One that has just joined in has little of the window, but much of its last interval. */
static bool may_be_named(const struct window *window, const struct holder *holder)
{
	const size_t last = window_unsummed(window).last;
	const struct spent spent = rollup_spent(window->rollup, last, window->node, window->self);

	return holder->pct >= 100 * LEAST_NAMED ||
	       held_ns(window, last, holder) > LEAST_NAMED * spent.ns[PART_QUEUED_OTHERS];
}

bool culprit_find_holder(struct cause *cause)
{
	if (cause->stall_count)
		return blame_stall_holder(cause);
	const struct window *window = &cause->window;
	holder_list holders = holders_list(window);
	const struct holder *best = NULL;
	double known_ns = 0;

	vec_each(holder, &holders)
		known_ns += holder->wait_ns;
	if (!holders.len || known_ns < LEAST_EXPLAINED * window->spent.ns[PART_QUEUED_OTHERS]) {
		vec_free(&holders);
		return false;
	}
	struct holder *candidates[CANDIDATES];
	size_t count = 0;

	for (size_t i = 0; i < MIN(holders.len, CANDIDATES); i++) {
		struct holder *holder = &holders.at[i];

		holder->pct = 100 * holder->wait_ns / window->spent.ns[PART_QUEUED_OTHERS];
		if (may_be_named(window, holder))
			candidates[count++] = holder;
	}
	for (size_t i = 0; i < count; i++) {
		struct holder *holder = candidates[i];

		if (cause->thorough || count > 1 || holder->pct < 100 * LEAST_NAMED)
			date_holder(window, holder);
		if (holder->pct >= 100 * LEAST_NAMED &&
		    (!best || is_likelier(window, holder, best)))
			best = holder;
	}
	if (best)
		cause->culprit = blame_holder(window, best);
	else
		blame_parent(cause, &holders);
	if (best && best != holders.at) {
		/* The two shares are told side by side, so they must be of the same time. */
		holders.at->pct = held_pct_since(window, holders.at, best->onset);
		cause->usual = blame_holder(window, holders.at);
	}
	vec_free(&holders);
	return true;
}

static int compare_processes(const void *left, const void *right)
{
	const struct busy_process *a = left, *b = right;

	return COMPARE(b->cpu_ns, a->cpu_ns) ?: strcmp(a->comm, b->comm);
}

char *culprit_processes(const struct window *window, const struct culprit *culprit)
{
	const struct window theirs = { window->rollup, culprit->node, .self = culprit->self };
	VEC(struct busy_process) programs = { 0 };
	char *names = NULL;

	window_each(interval, window) {
		window_each_entry(process, &theirs, &interval->sample.processes) {
			size_t at = 0;

			if (!window_covers(&theirs, process->cgroup))
				continue;
			while (at < programs.len &&
			       strcmp(programs.at[at].comm, process->comm) != 0)
				at++;
			if (at < programs.len)
				programs.at[at].cpu_ns += process->cpu_ns;
			else
				vec_push(&programs, *process);
		}
	}
	vec_sort(&programs, compare_processes);
	for (size_t i = 0; i < MIN(programs.len, NAMED_PROCESSES); i++) {
		if (programs.at[i].cpu_ns < programs.at[0].cpu_ns / 4)
			break;
		autofree char *before = names;

		names = xasprintf("%s%s%s", before ?: "", before ? ", " : "", programs.at[i].comm);
	}
	vec_free(&programs);
	return names;
}
