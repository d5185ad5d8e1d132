#include "sample/cgroup/tree.h"

#include <assert.h>
#include <sys/param.h>

static void node_free(void *pointer)
{
	struct node *node = pointer;

	free(node->name);
	naming_free(node->naming);
	free(node);
}

static size_t measure_names(const struct node *node)
{
	size_t bytes = strlen(node->name ?: "");

	if (!node->naming)
		return bytes;
	for (int label = 0; label < LABEL_COUNT; label++)
		bytes += strlen(node->naming->labels[label] ?: "");
	return bytes + strlen(node->naming->title);
}

void tree_clear(struct tree *tree)
{
	idmap_free(&tree->nodes, node_free);
	vec_free(&tree->removed);
	*tree = (struct tree){ 0 };
}

struct node *tree_find(const struct tree *tree, uint64_t id)
{
	return idmap_get(&tree->nodes, id);
}

static void link_first(struct node *parent, struct node *node)
{
	node->previous_sibling = NULL;
	node->next_sibling = parent->first_child;
	if (node->next_sibling)
		node->next_sibling->previous_sibling = node;
	parent->first_child = node;
}

static struct node *attach_node(struct tree *tree, struct node *parent, uint64_t id, uint64_t stamp)
{
	struct node *node = idmap_obtain(&tree->nodes, id, sizeof(*node));

	*node = (struct node){ .id = id, .parent = parent, .born = stamp };
	tree->existing++;
	if (id > tree->newest_id)
		tree->newest_id = id;
	if (!parent) {
		tree->root = node;
		return node;
	}
	node->depth = parent->depth + 1;
	link_first(parent, node);
	return node;
}

static void detach_node(struct tree *tree, struct node *node)
{
	assert(node->parent && !node->first_child);
	if (node->next_sibling)
		node->next_sibling->previous_sibling = node->previous_sibling;
	if (node->previous_sibling)
		node->previous_sibling->next_sibling = node->next_sibling;
	else
		node->parent->first_child = node->next_sibling;
	tree->name_bytes -= measure_names(node);
	node_free(idmap_take(&tree->nodes, node->id));
}

static bool put_node(struct tree *tree, const struct change *change, uint64_t stamp)
{
	struct node *node = tree_find(tree, change->id);

	if (!node) {
		struct node *parent = tree_find(tree, change->parent);

		if (!change->id ||
		    (parent ? parent->depth == TREE_DEPTH_LIMIT : change->parent || tree->root))
			return false;
		node = attach_node(tree, parent, change->id, stamp);
	}
	tree->existing += node->removed != 0;
	node->removed = 0;
	tree->name_bytes -= measure_names(node);
	free(node->name);
	naming_free(node->naming);
	node->name = xstrdup(change->name);
	node->naming = naming_copy(change->naming);
	tree->name_bytes += measure_names(node);
	if (node->parent)
		node->parent->sorted = false;
	return true;
}

static bool mark_removed(struct tree *tree, struct node *node, uint64_t stamp)
{
	if (!node || !node->parent || node->removed)
		return false;
	node->removed = stamp;
	tree->existing--;
	if (!node->listed)
		vec_push(&tree->removed, node);
	node->listed = true;
	return true;
}

bool tree_change(struct tree *tree, const struct change *change, uint64_t stamp)
{
	assert(stamp > 0);
	if (change->kind == CHANGE_PUT)
		return put_node(tree, change, stamp);
	if (change->kind == CHANGE_REMOVE)
		return mark_removed(tree, tree_find(tree, change->id), stamp);
	idmap_each(slot, &tree->nodes)
		mark_removed(tree, slot->value, stamp);
	return true;
}

void tree_apply(struct tree *tree, const struct sample *sample, uint64_t stamp)
{
	vec_each(change, &sample->changes)
		tree_change(tree, change, stamp);
	vec_each(account, &sample->cgroups) {
		struct node *node = tree_find(tree, account->cgroup);

		if (node)
			node->ran = stamp;
	}
}

void tree_describe(const struct node *root, struct sample *sample)
{
	node_each_below(node, root) {
		const uint64_t parent = node == root ? 0 : node->parent->id;

		sample_change(sample, &(struct change){ CHANGE_PUT, node->id, parent,
							parent ? node->name : "", node->naming });
		if (node->removed)
			sample_change(sample, &(struct change){ CHANGE_REMOVE, .id = node->id });
	}
}

void tree_forget(struct tree *tree, uint64_t removed_before, uint64_t ran_before)
{
	size_t kept = 0;

	/* Children are removed before their parents, so one pass frees whole subtrees. */
	vec_each(entry, &tree->removed) {
		struct node *node = *entry;

		if (!node->removed)
			node->listed = false;
		else if (node->removed < removed_before && node->ran < ran_before &&
			 !node->first_child)
			detach_node(tree, node);
		else
			tree->removed.at[kept++] = node;
	}
	tree->removed.len = kept;
}

uint64_t tree_advance(struct tree *tree, uint64_t interval_ns)
{
	tree_forget(tree, tree->now_ns - MIN(tree->now_ns, TREE_LINGER_NS), UINT64_MAX);
	/* A recording may claim any length, and the stamp must not wrap. */
	tree->now_ns += MIN(MAX(interval_ns, 1), 2 * TREE_LINGER_NS);
	return tree->now_ns;
}

void tree_follow(struct tree *tree, const struct sample *sample)
{
	tree_apply(tree, sample, tree_advance(tree, sample->interval_ns));
}

struct node *node_next(const struct node *root, const struct node *node, bool descend)
{
	if (descend && node->first_child)
		return node->first_child;
	while (node != root && !node->next_sibling)
		node = node->parent;
	return node == root ? NULL : node->next_sibling;
}

static int compare_titles(const void *left, const void *right)
{
	const struct node *a = *(struct node *const *)left, *b = *(struct node *const *)right;

	return strverscmp(node_title(a), node_title(b)) ?: COMPARE(a->id, b->id);
}

void node_sort_children(struct node *node)
{
	node_list children = { 0 };

	if (node->sorted || !node->first_child)
		return;
	node_each_child(child, node)
		vec_push(&children, child);
	vec_sort(&children, compare_titles);
	node->first_child = NULL;
	while (children.len)
		link_first(node, children.at[--children.len]);
	node->sorted = true;
	vec_free(&children);
}

bool node_within(const struct node *node, const struct node *root)
{
	while (node->depth > root->depth)
		node = node->parent;
	return node == root;
}

char *node_path(const struct node *node)
{
	size_t length = 0;

	if (!node->parent)
		return xstrdup("/");
	for (const struct node *step = node; step->parent; step = step->parent)
		length += 1 + strlen(step->name);
	char *path = xcalloc(length + 1, 1);

	for (const struct node *step = node; step->parent; step = step->parent) {
		const size_t size = strlen(step->name);

		length -= 1 + size;
		path[length] = '/';
		memcpy(path + length + 1, step->name, size);
	}
	return path;
}

const char *node_title(const struct node *node)
{
	if (!node->parent)
		return "/";
	return node->naming ? node->naming->title : node->name;
}

char *node_display_name(const struct node *node, bool self)
{
	autofree char *path = node_path(node);

	return xasprintf("%s%s", node->naming ? node_title(node) : path,
			 self && node->first_child ? " (own tasks)" : "");
}

const char *node_label(const struct node *node, enum label label)
{
	return node->naming ? node->naming->labels[label] : NULL;
}

uint64_t tree_kills_below(const struct tree *tree, const struct sample *sample, uint64_t cgroup)
{
	uint64_t sum = 0;

	vec_each(kills, &sample->budget_stats) {
		const struct node *node =
			kills->stat == STAT_OOM_KILLS ? tree_find(tree, kills->cgroup) : NULL;

		if (node && node->parent && node->parent->id == cgroup)
			sum += kills->value;
	}
	return sum;
}
