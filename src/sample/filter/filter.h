/* Cutting a sample down to some of its cgroups. Every list of the schema is cut alike. */
#pragma once

#include "sample/cgroup/tree.h"
#include "sample/schema.h"

/* A cgroup's id, where a list has it. */
struct cgroup_ref {
	const struct schema *list;
	uint64_t id;
	bool owner; /* the entry is this cgroup's own, and does not just mention it */
};

/* What the id becomes: itself, the id of one that stands for it, or 0. */
typedef uint64_t cgroup_map(const void *context, struct cgroup_ref ref);

/*
 * Maps each id in the lists. An entry whose own cgroup becomes 0 is dropped, and its CPU time is
 * then unattributed. The changes to the tree are the caller's to filter.
 */
void sample_filter(struct sample *sample, cgroup_map *map, const void *context);
/* Keeps the cgroups that the tree has and, of the rooted details, `root`'s subtree or none. */
void sample_keep_subtree(struct sample *sample, const struct tree *tree, const struct node *root);
/* Takes out the numbers and lists that the schema does not let a tenant see. */
void sample_withhold(struct sample *sample);
/* Whether it has been through sample_withhold(). */
bool sample_is_withheld(const struct sample *sample);
/* Calls `visit` for every struct counts in it. */
void sample_each_counts(struct sample *sample,
			void (*visit)(struct counts *counts, const void *context),
			const void *context);
