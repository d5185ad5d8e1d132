#include "model/rollup.h"

#include <assert.h>
#include <math.h>
#include <sys/param.h>

static const struct counts nothing;
static const struct budget no_budget;

/* Makes the totals from `node` up to the first ancestor that has one. */
static struct total *obtain_total(struct rollup *rollup, const struct node *node)
{
	struct total *first = idmap_get(&rollup->totals, node->id), *child = NULL;

	if (first)
		return first;
	for (; node; node = node->parent) {
		struct total *total = idmap_obtain(&rollup->totals, node->id, sizeof(*total));

		if (child) {
			child->parent = total;
			child->next_sibling = total->first_child;
			total->first_child = child;
		}
		if (total->node)
			break;
		total->node = node;
		total->self = &nothing;
		total->self_budget = &no_budget;
		first = first ?: total;
		child = total;
	}
	return first;
}

static void add_own_counts(struct rollup *rollup)
{
	const struct tree *tree = &rollup->model->tree;

	vec_each(account, &rollup->sample->cgroups) {
		const struct node *node = tree_find(tree, account->cgroup);
		struct total *total = node ? obtain_total(rollup, node) : NULL;

		counts_add(total ? &total->counts : &rollup->unattributed, &account->counts);
		counts_add(&rollup->busy, &account->counts);
		if (total)
			total->self = &account->counts;
	}
}

/* NULL for a cgroup that the tree lacks. */
static struct total *obtain_total_by_id(struct rollup *rollup, uint64_t cgroup)
{
	const struct node *node = tree_find(&rollup->model->tree, cgroup);

	return node ? obtain_total(rollup, node) : NULL;
}

static void add_own_budgets(struct rollup *rollup)
{
	vec_each(account, &rollup->sample->budgets) {
		struct total *total = obtain_total_by_id(rollup, account->cgroup);

		if (total) {
			total->budget = account->budget;
			total->self_budget = &account->budget;
			total->halted = account->budget.frozen_ns;
		}
	}
	vec_each(stall, &rollup->sample->stalls) {
		struct total *total = obtain_total_by_id(rollup, stall->cgroup);

		if (total)
			total->longest_stall_ns = MAX(total->longest_stall_ns, stall->duration_ns);
	}
}

static void mark_stat(struct rollup *rollup, const struct sample *sample, enum cgroup_stat_id stat)
{
	vec_each(read, &sample->budget_stats) {
		if (!read->value || read->stat != stat)
			continue;
		struct total *total = obtain_total_by_id(rollup, read->cgroup);

		if (total)
			total->halted = true;
	}
}

/* A cgroup whose only process was killed has nothing else to keep it in view. */
static void mark_halted(struct rollup *rollup)
{
	mark_stat(rollup, rollup->sample, STAT_FROZEN);
	for (size_t i = rollup->index + 1; i-- > 0;) {
		const struct interval *interval = &rollup->model->intervals.at[i];

		if (rollup->interval->stamp - interval->stamp >= OOM_MEMORY_NS)
			break;
		if (interval->has_oom_kills)
			mark_stat(rollup, &interval->sample, STAT_OOM_KILLS);
	}
}

static void add_holder(struct rollup *rollup, struct total *waiter, const struct wait *wait)
{
	const struct node *node = tree_find(&rollup->model->tree, wait->holder);
	struct total *holder = NULL;

	/* A wait can end an interval after its holder last ran. */
	for (; node && !holder; node = node->parent)
		holder = idmap_get(&rollup->totals, node->id);
	if (!holder)
		return;
	holder->held_ns += wait->wait_ns;
	if (holder->node->id == wait->holder)
		holder->self_held_ns += wait->wait_ns;
	while (waiter != holder) {
		if (waiter->node->depth > holder->node->depth)
			waiter = waiter->parent;
		else
			holder = holder->parent;
	}
	holder->inner_wait_ns += wait->wait_ns;
}

static void add_waits(struct rollup *rollup)
{
	struct total *total = NULL;

	vec_each(wait, &rollup->sample->waits) {
		if (!total || total->node->id != wait->cgroup)
			total = obtain_total_by_id(rollup, wait->cgroup);
		if (!total)
			continue;
		total->wait_ns += wait->wait_ns;
		total->self_wait_ns += wait->wait_ns;
		if (wait->holder != wait->cgroup)
			add_holder(rollup, total, wait);
	}
}

static struct total *first_leaf(struct total *total)
{
	while (total->first_child)
		total = total->first_child;
	return total;
}

/* Children first, so that each is whole when it is added to its parent. */
static void add_to_parents(struct total *root)
{
	for (struct total *total = first_leaf(root); total != root;
	     total = total->next_sibling ? first_leaf(total->next_sibling) : total->parent) {
		counts_add(&total->parent->counts, &total->counts);
		total->parent->wait_ns += total->wait_ns;
		total->parent->held_ns += total->held_ns;
		total->parent->inner_wait_ns += total->inner_wait_ns;
		total->parent->longest_stall_ns =
			MAX(total->parent->longest_stall_ns, total->longest_stall_ns);
		budget_add(&total->parent->budget, &total->budget);
	}
}

struct rollup *rollup_new(const struct model *model, size_t interval)
{
	struct rollup *rollup = xcalloc(1, sizeof(*rollup));

	assert(interval < model->intervals.len);
	rollup->model = model;
	rollup->index = interval;
	rollup->interval = &model->intervals.at[interval];
	rollup->sample = &rollup->interval->sample;
	rollup->busy = rollup->unattributed = rollup->sample->unattributed;
	rollup->sleep_ns = xcalloc(1, sizeof(*rollup->sleep_ns));
	add_own_counts(rollup);
	add_own_budgets(rollup);
	mark_halted(rollup);
	add_waits(rollup);
	if (rollup->totals.len)
		add_to_parents(idmap_get(&rollup->totals, model->tree.root->id));
	return rollup;
}

struct rollup *rollup_latest(const struct model *model)
{
	return rollup_new(model, model->intervals.len - 1);
}

void rollup_free(struct rollup *rollup)
{
	if (!rollup)
		return;
	idmap_free(&rollup->totals, free);
	idmap_free(rollup->sleep_ns, free);
	free(rollup->sleep_ns);
	free(rollup);
}

const struct total *rollup_total(const struct rollup *rollup, const struct node *node)
{
	return idmap_get(&rollup->totals, node->id);
}

const struct total *total_next(const struct total *root, const struct total *total)
{
	if (total->first_child)
		return total->first_child;
	while (total != root && !total->next_sibling)
		total = total->parent;
	return total == root ? NULL : total->next_sibling;
}

struct metric_input rollup_input(const struct rollup *rollup, const struct counts *counts)
{
	return (struct metric_input){ counts, rollup->sample->interval_ns, rollup->sample->absent,
				      rollup->model->metrics };
}

struct metric_input rollup_input_of(const struct rollup *rollup, const struct node *node, bool self)
{
	const struct total *total = rollup_total(rollup, node);
	struct metric_input input = rollup_input(rollup, &nothing);

	if (total)
		input.counts = self ? total->self : &total->counts;
	if (rollup->sample->blind_depth && node->depth >= rollup->sample->blind_depth)
		input.interval_ns = 0;
	return input;
}

static struct budget subtree_budget(const struct total *total)
{
	struct budget budget = total->budget;
	const uint64_t inner_ns = MIN(total->inner_wait_ns, budget.ns[PART_QUEUED_OTHERS]);

	budget.ns[PART_QUEUED_OTHERS] -= inner_ns;
	budget.ns[PART_QUEUED_SELF] += inner_ns;
	return budget;
}

struct spent total_spent(const struct total *total)
{
	const struct budget budget = subtree_budget(total);
	struct spent spent = spent_of(&budget);

	spent.between_cgroups_ns =
		(float)(budget.ns[PART_QUEUED_SELF] - total->budget.ns[PART_QUEUED_SELF]);
	spent.longest_stall_ns = (float)total->longest_stall_ns;
	return spent;
}

static struct spent own_spent(const struct sample *sample, uint64_t cgroup)
{
	const size_t at = sample_seek(&sample->budgets, cgroup);
	struct spent spent = { 0 };

	if (at < sample->budgets.len && sample->budgets.at[at].cgroup == cgroup)
		spent = spent_of(&sample->budgets.at[at].budget);
	for (size_t i = sample_seek(&sample->stalls, cgroup);
	     i < sample->stalls.len && sample->stalls.at[i].cgroup == cgroup; i++)
		spent.longest_stall_ns =
			fmaxf(spent.longest_stall_ns, (float)sample->stalls.at[i].duration_ns);
	return spent;
}

struct spent rollup_spent(const struct rollup *rollup, size_t index, const struct node *node,
			  bool self)
{
	if (self)
		return own_spent(&rollup->model->intervals.at[index].sample, node->id);
	if (index == rollup->index) {
		const struct total *total = rollup_total(rollup, node);

		return total ? total_spent(total) : (struct spent){ 0 };
	}
	const struct point *point = model_point(rollup->model, index, node);

	return point ? point->spent : (struct spent){ 0 };
}

static uint64_t find_sleep_ns(const struct rollup *rollup, const struct node *node, bool self)
{
	const struct sample *sample = rollup->sample;

	if (self || !node->first_child) {
		const size_t at = sample_seek(&sample->sleepers, node->id);
		const bool found =
			at < sample->sleepers.len && sample->sleepers.at[at].cgroup == node->id;

		return found ? sample->sleepers.at[at].sleep_ns : 0;
	}
	if (!rollup->sleep_ns->len)
		vec_each(sleeper, &sample->sleepers)
			for (const struct node *up =
				     tree_find(&rollup->model->tree, sleeper->cgroup);
			     up; up = up->parent)
				if (up->first_child)
					*(uint64_t *)idmap_obtain(rollup->sleep_ns, up->id,
								  sizeof(uint64_t)) +=
						sleeper->sleep_ns;
	const uint64_t *ns = idmap_get(rollup->sleep_ns, node->id);

	return ns ? *ns : 0;
}

struct budget rollup_awake_budget(const struct rollup *rollup, const struct node *node, bool self)
{
	const struct total *total = rollup_total(rollup, node);

	if (!total)
		return no_budget;
	return self ? *total->self_budget : subtree_budget(total);
}

struct budget rollup_budget(const struct rollup *rollup, const struct node *node, bool self)
{
	struct budget budget = rollup_awake_budget(rollup, node, self);

	budget.ns[PART_SLEEP] += find_sleep_ns(rollup, node, self);
	return budget;
}

uint64_t rollup_caused_wait_ns(const struct rollup *rollup, const struct node *node, bool self)
{
	const struct total *total = rollup_total(rollup, node);

	if (!total)
		return 0;
	return self ? total->self_held_ns : total->held_ns - total->inner_wait_ns;
}

bool rollup_removed(const struct rollup *rollup, const struct node *node)
{
	return node->removed && node->removed <= rollup->interval->stamp;
}

bool rollup_shows(const struct rollup *rollup, const struct node *node)
{
	if (node->born > rollup->interval->stamp)
		return false;
	return !node->removed || node->removed >= rollup->interval->removed_since ||
	       rollup_total(rollup, node);
}

bool rollup_details(const struct rollup *rollup, const struct node *node, enum detail detail)
{
	const struct node *root = tree_find(&rollup->model->tree, rollup->sample->detail_root);

	if (!(rollup->sample->details & detail))
		return false;
	return (detail & DETAILS_UNROOTED) || (root && node_within(node, root));
}
