/*
 * Opens the files that belong to a process, which may have ended or live in a container. Any of
 * this can block, so it is for helpers. Only regular files are ever opened for reading.
 */
#pragma once

#include "backend/cgroup/mounts/hierarchy.h"
#include "backend/profile/tasks/processes.h"

/* A process that was seen running some code. */
struct dso_user {
	uint32_t pid, ancestors[ANCESTOR_COUNT];
	struct region region;
	uint64_t cgroup;
};

typedef VEC(int) fd_list;

/*
 * Root directories that may hold the user's files, the likeliest first: its own, those of its
 * ancestors and of others in its cgroup, and ours. `node` may be NULL.
 */
fd_list locate_roots(const struct dso_user *user, const struct hierarchy *hierarchy,
		     const struct node *node);
/* These return an fd or -1. The file that the user has mapped at this moment: */
int locate_mapped(const struct dso_user *user);
/* The file at `path` under any of the roots that is the region's inode; any if that is NULL. */
int locate_path(const fd_list *roots, const char *path, const struct region *region);
/* The perf-PID.map of a live process, if it is the process's own. */
int locate_jit_map(uint32_t pid);
