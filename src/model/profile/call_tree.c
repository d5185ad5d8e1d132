#include "model/profile/call_tree.h"

#include <sys/param.h>

#include "base/text.h"

#define ROOT_NAME "all"

struct call_node {
	struct stack_count count;
	struct call_node *first_child, *next_sibling;
	bool linked;
};

static void merge_stack(struct idmap *nodes, struct call_node *node, const struct stack *stack,
			enum side side)
{
	const char *text = stack->frames;

	node->count.total[side] += stack->count;
	for (int level = 1; level < CALL_TREE_LEVELS; level++) {
		const char *end = strchrnul(text, '\n');
		struct call_node *child = stack_count_obtain(nodes, node->count.id, text,
							     (size_t)(end - text), sizeof(*child));

		if (!child->linked) {
			child->linked = true;
			child->next_sibling = node->first_child;
			node->first_child = child;
		}
		node = child;
		node->count.total[side] += stack->count;
		if (!*end) {
			node->count.self[side] += stack->count;
			return;
		}
		text = end + 1;
	}
}

static double weigh_node(const struct profile sides[SIDE_COUNT], const struct call_node *node)
{
	double weight = 0;

	for (int side = 0; side < SIDE_COUNT; side++)
		if (sides[side].span_ns)
			weight += profile_rate(&sides[side], node->count.total[side]);
	return weight;
}

static int compare_names(const void *left, const void *right)
{
	const struct stack_count *a = &(*(const struct call_node *const *)left)->count;
	const struct stack_count *b = &(*(const struct call_node *const *)right)->count;

	return memcmp(a->text, b->text, MIN(a->length, b->length)) ?: COMPARE(a->length, b->length);
}

/* Appends the node and its descendants. `whole` is the root's weight. */
static void place_node(call_tree *tree, const struct profile sides[SIDE_COUNT], double whole,
		       const struct call_node *node, uint32_t level, double start)
{
	const size_t index = tree->len;
	VEC(const struct call_node *) children = { 0 };

	*vec_add(tree) = (struct call){ .count = node->count,
					.level = level,
					.start = start,
					.width = weigh_node(sides, node) / whole };
	for (const struct call_node *child = node->first_child; child; child = child->next_sibling)
		vec_push(&children, child);
	vec_sort(&children, compare_names);
	vec_each(child, &children) {
		place_node(tree, sides, whole, *child, level + 1, start);
		start += weigh_node(sides, *child) / whole;
	}
	vec_free(&children);
	tree->at[index].end = tree->len;
}

call_tree call_tree_build(const struct profile sides[SIDE_COUNT])
{
	struct call_node root = { .count = { .text = ROOT_NAME, .length = strlen(ROOT_NAME) } };
	struct idmap nodes = { 0 };
	call_tree tree = { 0 };

	for (int side = 0; side < SIDE_COUNT; side++)
		vec_each(stack, &sides[side].stacks)
			merge_stack(&nodes, &root, *stack, side);
	const double whole = weigh_node(sides, &root);

	if (whole > 0)
		place_node(&tree, sides, whole, &root, 0, 0);
	idmap_free(&nodes, free);
	return tree;
}

uint64_t call_tree_search(call_tree *tree, const char *text)
{
	autofree char *wanted = text_trim(text ?: "");
	uint64_t matched = 0;

	for (size_t i = 1, counted_to = 0; i < tree->len && *wanted; i++) {
		struct call *call = &tree->at[i];
		autofree char *frame = xstrndup(call->count.text, call->count.length);

		call->matches = strcasestr(frame, wanted);
		if (call->matches && i >= counted_to) {
			matched += call->count.total[SIDE_AFTER];
			counted_to = call->end;
		}
	}
	return matched;
}
