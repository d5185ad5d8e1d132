/* The cgroups, as a tree with sorted siblings or as a flat ranking. */
#include <limits.h>

#include "base/text.h"
#include "model/views/view.h"

typedef VEC(struct row) row_list;

struct listing {
	struct table *table;
	const struct rollup *rollup;
	const struct query *query;
	char *filter;	     /* NULL for none */
	struct idmap marked; /* under a filter: the topmost matches, and the cgroups above them */
	row_list pending;    /* a stack: the next row is on top */
	row_list busy, idle; /* the rows being put in order */
};

/* Values of `marked`; only their addresses matter. */
static const char as_match, as_ancestor;

/* What is above it has been tried, so only a filter with a slash needs the whole path. */
static bool passes_filter(const struct listing *listing, const struct node *node)
{
	const bool whole = node == listing->query->root || strchr(listing->filter, '/');
	autofree char *path = whole ? node_path(node) : NULL;

	return strcasestr(path ?: node->name, listing->filter) ||
	       (node->naming && strcasestr(node->naming->title, listing->filter));
}

static bool is_match(const struct listing *listing, const struct node *node, bool below_match)
{
	return below_match || idmap_get(&listing->marked, node->id) == &as_match;
}

static bool is_selected(const struct listing *listing, const struct node *node, bool below_match)
{
	return rollup_shows(listing->rollup, node) &&
	       (!listing->filter || below_match || idmap_get(&listing->marked, node->id));
}

static uint32_t level_of(const struct listing *listing, const struct node *node)
{
	return node->depth - listing->query->root->depth;
}

static void offer_row(struct listing *listing, const struct node *node, bool self, bool match)
{
	struct row row = table_cgroup_row(listing->rollup, node, self);
	/* Idle rows tie in any column made from counts, and then go by name, as they already are.
	 */
	const struct total *total = rollup_total(listing->rollup, node);
	const bool stalled = total && (total->halted || budget_total_ns(&total->budget));
	const bool ties = !row.input.counts->cpu_ns && !stalled &&
			  listing->table->sort->of_metric && !listing->query->baseline &&
			  !listing->query->reverse;
	row_list *list = ties ? &listing->idle : &listing->busy;

	row.tree.matches = match;
	vec_push(list, row);
}

/* Leaves all that was offered in `busy`, in order. */
static void order_offers(struct listing *listing)
{
	table_sort(listing->table, listing->query, listing->busy.at, listing->busy.len);
	vec_each(row, &listing->idle)
		vec_push(&listing->busy, *row);
	listing->idle.len = 0;
}

static void list_children(const struct listing *listing, const struct node *node, bool match,
			  bool just_one, node_list *children)
{
	children->len = 0;
	if (!node->first_child || level_of(listing, node) >= listing->query->depth)
		return;
	if (listing->query->all) {
		if (!just_one)
			node_sort_children((struct node *)node);
		node_each_child(child, node) {
			if (is_selected(listing, child, match))
				vec_push(children, child);
			if (just_one && children->len)
				return;
		}
		return;
	}
	const struct total *total = rollup_total(listing->rollup, node);

	for (total = total ? total->first_child : NULL; total; total = total->next_sibling)
		if (is_selected(listing, total->node, match))
			vec_push(children, (struct node *)total->node);
	const struct node *pinned = listing->query->pinned;

	/* The way to the pinned cgroup is listed even if nothing ran there. */
	while (pinned && pinned->parent != node)
		pinned = pinned->parent;
	if (pinned && !rollup_total(listing->rollup, pinned) && is_selected(listing, pinned, match))
		vec_push(children, (struct node *)pinned);
}

static void list_tree(struct listing *listing)
{
	const struct query *query = listing->query;
	struct row root = table_cgroup_row(listing->rollup, query->root, query->self);
	node_list children = { 0 };

	root.tree.matches = is_match(listing, root.node, false);
	vec_push(&listing->pending, root);
	while (listing->pending.len) {
		struct row row = listing->pending.at[--listing->pending.len];
		/* A fold never hides a match of the filter. */
		const bool unfolded = row.node->first_child &&
				      (!query->unfolded || idmap_get(query->unfolded, row.id) ||
				       (listing->filter && !row.tree.matches));

		list_children(listing, row.node, row.tree.matches, !unfolded, &children);
		row.tree.foldable = children.len;
		row.tree.unfolded = unfolded && children.len;
		vec_push(&listing->table->rows, row);
		if (!row.tree.unfolded)
			continue;
		const uint32_t level = row.tree.level + 1;
		const uint64_t bit = level < sizeof(uint64_t) * CHAR_BIT ? UINT64_C(1) << level : 0;

		vec_each(child, &children)
			offer_row(listing, *child, query->self,
				  is_match(listing, *child, row.tree.matches));
		order_offers(listing);
		for (bool last = true; listing->busy.len; last = false) {
			struct row *child = &listing->busy.at[--listing->busy.len];

			child->tree.level = level;
			child->tree.guides = row.tree.guides | (last ? 0 : bit);
			vec_push(&listing->pending, *child);
		}
	}
	vec_free(&children);
}

static void offer_for_ranking(struct listing *listing, const struct node *node, bool match)
{
	const struct query *query = listing->query;
	/* What lies below the last level listed would otherwise be in no row. */
	const bool self = query->self || level_of(listing, node) < query->depth;

	if (listing->filter && !match)
		return;
	const struct total *total = query->all ? NULL : rollup_total(listing->rollup, node);
	const bool waited =
		total && (total->halted || (self ? total->self_wait_ns : total->wait_ns) ||
			  budget_total_ns(self ? total->self_budget : &total->budget));

	if (query->all || node == query->pinned || waited ||
	    rollup_input_of(listing->rollup, node, self).counts->cpu_ns)
		offer_row(listing, node, self, match);
}

static void list_flat(struct listing *listing)
{
	node_list pending = { 0 }, children = { 0 };
	const struct node *top_match = NULL;

	vec_push(&pending, (struct node *)listing->query->root);
	while (pending.len) {
		const struct node *node = pending.at[--pending.len];

		/* Depth first, so a match's subtree ends with the next node that is no deeper. */
		if (!top_match || node->depth <= top_match->depth)
			top_match = is_match(listing, node, false) ? node : NULL;
		offer_for_ranking(listing, node, top_match);
		list_children(listing, node, top_match, false, &children);
		while (children.len)
			vec_push(&pending, children.at[--children.len]);
	}
	order_offers(listing);
	vec_each(row, &listing->busy)
		vec_push(&listing->table->rows, *row);
	vec_free(&pending);
	vec_free(&children);
}

static void list_cgroups(struct table *table, const struct rollup *rollup,
			 const struct query *query)
{
	struct listing listing = { .table = table, .rollup = rollup, .query = query };

	listing.filter = table_clean_filter(query->filter, rollup->sample->env->mount);
	/* Mark the matches, and the cgroups above them. */
	for (const struct node *node = query->root; listing.filter && node;) {
		const bool listed =
			rollup_shows(rollup, node) && (query->all || rollup_total(rollup, node));
		const bool match = listed && passes_filter(&listing, node);

		if (match)
			idmap_put(&listing.marked, node->id, (void *)&as_match);
		for (const struct node *up = node->parent;
		     match && up && !idmap_get(&listing.marked, up->id); up = up->parent)
			idmap_put(&listing.marked, up->id, (void *)&as_ancestor);
		node = node_next(query->root, node, listed && !match);
	}
	table->unmatched = listing.filter && !listing.marked.len;
	if (query->flat)
		list_flat(&listing);
	else
		list_tree(&listing);
	free(listing.filter);
	idmap_free(&listing.marked, NULL);
	vec_free(&listing.pending);
	vec_free(&listing.busy);
	vec_free(&listing.idle);
}

static struct query drill_cgroup(const struct query *query, const struct row *row)
{
	node_each_child(child, row->node)
		if (row->node != query->root && rollup_shows(row->rollup, child))
			return (struct query){ .by = BY_CGROUP, .root = row->node };
	return (struct query){ .by = BY_PROCESS, .root = row->node };
}

const struct view cgroups_view = {
	.name = "cgroup",
	.plural = "cgroups",
	.title = "CGROUP",
	.empty = "No cgroup matches.",
	.usual_sort = "cpu_pct",
	.list = list_cgroups,
	.drill = drill_cgroup,
};
