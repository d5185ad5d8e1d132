// SPDX-License-Identifier: GPL-2.0-only
/*
 * Splits each CPU's time and counters among cgroups, and reports changes to the tree.
 *
 * To settle is to charge everything since the CPU's last stamp to its stored owner. Every
 * nanosecond and every count is so charged exactly once: to a cgroup, to idle or to unattributed.
 */
#include "accounts.bpf.h"
#include "max_cost.bpf.h"

#define MAX_ERRNO 4095
#define PWR_EVENT_EXIT ((__u32)-1)
/* Deeper than this below the watched cgroup, threads are split without asking whose they are. */
#define WATCH_DEPTH 24
/* Beside an unseen switch, a turn this short leaves its counts to the other, as interrupts do. */
#define BRIEF_NS 250000

char LICENSE[] SEC("license") = "GPL";

/* Indexed by cpu * event_count + event. */
struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u32));
} counters SEC(".maps");

__u64 lost_ring_events;
bool switches_unseen;

/* One is enough: the kernel holds a global lock around every cgroup tracepoint. */
struct {
	struct ring_event ring_event;
	char name[ACCOUNTS_NAME];
} scratch;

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
	return config.max_cost_ppm && state->budget.skipping;
}

/* Reads the group, clearing the mask if that fails. Returns the time afterwards. */
static __always_inline __u64 read_group(struct accounts_cpu *state, __u32 cpu, __u64 began)
{
	const __u32 mask = state->mask;

	if (!read_counters(state, cpu, mask))
		state->mask = 0;
	const __u64 now = bpf_ktime_get_ns();

	if (config.max_cost_ppm && mask)
		pay_for_read(&state->budget, now - began);
	return now;
}

/* Reads the group if the turn that ends or the one that begins is counted. Returns the time. */
static __always_inline __u64 change_turn(struct accounts_cpu *state, __u32 cpu)
{
	__u64 now = 0;

	if (config.max_cost_ppm) {
		const bool skipped = state->budget.skipping;

		now = bpf_ktime_get_ns();
		draw_turn(&state->budget, now, config.max_cost_ppm);
		if (skipped && state->budget.skipping)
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

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempt, struct task_struct *prev, struct task_struct *next)
{
	struct accounts_cpu *state = counted_cpu(bpf_get_smp_processor_id());

	if (!state)
		return 0;
	const __u64 began = cost_begin(state, HOOK_SWITCH);

	if ((__u32)prev->pid != state->tid)
		catch_up(bpf_get_smp_processor_id());
	const __u64 owner = owner_of(true, next);

	state->switches++;
	state->pid = next->tgid;
	state->tid = next->pid;
	/* A thread is set only while a subtree is watched, and each flush sets both. */
	if (owner != state->owner || state->watched)
		switch_owner(state, next, owner);
	cost_end(state, HOOK_SWITCH, began);
	return 0;
}

/* From Linux 5.11. The tracepoints that use it are newer, but their programs must still load. */
static __always_inline bool current_is_typed(void)
{
	return bpf_core_enum_value_exists(enum bpf_func_id, BPF_FUNC_get_current_task_btf);
}

/* For a hook that may run with interrupts on: notices an unseen switch soon after it. */
static __always_inline void check_arrival(struct accounts_cpu *state, __u32 cpu)
{
	volatile struct accounts_cpu *guard = state;

	if (state->tid == (__u32)bpf_get_current_pid_tgid())
		return;
	guard->busy = 1;
	catch_up(cpu);
	guard->busy = 0;
}

SEC("raw_tp/cpu_idle")
int on_idle(struct bpf_raw_tracepoint_args *context)
{
	const __u32 cpu = bpf_get_smp_processor_id();
	struct accounts_cpu *state = counted_cpu(cpu);

	if (!state)
		return 0;
	const __u64 began = cost_begin(state, HOOK_IDLE);

	state->asleep = (__u32)context->args[0] != PWR_EVENT_EXIT;
	if (state->tid)
		check_arrival(state, cpu);
	cost_end(state, HOOK_IDLE, began);
	return 0;
}

/* The incoming task passes here. From Linux 6.16, and attached only where switches go unseen. */
SEC("raw_tp/sched_exit_tp")
int on_arrival(void *context)
{
	const __u32 cpu = bpf_get_smp_processor_id();
	struct accounts_cpu *state = counted_cpu(cpu);

	if (!current_is_typed() || !state)
		return 0;
	const __u64 began = cost_begin(state, HOOK_ARRIVAL);

	if ((__u32)bpf_get_current_task_btf()->pid != state->tid)
		check_arrival(state, cpu);
	cost_end(state, HOOK_ARRIVAL, began);
	return 0;
}

/* Settles if the running task is no longer in the cgroup in which it was switched in. */
static __always_inline int follow_current(void)
{
	struct task_struct *task = (struct task_struct *)bpf_get_current_task();
	const __u32 cpu = bpf_get_smp_processor_id();
	struct accounts_cpu *state = counted_cpu(cpu);

	if (!state || state->busy)
		return 0;
	if ((__u32)bpf_get_current_pid_tgid() != state->tid)
		catch_up(cpu);
	const __u64 owner = owner_of(false, task);

	if (owner != state->owner)
		hand_over(cpu, owner, thread_of(false, state, task, owner));
	return 0;
}

/*
 * perf's cgroup controller interrupts the CPU of a running task that is moved. This runs for every
 * other call between CPUs too, such as a TLB shootdown, so it first looks with plain loads.
 * From Linux 6.5.
 */
SEC("raw_tp/csd_function_entry")
int on_interrupt(void *context)
{
	struct accounts_cpu *state = counted_cpu(bpf_get_smp_processor_id());

	if (!current_is_typed() || !state)
		return 0;
	const __u64 began = cost_begin(state, HOOK_CALL);

	if (owner_of(true, bpf_get_current_task_btf()) != state->owner)
		follow_current();
	cost_end(state, HOOK_CALL, began);
	return 0;
}

/* The same interrupt on older kernels. */
SEC("kprobe/__perf_cgroup_move")
int on_perf_move(void *context)
{
	return follow_current();
}

static __always_inline bool in_hierarchy(struct cgroup *cgroup)
{
	return (__u32)cgroup->root->hierarchy_id == config.hierarchy;
}

/* This runs on the writer's CPU. Userspace flushes any other CPU that no interrupt reached. */
SEC("tp_btf/cgroup_attach_task")
int BPF_PROG(on_attach, struct cgroup *cgroup, const char *path, struct task_struct *task)
{
	if (!in_hierarchy(cgroup))
		return 0;
	follow_current();
	notify(RING_EVENT_MOVE, cgroup_id(true, cgroup), task->tgid);
	return 0;
}

/*
 * perf's step in taking a CPU down freezes its events for good. Other steps also run with no
 * hotplug at all, whenever a driver registers one.
 */
SEC("raw_tp/cpuhp_enter")
int on_hotplug(struct bpf_raw_tracepoint_args *context)
{
	struct accounts_cpu *state = counted_cpu(context->args[0]);
	const __u32 step = (__u32)context->args[2];

	if (state && step == bpf_core_enum_value(enum cpuhp_state, CPUHP_AP_PERF_ONLINE))
		state->mask = 0;
	return 0;
}

/* Never attached: userspace runs it on each CPU to close that CPU's page. */
SEC("raw_tp")
int flush(struct flush_request *request)
{
	struct task_struct *task = (struct task_struct *)bpf_get_current_task();
	const __u32 cpu = bpf_get_smp_processor_id();
	volatile struct accounts_cpu *guard;
	struct accounts_cpu *state = bpf_map_lookup_elem(&cpus, &cpu);

	if (!state)
		return 0;
	guard = state;
	if (guard->busy)
		return FLUSH_AGAIN;
	guard->busy = 1;
	if ((__u32)bpf_get_current_pid_tgid() != state->tid)
		catch_up(cpu);
	state->watched = request->watched;
	const __u64 owner = owner_of(false, task);

	hand_over(cpu, owner, thread_of(false, state, task, owner));
	if (request->rearm)
		state->mask = request->mask;
	if (request->rearm && !skipping(state)) {
		read_group(state, cpu, bpf_ktime_get_ns());
		advance_values(state, NULL);
	}
	state->open_page ^= 1;
	state->enabled = 1;
	guard->busy = 0;
	return 0;
}

/* The next refresh reads these; userspace is woken only when the ring is getting full. */
static __always_inline int send_change(enum ring_event_kind kind, struct cgroup *cgroup)
{
	__u64 size = sizeof(scratch.ring_event), flags = BPF_RB_NO_WAKEUP;

	if (!in_hierarchy(cgroup))
		return 0;
	scratch.ring_event.kind = kind;
	scratch.ring_event.id = cgroup_id(true, cgroup);
	if (kind == RING_EVENT_PUT) {
		const long length = bpf_probe_read_kernel_str(scratch.name, sizeof(scratch.name),
							      cgroup->kn->name);

		if (length <= 0 || length > ACCOUNTS_NAME)
			goto lost;
		scratch.ring_event.other = cgroup_id(true, cgroup->self.parent->cgroup);
		size += length;
	}
	if (bpf_ringbuf_query(&ring_events, BPF_RB_AVAIL_DATA) >
	    bpf_ringbuf_query(&ring_events, BPF_RB_RING_SIZE) / 4)
		flags = BPF_RB_FORCE_WAKEUP;
	if (!bpf_ringbuf_output(&ring_events, &scratch, size, flags))
		return 0;
lost:
	lost_ring_events++;
	return 0;
}

SEC("tp_btf/cgroup_mkdir")
int BPF_PROG(on_mkdir, struct cgroup *cgroup)
{
	return send_change(RING_EVENT_PUT, cgroup);
}

SEC("tp_btf/cgroup_rename")
int BPF_PROG(on_rename, struct cgroup *cgroup)
{
	return send_change(RING_EVENT_PUT, cgroup);
}

SEC("tp_btf/cgroup_rmdir")
int BPF_PROG(on_rmdir, struct cgroup *cgroup)
{
	return send_change(RING_EVENT_REMOVE, cgroup);
}
