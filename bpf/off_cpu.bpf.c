// SPDX-License-Identifier: GPL-2.0-only
/*
 * Times each block of the threads in a subtree, and sends the stacks of a bounded number of them.
 *
 * Beyond a quota, blocks are chosen at random as they start, and each then stands for several. A
 * rare long one would usually be missed so. A sweep therefore finds those that last, and those that
 * began before the hooks, and userspace reads their stacks while they are still blocked.
 */
#include "off_cpu.h"
#include "task.bpf.h"

#define DEPTH_LIMIT 32 /* of cgroups, and of PID namespaces */
#define CHUNK_BYTES 1024
#define KERNEL_STACK_BYTES (16 << 10)
#define BUSY_PERIOD_NS 2000000
#define BUSY_STREAK 32
#define BACKLOG_STEP_BYTES (BLOCK_RING_STACKS_BYTES / 8)
#define LASTING_NS 5000000

char LICENSE[] SEC("license") = "GPL";

struct ns_common {
	unsigned int inum;
} RELOCATED;

struct pid_namespace {
	struct ns_common ns;
} RELOCATED;

struct upid {
	int nr;
	struct pid_namespace *ns;
} RELOCATED;

struct pid {
	unsigned int level;
	struct upid numbers[1];
} RELOCATED;

struct pt_regs___any {
	char unused;
} RELOCATED;

struct sched_entity___delayed {
	unsigned char sched_delayed; /* from Linux 6.12: blocked, but left on its queue for now */
} RELOCATED;

struct task_struct___blocked {
	void *stack, *mm;
	int on_rq;
	struct pid *thread_pid;
	struct sched_entity___delayed se;
} RELOCATED;

enum bpf_func_id___registers {
	BPF_FUNC_task_pt_regs___registers
};

struct thread {
	__u64 start_ns; /* of its block; 0 while it has none */
	__u64 previous_start_ns;
	__u64 cgroup, lock;
	__u64 delay_ns; /* its run_delay at the start */
	__u32 weight;	/* 0 if it was not chosen */
	__u32 streak;	/* of blocks that each began soon after the one before */
	bool sent, swept, reclaiming;
};

struct rate {
	__u64 window;
	__u32 count, previous;
};

struct scratch {
	/* A thread that blocks all the time does not use up the quota of those that seldom do. */
	struct rate busy, quiet;
	struct block_start message;
	char stack[BLOCK_STACK_BYTES + CHUNK_BYTES];
};

/* Hooks of the first kind run with interrupts off, and can cut into the others. */
enum scratch_use {
	SCRATCH_SWITCH,
	SCRATCH_RECLAIM,
	SCRATCH_SWEEP,
	SCRATCH_COUNT,
};

const volatile struct block_config config = { .quota = 1 };

/* Time whose stack found no room; and times that a thread found none. */
__u64 lost_ns, untracked;

/* Userspace sizes it. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, __u32);
	__type(value, struct thread);
} threads SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, SCRATCH_COUNT);
	__type(key, __u32);
	__type(value, struct scratch);
} scratches SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, BLOCK_RING_BYTES);
} messages SEC(".maps");

static __always_inline struct thread *find_thread(__u32 id)
{
	return bpf_map_lookup_elem(&threads, &id);
}

static __always_inline struct thread *add_thread(__u32 id)
{
	const struct thread blank = { 0 };

	bpf_map_update_elem(&threads, &id, &blank, BPF_NOEXIST);
	struct thread *thread = find_thread(id);

	if (!thread)
		untracked++;
	return thread;
}

/* The task's cgroup id if that is in the subtree, or else 0. Global, to be verified only once. */
__noinline __u64 find_wanted_cgroup(__u64 task)
{
	struct cgroup *cgroup = find_cgroup((struct task_struct *)task, (int)config.hierarchy);
	const __u64 own = BPF_CORE_READ(cgroup, kn, id);

	if (!config.root || own == config.root)
		return own;
	for (int depth = 0; depth < DEPTH_LIMIT; depth++) {
		cgroup = (struct cgroup *)BPF_CORE_READ(cgroup, self.parent);
		if (!cgroup)
			break;
		if (BPF_CORE_READ(cgroup, kn, id) == config.root)
			return own;
	}
	return 0;
}

/* The task's id in cgperf's PID namespace, or 0. */
__noinline __u32 find_visible_id(__u64 task)
{
	struct pid *pid = BPF_CORE_READ((struct task_struct___blocked *)task, thread_pid);
	const void *numbers = __builtin_preserve_access_index(&pid->numbers);
	const __u32 deepest = BPF_CORE_READ(pid, level);

	for (__u64 level = 0; level < DEPTH_LIMIT && level <= deepest; level++) {
		const struct upid *number = numbers + level * bpf_core_type_size(struct upid);

		if (BPF_CORE_READ(number, ns, ns.inum) == config.pid_namespace)
			return BPF_CORE_READ(number, nr);
	}
	return 0;
}

/* Returns how much could be read. A chunk lies within a page, so the end of the stack stops it. */
__noinline __u32 copy_user_stack(__u32 use, __u64 sp)
{
	struct scratch *scratch = bpf_map_lookup_elem(&scratches, &use);
	const __u64 first = -sp & (CHUNK_BYTES - 1);
	__u64 size = 0;

	if (!scratch || bpf_probe_read_user(scratch->stack, first, (void *)sp))
		return 0;
	for (; size < BLOCK_STACK_BYTES - CHUNK_BYTES; size += CHUNK_BYTES)
		if (bpf_probe_read_user(scratch->stack + first + size, CHUNK_BYTES,
					(void *)(sp + first + size)))
			break;
	return first + size;
}

static __always_inline const void *find_registers(struct task_struct *task)
{
	if (bpf_core_enum_value_exists(enum bpf_func_id___registers,
				       BPF_FUNC_task_pt_regs___registers))
		return (const void *)bpf_task_pt_regs(task);
	/* Before Linux 5.15. They are at the very top of its kernel stack. */
	return BPF_CORE_READ((struct task_struct___blocked *)task, stack) + KERNEL_STACK_BYTES -
	       bpf_core_type_size(struct pt_regs___any);
}

static __always_inline bool send_start(struct task_struct *task, const struct thread *thread,
				       __u32 use, __u32 weight)
{
	struct scratch *scratch = bpf_map_lookup_elem(&scratches, &use);

	if (!scratch || bpf_ringbuf_query(&messages, BPF_RB_AVAIL_DATA) > BLOCK_RING_STACKS_BYTES)
		return false;
	struct block_start *message = &scratch->message;
	const long bytes = bpf_get_task_stack(task, message->kernel, sizeof(message->kernel), 0);
	__u64 stack_bytes = 0;

	message->start_ns = thread->start_ns;
	message->cgroup = thread->cgroup;
	message->thread = task->pid;
	message->pid = find_visible_id((__u64)BPF_CORE_READ(task, group_leader));
	message->tid = find_visible_id(to_number(task));
	message->weight = weight;
	message->swept = use == SCRATCH_SWEEP;
	message->kernel_depth = bytes > 0 ? (__u64)bytes / sizeof(__u64) : 0;
	message->has_registers =
		!(task->flags & PF_KTHREAD) &&
		BPF_CORE_READ((struct task_struct___blocked *)task, mm) &&
		!bpf_probe_read_kernel(message->registers, config.register_words * sizeof(__u64),
				       find_registers(task));
	if (message->has_registers && use != SCRATCH_SWEEP)
		stack_bytes = copy_user_stack(use, message->registers[config.sp_word]) &
			      (BLOCK_STACK_BYTES - 1);
	message->stack_bytes = stack_bytes;
	return !bpf_ringbuf_output(&messages, message, sizeof(*message) + stack_bytes,
				   BPF_RB_NO_WAKEUP);
}

/* How many blocks this one is to stand for, or 0. The chance does not depend on its length. */
static __always_inline __u32 draw_weight(const struct thread *thread, __u32 use, __u64 now)
{
	struct scratch *scratch = bpf_map_lookup_elem(&scratches, &use);
	const __u64 window = now / BLOCK_WINDOW_NS;
	const bool busy = thread->streak >= BUSY_STREAK;

	if (!scratch)
		return 0;
	struct rate *rate = busy ? &scratch->busy : &scratch->quiet;

	if (window != rate->window) {
		rate->previous = window == rate->window + 1 ? rate->count : 0;
		rate->count = 0;
		rate->window = window;
	}
	rate->count++;
	__u32 weight =
		1 + (rate->count > rate->previous ? rate->count : rate->previous) / config.quota;

	/* While userspace is behind, the ring's room is kept for the others. */
	if (busy)
		weight <<= bpf_ringbuf_query(&messages, BPF_RB_AVAIL_DATA) / BACKLOG_STEP_BYTES;

	return bpf_get_prandom_u32() % weight ? 0 : weight;
}

static __always_inline void open_block(struct thread *thread, struct task_struct *task,
				       __u64 cgroup, __u64 now)
{
	thread->cgroup = cgroup;
	thread->delay_ns = task->sched_info.run_delay;
	thread->sent = thread->swept = false;
	thread->start_ns = now;
}

/* Of the current task. */
static __always_inline void start_block(struct thread *thread, struct task_struct *task,
					__u64 cgroup, __u32 use)
{
	const __u64 now = bpf_ktime_get_ns();

	open_block(thread, task, cgroup, now);
	thread->streak = now - thread->previous_start_ns < BUSY_PERIOD_NS ? thread->streak + 1 : 0;
	thread->weight = draw_weight(thread, use, now);
	thread->previous_start_ns = now;
	if (thread->weight)
		thread->sent = send_start(task, thread, use, thread->weight);
}

/* It ended `ago_ns` before now. */
static __always_inline void end_block(struct thread *thread, __u32 id, __u64 ago_ns)
{
	const __u64 start_ns = thread->start_ns;

	thread->start_ns = 0;
	if (!start_ns || (!thread->sent && !thread->weight))
		return;
	const __u64 age_ns = bpf_ktime_get_ns() - start_ns;
	const __u64 ns = age_ns > ago_ns ? age_ns - ago_ns : 0;
	struct block_end message = { .time_ns = start_ns + ns, .thread = id };

	if (thread->sent)
		bpf_ringbuf_output(&messages, &message, sizeof(message), BPF_RB_NO_WAKEUP);
	else
		__sync_fetch_and_add(&lost_ns, ns * thread->weight);
}

static __always_inline __u64 queued_since_start(const struct thread *thread,
						struct task_struct *task)
{
	return task->sched_info.run_delay - thread->delay_ns;
}

/* As the budget tells them apart. */
static __always_inline bool wants_reason(struct task_struct *task, const struct thread *thread)
{
	enum block_reason reason = BLOCK_SLEEP;

	if (in_memstall(task))
		reason = BLOCK_MEMORY;
	else if (in_iowait(task))
		reason = BLOCK_IO;
	else if (thread && thread->lock && !(state_of(true, task) & TASK_INTERRUPTIBLE))
		reason = BLOCK_LOCK;
	return config.reasons & (1 << reason);
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_block, bool preempt, struct task_struct *task)
{
	const __u32 state = state_of(true, task), id = task->pid;

	if (preempt || !state || !id)
		return 0;
	struct thread *thread = find_thread(id);

	if (thread && thread->reclaiming)
		return 0;
	/* No hook saw it woken, but the scheduler knows how long it has since waited and run. */
	if (thread && thread->start_ns)
		end_block(thread, id,
			  task->se.cfs_rq->rq->clock - task->sched_info.last_arrival +
				  queued_since_start(thread, task));
	if (state & TASK_DEAD) {
		bpf_map_delete_elem(&threads, &id);
		return 0;
	}
	const __u64 cgroup = wants_reason(task, thread) ? find_wanted_cgroup(to_number(task)) : 0;

	if (cgroup && !thread)
		thread = add_thread(id);
	if (cgroup && thread)
		start_block(thread, task, cgroup, SCRATCH_SWITCH);
	return 0;
}

SEC("tp_btf/sched_wakeup")
int BPF_PROG(on_unblock, struct task_struct *task)
{
	struct thread *thread = find_thread(task->pid);

	if (thread && !thread->reclaiming)
		end_block(thread, task->pid, 0);
	return 0;
}

static __always_inline bool is_blocked(struct task_struct *task)
{
	const struct task_struct___blocked *more = (const void *)task;
	const __u32 state = state_of(true, task);

	if (!state || state & TASK_DEAD)
		return false;
	/* Its size differs between kernels. The analyser does not know that each has its case. */
	// NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign)
	const bool queued = BPF_CORE_READ_BITFIELD(more, on_rq);

	return !queued || (bpf_core_field_exists(more->se.sched_delayed) &&
			   BPF_CORE_READ(more, se.sched_delayed));
}

SEC("iter/task")
int sweep_blocks(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;

	if (!task)
		return 0;
	const __u32 id = task->pid;
	struct thread *thread = find_thread(id);
	const __u64 start_ns = thread ? thread->start_ns : 0;
	const __u64 now = bpf_ktime_get_ns();

	/* The hooks have a young one in hand. */
	if (thread && (thread->reclaiming || now - thread->previous_start_ns < LASTING_NS))
		return 0;
	const __u64 cgroup = find_wanted_cgroup(to_number(task));

	/* It was moved, or woken unseen. */
	if (thread && start_ns && (thread->cgroup != cgroup || !state_of(true, task)) &&
	    thread->start_ns == start_ns)
		end_block(thread, id, 0);
	if (!cgroup || !is_blocked(task))
		return 0;
	if (!thread || !thread->start_ns) {
		if (!wants_reason(task, thread))
			return 0;
		thread = thread ?: add_thread(id);
		if (!thread)
			return 0;
		open_block(thread, task, cgroup, now);
		thread->weight = 1;
	}
	if (thread->swept || (thread->sent && thread->weight == 1))
		return 0;
	const bool was_sent = thread->sent;
	const __u64 swept_ns = thread->start_ns;

	/* First, so that an end which comes meanwhile is sent too. */
	thread->sent = thread->swept = true;
	if (!send_start(task, thread, SCRATCH_SWEEP, thread->weight)) {
		thread->sent = was_sent;
		thread->swept = false;
	} else if (thread->start_ns != swept_ns) {
		/* That end went ahead of the start. */
		struct block_end message = { .time_ns = now, .thread = id };

		if (!thread->start_ns || !thread->sent)
			bpf_ringbuf_output(&messages, &message, sizeof(message), BPF_RB_NO_WAKEUP);
	}
	return 0;
}

/* Userspace attaches the rest where one part of the budget is wanted that needs them. */

SEC("raw_tp")
int on_lock_wait(struct bpf_raw_tracepoint_args *context)
{
	const __u32 id = bpf_get_current_pid_tgid();

	if (context->args[1] & LCB_F_SPIN || !find_wanted_cgroup(bpf_get_current_task()))
		return 0;
	struct thread *thread = find_thread(id) ?: add_thread(id);

	if (thread)
		thread->lock = context->args[0];
	return 0;
}

SEC("raw_tp")
int on_lock_taken(struct bpf_raw_tracepoint_args *context)
{
	struct thread *thread = find_thread(bpf_get_current_pid_tgid());

	if (thread && thread->lock == context->args[0])
		thread->lock = 0;
	return 0;
}

/* A reclaim counts as one block, on the CPU or off it, less its waits for a CPU. */
static __always_inline int time_reclaim(bool begins)
{
	/* Before Linux 5.11 there is no such helper, and userspace loads no program that calls it.
	 */
	struct task_struct *task = bpf_get_current_task_btf();
	const __u64 cgroup = begins ? find_wanted_cgroup(to_number(task)) : 0;
	struct thread *thread = find_thread(task->pid);

	if (cgroup && !thread)
		thread = add_thread(task->pid);
	if (!thread)
		return 0;
	end_block(thread, task->pid, queued_since_start(thread, task));
	thread->reclaiming = cgroup != 0;
	if (cgroup)
		start_block(thread, task, cgroup, SCRATCH_RECLAIM);
	return 0;
}

SEC("raw_tp")
int on_reclaim(void *context)
{
	return time_reclaim(true);
}

SEC("raw_tp")
int on_reclaimed(void *context)
{
	return time_reclaim(false);
}
