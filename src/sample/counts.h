/*
 * What was counted for one owner over some time. Counts add, and what was not measured stays
 * marked as such through every sum, so that it is never taken for zero.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	EVENT_LIMIT = 12, /* events in the list */
	SLOT_LIMIT = 28,  /* those, and the times and members of the env's groups */
	DOMAIN_LIMIT = 64,
};

/* Bits of `missing`: one for each listed event, then the switches, then each slot of a group. */
#define MISSING_EVENTS ((UINT64_C(1) << EVENT_LIMIT) - 1)
#define MISSING_SWITCHES (UINT64_C(1) << EVENT_LIMIT)
#define MISSING_MEMBER(slot) (MISSING_SWITCHES << 1 << (slot))

struct counts {
	/* Plain numbers, each with a row in schema_numbers[]. A new one goes after the others. */
	uint64_t cpu_ns;
	uint64_t counted_ns; /* the part of cpu_ns that the listed events cover */
	uint64_t switches;   /* times that one of the owner's tasks left a CPU */
	/* The listed events in order. The env's groups take slots from the other end. */
	uint64_t events[SLOT_LIMIT];
	uint64_t missing; /* what was not measured for some of the time that it should cover */
	uint64_t domains; /* a bit for each cache domain in which it ran; 0 if that is not known */
};

enum {
	NUMBER_COUNTED_NS = 1,
	FIRST_ADDED_NUMBER = 3, /* the sources of every release have those before it */
	NUMBER_COUNT = offsetof(struct counts, events) / sizeof(uint64_t),
};

static inline uint64_t *counts_number(const struct counts *counts, int number)
{
	return (uint64_t *)((const char *)counts + (size_t)number * sizeof(uint64_t));
}

/* Of an owner for which only the time is known. */
static inline struct counts counts_of_time(uint64_t cpu_ns)
{
	return (struct counts){ .cpu_ns = cpu_ns,
				.counted_ns = cpu_ns,
				.missing = MISSING_EVENTS | MISSING_SWITCHES };
}

void counts_add(struct counts *sum, const struct counts *more);
/* Of a listed event. `absent` is the sample's. False means null, not zero. */
bool counts_have_event(const struct counts *counts, uint64_t absent, int event);
/* The bit of `missing` for any slot, where `listed` events are in the list. */
uint64_t counts_missing_bit(int slot, int listed);
