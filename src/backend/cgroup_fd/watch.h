/*
 * One watched cgroup: its counters on each CPU, and the arithmetic that leaves its own counts once
 * its children's are taken out. A percpu is an index into the backend's list of CPUs.
 */
#pragma once

#include "backend/cgroup_fd/cgroup_counter.h"

/* A subtree's counts over one interval. */
struct subtotal {
	struct counts counts;
	bool partial; /* the events were off for some of it, so nothing can be subtracted from them
		       */
};

struct watch_percpu {
	struct cgroup_counter clock, events;
};

struct watch {
	uint64_t id;
	struct watch *parent;
	bool wanted;	 /* by the plan being made */
	bool started;	 /* its counters have been opened */
	bool counting;	 /* it has the events, as well as the clock */
	uint32_t height; /* watched levels below it */
	struct subtotal staged, total, children;
	int64_t cpu_balance, switch_balance, event_balances[EVENT_LIMIT];
	size_t percpu_count;
	struct watch_percpu percpus[];
};

struct watch *watch_new(uint64_t id, struct watch *parent, size_t percpu_count);
void watch_free(struct watch *watch);
void watch_close_percpu(struct watch *watch, size_t percpu);
void watch_stop_counting(struct watch *watch);
/* Reads one percpu into `staged`. False if its CPU has been offline. */
bool watch_stage(struct watch *watch, size_t percpu);
/* Adds `staged` to the interval's total. */
void watch_commit(struct watch *watch);
/* Ends the interval, after its children have, and returns its own counts. */
struct counts watch_settle(struct watch *watch);
