/* What userspace must know of waits.bpf.c. */
#pragma once

#include <linux/types.h>

/* Each CPU's past is kept in this many rings of this many turns. */
#define RINGS 3
#define TURNS 32

/* The task iterator's output: part of a wait that no switch has charged yet. */
struct wait_record {
	__u64 cgroup, holder, ns;
};
