/* What cgroup files tell. Each figure already covers the cgroup's subtree: it is never rolled up.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The numbers are part of the sharing protocol: add at the end. */
enum cgroup_stat_id {
	/* Flows: the growth over the reading's span. */
	STAT_THROTTLED_NS,
	STAT_CPU_PRESSURE_NS, /* time in which some task stalled */
	STAT_MEMORY_PRESSURE_NS,
	STAT_IO_PRESSURE_NS,
	STAT_IO_READ_BYTES,
	STAT_IO_WRITE_BYTES,
	/* Levels: the value when read. */
	STAT_CPU_LIMIT,	 /* thousandths of a CPU */
	STAT_CPU_WEIGHT, /* as the file has it: cpu.weight on v2, cpu.shares on v1 */
	STAT_MEMORY_BYTES,
	STAT_MEMORY_LIMIT_BYTES,
	STAT_TASKS,
	STAT_MEMORY_HIGH_BYTES,
	STAT_MEMORY_WORKING_SET_BYTES,
	STAT_CPUSET_CPUS,
	/* The tightest at or above the cgroup, with cpusets and memory.high. */
	STAT_EFFECTIVE_CPU_LIMIT,
	STAT_EFFECTIVE_MEMORY_LIMIT_BYTES,
	STAT_COUNT,
};

#define STAT_BIT(stat) (1U << (stat))
/* The value of a limit that is not set. */
#define STAT_UNLIMITED ((uint64_t)INT64_MAX)

/* What could not be read has no reading. */
struct stat_value {
	uint64_t cgroup;
	enum cgroup_stat_id stat;
	uint64_t value;
	uint64_t span_ns; /* 0 for a level */
};

static inline bool stat_is_flow(enum cgroup_stat_id stat)
{
	return stat < STAT_CPU_LIMIT;
}
