/*
 * Reads, unasked, the cgroup files that explain a sample's lost time: those of the cgroups that
 * lost it, of their ancestors, and of those that may have loaded the same disk or limit. The worst
 * come first, and a refresh reads a bounded number of files however many cgroups there are.
 */
#pragma once

#include "backend/cgroup/mounts/hierarchy.h"

struct budget_stats;

/* The arguments are those of cgroup_stats_new(). */
struct budget_stats *budget_stats_new(const hierarchy_list *mounted, const struct hierarchy *shown,
				      const struct tree *tree, const char *root);
void budget_stats_free(struct budget_stats *stats);
/* Fills `budget_stats` and `disks`, if the sample has budgets. `wanted` is for the next interval.
 */
void budget_stats_read(struct budget_stats *stats, bool wanted, struct sample *sample);
