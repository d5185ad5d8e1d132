#include "model/rollup.h"

#include <assert.h>

static const struct counts nothing;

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
		first = first ?: total;
		child = total;
	}
	return first;
}

static struct total *first_leaf(struct total *total)
{
	while (total->first_child)
		total = total->first_child;
	return total;
}

struct rollup *rollup_new(const struct model *model, size_t interval)
{
	const struct tree *tree = &model->tree;
	struct rollup *rollup = xcalloc(1, sizeof(*rollup));

	assert(interval < model->intervals.len);
	rollup->model = model;
	rollup->index = interval;
	rollup->interval = &model->intervals.at[interval];
	rollup->sample = &rollup->interval->sample;
	rollup->busy = rollup->unattributed = rollup->sample->unattributed;
	vec_each(account, &rollup->sample->cgroups) {
		const struct node *node = tree_find(tree, account->cgroup);
		struct total *total = node ? obtain_total(rollup, node) : NULL;

		counts_add(total ? &total->counts : &rollup->unattributed, &account->counts);
		counts_add(&rollup->busy, &account->counts);
		if (total)
			total->self = &account->counts;
	}
	vec_each(wait, &rollup->sample->waits) {
		const struct node *node = tree_find(tree, wait->cgroup);
		struct total *total = node ? obtain_total(rollup, node) : NULL;

		if (total) {
			total->wait_ns += wait->wait_ns;
			total->self_wait_ns += wait->wait_ns;
		}
	}
	if (!rollup->totals.len)
		return rollup;
	struct total *root = idmap_get(&rollup->totals, model->tree.root->id);

	/* Children first, so that each is whole when it is added to its parent. */
	for (struct total *total = first_leaf(root); total != root;
	     total = total->next_sibling ? first_leaf(total->next_sibling) : total->parent) {
		counts_add(&total->parent->counts, &total->counts);
		total->parent->wait_ns += total->wait_ns;
	}
	return rollup;
}

struct rollup *rollup_latest(const struct model *model)
{
	return rollup_new(model, model->intervals.len - 1);
}

void rollup_free(struct rollup *rollup)
{
	if (rollup)
		idmap_free(&rollup->totals, free);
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
	return detail == DETAIL_WAITS || (root && node_within(node, root));
}
