/* The limits that bind a cgroup, whether they are set on it or above it. */
#pragma once

#include "backend/cgroup/stat/files.h"

#define EFFECTIVE_LIMITS \
	(STAT_BIT(STAT_EFFECTIVE_CPU_LIMIT) | STAT_BIT(STAT_EFFECTIVE_MEMORY_LIMIT_BYTES))

/* For one refresh, in which each cgroup's limits are read once. */
struct limits {
	struct stat_files *files;
	uint32_t wanted;    /* STAT_BIT()s */
	bool whole;	    /* no cgroup is above the tree's root */
	struct idmap known; /* by cgroup id; release with free() */
};

/* Adds to `values` those of the wanted effective limits that are known. */
void limits_read(struct limits *limits, const struct node *node, struct stat_set *values);
