/*
 * The blocks of an off-CPU profile, from their messages to microseconds counted under a stack.
 *
 * A block's stack is unwound and named once, however long it lasts. Its time is counted when it
 * ends, and at each report until then. A block that a sweep found, and whose stack was read in
 * time, counts as itself. Any other counts by the weight that it drew. The draw does not depend on
 * the sweep, so the expected total of each stack is its true one.
 */
#pragma once

#include "backend/profile/off_cpu/source.h"
#include "backend/profile/sampling/ring.h"
#include "backend/profile/stacks.h"

struct blocks;

/* Takes the source. The other arguments outlive it. */
struct blocks *blocks_new(struct block_source *source, struct ring_sink *sink,
			  struct stacks *stacks, struct event_base *loop);
/* Takes NULL. */
void blocks_free(struct blocks *blocks);
/* Never waits. Returns true once: after blocks_stop(), when the last sample has gone to the sink.
 */
bool blocks_advance(struct blocks *blocks);
/* No time after this counts. */
void blocks_stop(struct blocks *blocks, uint64_t end_ns);
/* Counts the time of the blocks under way, and adds the losses and warnings. */
void blocks_report(struct blocks *blocks, struct sample *sample);
