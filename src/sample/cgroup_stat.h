/* What cgroup files tell. Each figure already covers the cgroup's subtree: it is never rolled up.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The numbers are part of the sharing protocol: add at the end. */
enum gauge {
	/* Flows: the growth over the reading's span. */
	GAUGE_THROTTLED_NS,
	GAUGE_CPU_PRESSURE_NS, /* time in which some task stalled */
	GAUGE_MEMORY_PRESSURE_NS,
	GAUGE_IO_PRESSURE_NS,
	GAUGE_IO_READ_BYTES,
	GAUGE_IO_WRITE_BYTES,
	/* Levels: the value when read. */
	GAUGE_CPU_LIMIT,  /* thousandths of a CPU */
	GAUGE_CPU_WEIGHT, /* as the file has it: cpu.weight on v2, cpu.shares on v1 */
	GAUGE_MEMORY_BYTES,
	GAUGE_MEMORY_LIMIT_BYTES,
	GAUGE_TASKS,
	GAUGE_MEMORY_HIGH_BYTES,
	GAUGE_MEMORY_WORKING_SET_BYTES,
	GAUGE_CPUSET_CPUS,
	/* The tightest at or above the cgroup, with cpusets and memory.high. */
	GAUGE_EFFECTIVE_CPU_LIMIT,
	GAUGE_EFFECTIVE_MEMORY_LIMIT_BYTES,
	GAUGE_COUNT,
};

#define GAUGE_BIT(gauge) (1U << (gauge))
/* The value of a limit that is not set. */
#define GAUGE_UNLIMITED ((uint64_t)INT64_MAX)

/* What could not be read has no reading. */
struct reading {
	uint64_t cgroup;
	enum gauge gauge;
	uint64_t value;
	uint64_t span_ns; /* 0 for a level */
};

static inline bool gauge_is_flow(enum gauge gauge)
{
	return gauge < GAUGE_CPU_LIMIT;
}
