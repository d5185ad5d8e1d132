/* What a task is doing, and its cgroup in any hierarchy. */
#pragma once

#include "kernel.bpf.h"

#define HIERARCHY_LIMIT 32
#define LCB_F_SPIN 0x1 /* of a contended lock */

#define TASK_INTERRUPTIBLE 0x1
#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_DEAD 0x80
#define TASK_NOLOAD 0x400
#define TASK_FROZEN 0x8000 /* by the v1 freezer, from Linux 6.1 */
#define PF_FROZEN 0x10000  /* the same before that; later a flag of a kernel thread */
#define PF_KTHREAD 0x200000
#define JOBCTL_TRAP_FREEZE (1UL << 23)

/* A global function takes only numbers, and the verifier sees through a cast. */
static __always_inline __u64 to_number(const void *pointer)
{
	__u64 number = 0;

	bpf_probe_read_kernel(&number, sizeof(number), &pointer);
	return number;
}

static __always_inline __u32 state_of(bool typed, struct task_struct *task)
{
	if (bpf_core_field_exists(task->__state))
		return FIELD(typed, task, __state);
	return FIELD(typed, (struct task_struct___old *)task, state);
}

/* The analyser does not know that libbpf's macro has a case for every size. */
// NOLINTBEGIN(clang-analyzer-core.uninitialized.Assign)
static __always_inline bool in_memstall(struct task_struct *task)
{
	return bpf_core_field_exists(task->in_memstall) &&
	       BPF_CORE_READ_BITFIELD(task, in_memstall);
}

static __always_inline bool in_iowait(struct task_struct *task)
{
	return BPF_CORE_READ_BITFIELD(task, in_iowait);
}
// NOLINTEND(clang-analyzer-core.uninitialized.Assign)

/* A task's links, unlike its controllers, also lead to named hierarchies. 0 is the v2 tree. */
static __always_inline struct cgroup *find_cgroup(struct task_struct *task, int hierarchy_id)
{
	struct css_set *set = BPF_CORE_READ(task, cgroups);
	struct list_head *head = __builtin_preserve_access_index(&set->cgrp_links), *at = head;

	if (!hierarchy_id)
		return BPF_CORE_READ(set, dfl_cgrp);
	for (int count = 0; count < HIERARCHY_LIMIT; count++) {
		at = BPF_CORE_READ(at, next);
		if (at == head)
			break;
		struct cgrp_cset_link *link =
			(void *)at - bpf_core_field_offset(struct cgrp_cset_link, cgrp_link);
		struct cgroup *cgroup = BPF_CORE_READ(link, cgrp);

		if (BPF_CORE_READ(cgroup, root, hierarchy_id) == hierarchy_id)
			return cgroup;
	}
	return NULL;
}
