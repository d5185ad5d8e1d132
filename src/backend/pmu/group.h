/* One pinned, CPU-wide group of counters on one CPU, opened through libperf. */
#pragma once

#include "backend/pmu/events.h"

struct group;

/*
 * Opens and enables the events in `mask` that this CPU has. Returns 0 or -errno: -EBUSY if the
 * group opened but did not get onto the PMU, -ENODEV if the CPU is offline. If the CPU has none of
 * them the group is empty, and its leader is -1.
 */
int group_open(const struct events *events, uint32_t mask, uint32_t cpu, struct group **group);
/* Whether the kernel accepts that group, as 0 or -errno. It takes no counter to find out. */
int group_try(const struct events *events, uint32_t mask, uint32_t cpu);
/*
 * Whether an event moves while this thread misses every cache, on the CPU that it is on. If that
 * cannot be tried, it is taken to.
 */
bool group_counts_misses(const struct events *events, int event);

/* Puts it back on the PMU, as 0 or -EBUSY; and takes it off. */
int group_enable(const struct group *group);
void group_disable(const struct group *group);

/* Takes NULL. */
void group_close(struct group *group);
/* The events that it has. */
uint32_t group_mask(const struct group *group);
/* The event whose reads fail when the group is off the PMU. */
int group_leader(const struct group *group);
/* Close-on-exec; -1 for an event that it does not have. */
int group_fd(const struct group *group, int event);
/* Words the -errno of a failed open, with its remedy. Returns -1. */
int group_explain(int result, struct error *error);
