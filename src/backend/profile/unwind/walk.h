/*
 * Finds the callers of one sample, file by file. It parses untrusted tables, so it is for a
 * confined helper. Only addresses of mapped code leave it, and never other words of the stack.
 */
#pragma once

#include "backend/profile/symbols/dso.h"

enum {
	WALK_DEPTH_LIMIT = 256
};

struct walk {
	uint32_t depth;
	uint32_t waiting; /* the last frame's table has to be loaded before the walk can go on */
	uint64_t addresses[WALK_DEPTH_LIMIT]; /* as in a call chain of the kernel's */
};

struct walker;

/*
 * While a file's table is being interpreted, `*busy_address` is in that file's code; otherwise it
 * is 0. A file that takes more than its share of CPU time ends the process in that state.
 */
struct walker *walker_new(struct dsos *dsos, volatile uint64_t *busy_address);
void walker_free(struct walker *walker);
/* The sample has a copy of the stack. */
void walker_walk(struct walker *walker, const struct record *sample, const struct process *process,
		 struct walk *walk);
