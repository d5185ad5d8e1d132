/* Reads the cgroup files that a demand lists, and no others. It holds no fd for any cgroup. */
#pragma once

#include "backend/cgroup/mounts/hierarchy.h"
#include "sample/source/source.h"

struct cgroup_stats;
struct backend;

/* The arguments outlive it. `shown` is the hierarchy of `tree`. `root` is put before /sys. */
struct cgroup_stats *cgroup_stats_new(const hierarchy_list *mounted, const struct hierarchy *shown,
				      const struct tree *tree, const char *root);
void cgroup_stats_free(struct cgroup_stats *stats);
/* Lets `backend` catch up every few milliseconds during the next two, which may change the tree. */
void cgroup_stats_yield_to(struct cgroup_stats *stats, struct backend *backend);
/* Takes a first reading of the flows that are newly asked for, and forgets those that are not. */
void cgroup_stats_demand(struct cgroup_stats *stats, const struct demand *demand);
/* Appends the readings. */
void cgroup_stats_read(struct cgroup_stats *stats, struct sample *sample);
/* The same, a slice at a time. Freeing the reader frees `stats`. */
struct stat_reader *cgroup_stats_reader(struct cgroup_stats *stats);
