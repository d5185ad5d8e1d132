/*
 * When each cgroup was in trouble, over any length of time and in bounded memory: past a few
 * thousand episodes, the slightest are forgotten. All zeros has none.
 */
#pragma once

#include "sample/cgroup/tree.h"

enum {
	LINEAGE_DEPTH = 10
};

struct episode {
	uint64_t cgroup;
	uint64_t lineage[LINEAGE_DEPTH]; /* the cgroups on the way to it, from below the root */
	uint64_t start_ns, end_ns;	 /* since the epoch */
	uint64_t shown_ns; /* the end of a sample in which it has lasted long enough to be judged */
	double share;	   /* of its time that it lost, at the worst */
};

struct trouble {
	VEC(struct episode) episodes;
	struct idmap latest; /* by cgroup: the index of its latest episode, allocated */
};

/* `tree` has the sample's cgroups. */
void trouble_add(struct trouble *trouble, const struct sample *sample, const struct tree *tree);
void trouble_clear(struct trouble *trouble);
bool episode_within(const struct episode *episode, const struct node *root);
/* The nearest in `root`'s subtree that begins after the sample, or for -1 before it; or NULL. */
const struct episode *trouble_find(const struct trouble *trouble, const struct node *root,
				   const struct sample *sample, int direction);
