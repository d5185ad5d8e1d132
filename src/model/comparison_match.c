/* Decides which cgroups of two scenes are compared with which. */
#include <sys/param.h>

#include "model/comparison.h"
#include "sample/recording/excerpt.h"

struct entrant {
	char *key;
	const struct node *node;
	enum side side;
};

typedef VEC(struct entrant) entrant_list;

struct matching {
	struct comparison *comparison;
	char *roots[SIDE_COUNT]; /* the paths of what was recorded */
	entrant_list by_path, by_workload, alone;
};

static void enter(struct matching *matching, enum side side, uint64_t deepest)
{
	const struct scene *scene = matching->comparison->scenes[side];
	const struct tree *tree = &scene->model->tree;

	node_each_below(node, tree->root)
		if (node->depth <= deepest && !excerpt_is_outside(tree, node) &&
		    (!node->removed || scene_total(scene, node)))
			vec_push(&matching->by_path,
				 ((struct entrant){ node_path(node), node, side }));
}

static bool was_recorded(const struct matching *matching, enum side side, const struct node *node)
{
	autofree char *path = node_path(node);
	const char *root = matching->roots[side];
	const size_t length = strlen(root);

	return length == 1 ||
	       (!strncmp(path, root, length) && (!path[length] || path[length] == '/'));
}

/* The nearest cgroup at or above `node` that has a workload which none above it has. */
static const struct node *workload_holder(const struct node *node)
{
	const struct node *holder = NULL;

	for (; node; node = node->parent) {
		const char *workload = node_label(node, LABEL_WORKLOAD);

		if (workload && (!holder || !strcmp(workload, node_label(holder, LABEL_WORKLOAD))))
			holder = node;
	}
	return holder;
}

/* A cgroup inside a replica goes by that workload and its own path in there. */
static char *workload_key(const struct node *node)
{
	const struct node *holder = workload_holder(node);

	if (!holder)
		return NULL;
	autofree char *path = node_path(node);
	autofree char *above = node_path(holder);

	return xasprintf("%s%s", node_label(holder, LABEL_WORKLOAD), path + strlen(above));
}

static int by_key_then_side(const void *left, const void *right)
{
	const struct entrant *a = left, *b = right;

	return strcmp(a->key, b->key) ?: COMPARE(a->side, b->side) ?:
					 COMPARE(a->node->id, b->node->id);
}

static void add_pair(struct matching *matching, enum outcome outcome, const struct entrant *first,
		     const struct entrant *end)
{
	struct pair *pair = vec_add(&matching->comparison->pairs);

	pair->outcome = outcome;
	pair->key = xstrdup(first->key);
	for (const struct entrant *entrant = first; entrant < end; entrant++)
		vec_push(&pair->sides[entrant->side].nodes, entrant->node);
}

static void settle_path(struct matching *matching, const struct entrant *first,
			const struct entrant *end)
{
	if (first->side != end[-1].side) {
		add_pair(matching, OUTCOME_PATH, first, end);
		return;
	}
	for (; first < end; first++) {
		char *key = workload_key(first->node);

		vec_push(
			key ? &matching->by_workload : &matching->alone,
			((struct entrant){ key ?: xstrdup(first->key), first->node, first->side }));
	}
}

static void settle_workload(struct matching *matching, const struct entrant *first,
			    const struct entrant *end)
{
	if (first->side != end[-1].side) {
		add_pair(matching, OUTCOME_WORKLOAD, first, end);
		return;
	}
	for (; first < end; first++)
		vec_push(&matching->alone,
			 ((struct entrant){ node_path(first->node), first->node, first->side }));
}

static void settle_alone(struct matching *matching, const struct entrant *first,
			 const struct entrant *end)
{
	const bool before = first->side == SIDE_BEFORE;

	if (!was_recorded(matching, before ? SIDE_AFTER : SIDE_BEFORE, first->node))
		add_pair(matching, OUTCOME_UNRECORDED, first, end);
	else
		add_pair(matching, before ? OUTCOME_VANISHED : OUTCOME_APPEARED, first, end);
}

/* Hands each run of one key to `settle`, and empties the list. */
static void each_group(struct matching *matching, entrant_list *list,
		       void (*settle)(struct matching *, const struct entrant *,
				      const struct entrant *))
{
	vec_sort(list, by_key_then_side);
	for (size_t first = 0, end = 0; first < list->len; first = end) {
		while (end < list->len && !strcmp(list->at[first].key, list->at[end].key))
			end++;
		settle(matching, list->at + first, list->at + end);
	}
	vec_each(entrant, list)
		free(entrant->key);
	vec_free(list);
}

void comparison_match(struct comparison *comparison, uint32_t depth)
{
	struct matching matching = { .comparison = comparison };
	uint32_t top = UINT32_MAX;

	for (int side = 0; side < SIDE_COUNT; side++) {
		const struct node *root = excerpt_root(&comparison->scenes[side]->model->tree);

		matching.roots[side] = node_path(root);
		top = MIN(top, root->depth);
	}
	if (strcmp(matching.roots[SIDE_BEFORE], matching.roots[SIDE_AFTER]) != 0)
		sample_warn(&comparison->notes, "subtrees_differ",
			    "the recorded subtrees differ: %s before, %s after",
			    matching.roots[SIDE_BEFORE], matching.roots[SIDE_AFTER]);
	for (int side = 0; side < SIDE_COUNT; side++)
		enter(&matching, side, (uint64_t)top + depth);
	each_group(&matching, &matching.by_path, settle_path);
	each_group(&matching, &matching.by_workload, settle_workload);
	each_group(&matching, &matching.alone, settle_alone);
	for (int side = 0; side < SIDE_COUNT; side++)
		free(matching.roots[side]);
}
