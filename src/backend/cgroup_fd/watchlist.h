/*
 * Which cgroups have counters, on which CPUs. Two things are scarce:
 *
 * - File descriptors. Whole levels are watched, from the top, as far down as they last.
 * - PMU counters. A running task needs a set for each counting cgroup above it, so only the lowest
 *   watched levels, as many as fit, have the events. The others have the clock alone.
 */
#pragma once

#include "backend/backend.h"
#include "backend/cgroup_fd/watch.h"

struct watchlist {
	const struct backend_context *context;
	cpu_list cpus;		     /* by percpu */
	bool *open;		     /* by percpu */
	VEC(struct watch *) watches; /* parents first */
	struct idmap by_id;
	bool whole; /* the root is the true one, so its counters count the whole CPU */
	size_t fd_budget;
	uint32_t counting_levels;

	/* What the last update found. */
	uint32_t blind_depth;
	uint32_t added, failed; /* cgroups */
	int failure;		/* the -errno of one that failed */
	bool inert; /* the kernel's perf_event controller does not reach below the root */
};

void watchlist_init(struct watchlist *list, const struct backend_context *context);
void watchlist_clear(struct watchlist *list);
/* Follows the tree and the online CPUs. Counts that were not settled are lost. */
void watchlist_update(struct watchlist *list);
/* The next update opens it again if its CPU is online. */
void watchlist_close_percpu(struct watchlist *list, size_t percpu);
