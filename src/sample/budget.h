/*
 * Where the time of some threads went. Each nanosecond of each thread is in exactly one part, so
 * the parts add up to threads x interval. Budgets add. docs/reference/budget.md has the method.
 */
#pragma once

#include <stdint.h>

#include "base/vec.h"

/* Their order is that of the bits in a sample's `unmeasured_parts`, so it never changes. */
#define BUDGET_PARTS(X)                        \
	X(PART_USER, "user")                   \
	X(PART_KERNEL, "kernel")               \
	X(PART_INTERRUPT, "interrupt")         \
	X(PART_STEAL, "steal")                 \
	X(PART_QUEUED_SELF, "queued_self")     \
	X(PART_QUEUED_OTHERS, "queued_others") \
	X(PART_THROTTLED, "throttled")         \
	X(PART_MEMORY, "memory")               \
	X(PART_IO, "io")                       \
	X(PART_LOCK, "lock")                   \
	X(PART_SLEEP, "sleep")

#define PART_ID(id, name) id,
enum budget_part {
	BUDGET_PARTS(PART_ID) PART_COUNT
};

#define PART_BIT(part) (1U << (part))

enum {
	COMM_SIZE = 16,
	/* Bucket 0 has the waits under 2^15 ns. Each next one reaches twice as far; the last is
	 * open. */
	WAIT_BUCKETS = 16,
	FIRST_BUCKET_SHIFT = 15,
	STALL_HOLDERS = 3,
	/* What a sum keeps for each cgroup. */
	STALLS_KEPT = 5,
	PROCESSES_KEPT = 16,
};

struct budget {
	uint64_t ns[PART_COUNT];
	/* Two shares of PART_SLEEP, which do not overlap. */
	uint64_t frozen_ns;
	uint64_t uninterruptible_ns;  /* in state D, for none of the reasons that have a part */
	uint64_t throttles;	      /* waits for a CPU that a limit made longer */
	uint64_t wait_max_ns;	      /* the longest wait for a CPU, queued or throttled, so far */
	uint64_t waits[WAIT_BUCKETS]; /* how many of those ended, by their whole length */
};

/* Of a cgroup's own threads, or of one thread. */
struct budget_account {
	uint64_t cgroup;
	uint64_t key;	      /* a THREAD_KEY(), or 0 */
	char comm[COMM_SIZE]; /* a thread's latest name */
	struct budget budget;
};

typedef VEC(struct budget_account) budget_list;

/* Stands for a budget that has only PART_SLEEP, in a twentieth of the room. */
struct sleeper {
	uint64_t cgroup, sleep_ns;
};

/* One unbroken wait of one thread. A sample has it as far as it had come by the sample's end. */
struct stall {
	uint64_t cgroup;
	uint64_t start_ns; /* since the epoch; it may be before the sample's start */
	uint32_t tid, pid;
	char comm[COMM_SIZE];
	enum budget_part cause; /* the largest part of it */
	uint64_t duration_ns;
	/* Who had the CPU, longest first. An unused place has no `ns`. */
	struct stall_holder {
		uint64_t cgroup; /* 0 if it is not known, or may not be seen */
		uint64_t ns;
	} holders[STALL_HOLDERS];
};

/* One of a cgroup's busiest. A sum lacks its time from the samples in which it was not. */
struct busy_process {
	uint64_t cgroup;
	uint32_t pid;
	char comm[COMM_SIZE];
	uint64_t cpu_ns;
};

/* By enum budget_part. Ends with NULL. */
extern const char *const budget_part_names[];

void budget_add(struct budget *sum, const struct budget *more);
/* The sum of the parts. */
uint64_t budget_total_ns(const struct budget *budget);
/* How many waits for a CPU ended. */
uint64_t budget_wait_count(const struct budget *budget);
/* The length that a share of those, such as 0.99, did not pass. It is in the right bucket. */
uint64_t budget_wait_quantile_ns(const struct budget *budget, double share);
