/*
 * One event on one CPU, and its ring buffer.
 *
 * The period is fixed, so that counts are proportional to the event: in frequency mode a function
 * with few cache misses would be sampled as often as one with many. Should samples come too fast,
 * the period is multiplied, and each then weighs that many.
 */
#pragma once

#include <linux/perf_event.h>

#include "backend/profile/record.h"
#include "backend/profile/sampling/tagger.h"

struct ring;

struct ring_losses {
	uint64_t samples, throttles;
};

/* Where records go. */
struct ring_sink {
	record_list *records;
	uint64_t order; /* of the next */
	struct stack_pool *pool;
	/* Asked before a sample's chain and stack are copied. */
	bool (*wants)(const struct record *sample, void *context);
	void *context;
};

struct ring_config {
	/*
	 * The encoding and the period. With no period, the ring takes no samples, but tells of
	 * forks, execs, mappings and exits: the samples' bulk then cannot crowd those out.
	 */
	struct perf_event_attr event;
	uint32_t cpu;
	uint32_t bytes;	    /* a power of two */
	uint32_t most_rate; /* samples a second */
	bool copies_stack;
	int64_t clock_offset_ns;	 /* added to the kernel's times */
	const struct tagger_bpf *tagger; /* or NULL */
};

/* Since the last ring_check(). */
enum ring_health {
	RING_WHOLE,
	RING_SHARED, /* off the PMU for some of the time */
	RING_OFF,    /* for all of it */
	RING_DEAD,   /* its CPU has been offline, and it will never sample again */
};

/* Takes the record, which may be NULL. */
void ring_sink_push(struct ring_sink *sink, struct record *record);
/* Returns 0 or -errno, which is ENOMEM if the buffer cannot be locked. */
int ring_open(const struct ring_config *config, struct ring **opened);
/* Takes NULL. */
void ring_close(struct ring *ring);
/* Appends the records, without samples of the idle task. */
void ring_drain(struct ring *ring, struct ring_sink *sink, struct ring_losses *losses);
enum ring_health ring_check(struct ring *ring);
