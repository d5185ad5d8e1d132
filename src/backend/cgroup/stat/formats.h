/* The cgroup files that feed gauges, and their text. Text that is not as expected gives nothing. */
#pragma once

#include "backend/cgroup/stat/disks.h"
#include "backend/cgroup/stat/files.h"

struct gauge_format {
	bool unified; /* a v2 file */
	/*
	 * Where v1 has it too, its name there: that hierarchy, if mounted, has taken it from v2.
	 * NULL for a file of the v2 core.
	 */
	const char *controller;
	const char *file;
	const char *second_file; /* if not NULL, its text is appended after a space */
	const char *recursive;	 /* if not NULL, a file that holds 0 when children are left out */
	uint32_t gauges;
	/* Sets `found`, values and devices. `gauge` is the lowest of `gauges`. */
	void (*parse)(const char *text, enum gauge gauge, struct figures *figures);
	/* In place of `parse`, for a file that lists block devices. */
	void (*parse_io)(const char *text, struct disks *disks, struct figures *figures);
};

enum {
	GAUGE_FORMAT_COUNT = 23
};

extern const struct gauge_format gauge_formats[GAUGE_FORMAT_COUNT];
