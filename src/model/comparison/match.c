/*
 * Decides which cgroups of two rollups are compared with which. It keeps no path, since those of a
 * deep tree take memory by the square of its depth.
 */
#include <sys/param.h>

#include "model/comparison/comparison.h"
#include "sample/filter/subtree.h"

struct candidate {
	const struct node *node;
	enum side side;
	size_t rank;		   /* the same for the same path */
	const struct node *holder; /* of its workload, once that is looked for */
};

typedef VEC(struct candidate) candidate_list;

struct matching {
	struct comparison *comparison;
	char *roots[SIDE_COUNT]; /* the paths of what was recorded */
	size_t ranks;
	candidate_list by_path, by_workload, alone;
};

static int compare_names(const void *left, const void *right)
{
	return strcmp(((const struct candidate *)left)->node->name,
		      ((const struct candidate *)right)->node->name);
}

/* Lists the `count` cgroups of one path, and then what is below them, down to `levels` more. */
static void list_candidates(struct matching *matching, const struct candidate *namesakes,
			    size_t count, uint64_t levels)
{
	const size_t rank = matching->ranks++;
	candidate_list children = { 0 };

	for (size_t i = 0; i < count; i++) {
		const struct node *node = namesakes[i].node;
		const enum side side = namesakes[i].side;
		const struct rollup *rollup = matching->comparison->rollups[side];

		if (!subtree_is_outside(&rollup->model->tree, node) &&
		    comparison_covers(matching->comparison, side, node, false) &&
		    (!node->removed || rollup_total(rollup, node)))
			vec_push(&matching->by_path,
				 ((struct candidate){ node, side, rank, NULL }));
		if (levels)
			node_each_child(child, node)
				vec_push(&children,
					 ((struct candidate){ .node = child, .side = side }));
	}
	vec_sort(&children, compare_names);
	for (size_t first = 0, end = 0; first < children.len; first = end) {
		while (end < children.len && !compare_names(&children.at[first], &children.at[end]))
			end++;
		list_candidates(matching, &children.at[first], end - first, levels - 1);
	}
	vec_free(&children);
}

static bool was_recorded(const struct matching *matching, enum side side, const struct node *node)
{
	const char *root = matching->roots[side];
	const size_t length = strlen(root);

	if (length == 1)
		return true;
	autofree char *path = node_path(node);

	return !strncmp(path, root, length) && (!path[length] || path[length] == '/');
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

char *comparison_workload_key(const struct node *node)
{
	const struct node *holder = workload_holder(node);
	autofree char *path = node_path(node);
	autofree char *above = node_path(holder);

	return xasprintf("%s%s", node_label(holder, LABEL_WORKLOAD), path + strlen(above));
}

typedef int candidate_order(const struct candidate *a, const struct candidate *b);

static int compare_paths(const struct candidate *a, const struct candidate *b)
{
	return COMPARE(a->rank, b->rank);
}

/* 0 for the same workload, and the same path inside it. */
static int compare_workloads(const struct candidate *a, const struct candidate *b)
{
	const struct node *x = a->node, *y = b->node;
	int order = COMPARE(x->depth - a->holder->depth, y->depth - b->holder->depth);

	if (!order)
		order = strcmp(node_label(a->holder, LABEL_WORKLOAD),
			       node_label(b->holder, LABEL_WORKLOAD));
	for (; !order && x != a->holder; x = x->parent, y = y->parent)
		order = strcmp(x->name, y->name);
	return order;
}

static int compare_candidates(const void *left, const void *right, void *context)
{
	candidate_order *const *compare = context;
	const struct candidate *a = left, *b = right;

	return (*compare)(a, b) ?: COMPARE(a->side, b->side) ?: COMPARE(a->node->id, b->node->id);
}

/* Pairs a run of equals from `list`. If one side has none, a later list takes them where it can. */
static void pair_run(struct matching *matching, const candidate_list *list, struct candidate *first,
		     const struct candidate *end)
{
	const bool before = first->side == SIDE_BEFORE;
	enum outcome outcome = list == &matching->by_path ? OUTCOME_PATH : OUTCOME_WORKLOAD;

	if (list == &matching->alone) {
		outcome = before ? OUTCOME_VANISHED : OUTCOME_APPEARED;
		if (!was_recorded(matching, before ? SIDE_AFTER : SIDE_BEFORE, first->node))
			outcome = OUTCOME_UNRECORDED;
	} else if (first->side == end[-1].side) {
		for (; first < end; first++) {
			first->holder =
				outcome == OUTCOME_PATH ? workload_holder(first->node) : NULL;
			vec_push(first->holder ? &matching->by_workload : &matching->alone, *first);
		}
		return;
	}
	struct pair *pair = vec_add(&matching->comparison->pairs);

	pair->outcome = outcome;
	pair->rank = first->rank;
	for (; first < end; first++)
		vec_push(&pair->sides[first->side].nodes, first->node);
}

/* Empties the list. */
static void pair_equals(struct matching *matching, candidate_list *list, candidate_order *compare)
{
	if (list->len)
		qsort_r(list->at, list->len, sizeof(*list->at), compare_candidates, &compare);
	for (size_t first = 0, end = 0; first < list->len; first = end) {
		while (end < list->len && !compare(&list->at[first], &list->at[end]))
			end++;
		pair_run(matching, list, list->at + first, list->at + end);
	}
	vec_free(list);
}

void comparison_match(struct comparison *comparison, uint32_t depth)
{
	struct matching matching = { .comparison = comparison };
	struct candidate roots[SIDE_COUNT];
	uint32_t top = UINT32_MAX;

	for (int side = 0; side < SIDE_COUNT; side++) {
		const struct tree *tree = &comparison->rollups[side]->model->tree;
		const struct node *root = subtree_root(tree);

		roots[side] = (struct candidate){ .node = tree->root, .side = side };
		matching.roots[side] = node_path(root);
		if (!comparison->roots[SIDE_BEFORE].len && !comparison->roots[SIDE_AFTER].len)
			top = MIN(top, root->depth);
		vec_each(named, &comparison->roots[side])
			top = MIN(top, (*named)->depth);
	}
	if (strcmp(matching.roots[SIDE_BEFORE], matching.roots[SIDE_AFTER]) != 0)
		sample_warn(&comparison->notes, "subtrees_differ",
			    "the recorded subtrees differ: %s before, %s after",
			    matching.roots[SIDE_BEFORE], matching.roots[SIDE_AFTER]);
	list_candidates(&matching, roots, SIDE_COUNT, (uint64_t)top + depth);
	pair_equals(&matching, &matching.by_path, compare_paths);
	pair_equals(&matching, &matching.by_workload, compare_workloads);
	pair_equals(&matching, &matching.alone, compare_paths);
	for (int side = 0; side < SIDE_COUNT; side++)
		free(matching.roots[side]);
}
