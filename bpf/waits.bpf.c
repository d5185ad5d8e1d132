// SPDX-License-Identifier: GPL-2.0-only
/*
 * Charges each task's wait for a CPU to the cgroups that held that CPU meanwhile. It is loaded
 * only while asked for, and writes into the ledger of split.bpf.c.
 *
 * The length of a wait is the scheduler's own, from run_delay. That grows just after a task is
 * switched in, by its wait on this CPU, and when it is taken off a queue, by its wait on another.
 */
#include "ledger.bpf.h"

/* How many turns back a wait is traced. What is older has no known holder. */
#define TURNS 16
#define NO_HOLDER 0

char LICENSE[] SEC("license") = "GPL";

struct turn {
	__u64 owner, ns;
};

struct recent {
	__u64 since_ns;	 /* when the running task was switched in */
	__u64 run_delay; /* its own, at that time */
	__u32 tid;	 /* its own */
	__u32 newest;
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

/* By tid. An eviction costs no more than that task's next wait on a CPU where it did not run. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 32768);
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
	entry = find_entry(state, cpu, victim, DETAIL_WAIT | holder, room_for_detail());
	if (!entry)
		entry = find_entry(state, cpu, victim, DETAIL_WAIT | NO_HOLDER, room_for_detail());
	if (!entry) {
		open_page(state)->overflows++;
		return 0;
	}
	entry->tally.cpu_ns += ns;
	entry->tally.switches += preemptions;
	return 0;
}

static __always_inline void share_wait(const struct recent *recent, __u64 victim, __u64 ns)
{
	for (__u32 back = 0; back < TURNS && ns; back++) {
		const struct turn *turn = &recent->turns[(recent->newest - back) & (TURNS - 1)];
		const __u64 part = ns < turn->ns ? ns : turn->ns;

		if (!part)
			break;
		charge_wait(victim, turn->owner, part, 0);
		ns -= part;
	}
	if (ns)
		charge_wait(victim, NO_HOLDER, ns, 0);
}

static __always_inline void end_turn(struct recent *recent, __u64 owner, __u64 now)
{
	struct turn *turn = &recent->turns[recent->newest & (TURNS - 1)];

	if (turn->owner != owner) {
		turn = &recent->turns[++recent->newest & (TURNS - 1)];
		*turn = (struct turn){ owner, 0 };
	}
	turn->ns += now - recent->since_ns;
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
	const __u64 began = cost_begin(state), now = bpf_ktime_get_ns();
	const __u64 leaving = owner_of(true, prev), coming = owner_of(true, next);

	if (leaving != OWNER_IDLE) {
		const __u64 preemptor = preempt || still_runnable(prev) ? coming : NO_HOLDER;
		const __u64 run_delay = prev->sched_info.run_delay;

		/* A switch can go unseen, and another task's run_delay is no baseline. */
		if (recent->tid == (__u32)prev->pid && run_delay >= recent->run_delay)
			share_wait(recent, leaving, run_delay - recent->run_delay);
		else
			arrive(prev, leaving);
		if (preemptor != NO_HOLDER)
			charge_wait(leaving, preemptor, 0, 1);
		depart(prev, preemptor);
	}
	if (recent->since_ns)
		end_turn(recent, leaving, now);
	if (coming != OWNER_IDLE)
		arrive(next, coming);
	recent->since_ns = now;
	recent->tid = next->pid;
	recent->run_delay = next->sched_info.run_delay;
	cost_end(state, began);
	return 0;
}
