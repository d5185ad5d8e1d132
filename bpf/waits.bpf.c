// SPDX-License-Identifier: GPL-2.0-only
/*
 * Charges each task's wait for a CPU to the cgroups that held that CPU meanwhile. It is loaded
 * only while asked for, and writes into the ledger of split.bpf.c.
 *
 * The length of a wait is the scheduler's own, from run_delay. That grows just after a task is
 * switched in, by its wait on this CPU, and when it is taken off a queue, by its wait on another.
 */
#include "ledger.bpf.h"

/*
 * A CPU's past is a chain of rings of turns. The first has them one by one. Each later ring takes
 * what falls out of the one before, and adds up an owner's brief turns within an epoch, so that
 * neighbours who switch every microsecond do not wipe out a wait of a second.
 */
#define RINGS 3
#define TURNS 32
#define FIRST_EPOCH_NS 2000000ULL
#define EPOCH_GROWTH 50
#define OWNERS_IN_EPOCH 8
#define NO_HOLDER 0

char LICENSE[] SEC("license") = "GPL";

struct turn {
	__u64 owner, ns;
};

struct recent {
	__u64 since_ns;	 /* when the running task was switched in */
	__u64 run_delay; /* its own, at that time */
	__u32 tid;	 /* its own */
};

struct ring {
	__u32 newest;
	__u32 epoch_turns; /* how many of the newest are in the epoch that is open */
	__u64 epoch_ns;
	struct turn turns[TURNS];
};

struct departure {
	__u64 start_time; /* tells a reused tid apart */
	__u64 run_delay;
	__u64 preemptor;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct recent);
} recents SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, RINGS);
	__type(key, __u32);
	__type(value, struct ring);
} rings SEC(".maps");

/* By tid. An eviction costs no more than that task's next wait on a CPU where it did not run. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 16384);
	__type(key, __u32);
	__type(value, struct departure);
} departures SEC(".maps");

/* Global, so that it is verified once. */
__noinline int charge_wait(__u64 victim, __u64 holder, __u64 ns, __u64 preemptions)
{
	const __u32 cpu = bpf_get_smp_processor_id();
	struct ledger_cpu *state = counted_cpu(cpu);
	struct ledger_entry *entry;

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
	entry->tally.cpu_ns += ns;
	entry->tally.switches += preemptions;
	return 0;
}

static __always_inline struct turn *turn_before(struct ring *ring, __u32 back)
{
	return &ring->turns[(ring->newest - back) & (TURNS - 1)];
}

/* Returns the part of the wait that is older than the ring. */
__noinline __u64 share_in_ring(__u32 index, __u64 victim, __u64 ns)
{
	struct ring *ring = bpf_map_lookup_elem(&rings, &index);

	for (__u32 back = 0; ring && back < TURNS && ns; back++) {
		const struct turn *turn = turn_before(ring, back);
		const __u64 part = ns < turn->ns ? ns : turn->ns;

		if (!part)
			break;
		charge_wait(victim, turn->owner, part, 0);
		ns -= part;
	}
	return ns;
}

static __always_inline void share_wait(__u64 victim, __u64 ns)
{
	for (__u32 index = 0; index < RINGS && ns; index++)
		ns = share_in_ring(index, victim, ns);
	if (ns)
		charge_wait(victim, NO_HOLDER, ns, 0);
}

/* Adds `turn`, and replaces it with the one that this pushes out, which may be empty. */
static __always_inline void add_turn(struct ring *ring, struct turn *turn, __u64 epoch_ns)
{
	const struct turn added = *turn;
	const bool brief = added.ns < epoch_ns / OWNERS_IN_EPOCH;

	if (!brief || ring->epoch_ns >= epoch_ns)
		ring->epoch_turns = ring->epoch_ns = 0;
	ring->epoch_ns += brief ? added.ns : epoch_ns;
	for (__u32 back = 0; back < OWNERS_IN_EPOCH && (!back || back < ring->epoch_turns);
	     back++) {
		struct turn *same = turn_before(ring, back);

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

__noinline int end_turn(__u64 owner, __u64 ns)
{
	struct turn turn = { owner, ns };
	__u64 epoch_ns = 0;

#pragma unroll
	for (__u32 each = 0; each < RINGS; each++) {
		const __u32 index = each;
		struct ring *ring = turn.ns ? bpf_map_lookup_elem(&rings, &index) : NULL;

		if (!ring)
			break;
		add_turn(ring, &turn, epoch_ns);
		epoch_ns = epoch_ns ? epoch_ns * EPOCH_GROWTH : FIRST_EPOCH_NS;
	}
	return 0;
}

static __always_inline bool still_runnable(struct task_struct *task)
{
	if (bpf_core_field_exists(task->__state))
		return !task->__state;
	return !((struct task_struct___old *)task)->state;
}

static __always_inline void depart(struct task_struct *task, __u64 preemptor)
{
	const struct departure now = { task->start_time, task->sched_info.run_delay, preemptor };
	const __u32 tid = task->pid;
	struct departure *known = bpf_map_lookup_elem(&departures, &tid);

	if (known)
		*known = now;
	else
		bpf_map_update_elem(&departures, &tid, &now, BPF_ANY);
}

/* This CPU's turns say nothing of a wait elsewhere: only whoever preempted the task is known. */
static __always_inline void arrive(struct task_struct *task, __u64 owner)
{
	const __u32 tid = task->pid;
	const struct departure *known = bpf_map_lookup_elem(&departures, &tid);
	const __u64 run_delay = task->sched_info.run_delay;

	if (known && known->start_time == task->start_time && run_delay > known->run_delay)
		charge_wait(owner, known->preemptor, run_delay - known->run_delay, 0);
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_wait, bool preempt, struct task_struct *prev, struct task_struct *next)
{
	const __u32 zero = 0;
	struct ledger_cpu *state = counted_cpu(bpf_get_smp_processor_id());
	struct recent *recent = bpf_map_lookup_elem(&recents, &zero);

	if (!state || !recent)
		return 0;
	const __u64 began = cost_begin(state, HOOK_SWITCH), now = bpf_ktime_get_ns();
	const __u64 leaving = owner_of(true, prev), coming = owner_of(true, next);

	if (leaving != OWNER_IDLE) {
		const __u64 preemptor = preempt || still_runnable(prev) ? coming : NO_HOLDER;
		const __u64 run_delay = prev->sched_info.run_delay;

		/* A switch can go unseen, and another task's run_delay is no baseline. */
		if (recent->tid == (__u32)prev->pid && run_delay >= recent->run_delay)
			share_wait(leaving, run_delay - recent->run_delay);
		else
			arrive(prev, leaving);
		if (preemptor != NO_HOLDER)
			charge_wait(leaving, preemptor, 0, 1);
		depart(prev, preemptor);
	}
	if (recent->since_ns)
		end_turn(leaving, now - recent->since_ns);
	if (coming != OWNER_IDLE)
		arrive(next, coming);
	recent->since_ns = now;
	recent->tid = next->pid;
	recent->run_delay = next->sched_info.run_delay;
	cost_end(state, HOOK_SWITCH, began);
	return 0;
}
