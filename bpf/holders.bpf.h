/*
 * Who held each CPU lately, and the division of a wait among them.
 *
 * A CPU's past is a chain of rings of turns. The first has them one by one. Each later ring takes
 * what falls out of the one before, and adds up an owner's brief turns within an epoch, so that
 * neighbours who switch every microsecond do not wipe out a wait of a second.
 */
#pragma once

#include "threads.bpf.h"

#define RINGS 3
#define TURNS 32
#define FIRST_EPOCH_NS 2000000ULL
#define SECOND_EPOCH_NS 100000000ULL
#define OWNERS_IN_EPOCH 8
#define NO_CPU (~0U)

/* Where the holders of a wait go. */
enum wait_use {
	USE_ACCOUNTS,
	USE_RING,  /* for a sweep, which a flush could cut into, and whose CPU may not be counted */
	USE_STALL, /* they have been charged already */
};

struct turn_ring {
	__u32 newest;
	__u32 epoch_turns; /* how many of the newest are in the epoch that is open */
	__u64 epoch_ns;
	struct held_time turns[TURNS];
};

/* Userspace sizes it. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, struct turn_ring[RINGS]);
} rings SEC(".maps");

static __always_inline struct held_time *turn_before(struct turn_ring *ring, __u32 back)
{
	return &ring->turns[(ring->newest - back) & (TURNS - 1)];
}

/* Adds `turn`, and replaces it with the one that this pushes out, which may be empty. */
static __always_inline void add_turn(struct turn_ring *ring, struct held_time *turn, __u64 epoch_ns)
{
	const struct held_time added = *turn;
	const bool brief = added.ns < epoch_ns / OWNERS_IN_EPOCH;

	if (!brief || ring->epoch_ns >= epoch_ns)
		ring->epoch_turns = ring->epoch_ns = 0;
	ring->epoch_ns += brief ? added.ns : epoch_ns;
	for (__u32 back = 0; back < OWNERS_IN_EPOCH && (!back || back < ring->epoch_turns);
	     back++) {
		struct held_time *same = turn_before(ring, back);

		if (same->owner == added.owner) {
			same->ns += added.ns;
			turn->ns = 0;
			return;
		}
	}
	ring->newest++;
	ring->epoch_turns++;
	*turn = *turn_before(ring, 0);
	*turn_before(ring, 0) = added;
}

__noinline int end_turn(__u32 cpu, __u64 owner, __u64 ns)
{
	struct turn_ring *chain = bpf_map_lookup_elem(&rings, &cpu);
	struct held_time turn = { owner, ns };

	if (chain && turn.ns)
		add_turn(&chain[0], &turn, 0);
	if (chain && turn.ns)
		add_turn(&chain[1], &turn, FIRST_EPOCH_NS);
	if (chain && turn.ns)
		add_turn(&chain[2], &turn, SECOND_EPOCH_NS);
	return 0;
}

__noinline int charge_wait(__u64 victim, __u64 holder, __u64 ns, __u64 preemptions)
{
	const __u32 cpu = bpf_get_smp_processor_id();
	struct accounts_cpu *state = counted_cpu(cpu);
	struct accounts_entry *entry;

	if (!state)
		return 0;
	entry = find_entry(state, cpu, victim, DETAIL_WAIT | holder, room_for_detail(state));
	if (!entry)
		entry = find_entry(state, cpu, victim, DETAIL_WAIT | NO_HOLDER,
				   room_for_detail(state));
	if (!entry) {
		open_page(state)->overflows++;
		return 0;
	}
	entry->raw.cpu_ns += ns;
	entry->raw.switches += preemptions;
	return 0;
}

/* Charges the holders that have been gathered, and forgets them. */
__noinline int charge_holders(void)
{
	struct budget_cpu *here = this_budget_cpu();

	if (!here || !here->wait.count)
		return 0;
	struct wait_event *wait = &here->wait;

	if (here->use == USE_ACCOUNTS) {
		for (__u32 i = 0; i < WAIT_HOLDERS && i < wait->count; i++)
			charge_wait(wait->cgroup, wait->holders[i].owner, wait->holders[i].ns, 0);
	} else if (counted_cpu(here->last_cpu)) {
		send_wait(wait, THREAD_EVENT_WAIT);
	}
	wait->count = 0;
	return 0;
}

/* A stall that has more holders than there is room for keeps the larger. */
__noinline int replace_least_holder(__u64 owner, __u64 ns)
{
	struct budget_cpu *here = this_budget_cpu();
	__u64 least_ns = ns;

	if (!here)
		return 0;
	for (__u32 i = 0; i < WAIT_HOLDERS; i++)
		least_ns = least(least_ns, here->wait.holders[i].ns);
	for (__u32 i = 0; i < WAIT_HOLDERS; i++) {
		if (here->wait.holders[i].ns == least_ns) {
			here->wait.holders[i] = (struct held_time){ owner, ns };
			break;
		}
	}
	return 0;
}

/* Returns `ns` if the holder is the victim itself. */
__noinline __u64 gather_holder(__u64 owner, __u64 ns)
{
	struct budget_cpu *here = this_budget_cpu();

	if (!here || !ns)
		return 0;
	struct wait_event *wait = &here->wait;
	const __u64 self_ns = owner == wait->cgroup ? ns : 0;

	if (here->only_self && !self_ns)
		return 0;
	for (__u32 i = 0; i < WAIT_HOLDERS; i++) {
		if (i == wait->count) {
			wait->holders[i] = (struct held_time){ owner, 0 };
			wait->count++;
		}
		if (wait->holders[i].owner == owner) {
			wait->holders[i].ns += ns;
			return self_ns;
		}
	}
	if (here->use == USE_STALL) {
		replace_least_holder(owner, ns);
	} else if (here->use == USE_ACCOUNTS) {
		charge_wait(wait->cgroup, owner, ns, 0);
	} else {
		if (counted_cpu(here->last_cpu))
			send_wait(wait, THREAD_EVENT_WAIT);
		wait->holders[0] = (struct held_time){ owner, ns };
		wait->count = 1;
	}
	return self_ns;
}

/* Gathers the overlap of a turn with a span. */
__noinline __u64 gather_turn(__u64 owner, __u64 began_ns, __u64 ended_ns, __u64 from_ns,
			     __u64 to_ns)
{
	const __u64 ns = excess(least(ended_ns, to_ns), began_ns > from_ns ? began_ns : from_ns);

	return ns ? gather_holder(owner, ns) : 0;
}

/* Gathers those who held a CPU during a span. This and the next return the victim's own share. */
__noinline __u64 gather_on_cpu(__u32 cpu, __u64 from_ns, __u64 to_ns)
{
	struct turn_ring *chain = bpf_map_lookup_elem(&rings, &cpu);
	const struct budget_cpu *there = budget_cpu_at(cpu);

	if (to_ns <= from_ns)
		return 0;
	if (!chain || !there || !there->since_ns)
		return gather_holder(NO_HOLDER, to_ns - from_ns);
	__u64 ended_ns = there->since_ns;
	__u64 self_ns = gather_turn(there->owner, ended_ns, to_ns, from_ns, to_ns);

	for (__u32 back = 0; back < RINGS * TURNS && ended_ns > from_ns; back++) {
		const struct held_time turn = *turn_before(&chain[back / TURNS], back % TURNS);

		if (!turn.ns || turn.ns > ended_ns)
			break;
		self_ns += gather_turn(turn.owner, ended_ns - turn.ns, ended_ns, from_ns, to_ns);
		ended_ns -= turn.ns;
	}
	gather_turn(NO_HOLDER, 0, ended_ns, from_ns, to_ns);
	return self_ns;
}

static __always_inline __u64 gather_span(const struct budget_cpu *here, __u64 from_ns, __u64 to_ns)
{
	if (to_ns <= from_ns)
		return 0;
	const __u64 migrated_ns = least(to_ns, from_ns + excess(here->migrated_ns, from_ns));

	return gather_on_cpu(here->last_cpu, migrated_ns, to_ns) +
	       gather_on_cpu(here->first_cpu, from_ns, migrated_ns);
}
