// SPDX-License-Identifier: GPL-2.0-only
/*
 * Measures where each thread's time goes, and who held the CPU while it waited. It is loaded only
 * while either is asked for. Its hook on the switch then does the work of split.bpf.c's as well.
 */
#include "settle.bpf.h"
#include "times.bpf.h"

#define SLOTS_IN_SWEEP 256

char LICENSE[] SEC("license") = "GPL";

/* The time of the latest sweep. */
__u64 swept_ns;
/* What this kernel has, for userspace. The iterator sets them. */
bool has_steal, needs_wakeups;

/* This CPU's clock stands still between ticks and switches, unless a system call asks for it. */
static __always_inline __u64 read_clock(void)
{
	struct task_struct *current = (struct task_struct *)bpf_get_current_task();

	return BPF_CORE_READ(current, se.cfs_rq, rq, clock);
}

static __always_inline __u64 delay_of(bool typed, struct task_struct *task, __u64 now)
{
	const __u64 delay_ns = FIELD(typed, task, sched_info.run_delay);
	const __u64 queued_ns = FIELD(typed, task, sched_info.last_queued);

	return delay_ns + (queued_ns ? excess(now, queued_ns) : 0);
}

/* Makes a record for a thread that has none. Returns its slot, or NO_SLOT. */
static __noinline __u32 add_thread(struct task_struct *task, __u32 state, __u64 now)
{
	const __u32 slot = take_slot(task->pid, to_number(task));
	struct thread_record *record = record_at(slot);

	if (!record)
		return NO_SLOT;
	record->pid = task->tgid;
	record->cgroup = owner_of(true, task);
	record->mark_ns = record->left_ns = now;
	record->state =
		state == TOTAL_SLEEP ? reason_of(task, state_of(true, task), record) : state;
	record->delay_ns = delay_of(true, task, now);
	record->exec_ns = task->se.sum_exec_runtime;
	record->totals[TOTAL_UTIME] = task->utime;
	record->totals[TOTAL_STIME] = task->stime;
	name_record(true, record, task);
	if (state == TOTAL_QUEUED)
		note_queue(true, record, task->se.cfs_rq, task->se.cfs_rq->rq->cpu, now);
	/* Last, since this shows it to others. */
	barrier();
	record->tid = task->pid;
	return slot;
}

/* The record of a thread at a switch, which is nearly always in the first place that is tried. */
static __always_inline struct thread_record *obtain_record(struct task_struct *task, __u32 *slot,
							   __u64 now)
{
	const __u32 tid = task->pid;
	struct thread_record *record;

	*slot = thread_slot(tid, 0, config.thread_slots);
	record = record_at(*slot);
	if (is_record_of(record, tid, (__u64)task))
		return record;
	*slot = find_slot(tid, to_number(task));
	if (*slot == NO_SLOT)
		*slot = add_thread(task, TOTAL_RUN, now);
	return record_at(*slot);
}

/* The thread was given a CPU at `now`, by a switch that no hook saw. */
static __always_inline void add_unseen_arrival(struct thread_record *record, __u32 slot,
					       __u64 delay_ns, __u64 now, __u32 use)
{
	const __u64 waited_ns = add_absence(record, slot, record->state, delay_ns, now);

	if (waited_ns)
		divide_wait(slot, waited_ns, now, use);
}

static __always_inline void end_reclaim(struct thread_record *record)
{
	record->totals[TOTAL_RECLAIM] += excess(bpf_ktime_get_ns(), record->reclaim_ns);
}

/* Returns whether it was preempted. */
static __noinline int depart(struct task_struct *task, struct budget_cpu *here, bool preempt,
			     struct rq *rq)
{
	const __u32 state = state_of(true, task);
	const bool preempted = preempt || !state;
	const __u64 now = rq->clock;
	__u32 slot;
	struct thread_record *record = obtain_record(task, &slot, now);

	if (!record)
		return preempted;
	if (record->state != TOTAL_RUN) {
		add_unseen_arrival(record, slot, task->sched_info.run_delay,
				   task->sched_info.last_arrival, USE_ACCOUNTS);
		count_wait(record, task->sched_info.last_arrival);
	} else if (record->reclaim_ns) {
		end_reclaim(record);
	}
	add_running(true, record, task, here, rq, now);
	record->delay_ns = task->sched_info.run_delay;
	record->left_ns = now;
	/* Again, since a sweep on another CPU may have written them just after its arrival. */
	record->queued_ns = record->throttled_ns = record->cfs_rq = 0;
	record->changes++;
	if (preempted) {
		record->state = TOTAL_QUEUED;
		note_queue(true, record, task->se.cfs_rq, rq->cpu, now);
	} else if (state & TASK_DEAD) {
		release_record(record, slot);
	} else {
		record->state = reason_of(task, state, record);
	}
	return preempted;
}

/* `here` still describes the turn that is ending. */
static __noinline int arrive(struct task_struct *task, struct budget_cpu *here, __u64 owner,
			     __u64 now)
{
	__u32 slot;
	struct thread_record *record = obtain_record(task, &slot, now);

	if (!record)
		return 0;
	follow_move(record, slot, owner);
	const __u64 ns = add_absence(record, slot, record->state, delay_of(true, task, now), now);

	/* Most waits are brief, and lie within that turn. */
	if (ns && ns < BRIEF_WAIT_NS && now - ns >= here->since_ns &&
	    now - ns >= task->sched_info.last_queued && !record->throttled_ns) {
		record->totals[here->owner == owner ? TOTAL_QUEUED_SELF : TOTAL_QUEUED] += ns;
		charge_wait(owner, here->owner, ns, 0);
	} else if (ns) {
		divide_wait(slot, ns, now, USE_ACCOUNTS);
	}
	count_wait(record, now);
	record->state = TOTAL_RUN;
	record->changes++;
	if (record->reclaim_ns)
		record->reclaim_ns = bpf_ktime_get_ns();
	return 0;
}

static __always_inline void begin_turn(struct budget_cpu *here, __u32 cpu, __u64 owner, __u64 now)
{
	if (owner == here->owner && here->since_ns)
		return;
	if (here->since_ns)
		end_turn(cpu, here->owner, excess(now, here->since_ns));
	here->since_ns = now;
	here->owner = owner;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_budget_switch, bool preempt, struct task_struct *prev, struct task_struct *next)
{
	const __u32 cpu = bpf_get_smp_processor_id();
	struct accounts_cpu *state = counted_cpu(cpu);
	struct budget_cpu *here = budget_cpu_at(cpu);

	if (!here)
		return 0;
	/* Threads are followed on the CPUs that are not counted too, since they come back. */
	const __u64 began = state ? cost_begin(state, HOOK_SWITCH) : 0;
	const __u64 coming = owner_of(true, next);
	struct rq *rq = next->se.cfs_rq->rq;
	const __u64 now = rq->clock;

	if (state && state->switch_hook == config.switch_hook)
		settle_switch(state, prev, next, coming);
	/* After an unseen switch. The idle task has no record of when that was. */
	if (here->tid != (__u32)prev->pid)
		begin_turn(here, cpu, owner_of(true, prev),
			   here->since_ns + excess(prev->sched_info.last_arrival, here->since_ns));
	if (prev->pid && depart(prev, here, preempt, rq) && coming != OWNER_IDLE)
		charge_wait(owner_of(true, prev), coming, 0, 1);
	if (coming != OWNER_IDLE)
		arrive(next, here, coming, now);
	begin_turn(here, cpu, coming, now);
	here->tid = next->pid;
	here->interrupt_mark_ns = here->hard_ns + here->soft_ns;
	here->steal_mark_ns = steal_of(true, rq);
	/* A real-time kernel can preempt a softirq. */
	here->soft_began_ns = 0;
	if (state)
		cost_end(state, HOOK_SWITCH, began);
	return 0;
}

SEC("tp_btf/sched_wakeup_new")
int BPF_PROG(on_fork, struct task_struct *task)
{
	add_thread(task, TOTAL_QUEUED, task->se.cfs_rq->rq->clock);
	return 0;
}

/* Run once, for the threads that were there before the hooks. */
SEC("iter/task")
int on_task(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;

	has_steal = bpf_core_field_exists(struct rq, prev_steal_time_rq);
	needs_wakeups = limits_exist() && !throttles_each_task();
	if (!task || find_slot(task->pid, to_number(task)) != NO_SLOT)
		return 0;
	const __u32 state = state_of(true, task);

	if (BPF_CORE_READ(task, se.cfs_rq, rq, curr, pid) == task->pid)
		add_thread(task, TOTAL_RUN, read_clock());
	else if (!(state & TASK_DEAD))
		add_thread(task, state ? TOTAL_SLEEP : TOTAL_QUEUED, read_clock());
	return 0;
}

/* Brings up to `now` a thread that may be doing anything, on any CPU. */
__noinline int update_thread(__u32 slot, __u64 now)
{
	struct thread_record *record = record_at(slot);

	if (!record)
		return 0;
	struct task_struct *task = (struct task_struct *)record->task;
	const __u32 state = state_of(false, task);

	if (state & TASK_DEAD || (__u32)BPF_CORE_READ(task, pid) != record->tid) {
		release_record(record, slot);
		return 0;
	}
	struct rq *rq = BPF_CORE_READ(task, se.cfs_rq, rq);
	struct budget_cpu *there = budget_cpu_at(BPF_CORE_READ(rq, cpu));
	const __u64 arrival_ns = BPF_CORE_READ(task, sched_info.last_arrival);
	/* A task is `curr` a moment before the hook and the scheduler note its arrival. */
	const bool arrived = record->state == TOTAL_RUN || arrival_ns > record->left_ns;

	if (there && BPF_CORE_READ(rq, curr) == task && arrived) {
		if (record->state != TOTAL_RUN)
			add_unseen_arrival(record, slot, BPF_CORE_READ(task, sched_info.run_delay),
					   arrival_ns, USE_RING);
		add_running(false, record, task, there, rq, now);
	} else {
		const __u64 delay_ns = state ? record->delay_ns : delay_of(false, task, now);
		const __u32 reason = state & TASK_FROZEN ? TOTAL_FROZEN : record->state;
		const __u64 waited_ns = add_absence(record, slot, reason, delay_ns, now);

		if (waited_ns)
			divide_wait(slot, waited_ns, now, USE_RING);
	}
	record->stall_max_ns = 0;
	record->changes++;
	follow_move(record, slot, owner_of(false, task));
	return 0;
}

/* Adds the time of a thread that is still in a plain sleep. Returns whether it needs more. */
__noinline int add_plain_sleep(__u32 slot, __u32 moved)
{
	struct thread_record *record = record_at(slot);

	if (!record || !record->tid)
		return false;
	if (record->state != TOTAL_SLEEP || moved)
		return true;
	const __u32 state = state_of(false, (struct task_struct *)record->task);

	if (!state || state & (TASK_DEAD | TASK_FROZEN))
		return true;
	record->totals[TOTAL_SLEEP] += claim_time(record, swept_ns);
	record->stall_max_ns = 0;
	return false;
}

/* Never attached: userspace runs it at each refresh, to add what is still under way. */
SEC("raw_tp")
int sweep(struct sweep_request *request)
{
	const __u32 first = request->first, end = request->end, moved = request->moved;
	__u32 count = 0;

	if (request->begin)
		swept_ns = read_clock();
	while (count < SLOTS_IN_SWEEP && first + count < end) {
		const __u32 slot = first + count++;

		if (!add_plain_sleep(slot, moved))
			continue;
		update_thread(slot, swept_ns);
		if (thread_ring_holds(THREAD_RING_SIZE / 8))
			break;
	}
	return first + count;
}

/* The tracepoint names one thread of a process. Userspace has the others swept. */
SEC("tp_btf/cgroup_attach_task")
int BPF_PROG(on_move, struct cgroup *cgroup, const char *path, struct task_struct *task)
{
	if (!in_hierarchy(cgroup))
		return 0;
	update_thread(find_slot(task->pid, to_number(task)), read_clock());
	if (task->signal->nr_threads > 1)
		notify(RING_EVENT_THREADS, task->tgid, 0);
	return 0;
}

/* Userspace attaches each of the rest where the kernel has the tracepoint and it is needed. */
#define TIMED(hook, work)                                                             \
	do {                                                                          \
		struct accounts_cpu *state = counted_cpu(bpf_get_smp_processor_id()); \
		const __u64 began = state ? cost_begin(state, hook) : 0;              \
                                                                                      \
		work;                                                                 \
		if (state)                                                            \
			cost_end(state, hook, began);                                 \
	} while (0)

static __always_inline void note_wakeup(struct task_struct *task)
{
	struct thread_record *record = record_at(find_slot(task->pid, to_number(task)));
	struct cfs_rq *queue = task->se.cfs_rq;

	if (record && record->state < TOTAL_QUEUED)
		note_queue(true, record, queue, queue->rq->cpu, queue->rq->clock);
}

/* Before Linux 6.18, a thread can wake onto a queue that is throttled. */
SEC("tp_btf/sched_wakeup")
int BPF_PROG(on_wakeup, struct task_struct *task)
{
	TIMED(HOOK_THREAD, note_wakeup(task));
	return 0;
}

static __always_inline void time_hard_interrupt(bool begins)
{
	struct budget_cpu *here = this_budget_cpu();

	if (!here || !here->tid)
		return;
	const __u64 now = bpf_ktime_get_ns();

	if (!begins && here->hard_began_ns)
		here->hard_ns += now - here->hard_began_ns;
	here->hard_began_ns = begins ? now : 0;
}

/* Its clock stands still during the hard interrupts that cut into it. */
static __always_inline void time_soft_interrupt(bool begins)
{
	struct budget_cpu *here = this_budget_cpu();

	if (!here || !here->tid)
		return;
	const __u64 now = bpf_ktime_get_ns() - here->hard_ns;

	if (!begins && here->soft_began_ns)
		here->soft_ns += excess(now, here->soft_began_ns);
	here->soft_began_ns = begins ? now : 0;
}

static __always_inline struct thread_record *current_record(void)
{
	const __u32 tid = bpf_get_current_pid_tgid();

	return tid ? record_at(find_slot(tid, bpf_get_current_task())) : NULL;
}

static __always_inline void note_lock(__u64 lock, bool begins)
{
	struct thread_record *record = current_record();

	if (record && (begins || record->lock == lock))
		record->lock = begins ? lock : 0;
}

static __always_inline void time_reclaim(bool begins)
{
	struct thread_record *record = current_record();

	if (!record)
		return;
	if (record->reclaim_ns)
		end_reclaim(record);
	record->reclaim_ns = begins ? bpf_ktime_get_ns() : 0;
}

#define HOOK(name, hook, work)                            \
	SEC("raw_tp")                                     \
	int name(struct bpf_raw_tracepoint_args *context) \
	{                                                 \
		TIMED(hook, work);                        \
		return 0;                                 \
	}

HOOK(on_hard_entry, HOOK_INTERRUPT, time_hard_interrupt(true))
HOOK(on_hard_exit, HOOK_INTERRUPT, time_hard_interrupt(false))
HOOK(on_soft_entry, HOOK_INTERRUPT, time_soft_interrupt(true))
HOOK(on_soft_exit, HOOK_INTERRUPT, time_soft_interrupt(false))
HOOK(on_reclaim_begin, HOOK_THREAD, time_reclaim(true))
HOOK(on_reclaim_end, HOOK_THREAD, time_reclaim(false))
HOOK(on_lock_begin, HOOK_THREAD,
     if (!(context->args[1] & LCB_F_SPIN)) note_lock(context->args[0], true))
HOOK(on_lock_end, HOOK_THREAD, note_lock(context->args[0], false))
