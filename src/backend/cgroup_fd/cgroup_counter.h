/*
 * A group of the kernel's events for one cgroup's subtree on one CPU. libperf cannot open these,
 * since it passes no flags. They are not pinned: the kernel tells for how long they were off the
 * PMU, and puts them back by itself. All zeros is a closed counter.
 */
#pragma once

#include "backend/pmu/events.h"

/* For `cgroup`: count everything on the CPU. */
#define CGROUP_COUNTER_WHOLE_CPU (-1)

struct cgroup_counter_values {
	uint64_t enabled_ns, running_ns;
	uint64_t counts[EVENT_LIMIT]; /* by event */
};

/* The counts of a clock counter. */
enum {
	CGROUP_COUNTER_CPU_NS,
	CGROUP_COUNTER_SWITCHES,
	CGROUP_COUNTER_CLOCK_SIZE
};

struct cgroup_counter {
	int size;
	int fds[EVENT_LIMIT];
	uint8_t events[EVENT_LIMIT];
	struct cgroup_counter_values last;
};

/* `cgroup` is a directory's fd. Both return 0 or -errno. */
int cgroup_counter_open_clock(struct cgroup_counter *counter, int cgroup, uint32_t cpu);
/* It opens those that this CPU has. */
int cgroup_counter_open_events(struct cgroup_counter *counter, const struct events *events,
			       int cgroup, uint32_t cpu);
void cgroup_counter_close(struct cgroup_counter *counter);
/* The growth since the last read. False if the CPU has been offline, which breaks groups up. */
bool cgroup_counter_read(struct cgroup_counter *counter, struct cgroup_counter_values *grown);
/* How many counters of these events the PMU of that CPU holds at once: from 1 to `most`. */
uint32_t cgroup_counter_room(const struct events *events, uint32_t cpu, uint32_t most);
