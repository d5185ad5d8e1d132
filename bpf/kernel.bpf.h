/* The few kernel fields that the programs read. libbpf finds their real offsets when it loads. */
#pragma once

#include <linux/bpf.h>
#include <linux/types.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#define RELOCATED __attribute__((preserve_access_index))

struct kernfs_node {
	const char *name;
	__u64 id;
} RELOCATED;

struct cgroup_root {
	int hierarchy_id;
} RELOCATED;

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
} RELOCATED;

struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
	struct cgroup_root *root;
} RELOCATED;

struct list_head {
	struct list_head *next;
} RELOCATED;

struct cgrp_cset_link {
	struct cgroup *cgrp;
	struct list_head cgrp_link;
} RELOCATED;

struct css_set {
	struct list_head cgrp_links;
	struct cgroup_subsys_state *subsys[1];
	struct cgroup *dfl_cgrp;
} RELOCATED;

struct sched_info {
	unsigned long long run_delay, last_arrival, last_queued;
} RELOCATED;

struct rq {
	__u64 clock, clock_task, clock_pelt, prev_steal_time_rq;
	unsigned long lost_idle_time;
	struct task_struct *curr;
	int cpu;
} RELOCATED;

struct cfs_rq {
	struct rq *rq;
	int throttle_count;
	__u64 throttled_clock_self, throttled_clock_self_time; /* from Linux 6.6 */
	__u64 throttled_clock_pelt, throttled_clock_pelt_time;
	__u64 throttled_clock_task, throttled_clock_task_time; /* before Linux 5.19 */
} RELOCATED;

struct sched_entity {
	struct cfs_rq *cfs_rq;
	__u64 sum_exec_runtime;
} RELOCATED;

struct signal_struct {
	int nr_threads;
} RELOCATED;

struct task_struct {
	unsigned int __state, flags;
	unsigned int in_iowait : 1, in_memstall : 1;
	bool throttled; /* from Linux 6.18 */
	unsigned long jobctl;
	int pid, tgid;
	__u64 utime, stime;
	char comm[16];
	struct task_struct *group_leader;
	struct signal_struct *signal;
	struct css_set *cgroups;
	struct sched_info sched_info;
	struct sched_entity se;
} RELOCATED;

enum cpuhp_state {
	CPUHP_AP_PERF_ONLINE
};

/* An iterator's arguments. Their layout is fixed. */
struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

/* Before Linux 5.14. */
struct task_struct___old {
	long state;
} RELOCATED;

/*
 * A tracepoint's typed arguments can be followed with plain loads. The current task, on the oldest
 * kernels supported, is only an address, and takes a helper call for each step.
 */
#define FIELD(typed, pointer, field) ((typed) ? (pointer)->field : BPF_CORE_READ(pointer, field))
