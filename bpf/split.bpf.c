// SPDX-License-Identifier: GPL-2.0-only
/* Splits each CPU's time and counters among cgroups, and reports changes to the tree. */
#include "settle.bpf.h"

#define PWR_EVENT_EXIT ((__u32)-1)

char LICENSE[] SEC("license") = "GPL";

__u64 lost_ring_events;

/* One is enough: the kernel holds a global lock around every cgroup tracepoint. */
struct {
	struct ring_event ring_event;
	char name[ACCOUNTS_NAME];
} scratch;

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempt, struct task_struct *prev, struct task_struct *next)
{
	struct accounts_cpu *state = counted_cpu(bpf_get_smp_processor_id());

	if (!state || state->switch_hook != config.switch_hook)
		return 0;
	const __u64 began = cost_begin(state, HOOK_SWITCH);

	settle_switch(state, prev, next, owner_of(true, next));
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
	state->switch_hook = request->switch_hook;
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
