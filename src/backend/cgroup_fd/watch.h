/*
 * One watched cgroup: its tallies on each CPU, and the arithmetic that leaves its own counts once
 * its children's are taken out. A lane is an index into the meter's list of CPUs.
 */
#pragma once

#include "backend/cgroup_fd/cgroup_counter.h"

/* A subtree's counts over one interval. */
struct subtotal {
	struct counts counts;
	bool partial; /* the events were off for some of it, so nothing can be subtracted from them
		       */
};

struct watch_lane {
	struct tally clock, events;
};

struct watch {
	uint64_t id;
	struct watch *parent;
	bool wanted;	 /* by the plan being made */
	bool started;	 /* its tallies have been opened */
	bool counting;	 /* it has the events, as well as the clock */
	uint32_t height; /* watched levels below it */
	struct subtotal staged, total, children;
	int64_t cpu_balance, switch_balance, event_balances[EVENT_LIMIT];
	size_t lane_count;
	struct watch_lane lanes[];
};

struct watch *watch_new(uint64_t id, struct watch *parent, size_t lane_count);
void watch_free(struct watch *watch);
void watch_close_lane(struct watch *watch, size_t lane);
void watch_stop_counting(struct watch *watch);
/* Reads one lane into `staged`. False if its CPU has been offline. */
bool watch_stage(struct watch *watch, size_t lane);
/* Adds `staged` to the interval's total. */
void watch_commit(struct watch *watch);
/* Ends the interval, after its children have, and returns its own counts. */
struct counts watch_settle(struct watch *watch);
