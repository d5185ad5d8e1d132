/*
 * The cgroup tree that a run of samples describes. All zeros is an empty tree.
 *
 * - A node's id and parent never change, and a node outlives its children.
 * - A removed node stays, marked, until tree_forget(): late counts and history still name it.
 * - Stamps are the owner's own idea of time. They only have to be above 0 and never fall.
 * - Nothing here recurses, so depth costs no stack.
 */
#pragma once

#include "base/clock.h"
#include "base/idmap.h"
#include "sample/sample.h"

/* An exiting task's last switch can come after the rmdir, so counts can be this late. */
#define TREE_LINGER_NS (2 * NS_PER_S)

/* Deeper than this, a cgroup is left out, and what ran in it is unattributed. */
enum {
	TREE_DEPTH_LIMIT = 4000
};

struct node {
	uint64_t id;
	struct node *parent, *first_child, *next_sibling, *previous_sibling;
	char *name;
	struct naming *naming;
	uint32_t depth;
	bool sorted;	  /* its children are in order of title */
	bool listed;	  /* in tree.removed */
	bool seen;	  /* by the walk of the hierarchy that is under way */
	uint64_t born;	  /* stamp */
	uint64_t removed; /* stamp; 0 while it exists */
	uint64_t ran;	  /* the stamp of the last sample in which it had counts of its own */
};

typedef VEC(struct node *) node_list;

struct tree {
	struct node *root;
	struct idmap nodes;
	node_list removed;
	uint64_t newest_id; /* the highest that it has had */
	size_t existing;    /* nodes that are not removed */
	uint64_t now_ns;    /* the stamp that tree_advance() keeps */
	size_t name_bytes;  /* in the names and human names of all nodes */
};

void tree_clear(struct tree *tree);
struct node *tree_find(const struct tree *tree, uint64_t id);
/* Returns false, and does nothing, for a change that does not fit: an unknown parent, say. */
bool tree_change(struct tree *tree, const struct change *change, uint64_t stamp);
/* Makes the sample's changes, and stamps the cgroups that ran. */
void tree_apply(struct tree *tree, const struct sample *sample, uint64_t stamp);
/* Appends the changes that build `root`'s subtree from nothing, `root` with parent 0. */
void tree_describe(const struct node *root, struct sample *sample);
/* Frees the nodes that were removed before the one stamp and last ran before the other. */
void tree_forget(struct tree *tree, uint64_t removed_before, uint64_t ran_before);
/*
 * Moves `now_ns` on by one interval, having forgotten the removed nodes that this interval can have
 * no counts for. Returns it, as the stamp for that interval's changes.
 */
uint64_t tree_advance(struct tree *tree, uint64_t interval_ns);
/* Advances, and applies the sample. */
void tree_follow(struct tree *tree, const struct sample *sample);
/* The sum of the OOM kills that the sample's `budget_stats` has for the children of `cgroup`. */
uint64_t tree_kills_below(const struct tree *tree, const struct sample *sample, uint64_t cgroup);

/* The node after `node` in `root`'s subtree, parents first; without `descend`, past its children.
 */
struct node *node_next(const struct node *root, const struct node *node, bool descend);
/* Puts its children in order of title. Free when they already are. */
void node_sort_children(struct node *node);
/* Whether `node` is `root` or below it. */
bool node_within(const struct node *node, const struct node *root);
/* Allocated: "/" for the root, else "/a/b". */
char *node_path(const struct node *node);
/* The human name if one is known, else the directory's, or "/". */
const char *node_title(const struct node *node);
/* Allocated: its human name or else its path, which says so if it stands for its own tasks alone.
 */
char *node_display_name(const struct node *node, bool self);
/* NULL if it has no such label. */
const char *node_label(const struct node *node, enum label label);

#define node_each_child(child, above) \
	for (struct node *child = (above)->first_child; child; child = child->next_sibling)
/* `root` itself, then everything below it. */
#define node_each_below(each, root) \
	for (struct node *each = (struct node *)(root); each; each = node_next(root, each, true))
