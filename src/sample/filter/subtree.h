/*
 * Cuts samples down to one subtree and its ancestors, with the paths and ids of the whole tree.
 *
 * Below each ancestor, one stand-in takes the counts of all the children that are left out. So
 * nothing outside is named, and yet every total, an ancestor's or the host's, stays exact.
 * All zeros is the state before any sample.
 */
#pragma once

#include "sample/cgroup/tree.h"

struct subtree {
	struct env *env;
	uint64_t top;	   /* the id of the whole tree's root */
	struct idmap kept; /* the cgroups that have been described */
};

void subtree_clear(struct subtree *subtree);
/* Fills the empty `filtered`. `root` is in `tree`, to which the sample has been applied. */
void subtree_take(struct subtree *subtree, const struct tree *tree, const struct node *root,
		  const struct sample *sample, struct sample *filtered);

/* In a tree that was read back: the subtree that was kept, which is the root if all was. */
const struct node *subtree_root(const struct tree *tree);
/* Whether it is a stand-in, or an ancestor that has one. */
bool subtree_is_outside(const struct tree *tree, const struct node *node);
