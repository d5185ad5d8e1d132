/* The kernel's side of the thread records: their maps, and finding, making and sending one. */
#pragma once

#include "accounts.bpf.h"
#include "task.bpf.h"
#include "threads.h"

#define THREAD_RING_SIZE (512 * 1024)
#define NO_SLOT (~0U)

/* What a CPU is doing. Sweeps read it from other CPUs, so it is in no per-CPU map. */
struct budget_cpu {
	__u64 since_ns; /* when the running task was switched in; 0 before the first switch */
	__u64 owner;
	__u32 tid;
	__u64 hard_ns, soft_ns; /* in interrupts that have ended, other than the idle task's */
	__u64 hard_began_ns, soft_began_ns;	/* 0 outside one */
	__u64 interrupt_mark_ns, steal_mark_ns; /* how much of those has been charged */
	/* The wait that a program on this CPU is dividing. Global functions take no pointers. */
	__u32 use;	 /* an enum wait_use */
	__u32 last_cpu;	 /* where it has waited since `migrated_ns` */
	__u32 first_cpu; /* where it waited before that, or NO_CPU */
	__u32 only_self; /* the turns of others are passed over */
	__u64 migrated_ns;
	__u64 throttle_age_ns; /* since its latest throttle began */
	struct wait_event wait;
} __attribute__((aligned(64)));

/* Userspace sizes these two. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, struct budget_cpu);
} budget_cpus SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__type(key, __u32);
	__type(value, struct thread_record);
} threads SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, THREAD_RING_SIZE);
} thread_events SEC(".maps");

/* Times that a thread found no slot, or an event no room. */
__u64 overflows;

static __always_inline __u64 excess(__u64 amount, __u64 over)
{
	return (__s64)(amount - over) > 0 ? amount - over : 0;
}

static __always_inline __u64 least(__u64 a, __u64 b)
{
	return a < b ? a : b;
}

static __always_inline struct budget_cpu *budget_cpu_at(__u32 cpu)
{
	return bpf_map_lookup_elem(&budget_cpus, &cpu);
}

static __always_inline struct budget_cpu *this_budget_cpu(void)
{
	return budget_cpu_at(bpf_get_smp_processor_id());
}

static __always_inline struct thread_record *record_at(__u32 slot)
{
	return bpf_map_lookup_elem(&threads, &slot);
}

/* A tid alone will not do: one passes to another task when a thread calls exec. */
static __always_inline bool is_record_of(const struct thread_record *record, __u32 tid, __u64 task)
{
	return record && record->tid == tid && record->task == task;
}

/* Global functions are verified once, rather than again for each path that leads to them. */
__noinline __u32 find_slot(__u32 tid, __u64 task)
{
	for (__u32 attempt = 0; attempt < THREAD_PROBES; attempt++) {
		const __u32 slot = thread_slot(tid, attempt, config.thread_slots);

		if (is_record_of(record_at(slot), tid, task))
			return slot;
	}
	return NO_SLOT;
}

/*
 * Returns the slot of a blank record, or NO_SLOT. Older kernels have no atomic exchange. If two
 * CPUs take one slot at once, a thread that then fails to find its record takes another.
 */
__noinline __u32 take_slot(__u32 tid, __u64 task)
{
	struct thread_record *record = NULL;
	__u32 slot = 0, attempt;

	for (attempt = 0; attempt < THREAD_PROBES; attempt++) {
		slot = thread_slot(tid, attempt, config.thread_slots);
		record = record_at(slot);
		if (record && !record->tid)
			break;
	}
	if (!record || attempt == THREAD_PROBES) {
		overflows++;
		return NO_SLOT;
	}
	const __u32 generation = record->generation + 1;

	/* Userspace must not see the last thread's totals under the new generation. */
	__builtin_memset(&record->mark_ns, 0,
			 sizeof(*record) - __builtin_offsetof(struct thread_record, mark_ns));
	record->task = task;
	record->generation = generation;
	return slot;
}

static __always_inline bool thread_ring_holds(__u32 bytes)
{
	return bpf_ringbuf_query(&thread_events, BPF_RB_AVAIL_DATA) > bytes;
}

/* The next refresh reads the ring; userspace is woken only when it is getting full. */
static __always_inline void note_sending(bool sent)
{
	if (!sent)
		overflows++;
	else if (thread_ring_holds(THREAD_RING_SIZE / 4))
		notify(RING_EVENT_THREADS, 0, 0);
}

__noinline int send_record(__u32 slot)
{
	const struct thread_record *record = record_at(slot);
	struct thread_event *event;

	if (!record)
		return 0;
	event = bpf_ringbuf_reserve(&thread_events, sizeof(*event) + sizeof(*record), 0);
	if (!event) {
		note_sending(false);
		return 0;
	}
	*event = (struct thread_event){ THREAD_EVENT_RECORD, slot };
	bpf_probe_read_kernel(event + 1, sizeof(*record), record);
	bpf_ringbuf_submit(event, BPF_RB_NO_WAKEUP);
	note_sending(true);
	return 0;
}

static __always_inline void send_wait(struct wait_event *wait, enum thread_event_kind kind)
{
	wait->head.kind = kind;
	note_sending(!bpf_ringbuf_output(&thread_events, wait, sizeof(*wait), BPF_RB_NO_WAKEUP));
}
