/*
 * Synthetic samples of a busy container host, the same for the same plan. The first only describes
 * the tree; each later one covers about a second, with noisy counts and now and then a new cgroup.
 */
#pragma once

#include "sample/sample.h"

/* 2026-03-02T10:00:00Z */
#define SYNTHETIC_START_NS UINT64_C(1772445600000000000)

/* Where the default events are in a struct counts. */
enum usual_slot {
	SLOT_CYCLES,
	SLOT_INSTRUCTIONS,
	SLOT_REFERENCES,
	SLOT_MISSES,
	USUAL_EVENTS
};

struct synthetic_plan {
	uint64_t seed;
	uint32_t existing; /* cgroups, the root among them */
	uint32_t running;  /* at most `existing` */
	uint32_t cpus;	   /* running cgroups use about three quarters of them */
	int events;
};

struct synthetic;

struct synthetic *synthetic_new(const struct synthetic_plan *plan);
void synthetic_free(struct synthetic *synthetic);
/* Replaces `sample`, which is empty or valid. */
void synthetic_next(struct synthetic *synthetic, struct sample *sample);
/* The next of a seeded sequence. */
uint64_t synthetic_random(uint64_t *state);
