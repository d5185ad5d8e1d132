/*
 * Keeps the interval for a backend that cannot see the idle task, and divides the CPUs' time that
 * no cgroup accounts for. Idle time comes from /proc/stat, so the line between idle and the rest is
 * only good to a tick (10 ms) for each CPU. That error does not add up over intervals.
 */
#pragma once

#include "backend/cpu_times.h"
#include "base/parse.h"
#include "sample/sample.h"

struct host_time {
	const char *root; /* put before /proc */
	cpu_time_list before, after;
	uint64_t before_ns, after_ns;
	int64_t balance;
};

struct host_rest {
	uint64_t busy_ns; /* in the root cgroup itself, or outside the part of the tree that is seen
			   */
	uint64_t idle_ns, steal_ns;
};

/* Ends an interval, at `now_ns`, and starts the next. */
void host_time_mark(struct host_time *host, uint64_t now_ns);
void host_time_clear(struct host_time *host);
/*
 * Fills in interval_ns and cpu_count, for those of `cpus` that were online at both marks, and
 * divides what the sample's cgroups leave. With `stolen_apart`, their figures leave out steal.
 */
struct host_rest host_time_divide(struct host_time *host, const cpu_list *cpus, bool stolen_apart,
				  struct sample *sample);
