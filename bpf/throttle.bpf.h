/*
 * How long a CPU limit has stopped a run queue. The kernel keeps a running total for each cgroup on
 * each CPU, which also grows while an ancestor is throttled. Its growth during a wait is the part
 * of that wait that the limit caused.
 */
#pragma once

#include "threads.bpf.h"

static __always_inline bool limits_exist(void)
{
	return bpf_core_field_exists(struct cfs_rq, throttle_count);
}

/* From Linux 6.18, a thread that wakes runs until it is about to leave the kernel. */
static __always_inline bool throttles_each_task(void)
{
	return bpf_core_field_exists(struct task_struct, throttled);
}

/* The time since the queue's latest throttle began, whether or not that has ended. */
static __always_inline __u64 throttle_age(bool typed, struct cfs_rq *queue, __u64 now)
{
	struct rq *rq = FIELD(typed, queue, rq);
	const __u64 stale_ns = excess(now, FIELD(typed, rq, clock));

	if (!bpf_core_field_exists(queue->throttled_clock_pelt))
		return excess(FIELD(typed, rq, clock_task) + stale_ns,
			      FIELD(typed, queue, throttled_clock_task));
	return excess(FIELD(typed, rq, clock_pelt) - FIELD(typed, rq, lost_idle_time) + stale_ns,
		      FIELD(typed, queue, throttled_clock_pelt));
}

static __always_inline __u64 throttle_clock(bool typed, struct cfs_rq *queue, __u64 now)
{
	if (!limits_exist())
		return 0;
	if (bpf_core_field_exists(queue->throttled_clock_self_time)) {
		const __u64 ended_ns = FIELD(typed, queue, throttled_clock_self_time);
		const __u64 began_ns = FIELD(typed, queue, throttled_clock_self);

		return ended_ns + (began_ns ? excess(now, began_ns) : 0);
	}
	const __u64 ended_ns = bpf_core_field_exists(queue->throttled_clock_pelt_time)
				       ? FIELD(typed, queue, throttled_clock_pelt_time)
				       : FIELD(typed, queue, throttled_clock_task_time);

	return ended_ns +
	       (FIELD(typed, queue, throttle_count) ? throttle_age(typed, queue, now) : 0);
}

/* The thread begins to wait on that queue. */
static __always_inline void note_queue(bool typed, struct thread_record *record,
				       struct cfs_rq *queue, __u32 cpu, __u64 now)
{
	record->cfs_rq = (__u64)queue;
	record->cpu = cpu;
	record->throttle_clock_ns = throttle_clock(typed, queue, now);
}

/*
 * How much of its last `waited_ns` was throttled. It is now on `queue`, and has been since
 * `migrated_ns`. The queue on which it began may be another, and may be gone.
 */
static __always_inline __u64 take_throttled(struct thread_record *record, struct cfs_rq *queue,
					    __u64 waited_ns, __u64 migrated_ns, __u64 now)
{
	struct cfs_rq *first = (struct cfs_rq *)record->cfs_rq;

	if (!limits_exist() || !first)
		return 0;
	const __u64 clock_ns = throttle_clock(false, first, now);
	const __u64 grown_ns = excess(clock_ns, record->throttle_clock_ns);

	record->throttle_clock_ns = clock_ns;
	if (first == queue)
		return least(grown_ns, waited_ns);
	const __u64 local_ns = least(excess(now, migrated_ns), waited_ns);
	const __u64 before_ns = least(grown_ns, waited_ns - local_ns);

	/* Nothing was noted of this queue, so a throttle that began since is taken to have lasted.
	 */
	if (throttles_each_task() || !throttle_clock(false, queue, now))
		return before_ns;
	const __u64 age_ns = throttle_age(false, queue, now);

	return before_ns + (age_ns <= local_ns ? age_ns : 0);
}
