/* What cgroup files tell. Each value covers the cgroup's subtree, so it is never rolled up. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Each with its name in a recording. The order is part of the sharing protocol: add at the end. */
#define STATS(STAT)                                                                              \
	/* Flows: the growth over the value's span. Pressure is time in which some task stalled. \
	 */                                                                                      \
	STAT(STAT_THROTTLED_NS, "throttled_ns")                                                  \
	STAT(STAT_CPU_PRESSURE_NS, "cpu_pressure_ns")                                            \
	STAT(STAT_MEMORY_PRESSURE_NS, "memory_pressure_ns")                                      \
	STAT(STAT_IO_PRESSURE_NS, "io_pressure_ns")                                              \
	STAT(STAT_IO_READ_BYTES, "io_read_bytes")                                                \
	STAT(STAT_IO_WRITE_BYTES, "io_write_bytes")                                              \
	/* Levels: the value when read. */                                                       \
	STAT(STAT_CPU_LIMIT, "cpu_limit")   /* thousandths of a CPU */                           \
	STAT(STAT_CPU_WEIGHT, "cpu_weight") /* cpu.weight on v2, cpu.shares on v1 */             \
	STAT(STAT_MEMORY_BYTES, "memory_bytes")                                                  \
	STAT(STAT_MEMORY_LIMIT_BYTES, "memory_limit_bytes")                                      \
	STAT(STAT_TASKS, "tasks")                                                                \
	STAT(STAT_MEMORY_HIGH_BYTES, "memory_high_bytes")                                        \
	STAT(STAT_MEMORY_WORKING_SET_BYTES, "memory_working_set_bytes")                          \
	STAT(STAT_CPUSET_CPUS, "cpuset_cpus")                                                    \
	/* The tightest at or above the cgroup, with cpusets and memory.high. */                 \
	STAT(STAT_EFFECTIVE_CPU_LIMIT, "effective_cpu_limit")                                    \
	STAT(STAT_EFFECTIVE_MEMORY_LIMIT_BYTES, "effective_memory_limit_bytes")

#define STAT_ID(id, name) id,
enum cgroup_stat_id {
	STATS(STAT_ID) STAT_COUNT
};

#define STAT_BIT(stat) (1U << (stat))
/* The value of a limit that is not set. */
#define STAT_UNLIMITED ((uint64_t)INT64_MAX)

/* What could not be read has no value. */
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
