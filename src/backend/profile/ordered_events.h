/*
 * Plays every CPU's records in order of time, so that each sample meets its process as it then was.
 *
 * Where the records do not tell the whole story, playing waits for a census: at the start, after a
 * loss, and, while some CPU has no ring, before each batch.
 */
#pragma once

#include "backend/profile/sampler.h"
#include "backend/profile/stacks.h"

struct timeline;

/* The arguments outlive it. */
struct timeline *timeline_new(struct sampler *sampler, struct stacks *stacks,
			      struct event_base *loop);
void timeline_free(struct timeline *timeline);
/* Never blocks. */
void timeline_advance(struct timeline *timeline);
/* Drops the samples after this time, and stops the sampler once the others have been played. */
void timeline_end(struct timeline *timeline, uint64_t end_ns);
bool timeline_ended(const struct timeline *timeline);
/* sampler_review(), with the records that it yields. */
void timeline_review(struct timeline *timeline);
/* Forgets the processes that have ended. Call it every few seconds. */
void timeline_sweep(struct timeline *timeline);
