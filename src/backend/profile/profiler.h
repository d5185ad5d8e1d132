/*
 * Call stacks by cgroup, sampled on each CPU. It costs nothing before it opens or after it closes.
 * No call waits for a helper process.
 */
#pragma once

#include "backend/backend.h"

struct profiler;

/* Samples the subtree at demand->detail_root with demand->stack_event. */
struct profiler *profiler_open(const struct backend_context *context, const struct demand *demand,
			       struct event_base *loop, struct error *error);
void profiler_close(struct profiler *profiler);
/*
 * Appends the stacks taken since the last call, and fills in stack_event and lost_stacks. Those
 * whose symbols are still loading come with a later call or, after profiler_stop(), without names.
 */
void profiler_read(struct profiler *profiler, struct sample *sample);
/* Takes no sample after this moment. Symbols go on loading while the loop runs. */
void profiler_stop(struct profiler *profiler);
/* After that: whether waiting longer would add nothing to the next profiler_read(). */
bool profiler_done(struct profiler *profiler);
