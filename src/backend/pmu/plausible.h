/*
 * Whether one CPU's hardware counts can be true. A hypervisor may let counters run and hardly
 * advance them, and after a suspend they may jump and then stand still.
 */
#pragma once

#include "backend/pmu/events.h"

/* A later one outweighs an earlier one. */
enum plausibility {
	COUNTS_UNJUDGED, /* too little ran to tell */
	COUNTS_PLAUSIBLE,
	COUNTS_FALSE,
};

/*
 * Judges the events in `slots`, which were counted together while tasks ran for `busy_ns` of
 * `span_ns`. `counts` is by slot, and includes the idle task's.
 */
enum plausibility counts_judge(const struct events *events, uint32_t slots, const uint64_t *counts,
			       uint64_t busy_ns, uint64_t span_ns);
/* Tells that the false counts of so many CPUs were withheld, and names one of them. */
void counts_warn_false(struct sample *sample, uint32_t cpus, uint32_t example);
