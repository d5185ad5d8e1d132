/*
 * Settling a CPU's time and counters at a switch, for either of the programs that hook it.
 *
 * To settle is to charge everything since the CPU's last stamp to its stored owner. Every
 * nanosecond and every count is so charged exactly once: to a cgroup, to idle or to unattributed.
 */
#pragma once

#include "accounts.bpf.h"
#include "max_cost.bpf.h"

#define MAX_ERRNO 4095
/* Deeper than this below the watched cgroup, threads are split without asking whose they are. */
#define WATCH_DEPTH 24
/* Beside an unseen switch, a turn this short leaves its counts to the other, as interrupts do. */
#define BRIEF_NS 250000

/* Indexed by cpu * event_count + event. */
struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u32));
} counters SEC(".maps");

bool switches_unseen;

/*
 * A read gives an errno as its value. Only the leader's does so when the group is off the PMU,
 * while the members give stale counts, so one failure discards them all.
 */
static __always_inline bool read_counters(struct accounts_cpu *state, __u32 cpu, __u32 mask)
{
	const __u32 first = cpu * config.event_count;

#pragma unroll
	for (__u32 i = 0; i < ACCOUNTS_EVENTS; i++) {
		__u64 value = 0;

		if (i >= config.event_count)
			break;
		if (mask & (1U << i))
			value = bpf_perf_event_read(&counters, first + i);
		if (value >= (__u64)-MAX_ERRNO)
			return false;
		/* Not on the stack, where older verifiers refuse the slots that stay unwritten. */
		state->latest[i] = value;
	}
	return true;
}

static __always_inline bool skipping(const struct accounts_cpu *state)
{
	return config.max_cost_ppm && state->allowance.skipping;
}

/* Reads the group, clearing the mask if that fails. Returns the time afterwards. */
static __always_inline __u64 read_group(struct accounts_cpu *state, __u32 cpu, __u64 began)
{
	const __u32 mask = state->mask;

	if (!read_counters(state, cpu, mask))
		state->mask = 0;
	const __u64 now = bpf_ktime_get_ns();

	if (config.max_cost_ppm && mask)
		pay_for_read(&state->allowance, now - began);
	return now;
}

/* Reads the group if the turn that ends or the one that begins is counted. Returns the time. */
static __always_inline __u64 change_turn(struct accounts_cpu *state, __u32 cpu)
{
	__u64 now = 0;

	if (config.max_cost_ppm) {
		const bool skipped = state->allowance.skipping;

		now = bpf_ktime_get_ns();
		draw_turn(&state->allowance, now, config.max_cost_ppm);
		if (skipped && state->allowance.skipping)
			return now;
	}
	return read_group(state, cpu, now);
}

/* Makes the last reading the baseline, having added the growth to `raw` unless that is NULL. */
static __always_inline void advance_values(struct accounts_cpu *state, struct raw_counts *raw)
{
#pragma unroll
	for (__u32 i = 0; i < ACCOUNTS_EVENTS; i++) {
		if (i >= config.event_count)
			break;
		const __u64 value = state->latest[i];

		if (raw)
			raw->events[i] += value - state->values[i];
		state->values[i] = value;
	}
}

static __always_inline void name_thread(struct accounts_entry *entry, __u64 stamp_ns)
{
	struct task_struct *task = (struct task_struct *)bpf_get_current_task();

	if (bpf_get_current_pid_tgid() != entry->detail)
		return;
	entry->named_ns = stamp_ns;
	bpf_get_current_comm(entry->comm, sizeof(entry->comm));
	BPF_CORE_READ_STR_INTO(&entry->leader_comm, task, group_leader, comm);
}

static __always_inline struct raw_counts *counts_of(struct accounts_cpu *state, __u32 cpu,
						    __u64 owner, __u64 thread)
{
	struct accounts_entry *entry = NULL;

	if (owner == OWNER_IDLE)
		return &open_page(state)->idle;
	if (thread)
		entry = find_entry(state, cpu, owner, thread, room_for_detail(state));
	if (entry)
		name_thread(entry, state->stamp_ns);
	else
		entry = find_entry(state, cpu, owner, 0, state->page_entries);
	if (entry)
		return &entry->raw;
	open_page(state)->overflows++;
	return &open_page(state)->unattributed;
}

static __always_inline void settle(struct accounts_cpu *state, __u32 cpu)
{
	const bool skipped = skipping(state);
	const __u64 now = change_turn(state, cpu);
	const __u64 elapsed = state->stamp_ns ? now - state->stamp_ns : 0;
	/* The stored owner's, not current's: the task may have been moved while it ran. */
	struct raw_counts *raw = counts_of(state, cpu, state->owner, state->thread);

	raw->cpu_ns += elapsed;
	raw->switches += state->switches;
	state->switches = 0;
	state->stamp_ns = now;
	if (!state->mask)
		return;
	if (skipped) {
		open_page(state)->skipped++;
		advance_values(state, NULL);
		return;
	}
	raw->counted_ns += elapsed;
	advance_values(state, raw);
}

static __always_inline bool within(bool typed, struct cgroup *cgroup, __u64 root)
{
	for (int depth = 0; depth < WATCH_DEPTH; depth++) {
		if (cgroup_id(typed, cgroup) == root)
			return true;
		struct cgroup_subsys_state *parent = FIELD(typed, cgroup, self.parent);

		if (!parent)
			return false;
		cgroup = FIELD(typed, parent, cgroup);
	}
	return true;
}

static __always_inline __u64 thread_of(bool typed, struct accounts_cpu *state,
				       struct task_struct *task, __u64 owner)
{
	if (!state->watched || owner == OWNER_IDLE)
		return 0;
	if (config.hierarchy ? !within(false, v1_cgroup_of(task), state->watched)
			     : !within(typed, v2_cgroup_of(typed, task), state->watched))
		return 0;
	return (__u64)FIELD(typed, task, tgid) << 32 | (__u32)FIELD(typed, task, pid);
}

/* A global function is verified once, rather than again for each path that leads to it. */
__noinline int hand_over(__u32 cpu, __u64 owner, __u64 thread)
{
	struct accounts_cpu *state = bpf_map_lookup_elem(&cpus, &cpu);

	if (!state)
		return 0;
	settle(state, cpu);
	state->owner = owner;
	state->thread = thread;
	return 0;
}

static __always_inline bool arrivals_known(void)
{
	return bpf_core_field_exists(struct task_struct, sched_info) &&
	       bpf_core_field_exists(struct sched_entity, cfs_rq) &&
	       bpf_core_field_exists(struct cfs_rq, rq);
}

/* When the running task was switched in, by the scheduler's record; 0 if that is not known. */
static __always_inline __u64 arrival_of(struct task_struct *task, const struct accounts_cpu *state,
					__u64 now)
{
	/* The idle task has no record, and on_arrival() follows its arrival closely. */
	if (!state->tid)
		return now;
	if (!arrivals_known() || !state->skew_ns)
		return 0;
	const __u64 arrival = BPF_CORE_READ(task, sched_info.last_arrival) + state->skew_ns;

	return arrival < state->stamp_ns ? state->stamp_ns : arrival > now ? now : arrival;
}

/* Charges part of the time since the stamp, and leaves the rest and all counts unsettled. */
__noinline int charge_time(__u32 cpu, __u64 owner, __u64 thread, __u64 ns, __u32 counted)
{
	struct accounts_cpu *state = bpf_map_lookup_elem(&cpus, &cpu);

	if (!state || !ns)
		return 0;
	struct raw_counts *raw = counts_of(state, cpu, owner, thread);

	raw->cpu_ns += ns;
	raw->counted_ns += counted && state->mask && !skipping(state) ? ns : 0;
	state->stamp_ns += ns;
	return 0;
}

/*
 * The running task came in by a switch that no hook saw: some kernels run none as certain tasks
 * leave. The scheduler knows when that was, which splits the time. Nothing can split the counts,
 * so they are unattributed unless one side was brief.
 */
__noinline int catch_up(__u32 cpu)
{
	struct task_struct *task = (struct task_struct *)bpf_get_current_task();
	struct accounts_cpu *state = bpf_map_lookup_elem(&cpus, &cpu);

	if (!state)
		return 0;
	const __u64 owner = owner_of(false, task), thread = thread_of(false, state, task, owner);

	if (state->stamp_ns && !switches_unseen) {
		switches_unseen = true;
		notify(RING_EVENT_UNSEEN, cpu, 0);
	}
	state->tid = (__u32)bpf_get_current_pid_tgid();
	state->pid = bpf_get_current_pid_tgid() >> 32;
	if (owner == state->owner && thread == state->thread)
		return 0;
	if (!state->stamp_ns)
		return hand_over(cpu, owner, thread);
	const __u64 now = bpf_ktime_get_ns(), arrival = arrival_of(task, state, now);
	const __u64 before = arrival - state->stamp_ns, after = now - arrival;

	if (arrival && after <= BRIEF_NS) {
		charge_time(cpu, owner, thread, after, true);
	} else if (arrival && before <= BRIEF_NS) {
		charge_time(cpu, state->owner, state->thread, before, true);
		state->owner = owner;
		state->thread = thread;
	} else {
		charge_time(cpu, state->owner, state->thread, arrival ? before : 0, false);
		charge_time(cpu, owner, thread, arrival ? after : 0, false);
		state->owner = OWNER_UNKNOWN;
		state->thread = 0;
	}
	return hand_over(cpu, owner, thread);
}

/* Out of line, so that a switch within a cgroup is a short, straight run of code. */
static __noinline int switch_owner(struct accounts_cpu *state, struct task_struct *next,
				   __u64 owner)
{
	const __u64 thread = thread_of(true, state, next, owner);

	if (owner == state->owner && thread == state->thread)
		return 0;
	hand_over(bpf_get_smp_processor_id(), owner, thread);
	if (arrivals_known())
		state->skew_ns = state->stamp_ns - next->se.cfs_rq->rq->clock;
	return 0;
}

static __always_inline void settle_switch(struct accounts_cpu *state, struct task_struct *prev,
					  struct task_struct *next, __u64 owner)
{
	if ((__u32)prev->pid != state->tid)
		catch_up(bpf_get_smp_processor_id());
	state->switches++;
	state->pid = next->tgid;
	state->tid = next->pid;
	/* A thread is set only while a subtree is watched, and each flush sets both. */
	if (owner != state->owner || state->watched)
		switch_owner(state, next, owner);
}
