/* Each online CPU's line of /proc/stat. The figures run from boot, and move in whole ticks. */
#pragma once

#include <stdint.h>

#include "base/parse.h"

struct cpu_time {
	uint32_t cpu;
	uint64_t idle_ns; /* waiting for I/O included */
	uint64_t steal_ns;
};

typedef VEC(struct cpu_time) cpu_time_list;

/* Replaces `times`, by CPU. `root` is put before /proc. It is left empty if that is unreadable. */
void cpu_times_read(const char *root, cpu_time_list *times);
/* What grew on those of `cpus` that are in both readings. The result's `cpu` is how many they are.
 */
struct cpu_time cpu_times_growth(const cpu_time_list *before, const cpu_time_list *after,
				 const cpu_list *cpus);
/* What a hypervisor took from those CPUs since `last`, which this reading then replaces. */
uint64_t cpu_times_steal_since(const char *root, const cpu_list *cpus, cpu_time_list *last);
