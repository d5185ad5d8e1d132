/*
 * Runs just before each profile sample is written, and puts the task's cgroup id in the same ring
 * buffer. It is for hierarchies that the kernel's own PERF_SAMPLE_CGROUP does not follow.
 */
#include "kernel.bpf.h"

#define HIERARCHY_LIMIT 32

const volatile int hierarchy_id = 0;

struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__type(key, __u32);
	__type(value, __u32);
} outputs SEC(".maps");

/* A task's links, unlike its controllers, also lead to named hierarchies. */
static __always_inline __u64 v1_cgroup_id(void)
{
	struct task_struct *task = (struct task_struct *)bpf_get_current_task();
	struct css_set *set = BPF_CORE_READ(task, cgroups);
	struct list_head *head = __builtin_preserve_access_index(&set->cgrp_links), *at = head;

	for (int count = 0; count < HIERARCHY_LIMIT; count++) {
		at = BPF_CORE_READ(at, next);
		if (at == head)
			break;
		struct cgrp_cset_link *link =
			(void *)at - bpf_core_field_offset(struct cgrp_cset_link, cgrp_link);
		struct cgroup *cgroup = BPF_CORE_READ(link, cgrp);

		if (BPF_CORE_READ(cgroup, root, hierarchy_id) == hierarchy_id)
			return BPF_CORE_READ(cgroup, kn, id);
	}
	return 0;
}

/* Returning 0 drops the sample, so none is ever written without its tag. */
SEC("perf_event")
int tag_sample(void *context)
{
	__u64 id = hierarchy_id ? v1_cgroup_id() : bpf_get_current_cgroup_id();

	return bpf_perf_event_output(context, &outputs, BPF_F_CURRENT_CPU, &id, sizeof(id)) == 0;
}

char LICENSE[] SEC("license") = "GPL";
