/*
 * What the off-CPU programs and userspace share. A block is one stretch in which a thread cannot
 * run: from its leaving a CPU to its being woken.
 */
#pragma once

#include <linux/types.h>

enum {
	BLOCK_RING_BYTES = 8 << 20,
	/* Only ends may fill the ring further, and that of every thread fits: none is ever lost. */
	BLOCK_RING_STACKS_BYTES = 4 << 20,
	BLOCK_THREAD_LIMIT = 1 << 17,
	BLOCK_KERNEL_DEPTH = 64,
	BLOCK_REGISTER_WORDS = 34,
	BLOCK_STACK_BYTES = 16 << 10,
	BLOCK_WINDOW_NS = 100 * 1000 * 1000,
};

enum block_reason {
	BLOCK_MEMORY,
	BLOCK_IO,
	BLOCK_LOCK,
	BLOCK_SLEEP,
	BLOCK_REASON_COUNT,
};

struct block_config {
	__u64 root; /* the subtree's cgroup id, or 0 for all */
	__u32 hierarchy;
	__u32 pid_namespace;  /* its inode */
	__u32 reasons;	      /* a bit for each that is wanted */
	__u32 quota;	      /* of stacks, for one CPU and kind of thread in a window */
	__u32 register_words; /* at the start of the kernel's pt_regs */
	__u32 sp_word;
};

/* The whole message at the end of a block, if a stack was sent for it. */
struct block_end {
	__u64 time_ns;
	__u32 thread; /* the kernel's own id */
	__u32 padding;
};

/* Sent as the block starts, with a stack; or by a sweep that finds it under way, with none. */
struct block_start {
	__u64 start_ns, cgroup;
	__u32 thread;
	__u32 pid, tid; /* in our PID namespace, or 0 */
	__u32 weight;	/* how many blocks it stands for; 0 if it is one that others stand for */
	__u32 swept, has_registers;
	__u32 kernel_depth, stack_bytes;
	__u64 registers[BLOCK_REGISTER_WORDS];
	__u64 kernel[BLOCK_KERNEL_DEPTH];
	/* `stack_bytes` of user stack follow. */
};
