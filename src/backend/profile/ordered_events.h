/*
 * Plays every CPU's records in order of time, so that each sample meets its process as it then was.
 *
 * Where the records do not tell the whole story, playing waits for a synthesis: at the start, after
 * a loss, and, while some CPU has no ring, before each batch.
 */
#pragma once

#include "backend/profile/sampling/sampler.h"
#include "backend/profile/unwind/queue.h"

struct ordered_events;

/* The arguments outlive it. */
struct ordered_events *ordered_events_new(struct sampler *sampler, struct stack_pool *pool,
					  struct unwind_queue *unwinding,
					  const struct stacks *stacks, struct event_base *loop);
void ordered_events_free(struct ordered_events *ordered);
/* Never blocks. */
void ordered_events_advance(struct ordered_events *ordered);
/* For samples that come from elsewhere than the sampler. */
struct ring_sink *ordered_events_sink(struct ordered_events *ordered);
/* Drops the samples after this time, and stops the sampler once the others have been played. */
void ordered_events_end(struct ordered_events *ordered, uint64_t end_ns);
bool ordered_events_ended(const struct ordered_events *ordered);
/* sampler_review(), with the records that it yields. */
void ordered_events_review(struct ordered_events *ordered);
/* Forgets the processes that have ended. Call it every few seconds. */
void ordered_events_sweep(struct ordered_events *ordered);
