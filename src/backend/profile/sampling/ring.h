/*
 * One CPU's sampling event and its ring buffer, through libperf.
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
	uint64_t records, throttles;
};

/* Since the last ring_check(). */
enum ring_health {
	RING_WHOLE,
	RING_SHARED, /* off the PMU for some of the time */
	RING_OFF,    /* for all of it */
	RING_DEAD,   /* its CPU has been offline, and it will never sample again */
};

/*
 * `event` has the encoding and the period; `most_rate` is in samples a second; `clock_offset_ns`
 * is added to the kernel's times; `tagger` may be NULL. Returns 0 or -errno.
 */
int ring_open(const struct perf_event_attr *event, uint32_t cpu, uint32_t most_rate,
	      int64_t clock_offset_ns, const struct tagger_bpf *tagger, struct ring **opened);
/* Takes NULL. */
void ring_close(struct ring *ring);
/* Appends the records, without samples of the idle task. */
void ring_drain(struct ring *ring, record_list *records, struct ring_losses *losses);
enum ring_health ring_check(struct ring *ring);
