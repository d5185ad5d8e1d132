// SPDX-License-Identifier: GPL-2.0-only
/*
 * Charges each task's wait for a CPU to the cgroups that held that CPU meanwhile. It is loaded
 * only while asked for, and writes into the accounts of split.bpf.c.
 *
 * The length of a wait is the scheduler's own, from run_delay. That grows just after a task is
 * switched in, by its wait on this CPU, and when it is taken off a queue, by its wait on another.
 *
 * A wait that is still under way is in no event, so a task iterator looks for those at each
 * refresh. Each task has a mark of how much of its delay has been charged. The hook and the
 * iterator charge only what is beyond the mark, and move it.
 */
#include "waits.h"
#include "accounts.bpf.h"

/*
 * A CPU's past is a chain of rings of turns. The first has them one by one. Each later ring takes
 * what falls out of the one before, and adds up an owner's brief turns within an epoch, so that
 * neighbours who switch every microsecond do not wipe out a wait of a second.
 */
#define FIRST_EPOCH_NS 2000000ULL
#define EPOCH_GROWTH 50
#define OWNERS_IN_EPOCH 8
#define NO_HOLDER 0

char LICENSE[] SEC("license") = "GPL";

struct cpu_turn {
	__u64 owner, ns;
};

struct recent {
	__u64 since_ns; /* when the running task was switched in; 0 before the first switch */
	__u64 skew_ns;	/* that time less the scheduler's clock */
	__u32 tid;	/* its own */
} __attribute__((aligned(64)));

struct turn_ring {
	__u32 newest;
	__u32 epoch_turns; /* how many of the newest are in the epoch that is open */
	__u64 epoch_ns;
	struct cpu_turn turns[TURNS];
};

struct waiter {
	__u64 start_time; /* tells a reused tid apart */
	__u64 charged_ns; /* the mark; it is ahead of run_delay during a wait */
	__u64 preemptor;
};

/* Userspace sizes these two. They are not per-CPU maps, since the iterator reads every CPU's. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, struct recent);
} recents SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, struct turn_ring);
} rings SEC(".maps");

/* By tid. An eviction costs no more than that task's next wait on a CPU where it did not run. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 16384);
	__type(key, __u32);
	__type(value, struct waiter);
} waiters SEC(".maps");

/* When the iterator last ended. */
__u64 iterated_ns;

/* Global, so that it is verified once. */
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

static __always_inline struct cpu_turn *turn_before(struct turn_ring *ring, __u32 back)
{
	return &ring->turns[(ring->newest - back) & (TURNS - 1)];
}

/* The iterator passes its output as `seq`: a switch could cut into its writing to the accounts. */
static __always_inline void emit_wait(struct seq_file *seq, __u64 victim, __u64 holder, __u64 ns)
{
	const struct wait_record record = { victim, holder, ns };

	if (ns)
		bpf_seq_write(seq, &record, sizeof(record));
}

/* Returns the part of the wait that is older than the ring. */
static __always_inline __u64 walk_ring(bool iterating, struct seq_file *seq, __u32 index,
				       __u64 victim, __u64 ns)
{
	struct turn_ring *ring = bpf_map_lookup_elem(&rings, &index);

	for (__u32 back = 0; ring && back < TURNS && ns; back++) {
		const struct cpu_turn *turn = turn_before(ring, back);
		const __u64 part = ns < turn->ns ? ns : turn->ns;

		if (!part)
			break;
		if (iterating)
			emit_wait(seq, victim, turn->owner, part);
		else
			charge_wait(victim, turn->owner, part, 0);
		ns -= part;
	}
	return ns;
}

__noinline __u64 share_in_ring(__u32 index, __u64 victim, __u64 ns)
{
	return walk_ring(false, NULL, index, victim, ns);
}

static __always_inline void share_wait(__u32 cpu, __u64 victim, __u64 ns)
{
	for (__u32 each = 0; each < RINGS && ns; each++)
		ns = share_in_ring(cpu * RINGS + each, victim, ns);
	if (ns)
		charge_wait(victim, NO_HOLDER, ns, 0);
}

/* Adds `turn`, and replaces it with the one that this pushes out, which may be empty. */
static __always_inline void add_turn(struct turn_ring *ring, struct cpu_turn *turn, __u64 epoch_ns)
{
	const struct cpu_turn added = *turn;
	const bool brief = added.ns < epoch_ns / OWNERS_IN_EPOCH;

	if (!brief || ring->epoch_ns >= epoch_ns)
		ring->epoch_turns = ring->epoch_ns = 0;
	ring->epoch_ns += brief ? added.ns : epoch_ns;
	for (__u32 back = 0; back < OWNERS_IN_EPOCH && (!back || back < ring->epoch_turns);
	     back++) {
		struct cpu_turn *same = turn_before(ring, back);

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
	struct cpu_turn turn = { owner, ns };
	__u64 epoch_ns = 0;

#pragma unroll
	for (__u32 each = 0; each < RINGS; each++) {
		const __u32 index = cpu * RINGS + each;
		struct turn_ring *ring = turn.ns ? bpf_map_lookup_elem(&rings, &index) : NULL;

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

static __always_inline __u64 excess(__u64 amount, __u64 over)
{
	return (__s64)(amount - over) > 0 ? amount - over : 0;
}

static __always_inline bool runqueues_known(void)
{
	return bpf_core_field_exists(struct sched_entity, cfs_rq) &&
	       bpf_core_field_exists(struct cfs_rq, rq) && bpf_core_field_exists(struct rq, cpu);
}

/*
 * `waited_ns` is the length of the task's present wait. If the task is new here, what came before
 * the iterator's last run is taken as charged: it was, before an eviction, or it is not wanted.
 */
static __always_inline struct waiter *obtain_waiter(struct task_struct *task, __u64 waited_ns,
						    __u64 now)
{
	const __u32 tid = task->pid;
	struct waiter *known = bpf_map_lookup_elem(&waiters, &tid);

	if (known && known->start_time == task->start_time)
		return known;
	const struct waiter fresh = {
		.start_time = task->start_time,
		.charged_ns = task->sched_info.run_delay + excess(waited_ns, now - iterated_ns),
	};

	bpf_map_update_elem(&waiters, &tid, &fresh, BPF_ANY);
	return bpf_map_lookup_elem(&waiters, &tid);
}

/* Moves the mark up to `delay_ns`, and returns by how much. */
static __always_inline __u64 claim_delay(struct waiter *waiter, __u64 delay_ns)
{
	const __u64 ns = excess(delay_ns, waiter->charged_ns);

	if (ns)
		waiter->charged_ns = delay_ns;
	return ns;
}

static __always_inline void depart(struct task_struct *task, __u32 cpu, __u64 owner,
				   __u64 preemptor, bool arrival_seen)
{
	struct waiter *waiter = obtain_waiter(task, 0, 0);

	if (preemptor != NO_HOLDER)
		charge_wait(owner, preemptor, 0, 1);
	if (!waiter)
		return;
	const __u64 ns = claim_delay(waiter, task->sched_info.run_delay);

	if (arrival_seen)
		share_wait(cpu, owner, ns);
	else if (ns)
		charge_wait(owner, waiter->preemptor, ns, 0);
	waiter->preemptor = preemptor;
}

/* This CPU's turns say nothing of a wait elsewhere: only whoever preempted the task is known. */
static __always_inline void arrive(struct task_struct *task, __u64 owner, struct recent *recent)
{
	const __u64 queued = task->sched_info.last_queued;
	__u64 waited_ns = 0;

	if (runqueues_known()) {
		const __u64 clock = task->se.cfs_rq->rq->clock;

		recent->skew_ns = recent->since_ns - clock;
		waited_ns = queued ? excess(clock, queued) : 0;
	}
	struct waiter *waiter = obtain_waiter(task, waited_ns, recent->since_ns);
	const __u64 ns = waiter ? claim_delay(waiter, task->sched_info.run_delay) : 0;

	if (ns)
		charge_wait(owner, waiter->preemptor, ns, 0);
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_wait, bool preempt, struct task_struct *prev, struct task_struct *next)
{
	const __u32 cpu = bpf_get_smp_processor_id();
	struct accounts_cpu *state = counted_cpu(cpu);
	struct recent *recent = bpf_map_lookup_elem(&recents, &cpu);

	if (!state || !recent)
		return 0;
	const __u64 began = cost_begin(state, HOOK_SWITCH), now = bpf_ktime_get_ns();
	const __u64 leaving = owner_of(true, prev), coming = owner_of(true, next);

	if (leaving != OWNER_IDLE)
		depart(prev, cpu, leaving, preempt || still_runnable(prev) ? coming : NO_HOLDER,
		       recent->tid == (__u32)prev->pid);
	if (recent->since_ns)
		end_turn(cpu, leaving, now - recent->since_ns);
	recent->since_ns = now;
	recent->tid = next->pid;
	if (coming != OWNER_IDLE)
		arrive(next, coming, recent);
	cost_end(state, HOOK_SWITCH, began);
	return 0;
}

/* The queue's own clock stands still between ticks, and while its CPU is idle. */
static __always_inline __u64 queue_clock(struct rq *rq, const struct recent *recent, __u64 now)
{
	const __u64 clock = rq->clock;

	return recent->skew_ns ? clock + excess(now - recent->skew_ns, clock) : clock;
}

SEC("iter/task")
int on_task(struct bpf_iter__task *context)
{
	struct seq_file *seq = context->meta->seq;
	struct task_struct *task = context->task;

	if (!task)
		iterated_ns = bpf_ktime_get_ns();
	if (!task || !runqueues_known() || !still_runnable(task))
		return 0;
	struct rq *rq = task->se.cfs_rq->rq;
	const __u32 cpu = rq->cpu;
	const struct recent *recent = bpf_map_lookup_elem(&recents, &cpu);

	if (!recent || !counted_cpu(cpu))
		return 0;
	struct task_struct *current = BPF_CORE_READ(rq, curr);
	const bool running = BPF_CORE_READ(current, pid) == task->pid;
	const __u64 now = bpf_ktime_get_ns(), run_delay = task->sched_info.run_delay;
	const __u64 clock = queue_clock(rq, recent, now);
	const __u64 queued = BPF_CORE_READ(task, sched_info.last_queued);
	const __u64 waited_ns = queued && !running ? excess(clock, queued) : 0;
	struct waiter *waiter = obtain_waiter(task, waited_ns, now);

	/* If its wait has ended meanwhile, these figures do not belong together. */
	if (!waiter || BPF_CORE_READ(task, sched_info.run_delay) != run_delay)
		return 0;
	const __u64 ns = claim_delay(waiter, run_delay + waited_ns);
	const __u64 victim = owner_of(true, task);
	/* As in the hook, a wait on another CPU goes to the preemptor. */
	const __u64 elsewhere_ns = running ? 0 : excess(ns, waited_ns);
	const __u64 turn_ns = running ? 0 : excess(now, recent->since_ns);
	__u64 older_ns = excess(ns - elsewhere_ns, turn_ns);

	emit_wait(seq, victim, waiter->preemptor, elsewhere_ns);
	emit_wait(seq, victim, owner_of(false, current), ns - elsewhere_ns - older_ns);
	for (__u32 each = 0; each < RINGS; each++)
		older_ns = walk_ring(true, seq, cpu * RINGS + each, victim, older_ns);
	emit_wait(seq, victim, NO_HOLDER, older_ns);
	return 0;
}
