/*
 * A group of the kernel's events for one cgroup's subtree on one CPU. libperf cannot open these,
 * since it passes no flags. They are not pinned: the kernel tells for how long they were off the
 * PMU, and puts them back by itself. All zeros is a closed tally.
 */
#pragma once

#include "backend/pmu/events.h"

/* For `cgroup`: count everything on the CPU. */
#define TALLY_WHOLE_CPU (-1)

struct tally_values {
	uint64_t enabled_ns, running_ns;
	uint64_t counts[EVENT_LIMIT]; /* by event */
};

/* The counts of a clock tally. */
enum {
	TALLY_CPU_NS,
	TALLY_SWITCHES,
	TALLY_CLOCK_SIZE
};

struct tally {
	int size;
	int fds[EVENT_LIMIT];
	uint8_t events[EVENT_LIMIT];
	struct tally_values last;
};

/* `cgroup` is a directory's fd. Both return 0 or -errno. */
int tally_open_clock(struct tally *tally, int cgroup, uint32_t cpu);
/* It opens those that this CPU has. */
int tally_open_events(struct tally *tally, const struct events *events, int cgroup, uint32_t cpu);
void tally_close(struct tally *tally);
/* The growth since the last read. False if the CPU has been offline, which breaks groups up. */
bool tally_read(struct tally *tally, struct tally_values *grown);
/* How many tallies of these events the PMU of that CPU holds at once: from 1 to `most`. */
uint32_t tally_room(const struct events *events, uint32_t cpu, uint32_t most);
