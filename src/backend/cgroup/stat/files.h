/* Which cgroup file gives each stat on this host, and what one read of those files finds. */
#pragma once

#include "backend/cgroup/mounts/hierarchy.h"

/* One read of a cgroup. A flow's value is its running total. */
struct stat_field {
	uint64_t value;
	uint64_t time_ns;   /* monotonic */
	uint64_t directory; /* the inode number of where it was read */
	uint32_t devices;   /* how many were added up */
};

struct stat_set {
	uint32_t found;	   /* STAT_BIT()s */
	uint32_t disabled; /* those whose v2 controller is not enabled for the cgroup */
	struct stat_field of[STAT_COUNT];
};

struct stat_files;

struct stat_files *stat_files_new(const hierarchy_list *mounted, const struct hierarchy *shown,
				  const char *root);
void stat_files_free(struct stat_files *files);
/* Has the next read learn again how block devices are stacked. */
void stat_files_refresh(struct stat_files *files);
/* Finds those of `wanted` that can be read now, reading no file twice. */
struct stat_set stat_files_read(struct stat_files *files, const struct node *node, uint32_t wanted);
