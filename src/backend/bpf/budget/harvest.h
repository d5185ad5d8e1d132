/*
 * Turns the growth of the threads' records, and their events, into a sample's budgets, stalls and
 * processes. A cgroup whose threads only sleep costs a look at the start of each record.
 */
#pragma once

#include "sample/cgroup/tree.h"
#include "threads.h"

struct harvest;

/* It borrows both. The tree says which threads are under a sample's `detail_root`. */
struct harvest *harvest_new(struct thread_record *records, uint32_t slots, const struct tree *tree);
/* Takes NULL. */
void harvest_free(struct harvest *harvest);
/* One moment, on the scheduler's clock and since the epoch. */
void harvest_set_clock(struct harvest *harvest, uint64_t scheduler_ns, uint64_t time_ns);
void harvest_event(struct harvest *harvest, const struct thread_event *event,
		   struct sample *sample);
/* Unless `any` is set, it returns false and does nothing if another thread now has the slot. */
bool harvest_slot(struct harvest *harvest, uint32_t slot, bool any, struct sample *sample);
/* Adds each cgroup's budget, and starts the next interval. */
void harvest_finish(struct harvest *harvest, struct sample *sample);
