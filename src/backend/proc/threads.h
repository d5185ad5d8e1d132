/* Threads' CPU time from /proc, for a backend that cannot split a cgroup itself. */
#pragma once

#include "backend/backend.h"

/* All zeros is one that has read nothing. */
struct proc_threads {
	uint64_t root;	     /* of the subtree that was last read, or 0 */
	uint64_t read_ns;    /* when, on CLOCK_BOOTTIME */
	struct idmap by_tid; /* what was read */
};

/*
 * Adds DETAIL_THREADS for the interval that has ended, if its start was read. Then has the start
 * of the next one read, for the subtree at `next_root`, unless that is 0.
 */
void proc_threads_read(struct proc_threads *threads, const struct backend_context *context,
		       uint64_t next_root, struct sample *sample);
void proc_threads_clear(struct proc_threads *threads);
