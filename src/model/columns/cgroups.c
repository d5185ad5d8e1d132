/* The columns of cgroups, but for those that the metric table makes. Each view has its own too. */
#include <math.h>

#include "model/analysis/diagnosis.h"
#include "model/views/view.h"

#define COUNTERS IN_SET(SET_COUNTERS)
#define SCHEDULING IN_SET(SET_SCHEDULING)
#define RESOURCES IN_SET(SET_RESOURCES)

static double wait_pct(const struct row *row)
{
	if (!row->node || !rollup_details(row->rollup, row->node, DETAIL_WAITS))
		return NAN;
	const struct total *total = rollup_total(row->rollup, row->node);
	const uint64_t ns = !total ? 0 : row->self ? total->self_wait_ns : total->wait_ns;

	return 100 * (double)ns / (double)row->rollup->sample->interval_ns;
}

static double effective_throttled_pct(const struct row *row)
{
	return row->node ? diagnosis_throttling(row->rollup, row->node, row->self).pct : NAN;
}

static double verdict_rank(const struct row *row)
{
	if (!row->node || !rollup_details(row->rollup, row->node, DETAILS_UNROOTED))
		return NAN;
	return diagnosis_verdict(row->rollup, row->node, row->self);
}

static const char *verdict_text(const struct row *row)
{
	const double rank = verdict_rank(row);

	return isnan(rank) ? NULL : verdict_names[(int)rank];
}

/* With budgets every kill is known, though not always how far down it was. */
static double oom_kills(const struct row *row)
{
	const struct sample *sample = row->rollup->sample;
	const struct stat_value *kills = NULL;
	const struct node *node = row->node;

	while (node && !(kills = sample_budget_stat(sample, node->id, STAT_OOM_KILLS)))
		node = node->parent;
	if (kills && node == row->node)
		return (double)kills->value;
	if (!row->node || !(sample->details & DETAIL_BUDGET))
		return NAN;
	return !kills || tree_kills_below(&row->rollup->model->tree, sample, node->id) ==
				       kills->value
		       ? 0
		       : NAN;
}

static const char *cgroup_text(const struct row *row)
{
	return node_title(row->node);
}

/* In the order in which tables show them. */
const struct column cgroup_columns[] = {
	{
		.key = "wait_pct",
		.alias = "wait",
		.title = "WAIT%",
		.help = "Time spent waiting for a CPU, as a percentage of one CPU",
		.unit = UNIT_TENTHS,
		.value = wait_pct,
		.sets = SCHEDULING,
		.priority = 1,
		.details = DETAIL_WAITS,
	},
	{
		.key = "verdict",
		.title = "VERDICT",
		.help = "Why it waits or is slow",
		.unit = UNIT_TEXT,
		.value = verdict_rank,
		.text = verdict_text,
		.width = 15,
		.sets = SCHEDULING,
		.priority = 7,
		.stats = STAT_BIT(STAT_THROTTLED_NS),
		.details = DETAIL_WAITS | DETAIL_BUDGET,
	},
	{
		.key = "effective_throttled_pct",
		.title = "THROTTLE%",
		.help = "Throttled time of the costliest CPU limit on it, above it or inside it",
		.unit = UNIT_TENTHS,
		.value = effective_throttled_pct,
		.sets = SCHEDULING,
		.priority = 1,
		.stats = STAT_BIT(STAT_THROTTLED_NS),
	},
	{
		.key = "throttled_pct",
		.alias = "throttled",
		.title = "THROT%",
		.help = "Time held back by its own CPU limit, summed over CPUs",
		.unit = UNIT_TENTHS,
		.priority = 1,
		.stats = STAT_BIT(STAT_THROTTLED_NS),
	},
	{
		.key = "effective_cpu_limit",
		.title = "CPULIM",
		.help = "The tightest CPU limit or cpuset at or above it, in CPUs",
		.unit = UNIT_CPUS,
		.sets = SCHEDULING,
		.priority = 2,
		.stats = STAT_BIT(STAT_EFFECTIVE_CPU_LIMIT),
		.fallback = "cpu_limit",
	},
	{
		.key = "cpu_limit",
		.title = "LIMIT",
		.help = "Its own CPU limit, in CPUs",
		.unit = UNIT_CPUS,
		.priority = 2,
		.stats = STAT_BIT(STAT_CPU_LIMIT),
	},
	{
		.key = "cpuset_cpus",
		.title = "CPUSET",
		.help = "The number of CPUs in its cpuset",
		.unit = UNIT_WHOLE,
		.priority = 6,
		.stats = STAT_BIT(STAT_CPUSET_CPUS),
	},
	{
		.key = "cpu_weight",
		.title = "WEIGHT",
		.help = "Its share of contended CPUs: cpu.weight, or cpu.shares on v1",
		.unit = UNIT_WHOLE,
		.sets = SCHEDULING,
		.priority = 6,
		.stats = STAT_BIT(STAT_CPU_WEIGHT),
	},
	{
		.key = "cpu_pressure_pct",
		.alias = "cpu_pressure",
		.title = "CPUPSI%",
		.help = "Time in which some task was waiting for a CPU",
		.unit = UNIT_TENTHS,
		.sets = SCHEDULING,
		.priority = 4,
		.stats = STAT_BIT(STAT_CPU_PRESSURE_NS),
	},
	{
		.key = "memory_working_set_bytes",
		.alias = "working_set",
		.title = "WSS",
		.help = "Working set: memory less inactive page cache, as Docker counts it",
		.unit = UNIT_BYTES,
		.sets = RESOURCES,
		.priority = 1,
		.stats = STAT_BIT(STAT_MEMORY_WORKING_SET_BYTES),
		.fallback = "memory_bytes",
	},
	{
		.key = "memory_bytes",
		.alias = "memory",
		.title = "MEM",
		.help = "Memory in use, page cache included",
		.unit = UNIT_BYTES,
		.priority = 1,
		.stats = STAT_BIT(STAT_MEMORY_BYTES),
	},
	{
		.key = "effective_memory_limit_bytes",
		.alias = "effective_memory_limit",
		.title = "MEMLIM",
		.help = "The tightest memory.max or memory.high at or above it",
		.unit = UNIT_BYTES,
		.sets = RESOURCES,
		.priority = 2,
		.stats = STAT_BIT(STAT_EFFECTIVE_MEMORY_LIMIT_BYTES),
		.fallback = "memory_limit_bytes",
	},
	{
		.key = "memory_limit_bytes",
		.alias = "memory_limit",
		.title = "MEMMAX",
		.help = "Its own memory limit",
		.unit = UNIT_BYTES,
		.priority = 2,
		.stats = STAT_BIT(STAT_MEMORY_LIMIT_BYTES),
	},
	{
		.key = "memory_high_bytes",
		.alias = "memory_high",
		.title = "MEMHIGH",
		.help = "Its own memory.high, above which it is slowed down",
		.unit = UNIT_BYTES,
		.priority = 6,
		.stats = STAT_BIT(STAT_MEMORY_HIGH_BYTES),
	},
	{
		.key = "oom_kills",
		.alias = "oom",
		.title = "OOM",
		.help = "Processes that the kernel killed for want of memory",
		.unit = UNIT_COUNT,
		.value = oom_kills,
		.priority = 6,
		.stats = STAT_BIT(STAT_OOM_KILLS),
	},
	{
		.key = "memory_pressure_pct",
		.alias = "memory_pressure",
		.title = "MEMPSI%",
		.help = "Time in which some task was stalled for memory",
		.unit = UNIT_TENTHS,
		.sets = RESOURCES,
		.priority = 5,
		.stats = STAT_BIT(STAT_MEMORY_PRESSURE_NS),
	},
	{
		.key = "io_pressure_pct",
		.alias = "io_pressure",
		.title = "IOPSI%",
		.help = "Time in which some task was stalled for I/O",
		.unit = UNIT_TENTHS,
		.sets = RESOURCES,
		.priority = 6,
		.stats = STAT_BIT(STAT_IO_PRESSURE_NS),
	},
	{
		.key = "io_read_bytes_per_s",
		.alias = "io_read",
		.title = "READ/s",
		.help = "Bytes read from block devices a second",
		.unit = UNIT_BYTES,
		.sets = RESOURCES,
		.priority = 3,
		.stats = STAT_BIT(STAT_IO_READ_BYTES),
	},
	{
		.key = "io_write_bytes_per_s",
		.alias = "io_write",
		.title = "WRITE/s",
		.help = "Bytes written to block devices a second",
		.unit = UNIT_BYTES,
		.sets = RESOURCES,
		.priority = 3,
		.stats = STAT_BIT(STAT_IO_WRITE_BYTES),
	},
	{
		.key = "tasks",
		.title = "TASKS",
		.help = "Threads in it",
		.unit = UNIT_COUNT,
		.sets = RESOURCES,
		.priority = 4,
		.stats = STAT_BIT(STAT_TASKS),
	},
	{
		.key = "cgroup",
		.title = "CGROUP",
		.help = "The cgroup that it ran in",
		.unit = UNIT_TEXT,
		.text = cgroup_text,
		.width = 16,
		.elastic = true,
		.kinds = KIND(BY_PROCESS) | KIND(BY_THREAD),
		.sets = EVERY_SET,
		.priority = 3,
		.ascending = true,
	},
	{
		.key = "command",
		.title = "COMMAND",
		.help = "The process's command line",
		.unit = UNIT_TEXT,
		.text = process_command,
		.width = 20,
		.elastic = true,
		.kinds = KIND(BY_PROCESS),
		.sets = EVERY_SET,
		.priority = 4,
		.ascending = true,
		.details = DETAIL_COMMANDS,
	},
	{ 0 },
};
