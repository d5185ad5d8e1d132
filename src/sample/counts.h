/*
 * What was counted for one owner over some time. Counts add, and what was not measured stays
 * marked as such through every sum, so that it is never taken for zero.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
	EVENT_LIMIT = 12
};

/* Bits of `missing`: one for each event, by index, then these. */
enum {
	MISSING_EVENTS = (1 << EVENT_LIMIT) - 1,
	MISSING_SWITCHES = 1 << EVENT_LIMIT,
};

struct counts {
	uint64_t cpu_ns;
	uint64_t counted_ns;	      /* the part of cpu_ns that `events` cover */
	uint64_t switches;	      /* times that one of the owner's tasks left a CPU */
	uint64_t events[EVENT_LIMIT]; /* in the order of the setup's events */
	uint32_t missing; /* what was not measured for some of the time that it should cover */
};

void counts_add(struct counts *sum, const struct counts *more);
/* `absent` is the sample's. False means null, not zero. */
bool counts_have_event(const struct counts *counts, uint32_t absent, int event);
bool counts_have_switches(const struct counts *counts, uint32_t absent);
