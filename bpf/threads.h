/*
 * What budget.bpf.c shares with userspace: a record for each thread, through mmap, and a ring.
 *
 * A record's totals only grow. Userspace takes their growth at each refresh, and so needs no lock.
 * What would be gone by then, such as the last totals of a thread that exits, goes in the ring.
 * Times are on the scheduler's clock, which is that of schedstat and cpu.stat.
 */
#pragma once

#include "accounts.h"

#define THREAD_PROBES 16
#define THREAD_BUCKETS 16
#define THREAD_BUCKET_SHIFT 15
#define WAIT_HOLDERS 8
#define NO_HOLDER 0
#define SHORTEST_STALL_NS 5000000
/* Each stall of this length is reported. Of a thread's shorter ones, only the longest so far is. */
#define LONG_STALL_NS 50000000

enum thread_total {
	/* Off the CPU, and not waiting for one. */
	TOTAL_SLEEP,
	TOTAL_FROZEN,
	TOTAL_UNINTERRUPTIBLE,
	TOTAL_MEMORY,
	TOTAL_IO,
	TOTAL_LOCK,
	/* Waiting for a CPU. */
	TOTAL_QUEUED, /* behind others, or behind no one that is known */
	TOTAL_QUEUED_SELF,
	TOTAL_THROTTLED,
	/* On a CPU. The next three are within the first. */
	TOTAL_RUN,
	TOTAL_INTERRUPT,
	TOTAL_STEAL,
	TOTAL_RECLAIM,
	TOTAL_THROTTLES, /* a count */
	/* The kernel's own, from the thread's birth. Only their ratio is used. */
	TOTAL_UTIME,
	TOTAL_STIME,
	TOTAL_COUNT
};

/* A thread that only sleeps has no more than its first 64 bytes touched. */
struct thread_record {
	__u32 tid; /* 0 in a free slot */
	__u32 pid;
	__u64 task; /* its address */
	__u64 cgroup;
	__u32 generation;   /* counts the threads that have had this slot */
	__u32 changes;	    /* grows when anything but TOTAL_SLEEP may have */
	__u64 mark_ns;	    /* the totals cover its life up to here */
	__u32 state;	    /* the total that its last switch began */
	__u32 stall_max_ns; /* since the last sweep, up to LONG_STALL_NS */
	__u64 totals[TOTAL_COUNT];
	__u64 delay_ns, exec_ns; /* its run_delay, with any wait under way, and its runtime */
	__u64 left_ns;		 /* when it left its CPU */
	__u64 queued_ns;	 /* when its wait for one began; 0 until that is noticed */
	__u64 cfs_rq;		 /* the address of the queue on which it began to wait, or 0 */
	__u64 throttle_clock_ns; /* how long that queue had been throttled, in all */
	__u64 throttled_ns;	 /* of this wait */
	__u64 lock;		 /* the address of the sleeping lock that it is trying for */
	__u64 reclaim_ns;	 /* when it began to reclaim on this CPU, or 0 */
	__u64 wait_max_ns;	 /* userspace takes this, and leaves 0 */
	__u32 cpu;		 /* where it began to wait, if `cfs_rq` is set */
	__u32 waits[THREAD_BUCKETS];
	char comm[ACCOUNTS_COMM] __attribute__((aligned(8)));
} __attribute__((aligned(64)));

struct held_time {
	__u64 owner, ns;
};

enum thread_event_kind {
	THREAD_EVENT_RECORD, /* the thread exits, or leaves that cgroup */
	THREAD_EVENT_WAIT,   /* part of a wait, found by a sweep */
	THREAD_EVENT_STALL,
};

/* The first kind is followed by the record. The others are in a struct wait_event. */
struct thread_event {
	__u32 kind, slot;
};

struct wait_event {
	struct thread_event head;
	__u64 cgroup;
	__u32 count;
	/* These five are for a stall. */
	__u32 cause, tid, pid;
	__u64 start_ns, duration_ns;
	char comm[ACCOUNTS_COMM];
	struct held_time holders[WAIT_HOLDERS];
};

/* The arguments of the sweep program. It returns the first slot that it has not visited. */
struct sweep_request {
	__u64 first, end;
	__u64 begin; /* take the time, which later requests then use too */
	__u64 moved; /* look at the cgroups of sleeping threads too */
};

/* Where a thread's record may be, for each attempt below THREAD_PROBES. */
static inline __u32 thread_slot(__u32 tid, __u32 attempt, __u32 slots)
{
	const __u32 hash = tid * 0x9e3779b1U + attempt * (tid * 0x85ebca6bU + 0x6a09e667U);

	return (__u32)((__u64)hash * slots >> 32);
}
