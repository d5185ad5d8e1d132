/*
 * Keeps a tree equal to a hierarchy, gives its cgroups their human names, and queues each change
 * for the next sample. It holds no fd or watch for any cgroup.
 */
#pragma once

#include "backend/cgroup/mounts/hierarchy.h"
#include "backend/cgroup/names/names.h"

struct discovery;

/* The tree starts as the root alone. The arguments outlive it. */
struct discovery *discovery_new(const struct hierarchy *hierarchy, struct names *names);
void discovery_free(struct discovery *discovery);
const struct tree *discovery_tree(const struct discovery *discovery);
/* Walks the hierarchy, and makes the tree agree with it. */
void discovery_scan(struct discovery *discovery);
/* The same, faster on a quiet v2 tree. `changes_fd` must turn readable when a cgroup is made. */
void discovery_scan_watched(struct discovery *discovery, int changes_fd);
/* A cgroup was made or renamed. One whose parent is not in the tree is ignored. */
void discovery_put(struct discovery *discovery, uint64_t id, uint64_t parent, const char *name);
void discovery_remove(struct discovery *discovery, uint64_t id);
/* Looks for names that are due, moves the queued changes into `sample`, and forgets the long gone.
 */
void discovery_collect(struct discovery *discovery, struct sample *sample);
