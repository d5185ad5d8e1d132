#include "sample/filter/subtree.h"

#include "sample/filter/filter.h"

/* Far above the kernel's ids, which count up from 1, and still exact in a JSON reader's doubles. */
#define STAND_IN_BIT (UINT64_C(1) << 52)
#define STAND_IN_NAME "(others)"

/* Values of `kept`; only their addresses matter. */
static const char as_member, as_ancestor;

struct cut {
	struct idmap *kept;
	const struct tree *tree;
	const struct node *root;
	struct sample *filtered;
};

static uint64_t stand_in_of(uint64_t ancestor)
{
	return ancestor ^ STAND_IN_BIT;
}

void subtree_clear(struct subtree *subtree)
{
	env_unref(subtree->env);
	idmap_free(&subtree->kept, NULL);
	*subtree = (struct subtree){ 0 };
}

/* A stand-in comes and goes with its ancestor. */
static void pass_change(const struct cut *cut, const struct change *change)
{
	const bool ancestor = idmap_get(cut->kept, change->id) == &as_ancestor;
	const uint64_t stand_in = stand_in_of(change->id);

	if (ancestor && change->kind == CHANGE_REMOVE)
		sample_change(cut->filtered, &(struct change){ CHANGE_REMOVE, .id = stand_in });
	sample_change(cut->filtered, change);
	if (ancestor && change->kind == CHANGE_PUT)
		sample_change(cut->filtered, &(struct change){ CHANGE_PUT, stand_in, change->id,
							       STAND_IN_NAME, NULL });
}

static void admit_node(const struct cut *cut, const struct node *node, const char *as)
{
	if (idmap_get(cut->kept, node->id))
		return;
	idmap_put(cut->kept, node->id, (void *)as);
	pass_change(cut,
		    &(struct change){ CHANGE_PUT, node->id, node->parent ? node->parent->id : 0,
				      node->name, node->naming });
	if (node->removed)
		pass_change(cut, &(struct change){ CHANGE_REMOVE, .id = node->id });
}

static void admit_root(const struct cut *cut)
{
	node_list above = { 0 };

	for (struct node *node = cut->root->parent; node; node = node->parent)
		vec_push(&above, node);
	while (above.len)
		admit_node(cut, above.at[--above.len], &as_ancestor);
	node_each_below(node, cut->root)
		admit_node(cut, node, &as_member);
	vec_free(&above);
}

/* A service that restarts has the root's path for a moment before it is the root. */
static bool joins_subtree(const struct cut *cut, const struct change *change)
{
	const struct node *above = cut->root->parent;

	if (change->kind != CHANGE_PUT || idmap_get(cut->kept, change->id))
		return false;
	return idmap_get(cut->kept, change->parent) == &as_member ||
	       (above && change->parent == above->id && idmap_get(cut->kept, above->id) &&
		!strcmp(change->name, cut->root->name));
}

static void cut_changes(const struct cut *cut, const struct sample *sample)
{
	vec_each(change, &sample->changes) {
		if (joins_subtree(cut, change))
			idmap_put(cut->kept, change->id, (void *)&as_member);
		if (change->kind == CHANGE_RESET || idmap_get(cut->kept, change->id))
			pass_change(cut, change);
	}
	if (!idmap_get(cut->kept, cut->root->id))
		admit_root(cut);
}

static uint64_t map_to_kept(const void *context, struct cgroup_ref ref)
{
	const struct cut *cut = context;
	const char *kept_as = idmap_get(cut->kept, ref.id);

	if ((ref.list->detail & DETAILS_ROOTED) || (ref.list->names_tasks && ref.owner))
		return kept_as == &as_member ? ref.id : 0;
	if (kept_as)
		return ref.id;
	if (ref.list->hierarchical)
		return 0;
	for (const struct node *node = tree_find(cut->tree, ref.id); node; node = node->parent)
		if (idmap_get(cut->kept, node->id) == &as_ancestor)
			return stand_in_of(node->id);
	return 0;
}

static void forget_removed(struct subtree *subtree, const struct tree *tree)
{
	VEC(uint64_t) gone = { 0 };

	idmap_each(slot, &subtree->kept)
		if (!tree_find(tree, slot->id))
			vec_push(&gone, slot->id);
	vec_each(id, &gone)
		idmap_take(&subtree->kept, *id);
	vec_free(&gone);
}

void subtree_take(struct subtree *subtree, const struct tree *tree, const struct node *root,
		  const struct sample *sample, struct sample *filtered)
{
	const struct cut cut = { &subtree->kept, tree, root, filtered };
	const struct node *detailed = tree_find(tree, sample->detail_root);
	autofree char *path = node_path(root);
	struct sample counts = *sample;

	if (subtree->top != tree->root->id || !env_compatible(subtree->env, sample->env)) {
		subtree_clear(subtree);
		subtree->env = env_ref(sample->env);
		subtree->top = tree->root->id;
	}
	counts.changes.len = 0;
	sample_add(filtered, &counts);
	cut_changes(&cut, sample);
	sample_filter(filtered, map_to_kept, &cut);
	if (detailed && node_within(root, detailed))
		filtered->detail_root = root->id;
	else if (idmap_get(&subtree->kept, sample->detail_root) != &as_member)
		sample_keep_details(filtered, DETAILS_UNROOTED);
	sample_warn(filtered, "subtree_only",
		    "only %s was recorded; what ran beside it is added up as " STAND_IN_NAME, path);
	if (sample->changes.len)
		forget_removed(subtree, tree);
}

/* Of its real children, the one that exists, or else that was made last. */
static const struct node *pick_child(const struct node *node)
{
	const struct node *best = NULL;

	node_each_child(child, node)
		if (child->id != stand_in_of(node->id) &&
		    (!best || (best->removed && (!child->removed || child->born > best->born))))
			best = child;
	return best;
}

const struct node *subtree_root(const struct tree *tree)
{
	const struct node *node = tree->root;

	while (node && subtree_is_outside(tree, node) && pick_child(node))
		node = pick_child(node);
	return node;
}

bool subtree_is_outside(const struct tree *tree, const struct node *node)
{
	const struct node *other = tree_find(tree, stand_in_of(node->id));

	if (!other)
		return false;
	/* A whole recording that is joined on behind removes the stand-in, but not its parent. */
	return node->parent == other ||
	       (other->parent == node && (!other->removed || node->removed));
}
