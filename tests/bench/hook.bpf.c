// SPDX-License-Identifier: GPL-2.0-only
/* What any monitor on this hook must pay: being called, and reading the counters. */
#include "kernel.bpf.h"

#define EVENTS 4

char LICENSE[] SEC("license") = "GPL";

struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u32));
	__uint(max_entries, EVENTS);
} counters SEC(".maps");

/* The CPU that the counters are open on, then their last values. */
__u64 shared[1 + EVENTS];

SEC("tp_btf/sched_switch")
int empty(void *context)
{
	return 0;
}

SEC("tp_btf/sched_switch")
int reads(void *context)
{
	if (bpf_get_smp_processor_id() != shared[0])
		return 0;
#pragma unroll
	for (int i = 0; i < EVENTS; i++)
		shared[1 + i] = bpf_perf_event_read(&counters, i);
	return 0;
}
