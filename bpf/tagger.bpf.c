/*
 * Runs just before each profile sample is written, and puts the task's cgroup id in the same ring
 * buffer. It is for hierarchies that the kernel's own PERF_SAMPLE_CGROUP does not follow.
 */
#include "task.bpf.h"

const volatile int hierarchy_id = 0;

struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__type(key, __u32);
	__type(value, __u32);
} outputs SEC(".maps");

/* Returning 0 drops the sample, so none is ever written without its tag. */
SEC("perf_event")
int tag_sample(void *context)
{
	struct cgroup *cgroup =
		find_cgroup((struct task_struct *)bpf_get_current_task(), hierarchy_id);
	__u64 id = BPF_CORE_READ(cgroup, kn, id);

	return bpf_perf_event_output(context, &outputs, BPF_F_CURRENT_CPU, &id, sizeof(id)) == 0;
}

char LICENSE[] SEC("license") = "GPL";
