/*
 * The memory that the kernel programs and userspace share, through mmap.
 *
 * Each CPU has two pages of accounts. Hooks write only to their own CPU's open page. A flush, run
 * on that CPU, opens the other page, and userspace then has the closed one to itself. So nothing
 * needs a lock or an atomic, and nothing is left of a cgroup once its page has been emptied.
 */
#pragma once

#include <linux/types.h>

#define ACCOUNTS_EVENTS 12
#define ACCOUNTS_COMM 16
#define ACCOUNTS_NAME 4096

/* The owner of a CPU that runs its idle task. */
#define OWNER_IDLE 0
/* No cgroup has this id, so userspace adds its entries to unattributed. */
#define OWNER_UNKNOWN (~0ULL)
/* In an entry's `detail`: the entry is a wait, and the other bits are the holder's cgroup. */
#define DETAIL_WAIT (1ULL << 63)

/* It starts with the same plain numbers as struct counts. */
struct raw_counts {
	__u64 cpu_ns, counted_ns, switches;
	__u64 events[ACCOUNTS_EVENTS];
};

/* A page's entries are used in order, and chained by hash. Links are an index plus one. */
struct accounts_entry {
	__u64 cgroup;
	__u64 detail; /* 0; a thread, as pid << 32 | tid; or a wait */
	__u32 next;
	__u32 head; /* of the chain whose hash is this entry's index: no part of the entry itself */
	struct raw_counts raw; /* of a wait: cpu_ns is its length, and switches are preemptions */
	char comm[ACCOUNTS_COMM], leader_comm[ACCOUNTS_COMM];
	__u64 named_ns; /* the start of the turn in which those were read */
};

struct accounts_page {
	__u32 used;
	__u32 overflows; /* charges that found no room */
	__u64 skipped;	 /* turns that were not counted, to keep within --max-cost */
	struct raw_counts idle, unattributed;
};

/* The hooks that run often enough to cost something. */
enum hook {
	HOOK_SWITCH,
	HOOK_ARRIVAL,
	HOOK_IDLE,
	HOOK_CALL, /* from another CPU */
	HOOK_INTERRUPT,
	HOOK_THREAD, /* wake-ups, locks and reclaim */
	HOOK_COUNT
};

/* Since loading. A few runs time themselves, leaving out what read_allowance.spent_ns has. */
struct hook_cost {
	__u64 runs, next_timed, timed_runs, timed_ns;
};

/* See max_cost.bpf.h. It stays zero without --max-cost. */
struct read_allowance {
	__u32 skipping; /* the turn under way is not counted */
	__u32 turns;	/* begun in this period */
	__u64 period_began_ns;
	__u64 peak_turns; /* in one period, lately */
	__u64 chance;	  /* that a turn is counted, out of 2^32 */
	__s64 credit_ns;  /* what reads may still take in this period; a debt is carried over */
	__u64 read_ns;	  /* the usual time to read the group */
	__u64 spent_ns;	  /* on reads, since loading */
};

struct accounts_cpu {
	__u32 enabled;
	__u16 open_page;
	__u16 switch_hook;   /* the one that acts, for two are attached while one replaces the other
			      */
	__u32 pid, tid;	     /* of the task that was last seen to be switched in */
	__u64 owner, thread; /* who has run since stamp_ns; thread is 0 unless it is watched */
	__u64 watched;	     /* the cgroup whose subtree is split by thread, or 0 */
	__u64 switches;	     /* since stamp_ns */
	struct hook_cost hooks[HOOK_COUNT];
	__u32 mask;	   /* the events being read; the kernel clears it when they stop counting */
	__u32 busy;	   /* a program is under way that an interrupt must not cut into */
	__u32 asleep;	   /* between the two cpu_idle tracepoints */
	__u32 first_entry; /* where its two pages are in `entries`; userspace sets both */
	__u32 page_entries; /* a power of two */
	__u64 stamp_ns;	    /* 0 until the CPU's clock is started */
	__u64 skew_ns;	    /* stamp_ns less the scheduler's clock, at a recent switch; or 0 */
	struct read_allowance allowance;
	__u64 values[ACCOUNTS_EVENTS]; /* the counters at stamp_ns, unless the turn is skipped */
	__u64 latest[ACCOUNTS_EVENTS]; /* their last reading */
	struct accounts_page pages[2];
} __attribute__((aligned(64)));

/* What the flush program returns, having done nothing, if it interrupted a hook. */
#define FLUSH_AGAIN 1

/* The arguments of the flush program. */
struct flush_request {
	__u64 rearm; /* take `mask`, and new baselines for it */
	__u64 mask;
	__u64 watched;
	__u64 switch_hook;
};

/* Fixed before loading, so that the verifier removes what is not used. */
struct accounts_config {
	__u32 event_count;
	__u32 max_cost_ppm; /* the share of a CPU that reads may take; 0 for no limit */
	__u32 hierarchy;    /* 0 is v2 */
	__u32 subsystem;    /* v1: a controller's index in css_set.subsys */
	__u32 switch_hook;  /* this object's number; 0 for split.bpf.c */
	__u32 thread_slots;
};

enum ring_event_kind {
	RING_EVENT_PUT,
	RING_EVENT_REMOVE,
	RING_EVENT_MOVE,    /* a task of process `other` is now in cgroup `id` */
	RING_EVENT_FILLING, /* CPU `id` has used half of its open page */
	RING_EVENT_UNSEEN,  /* the first switch that ran no hook */
	RING_EVENT_THREADS, /* the ring of thread events is filling, or process `id` was moved */
};

/* Through the ring buffer. A PUT has its parent in `other`, and is followed by the name. */
struct ring_event {
	__u64 kind, id, other;
};

static inline __u32 accounts_hash(__u64 cgroup, __u64 detail, __u32 page_entries)
{
	const __u64 golden = 0x9e3779b97f4a7c15;

	return (__u32)(((cgroup + detail * golden) * golden) >> 40) & (page_entries - 1);
}
