/* Which cgroups of each side a CGROUP argument stands for. */
#include "base/text.h"
#include "model/comparison/comparison.h"
#include "model/lookup.h"

/* Appends every cgroup of `tree` that had the path of `node`, which may be of another tree. */
static void add_namesakes(node_list *found, const struct tree *tree, const struct node *node)
{
	autofree char *path = node_path(node);

	node_each_below(other, tree->root) {
		if (other->depth != node->depth || strcmp(other->name, node->name) != 0)
			continue;
		autofree char *other_path = node_path(other);

		if (!strcmp(path, other_path))
			vec_push(found, other);
	}
}

/* A replica that ran in the span and was gone by its end belongs to the workload too. */
static void add_replicas(node_list *found, const struct tree *tree, const char *workload)
{
	node_each_below(node, tree->root)
		if (!strcmp(node_label(node, LABEL_WORKLOAD) ?: "", workload))
			vec_push(found, node);
}

static bool names_workload(const char *typed, const char *workload)
{
	const size_t length = workload ? strlen(workload) : 0, tail = strlen(typed);

	return tail && tail <= length && !strcasecmp(workload + length - tail, typed) &&
	       (tail == length || workload[length - tail - 1] == '/');
}

int comparison_find_roots(struct comparison *comparison, const char *typed, struct error *error)
{
	autofree char *word = text_trim(typed);
	node_list named = { 0 };
	bool ambiguous = false;

	for (int side = 0; side < SIDE_COUNT && !ambiguous; side++) {
		const struct node *node =
			lookup_replicas(comparison->rollups[side]->model, typed, &named, error);

		if (node)
			vec_push(&named, (struct node *)node);
		ambiguous = !node && error->status == STATUS_USAGE;
	}
	const bool found = named.len && !ambiguous;

	for (int side = 0; side < SIDE_COUNT && found; side++) {
		const struct tree *tree = &comparison->rollups[side]->model->tree;
		const char *workload = node_label(named.at[0], LABEL_WORKLOAD);

		if (names_workload(word, workload))
			add_replicas(&comparison->roots[side], tree, workload);
		else
			vec_each(node, &named)
				add_namesakes(&comparison->roots[side], tree, *node);
	}
	vec_free(&named);
	return found ? 0 : -1;
}

bool comparison_covers(const struct comparison *comparison, enum side side, const struct node *node,
		       bool self)
{
	if (!comparison->roots[SIDE_BEFORE].len && !comparison->roots[SIDE_AFTER].len)
		return node;
	vec_each(root, &comparison->roots[side])
		if (node && (self ? node == *root : node_within(node, *root)))
			return true;
	return false;
}
