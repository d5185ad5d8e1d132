/* What /proc and a cgroup's lists tell of tasks. Ids are those of this process's PID namespace. */
#pragma once

#include "backend/cgroup/mounts/hierarchy.h"

typedef VEC(uint32_t) task_id_list;

struct task_stat {
	char comm[COMM_SIZE];
	char state;
	uint64_t start_ns; /* on CLOCK_BOOTTIME, rounded down to a clock tick */
};

/* Replaces `ids` with the cgroup's own processes, or its threads. */
void tasks_list(const struct hierarchy *hierarchy, const struct node *node, bool threads,
		task_id_list *ids);
/* Of one thread, which for a process is its main one. Returns 0 or -errno. */
int tasks_read_stat(uint32_t tid, struct task_stat *stat);
/* Whether those ids are also the kernel's own, which BPF gives. */
bool tasks_have_host_ids(void);
/* The whole host's, even in a PID namespace. */
uint32_t tasks_count_threads(void);
