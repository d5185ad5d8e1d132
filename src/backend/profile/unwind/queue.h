/*
 * Samples on their way to being counted, while their callers are found. A confined helper unwinds
 * them in batches: being forked, it has the samples, mappings and tables without their being sent.
 *
 * No sample is dropped. One that cannot be unwound keeps the kernel's chain of frame pointers.
 */
#pragma once

#include "backend/profile/stacks.h"

struct unwind_queue;

/* The arguments outlive it. */
struct unwind_queue *unwind_queue_new(struct stack_pool *pool, struct dsos *dsos,
				      struct stacks *stacks, struct event_base *loop);
void unwind_queue_free(struct unwind_queue *queue);
/* Takes the sample, of any event. `process` is the sample's as it is now, or NULL. */
void unwind_queue_add(struct unwind_queue *queue, struct record *sample, struct process *process);
/* Never blocks. In a `hurry`, it does not wait for a batch to grow. */
void unwind_queue_advance(struct unwind_queue *queue, bool hurry);
/* Passes on, as they are, the samples up to `overdue_ns` and those whose cgroup is being lost. */
void unwind_queue_expire(struct unwind_queue *queue, uint64_t overdue_ns);
bool unwind_queue_waiting(const struct unwind_queue *queue);
/* Warns of the samples that were not unwound since the last call, and keeps pace with the calls. */
void unwind_queue_report(struct unwind_queue *queue, struct sample *sample);
