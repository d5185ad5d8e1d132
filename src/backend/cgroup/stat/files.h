/* Which cgroup file gives each gauge on this host, and what one read of those files finds. */
#pragma once

#include "backend/cgroup/mounts/hierarchy.h"

/* One read of a cgroup. A flow's value is its running total. */
struct figure {
	uint64_t value;
	uint64_t time_ns;   /* monotonic */
	uint64_t directory; /* the inode number of where it was read */
	uint32_t devices;   /* how many were added up */
};

struct figures {
	uint32_t found;	   /* GAUGE_BIT()s */
	uint32_t disabled; /* those whose v2 controller is not enabled for the cgroup */
	struct figure of[GAUGE_COUNT];
};

struct gauge_files;

struct gauge_files *gauge_files_new(const hierarchy_list *mounted, const struct hierarchy *shown,
				    const char *root);
void gauge_files_free(struct gauge_files *files);
/* Has the next read learn again how block devices are stacked. */
void gauge_files_refresh(struct gauge_files *files);
/* Finds those of `wanted` that can be read now, reading no file twice. */
struct figures gauge_files_read(struct gauge_files *files, const struct node *node,
				uint32_t wanted);
