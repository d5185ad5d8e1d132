/* The cgroup files that feed stats, and their text. Text that is not as expected gives nothing. */
#pragma once

#include "backend/cgroup/stat/disks.h"
#include "backend/cgroup/stat/files.h"

struct stat_format {
	bool unified; /* a v2 file */
	/*
	 * Where v1 has it too, its name there: that hierarchy, if mounted, has taken it from v2.
	 * NULL for a file of the v2 core.
	 */
	const char *controller;
	const char *file;
	const char *second_file; /* if not NULL, its text is appended after a space */
	const char *recursive;	 /* if not NULL, a file that holds 0 when children are left out */
	bool own_only;		 /* children are always left out */
	uint32_t stats;
	/* Sets `found`, values and devices. `stat` is the lowest of `stats`. */
	void (*parse)(const char *text, enum cgroup_stat_id stat, struct stat_set *values);
	/* In place of `parse`, for a file that lists block devices. */
	void (*parse_io)(const char *text, struct disks *disks, struct stat_set *values);
};

enum {
	STAT_FORMAT_COUNT = 32
};

extern const struct stat_format stat_formats[STAT_FORMAT_COUNT];

/* A file with a line for each block device. */
struct disk_format {
	const char *file;
	bool unified, limits;
	const char *keys[DISK_MEASURES]; /* what comes before each number that it has */
};

/* Ends with a NULL file. */
extern const struct disk_format disk_formats[];

/* Fills in the devices' entries, adding those that are not there. */
void disk_format_parse(const struct disk_format *format, const char *text, disk_io_list *disks);
