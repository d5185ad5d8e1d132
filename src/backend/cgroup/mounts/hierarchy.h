/* The cgroup hierarchies that are mounted here, and the one whose tree is shown. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/vec.h"
#include "sample/cgroup/tree.h"

/* A directory's link count is two, plus one for each directory in it. */
enum {
	LEAF_LINKS = 2
};

struct hierarchy {
	char *name; /* "unified", or a v1 controller; controllers mounted together each have one */
	char *mount;
	int fd;		  /* the mount's directory */
	uint32_t id;	  /* the kernel's number for it; 0 is v2 */
	uint64_t root_id; /* of the cgroup at the mount point */
	dev_t device;
};

typedef VEC(struct hierarchy) hierarchy_list;

/* Lists them, v2 first, and leaves libcgroup initialised where it can be. Fails if none is mounted.
 */
int hierarchy_list_mounted(hierarchy_list *mounted, struct error *error);
void hierarchy_list_free(hierarchy_list *mounted);
/* NULL if it is not mounted. */
const struct hierarchy *hierarchy_find(const hierarchy_list *mounted, const char *name);
/* False inside a cgroup namespace, or where only a subtree is mounted. */
bool hierarchy_is_whole(const struct hierarchy *hierarchy);
/*
 * Opens the directory at `node`'s path, however deep. Returns an fd or -errno. The path may by
 * now be another cgroup's: in `node`'s own hierarchy, compare the inode number with its id.
 */
int hierarchy_open(const struct hierarchy *hierarchy, const struct node *node);
/* The same in `node`'s own hierarchy, checked: -ENOENT if it is gone, -EXDEV if a mount hides it.
 */
int hierarchy_open_same(const struct hierarchy *hierarchy, const struct node *node);
/* The only tree in which the kernel's per-cgroup events can work; NULL if it is not mounted. */
const struct hierarchy *hierarchy_of_perf_events(const hierarchy_list *mounted);
/* Whether its cgroups tell their CPU time in a file: v2, or the v1 tree that has cpuacct. */
bool hierarchy_has_cpu_file(const hierarchy_list *mounted, const struct hierarchy *hierarchy);
/*
 * The tree to show. `wanted` is --hierarchy's argument and `cgroup` is CGROUP as typed; either may
 * be NULL. With `need_cpu_file`, only a tree that has one will do.
 */
const struct hierarchy *hierarchy_choose(const hierarchy_list *mounted, const char *wanted,
					 const char *cgroup, bool need_cpu_file,
					 struct error *error);
/* The allocated path, from the mount point, of the cgroup that holds `pid`; or NULL. */
char *hierarchy_path_of(const struct hierarchy *hierarchy, pid_t pid, struct error *error);
