/*
 * Keeps the reading of one CPU's counters within --max-cost, by counting only some of its turns.
 *
 * A turn is counted if the counters are read at both of its ends. That is drawn by lot before the
 * turn begins, with a chance that is the same for a whole period. So it depends neither on whose
 * turn it is nor on how long it lasts, and no workload can fall in step with it.
 */
#pragma once

#include "accounts.h"
#include "kernel.bpf.h"

#define ALLOWANCE_PERIOD_NS 250000000ULL
/* Turns that are drawn together. They share reads, so four take five rather than eight. */
#define TURNS_IN_DRAW 4
#define CERTAIN (1ULL << 32)
#define QUICK_READ_NS 1000

static __always_inline __u64 share_of(__u64 ns, __u32 ppm)
{
	return ns / 1000 * ppm / 1000;
}

static __always_inline void begin_period(struct read_allowance *allowance, __u64 now, __u32 ppm)
{
	const __u64 elapsed = now - allowance->period_began_ns;
	const __s64 allowed_ns = share_of(ALLOWANCE_PERIOD_NS, ppm);
	/* A peak fades slowly, so that bursts and lulls have much the same chance. */
	const __u64 faded = allowance->peak_turns * 3 / 4;
	const __u64 turns = allowance->turns > faded ? allowance->turns : faded;

	allowance->peak_turns = turns * ALLOWANCE_PERIOD_NS / elapsed + 1;
	const __s64 demand = allowance->peak_turns * allowance->read_ns;

	/* The quarter that is held back pays for the extra read of each draw. */
	allowance->chance =
		demand <= allowed_ns ? CERTAIN : CERTAIN * 3 / 4 * allowed_ns / (__u64)demand;
	allowance->credit_ns += share_of(elapsed, ppm);
	if (allowance->credit_ns > allowed_ns)
		allowance->credit_ns = allowed_ns;
	allowance->period_began_ns = now;
	allowance->turns = 0;
}

/* Decides whether the turn that begins now is skipped. */
static __always_inline void draw_turn(struct read_allowance *allowance, __u64 now, __u32 ppm)
{
	if (now - allowance->period_began_ns >= ALLOWANCE_PERIOD_NS)
		begin_period(allowance, now, ppm);
	if (allowance->turns++ % TURNS_IN_DRAW == 0)
		allowance->skipping =
			allowance->credit_ns <= 0 || bpf_get_prandom_u32() >= allowance->chance;
}

static __always_inline void pay_for_read(struct read_allowance *allowance, __u64 ns)
{
	/* A read far slower than the others lost its CPU to the hypervisor: no cost of ours. */
	const __u64 most = 8 * (allowance->read_ns + QUICK_READ_NS);
	const __u64 cost = ns < most ? ns : most;

	allowance->read_ns = (7 * allowance->read_ns + cost) / 8;
	allowance->credit_ns -= cost;
	allowance->spent_ns += ns;
}
