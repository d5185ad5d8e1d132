#include "model/analysis/ranking.h"

/* Of the interval. */
#define LEAST_COST 0.01

/* The threads that it had waiting, on average. A frozen cgroup counts as one. */
static double lost_threads(const struct cause *cause)
{
	const struct window *window = &cause->window;

	if (cause->verdict == VERDICT_FROZEN)
		return cause->amount / 100;
	if (cause->part == PART_COUNT)
		return spent_ns(&window->spent, RUNNING_PARTS) * cause->amount /
		       (100 + cause->amount) / (double)window->span_ns;
	return window->spent.ns[cause->part] / (double)window->span_ns;
}

/* A kill or a freeze comes before any loss. What a cgroup does to itself or others comes after. */
static int rank_verdict(const struct cause *cause)
{
	if (cause->verdict >= VERDICT_FROZEN)
		return (int)cause->verdict;
	if (cause->hog)
		return 0;
	return cause->verdict > VERDICT_SELF || cause->limit.kind;
}

static int compare_victims(const void *left, const void *right)
{
	const struct cause *a = left, *b = right;

	return COMPARE(rank_verdict(b), rank_verdict(a))  ?:
	       COMPARE(lost_threads(b), lost_threads(a)) ?:
							  COMPARE(a->window.node->id, b->window.node->id);
}

/* A hog always wants the CPU, so it waits longer than those that it holds up. */
static void mark_hogs(cause_list *victims)
{
	struct idmap hogs = { 0 };

	vec_each(victim, victims) {
		const struct node *culprit = victim->culprit.node;

		if (victim->verdict == VERDICT_CPU_NEIGHBOUR && culprit &&
		    holder_has_longer_turns(&victim->window, culprit, victim->window.node))
			idmap_obtain(&hogs, culprit->id, 1);
	}
	vec_each(victim, victims)
		victim->hog = victim->verdict == VERDICT_CPU_NEIGHBOUR &&
			      idmap_get(&hogs, victim->window.node->id);
	idmap_free(&hogs, free);
}

cause_list ranking_victims(const struct rollup *rollup, const struct node *root, bool thorough)
{
	const struct total *top = rollup_total(rollup, root);
	cause_list victims = { 0 };

	for (const struct total *total = top; total; total = total_next(top, total)) {
		if (!total->halted && !budget_total_ns(total->self_budget))
			continue;
		const struct cause cause =
			cause_find(rollup, total->node, total->node->first_child, thorough);

		/* The parents of a killed process are halted too, and may have no threads. */
		if (budget_total_ns(total->self_budget) ? cause.verdict != VERDICT_NONE
							: cause.verdict >= VERDICT_FROZEN)
			vec_push(&victims, cause);
	}
	mark_hogs(&victims);
	vec_sort(&victims, compare_victims);
	return victims;
}

static double cost_ns(const struct cost *cost)
{
	return cost->wait_ns + cost->io_ns + cost->memory_ns;
}

static int compare_costs(const void *left, const void *right)
{
	const struct cost *a = left, *b = right;

	return COMPARE(cost_ns(b), cost_ns(a)) ?: COMPARE(a->culprit.node->id, b->culprit.node->id);
}

static struct cost *obtain_cost(struct idmap *costs, const struct node *node, bool self)
{
	struct cost *cost = idmap_obtain(costs, node->id, sizeof(*cost));

	cost->culprit = (struct culprit){ .node = node, .self = self };
	return cost;
}

cost_list ranking_costs(const struct rollup *rollup, const struct node *root,
			const cause_list *victims)
{
	const double interval_ns = (double)rollup->sample->interval_ns;
	const struct total *top = rollup_total(rollup, root);
	struct idmap costs = { 0 };
	cost_list ranked = { 0 };

	for (const struct total *total = top; total; total = total_next(top, total))
		if (total->self_held_ns)
			obtain_cost(&costs, total->node, true)->wait_ns =
				(double)total->self_held_ns;
	vec_each(victim, victims) {
		const struct culprit *culprit = &victim->culprit;

		if (!culprit->node || culprit->basis != BASIS_APPORTIONED ||
		    victim->part == PART_COUNT)
			continue;
		struct cost *cost = obtain_cost(&costs, culprit->node, culprit->self);
		const double ns = lost_threads(victim) * interval_ns * culprit->pct / 100;

		if (victim->verdict == VERDICT_IO)
			cost->io_ns += ns;
		else
			cost->memory_ns += ns;
	}
	idmap_each(slot, &costs)
		if (cost_ns(slot->value) >= LEAST_COST * interval_ns)
			vec_push(&ranked, *(struct cost *)slot->value);
	idmap_free(&costs, free);
	vec_sort(&ranked, compare_costs);
	return ranked;
}
