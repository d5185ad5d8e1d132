/*
 * One counted CPU: its counters and its pages of the accounts. It gives way when the PMU is taken,
 * and takes its counters back when it can, as it does after the CPU has been offline. A page holds
 * the counts of one turn.
 */
#pragma once

#include "backend/bpf/drain.h"

/* What all percpus share. */
struct percpu_context {
	const struct programs *programs;
	struct turn_demand demand;
	uint32_t have_counted; /* the slots that have been above zero on any CPU */
	uint64_t watched;      /* given to each flush, */
	uint16_t switch_hook;  /* as is this */
	struct sample *sample;
	struct hook_totals totals;
};

struct percpu {
	uint32_t cpu;
	bool online;
	uint64_t domain;     /* its bit in counts.domains, or 0 */
	struct turns turns;  /* closed while it has no counters */
	struct slot_map map; /* of the open page */
	bool distrusted;     /* its counts were false when they could last be judged */
	int failure;	     /* -errno of the last attempt to open one */
	/* As of the last flush, or the last refresh that left it asleep: */
	uint64_t seen_ns, idle_runs;
	uint64_t slept_ns; /* idle time that samples have had since the last flush */
	/* Since percpu_begin(): */
	uint64_t cpu_ns;
	uint32_t counted;	   /* events that were on at some time */
	bool steady;		   /* online throughout */
	bool reduced, interrupted; /* some counters, or all, were off at some time */
	bool implausible;	   /* some counts were withheld */
};

/* Returns 0 or -errno. A CPU that is offline, or whose counters are taken, is no failure. */
int percpu_open(struct percpu *percpu, struct percpu_context *context);
void percpu_close(struct percpu *percpu);
void percpu_begin(struct percpu *percpu);
/* Moves everything up to now into the context's sample. */
void percpu_flush(struct percpu *percpu, struct percpu_context *context);
/* The same, but a CPU that has only slept is not woken: its time is idle, and not counted. */
void percpu_refresh(struct percpu *percpu, struct percpu_context *context);
/* Tries for the counters that it lacks. */
void percpu_repair(struct percpu *percpu, struct percpu_context *context);
/* Opens its counters afresh, for another demand. */
void percpu_reopen(struct percpu *percpu, struct percpu_context *context);
/* Gives the PMU to the next group, if there are several. */
void percpu_take_turn(struct percpu *percpu, struct percpu_context *context);
