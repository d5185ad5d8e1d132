/*
 * Compares each sample's time with those read before it, and marks the sample if time was skipped,
 * went back or is covered twice. It never changes a count or a time. All zeros is the start.
 */
#pragma once

#include "base/clock.h"
#include "base/timespec.h"
#include "sample/sample.h"

/* A sample's time is read a little after its counts, and later still on a busy host. */
#define CHRONOLOGY_JITTER_NS NS_PER_S

/* Time that samples cover without a break. */
struct stretch {
	struct time_span period;
	struct env *env;
	uint64_t gaps; /* before it */
};

struct chronology {
	VEC(struct stretch) stretches;
	uint64_t gaps;	      /* that samples came with; where files were joined, there is one */
	uint64_t latest_ns;   /* in any stretch */
	uint64_t interval_ns; /* of the last sample that had one */
};

void chronology_clear(struct chronology *chronology);
/* Without `checksummed`, only the times can show that a line is missing. */
void chronology_check(struct chronology *chronology, struct sample *sample, bool checksummed);
