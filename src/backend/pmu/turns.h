/*
 * One CPU's counter groups. If all that is wanted fits on the PMU at once, there is one. Otherwise
 * they take turns, and only the current one is enabled.
 *
 * When counters are short, the list loses its references first, and then all but IPC. Its misses
 * are then counted in a turn of their own, beside instructions.
 */
#pragma once

#include "backend/pmu/group.h"

/* What every CPU is to count. */
struct turn_demand {
	const struct events *events;
	uint32_t groups; /* as in struct demand */
	uint32_t unread; /* slots that are not worth a counter */
};

/* How a turn's counters, numbered from 0, fill a struct counts. All zeros fills nothing. */
struct slot_map {
	uint32_t slots;
	uint8_t counters[SLOT_LIMIT]; /* of each of those */
	bool listed;		      /* its time is counted_ns */
	uint32_t groups;	      /* the slots that get its time */
	uint64_t missing;	      /* what that time should cover, and this CPU does not count */
};

struct turn {
	struct group *group;
	struct slot_map map;
};

/* All zeros is closed. */
struct turns {
	VEC(struct turn) list; /* the first has the listed events */
	size_t current;
	uint32_t next_rung; /* what the list would gain if there were more room */
	bool reduced;	    /* something that is wanted does not fit, or not at once */
};

/* Returns 0 or -errno, as group_open() does. */
int turns_open(struct turns *turns, const struct turn_demand *demand, uint32_t cpu);
/* Takes the counters off the PMU at once, though others may still hold their descriptors. */
void turns_close(struct turns *turns);
/* NULL if they are closed. */
const struct turn *turns_current(const struct turns *turns);
/* Returns 0, or -EBUSY if the next one's counters have been taken. */
int turns_advance(struct turns *turns);
/* Tries for more counters beside the current turn, which goes on counting. */
bool turns_could_grow(const struct turns *turns, const struct events *events, uint32_t cpu);

int turn_counter_count(const struct turn *turn);
int turn_counter_fd(const struct turn *turn, int counter);
