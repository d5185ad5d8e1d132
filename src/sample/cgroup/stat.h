/* What cgroup files tell. Each value covers the cgroup's subtree, so it is never rolled up. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vec.h"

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
	STAT(STAT_EFFECTIVE_MEMORY_LIMIT_BYTES, "effective_memory_limit_bytes")                  \
	/* Flows again. The first four are of the cgroup's own limits. */                        \
	STAT(STAT_CPU_PERIODS, "cpu_periods")                                                    \
	STAT(STAT_CPU_THROTTLED_PERIODS, "cpu_throttled_periods")                                \
	STAT(STAT_MEMORY_HIGH_EVENTS, "memory_high_events")                                      \
	STAT(STAT_MEMORY_MAX_EVENTS, "memory_max_events")                                        \
	STAT(STAT_OOM_KILLS, "oom_kills")                                                        \
	STAT(STAT_MEMORY_REFAULT_BYTES, "memory_refault_bytes")                                  \
	/* Its growth, and what was reclaimed from it. */                                        \
	STAT(STAT_MEMORY_CHARGED_BYTES, "memory_charged_bytes")                                  \
	/* Levels again. */                                                                      \
	STAT(STAT_CPU_PERIOD_NS, "cpu_period_ns")                                                \
	STAT(STAT_FROZEN, "frozen")                                                              \
	STAT(STAT_IO_LIMITED, "io_limited") /* it comes only with budgets */                     \
	/* Flows, from which a budget is made without BPF. */                                    \
	STAT(STAT_USER_NS, "user_ns")                                                            \
	STAT(STAT_KERNEL_NS, "kernel_ns")

#define STAT_ID(id, name) id,
enum cgroup_stat_id {
	STATS(STAT_ID) STAT_COUNT
};

#define STAT_BIT(stat) (1U << (stat))
#define STAT_RANGE(first, last) (2 * STAT_BIT(last) - STAT_BIT(first))
#define STAT_FLOWS                                                 \
	(STAT_RANGE(STAT_THROTTLED_NS, STAT_IO_WRITE_BYTES) |      \
	 STAT_RANGE(STAT_CPU_PERIODS, STAT_MEMORY_CHARGED_BYTES) | \
	 STAT_RANGE(STAT_USER_NS, STAT_KERNEL_NS))
/* Earlier readers refuse a name that they do not know, so from here on stats are written apart. */
#define FIRST_ADDED_STAT STAT_CPU_PERIODS
/* The value of a limit that is not set. */
#define STAT_UNLIMITED ((uint64_t)INT64_MAX)

/* What could not be read has no value. */
struct stat_value {
	uint64_t cgroup;
	enum cgroup_stat_id stat;
	uint64_t value;
	uint64_t span_ns; /* 0 for a level */
};

typedef VEC(struct stat_value) stat_value_list;

enum disk_measure {
	DISK_READ_BYTES,
	DISK_WRITE_BYTES,
	DISK_READS,
	DISK_WRITES,
	DISK_MEASURES
};

/* What a subtree asked of one block device. A stacked device and its disks are each listed. */
struct disk_io {
	uint64_t cgroup;
	uint64_t device; /* a dev_t */
	char name[32];
	uint64_t span_ns; /* 0 if only the limits are known */
	uint64_t amounts[DISK_MEASURES];
	uint64_t limits[DISK_MEASURES]; /* the cgroup's own, for a second; 0 for none */
};

typedef VEC(struct disk_io) disk_io_list;

static inline bool stat_is_flow(enum cgroup_stat_id stat)
{
	return STAT_FLOWS & STAT_BIT(stat);
}
