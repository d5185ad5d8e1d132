/*
 * Moving a thread's mark forward, and adding the time that it passes to the thread's totals.
 *
 * A switch does so, and so does a sweep, for what is still under way. Whichever comes first takes
 * the time, so each nanosecond is in one total. A sweep changes no thread's state.
 *
 * No hook is needed to tell when a sleeper was woken: its wait is the growth of the scheduler's own
 * run_delay, and the rest was its sleep.
 */
#pragma once

#include "holders.bpf.h"
#include "task.bpf.h"
#include "throttle.bpf.h"

/* Less than this of throttling is not worth a search. */
#define BRIEF_WAIT_NS 20000

/* Why a task that is not runnable is not. */
static __always_inline enum thread_total reason_of(struct task_struct *task, __u32 state,
						   const struct thread_record *record)
{
	if (in_memstall(task))
		return TOTAL_MEMORY;
	if (in_iowait(task))
		return TOTAL_IO;
	/* Idle threads can queue on a lock too, as for a terminal, but a signal may end that. */
	if (record->lock && !(state & TASK_INTERRUPTIBLE))
		return TOTAL_LOCK;
	if (task->jobctl & JOBCTL_TRAP_FREEZE || state & TASK_FROZEN ||
	    (task->flags & (PF_FROZEN | PF_KTHREAD)) == PF_FROZEN)
		return TOTAL_FROZEN;
	if ((state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE)
		return TOTAL_UNINTERRUPTIBLE;
	return TOTAL_SLEEP;
}

static __always_inline __u64 claim_time(struct thread_record *record, __u64 now)
{
	const __u64 ns = excess(now, record->mark_ns);

	record->mark_ns += ns;
	return ns;
}

static __always_inline void name_record(bool typed, struct thread_record *record,
					struct task_struct *task)
{
	if (typed) {
		((__u64 *)record->comm)[0] = ((__u64 *)task->comm)[0];
		((__u64 *)record->comm)[1] = ((__u64 *)task->comm)[1];
	} else {
		bpf_core_read(record->comm, sizeof(record->comm), &task->comm);
	}
}

static __always_inline __u64 steal_of(bool typed, struct rq *rq)
{
	return bpf_core_field_exists(rq->prev_steal_time_rq) ? FIELD(typed, rq, prev_steal_time_rq)
							     : 0;
}

/* The thread has run on that CPU since its mark. */
static __always_inline void add_running(bool typed, struct thread_record *record,
					struct task_struct *task, struct budget_cpu *there,
					struct rq *rq, __u64 now)
{
	const __u64 ns = claim_time(record, now);
	const __u64 interrupt_ns = there->hard_ns + there->soft_ns, steal_ns = steal_of(typed, rq);

	record->totals[TOTAL_RUN] += ns;
	record->totals[TOTAL_INTERRUPT] +=
		least(ns, excess(interrupt_ns, there->interrupt_mark_ns));
	record->totals[TOTAL_STEAL] += least(ns, excess(steal_ns, there->steal_mark_ns));
	there->interrupt_mark_ns = interrupt_ns;
	there->steal_mark_ns = steal_ns;
	record->totals[TOTAL_UTIME] = FIELD(typed, task, utime);
	record->totals[TOTAL_STIME] = FIELD(typed, task, stime);
	record->exec_ns = FIELD(typed, task, se.sum_exec_runtime);
	name_record(typed, record, task);
}

static __always_inline bool is_stall(const struct thread_record *record, __u64 ns)
{
	return ns >= SHORTEST_STALL_NS && ns >= record->stall_max_ns;
}

/* With the holders that have been gathered. */
__noinline int send_stall(__u32 slot, __u32 cause, __u64 start_ns, __u64 ns)
{
	struct thread_record *record = record_at(slot);
	struct budget_cpu *here = this_budget_cpu();

	if (!record || !here)
		return 0;
	struct wait_event *stall = &here->wait;

	record->stall_max_ns = least(ns, LONG_STALL_NS);
	stall->head.slot = slot;
	stall->cgroup = record->cgroup;
	stall->cause = cause;
	stall->tid = record->tid;
	stall->pid = record->pid;
	stall->start_ns = start_ns;
	stall->duration_ns = ns;
	__builtin_memcpy(stall->comm, record->comm, sizeof(stall->comm));
	send_wait(stall, THREAD_EVENT_STALL);
	stall->count = 0;
	return 0;
}

/*
 * Gathers the holders of all but the throttled part of a wait, and returns the victim's own share.
 * Only the latest throttle can be placed. If there were more, another cgroup's turns may lie within
 * one, and it is not blamed. The victim's own cannot.
 */
static __always_inline __u64 gather_wait(struct budget_cpu *here, __u64 ns, __u64 now,
					 __u64 throttled_ns)
{
	const __u64 since_ns = throttled_ns ? least(ns, here->throttle_age_ns) : 0;

	here->only_self = throttled_ns > since_ns + BRIEF_WAIT_NS;
	const __u64 after_ns = here->only_self ? since_ns : excess(since_ns, throttled_ns);
	const __u64 self_ns = gather_span(here, now - after_ns, now) +
			      gather_span(here, now - ns, now - since_ns);

	return least(self_ns, ns - throttled_ns);
}

/* Notes where the thread has waited. Returns how much of its last `ns` was throttled. */
__noinline __u64 locate_wait(__u32 slot, __u64 ns, __u64 now)
{
	struct thread_record *record = record_at(slot);
	struct budget_cpu *here = this_budget_cpu();

	if (!record || !here)
		return 0;
	struct task_struct *task = (struct task_struct *)record->task;
	struct cfs_rq *queue = BPF_CORE_READ(task, se.cfs_rq);

	here->wait.cgroup = record->cgroup;
	here->last_cpu = BPF_CORE_READ(queue, rq, cpu);
	here->first_cpu = record->cfs_rq ? record->cpu : NO_CPU;
	here->migrated_ns = BPF_CORE_READ(task, sched_info.last_queued);
	const __u64 throttled_ns = take_throttled(record, queue, ns, here->migrated_ns, now);

	/* A thread that is throttled by itself is so from the start of its wait. */
	here->throttle_age_ns = now;
	if (limits_exist() && !throttles_each_task() && (throttled_ns || record->throttled_ns))
		here->throttle_age_ns = throttle_age(false, queue, now);
	return throttled_ns;
}

/*
 * Divides the last `ns` of a wait among its causes. Calls nest 5 deep from here. The verifier
 * allows 8 in all, and 512 bytes of stack for them together.
 */
__noinline int divide_wait(__u32 slot, __u64 ns, __u64 now, __u32 use)
{
	const __u64 throttled_ns = locate_wait(slot, ns, now);
	struct thread_record *record = record_at(slot);
	struct budget_cpu *here = this_budget_cpu();

	if (!record || !here)
		return 0;
	here->use = use;
	const __u64 self_ns = gather_wait(here, ns, now, throttled_ns);
	const __u64 unnamed_ns = here->only_self ? ns - self_ns : throttled_ns;

	here->only_self = false;
	gather_holder(NO_HOLDER, unnamed_ns);
	charge_holders();
	record->totals[TOTAL_QUEUED_SELF] += self_ns;
	record->totals[TOTAL_QUEUED] += excess(ns, throttled_ns + self_ns);
	record->totals[TOTAL_THROTTLED] += throttled_ns;
	record->totals[TOTAL_THROTTLES] += throttled_ns && !record->throttled_ns;
	record->throttled_ns += throttled_ns;
	const __u64 whole_ns = excess(now, record->queued_ns);

	if (is_stall(record, whole_ns)) {
		const __u64 limited_ns = least(record->throttled_ns, whole_ns);

		here->use = USE_STALL;
		const __u64 own_ns = gather_wait(here, whole_ns, now, limited_ns);
		const __u64 others_ns = excess(whole_ns, limited_ns + own_ns);
		const __u32 queued = own_ns > others_ns ? TOTAL_QUEUED_SELF : TOTAL_QUEUED;

		send_stall(slot,
			   limited_ns > own_ns && limited_ns > others_ns ? TOTAL_THROTTLED : queued,
			   record->queued_ns, whole_ns);
	}
	return 0;
}

/*
 * The thread has been off the CPU since its mark, for `state`. `delay_ns` is its run_delay with any
 * wait under way. Returns the part in which it waited for a CPU, for the caller to divide.
 */
static __always_inline __u64 add_absence(struct thread_record *record, __u32 slot, __u32 state,
					 __u64 delay_ns, __u64 now)
{
	__u64 ns = claim_time(record, now);

	/* It left by a switch that no hook saw. */
	if (state == TOTAL_RUN) {
		struct task_struct *task = (struct task_struct *)record->task;
		const __u64 exec_ns = BPF_CORE_READ(task, se.sum_exec_runtime);
		const __u64 ran_ns = least(ns, excess(exec_ns, record->exec_ns));

		record->exec_ns = exec_ns;
		record->totals[TOTAL_RUN] += ran_ns;
		ns -= ran_ns;
		state = TOTAL_SLEEP;
	}
	const __u64 grown_ns = excess(delay_ns, record->delay_ns);
	const __u64 waited_ns = state == TOTAL_QUEUED ? ns : least(ns, grown_ns);

	record->delay_ns += grown_ns;
	if (state < TOTAL_QUEUED && ns > waited_ns) {
		const __u64 blocked_ns = excess(now - waited_ns, record->left_ns);

		record->totals[state] += ns - waited_ns;
		if (state >= TOTAL_MEMORY && is_stall(record, blocked_ns))
			send_stall(slot, state, record->left_ns, blocked_ns);
	}
	if (waited_ns && !record->queued_ns)
		record->queued_ns = now - waited_ns;
	if (record->queued_ns && excess(now, record->queued_ns) > record->wait_max_ns)
		record->wait_max_ns = now - record->queued_ns;
	return waited_ns;
}

/* Its wait for a CPU is over. */
static __always_inline void count_wait(struct thread_record *record, __u64 now)
{
	__u64 rest = record->queued_ns ? excess(now, record->queued_ns) >> THREAD_BUCKET_SHIFT : 0;
	__u32 bucket = 0;

	for (; rest && bucket < THREAD_BUCKETS - 1; rest >>= 1)
		bucket++;
	record->waits[bucket]++;
	record->queued_ns = record->throttled_ns = record->cfs_rq = 0;
}

/* Its time so far stays with the cgroup that it has left. */
static __always_inline void follow_move(struct thread_record *record, __u32 slot, __u64 owner)
{
	if (record->cgroup == owner)
		return;
	send_record(slot);
	record->cgroup = owner;
}

static __always_inline void release_record(struct thread_record *record, __u32 slot)
{
	send_record(slot);
	record->tid = 0;
}
