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
	uint32_t files;	   /* how many were tried */
	struct stat_field of[STAT_COUNT];
};

struct stat_files;

/* The growth between two running totals. False if the one does not go on from the other. */
bool stat_grew(enum cgroup_stat_id stat, const struct stat_field *before,
	       const struct stat_field *now, uint64_t *growth);

struct stat_files *stat_files_new(const hierarchy_list *mounted, const struct hierarchy *shown,
				  const char *root);
void stat_files_free(struct stat_files *files);
/* Has the next read learn again how block devices are stacked. */
void stat_files_refresh(struct stat_files *files);
/* Finds those of `wanted` that can be read now, reading no file twice. */
struct stat_set stat_files_read(struct stat_files *files, const struct node *node, uint32_t wanted);
/*
 * Appends the running totals for each device, and with `limits` the limits too. Returns how many
 * files were read, or 0 if the totals could not be.
 */
int stat_files_read_disks(struct stat_files *files, const struct node *node, bool limits,
			  disk_io_list *disks);
/* Whether those come from the hierarchy that is shown. */
bool stat_files_io_is_shown(const struct stat_files *files);
