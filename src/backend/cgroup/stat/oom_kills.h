/*
 * Finds every OOM kill, for one file read at each refresh: the host's count. Only when that has
 * grown are cgroups read, and on v2 only along the paths whose counts have grown too.
 */
#pragma once

#include "backend/cgroup/stat/files.h"

/* The owner sets the first four. */
struct oom_kills {
	struct stat_files *files;
	const struct hierarchy *shown;
	const struct tree *tree;
	const char *root; /* put before /proc */
	bool started;
	struct idmap counted; /* by cgroup, a uint64_t: its kills so far, unless there are none */
};

/* Adds the kills since the last call to `budget_stats`. The first call, or one without a sample,
 * only counts. */
void oom_kills_read(struct oom_kills *kills, struct sample *sample);
/* Forgets the counts. */
void oom_kills_clear(struct oom_kills *kills);
