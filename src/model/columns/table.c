#include "model/columns/table.h"

#include <math.h>

#include "model/analysis/diagnosis.h"
#include "model/rollup.h"

#define TASKS (KIND(BY_PROCESS) | KIND(BY_THREAD))
#define COUNTERS IN_SET(SET_COUNTERS)
#define SCHEDULING IN_SET(SET_SCHEDULING)
#define RESOURCES IN_SET(SET_RESOURCES)

/* A level as it is, a flow per second. */
static double cgroup_stat_value(const struct row *row, const struct column *column)
{
	const struct stat_value *stat_value =
		sample_stat_value(row->rollup->sample, row->id, __builtin_ctz(column->stats));

	if (!stat_value)
		return NAN;
	if (stat_is_flow(stat_value->stat))
		return stat_value->span_ns
			       ? 1e9 * (double)stat_value->value / (double)stat_value->span_ns
			       : NAN;
	return stat_value->value == STAT_UNLIMITED ? INFINITY : (double)stat_value->value;
}

static double time_share(const struct row *row, const struct column *column)
{
	return cgroup_stat_value(row, column) / 1e7;
}

static double thousandths(const struct row *row, const struct column *column)
{
	return cgroup_stat_value(row, column) / 1000;
}

static double wait_pct(const struct row *row, const struct column *column)
{
	(void)column;
	if (!row->node || !rollup_details(row->rollup, row->node, DETAIL_WAITS))
		return NAN;
	const struct total *total = rollup_total(row->rollup, row->node);
	const uint64_t ns = !total ? 0 : row->self ? total->self_wait_ns : total->wait_ns;

	return 100 * (double)ns / (double)row->rollup->sample->interval_ns;
}

static double effective_throttled_pct(const struct row *row, const struct column *column)
{
	(void)column;
	return row->node ? diagnosis_throttling(row->rollup, row->node, row->self).pct : NAN;
}

static double verdict_rank(const struct row *row, const struct column *column)
{
	(void)column;
	if (!row->node || !rollup_details(row->rollup, row->node, DETAIL_WAITS))
		return NAN;
	return diagnosis_verdict(row->rollup, row->node, row->self);
}

static const char *verdict_text(const struct row *row)
{
	const double rank = verdict_rank(row, NULL);

	return isnan(rank) ? NULL : verdict_names[(int)rank];
}

static double pid_value(const struct row *row, const struct column *column)
{
	(void)column;
	return row->id ? THREAD_PID(row->id) : NAN;
}

static double tid_value(const struct row *row, const struct column *column)
{
	(void)column;
	return row->id ? THREAD_TID(row->id) : NAN;
}

static const char *cgroup_text(const struct row *row)
{
	return node_title(row->node);
}

static const struct env_cpu *cpu_of(const struct row *row)
{
	vec_each(cpu, &row->rollup->sample->env->cpus)
		if (cpu->id == row->id)
			return cpu;
	return NULL;
}

static const char *core_text(const struct row *row)
{
	const struct env_cpu *cpu = cpu_of(row);

	return cpu && cpu->core_type[0] ? cpu->core_type : NULL;
}

static double numa_value(const struct row *row, const struct column *column)
{
	const struct env_cpu *cpu = cpu_of(row);

	(void)column;
	return cpu && cpu->node >= 0 ? (double)cpu->node : NAN;
}

static const char *object_text(const struct row *row)
{
	return row->function.object;
}

#define ROW_FIELD(name, field)                                                 \
	static double name(const struct row *row, const struct column *column) \
	{                                                                      \
		(void)column;                                                  \
		return (double)row->field;                                     \
	}

ROW_FIELD(share_value, neighbour.share_pct)
ROW_FIELD(preemptions_value, neighbour.preemptions)
ROW_FIELD(score_value, neighbour.score)
ROW_FIELD(self_value, function.self_pct)
ROW_FIELD(total_value, function.total_pct)
ROW_FIELD(samples_value, function.samples)

/* In the order in which tables show them. The metrics go around "trend". */
const struct column fixed_columns[] = {
	{
		.key = "name",
		.alias = "path",
		.title = "NAME",
		.help = "The human name if one is known, else the directory's",
		.unit = UNIT_NAME,
		.kinds = UINT32_MAX,
		.sets = EVERY_SET,
		.ascending = true,
	},
	{
		.key = "pid",
		.title = "PID",
		.help = "Process id, as the host sees it",
		.unit = UNIT_WHOLE,
		.value = pid_value,
		.kinds = TASKS,
		.sets = EVERY_SET,
		.ascending = true,
	},
	{
		.key = "tid",
		.title = "TID",
		.help = "Thread id",
		.unit = UNIT_WHOLE,
		.value = tid_value,
		.kinds = KIND(BY_THREAD),
		.sets = EVERY_SET,
		.ascending = true,
	},
	{
		.key = "core_type",
		.title = "CORE",
		.help = "The kind of core, on a host that has several",
		.unit = UNIT_TEXT,
		.text = core_text,
		.width = 11,
		.kinds = KIND(BY_CPU),
		.sets = EVERY_SET,
		.priority = 1,
		.ascending = true,
	},
	{
		.key = "numa_node",
		.title = "NODE",
		.help = "The CPU's NUMA node",
		.unit = UNIT_WHOLE,
		.value = numa_value,
		.kinds = KIND(BY_CPU),
		.sets = EVERY_SET,
		.priority = 1,
		.ascending = true,
	},
	{
		.key = "wait_share_pct",
		.title = "SHARE%",
		.help = "This neighbour's part of the time spent waiting",
		.unit = UNIT_TENTHS,
		.value = share_value,
		.kinds = KIND(BY_NEIGHBOUR),
		.sets = EVERY_SET,
	},
	{
		.key = "preemptions",
		.title = "PREEMPT",
		.help = "Times that this neighbour took the CPU away",
		.unit = UNIT_COUNT,
		.value = preemptions_value,
		.kinds = KIND(BY_NEIGHBOUR),
		.sets = EVERY_SET,
		.priority = 2,
	},
	{
		.key = "cache_score",
		.title = "CACHE",
		.help = "How closely its CPU use follows the slowdown; 0.35 is strong",
		.unit = UNIT_HUNDREDTHS,
		.value = score_value,
		.kinds = KIND(BY_NEIGHBOUR),
		.sets = EVERY_SET,
		.priority = 2,
		.of_metric = true,
		.metric = METRIC_IPC,
	},
	{
		.key = "trend",
		.title = "TREND",
		.help = "Recent IPC or, where there is none, recent CPU use",
		.unit = UNIT_TREND,
		.width = 9,
		.kinds = KIND(BY_CGROUP),
		.sets = COUNTERS,
		.priority = 3,
	},
	{
		.key = "wait_pct",
		.alias = "wait",
		.title = "WAIT%",
		.help = "Time spent waiting for a CPU, as a percentage of one CPU",
		.unit = UNIT_TENTHS,
		.value = wait_pct,
		.kinds = KIND(BY_CGROUP),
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
		.kinds = KIND(BY_CGROUP),
		.sets = SCHEDULING,
		.priority = 7,
		.stats = STAT_BIT(STAT_THROTTLED_NS),
		.details = DETAIL_WAITS,
	},
	{
		.key = "effective_throttled_pct",
		.title = "THROTTLE%",
		.help = "Throttled time of the costliest CPU limit on it, above it or inside it",
		.unit = UNIT_TENTHS,
		.value = effective_throttled_pct,
		.kinds = KIND(BY_CGROUP),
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
		.value = time_share,
		.kinds = KIND(BY_CGROUP),
		.priority = 1,
		.stats = STAT_BIT(STAT_THROTTLED_NS),
	},
	{
		.key = "effective_cpu_limit",
		.title = "CPULIM",
		.help = "The tightest CPU limit or cpuset at or above it, in CPUs",
		.unit = UNIT_CPUS,
		.value = thousandths,
		.kinds = KIND(BY_CGROUP),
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
		.value = thousandths,
		.kinds = KIND(BY_CGROUP),
		.priority = 2,
		.stats = STAT_BIT(STAT_CPU_LIMIT),
	},
	{
		.key = "cpuset_cpus",
		.title = "CPUSET",
		.help = "The number of CPUs in its cpuset",
		.unit = UNIT_WHOLE,
		.value = cgroup_stat_value,
		.kinds = KIND(BY_CGROUP),
		.priority = 6,
		.stats = STAT_BIT(STAT_CPUSET_CPUS),
	},
	{
		.key = "cpu_weight",
		.title = "WEIGHT",
		.help = "Its share of contended CPUs: cpu.weight, or cpu.shares on v1",
		.unit = UNIT_WHOLE,
		.value = cgroup_stat_value,
		.kinds = KIND(BY_CGROUP),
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
		.value = time_share,
		.kinds = KIND(BY_CGROUP),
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
		.value = cgroup_stat_value,
		.kinds = KIND(BY_CGROUP),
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
		.value = cgroup_stat_value,
		.kinds = KIND(BY_CGROUP),
		.priority = 1,
		.stats = STAT_BIT(STAT_MEMORY_BYTES),
	},
	{
		.key = "effective_memory_limit_bytes",
		.alias = "effective_memory_limit",
		.title = "MEMLIM",
		.help = "The tightest memory.max or memory.high at or above it",
		.unit = UNIT_BYTES,
		.value = cgroup_stat_value,
		.kinds = KIND(BY_CGROUP),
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
		.value = cgroup_stat_value,
		.kinds = KIND(BY_CGROUP),
		.priority = 2,
		.stats = STAT_BIT(STAT_MEMORY_LIMIT_BYTES),
	},
	{
		.key = "memory_high_bytes",
		.alias = "memory_high",
		.title = "MEMHIGH",
		.help = "Its own memory.high, above which it is slowed down",
		.unit = UNIT_BYTES,
		.value = cgroup_stat_value,
		.kinds = KIND(BY_CGROUP),
		.priority = 6,
		.stats = STAT_BIT(STAT_MEMORY_HIGH_BYTES),
	},
	{
		.key = "memory_pressure_pct",
		.alias = "memory_pressure",
		.title = "MEMPSI%",
		.help = "Time in which some task was stalled for memory",
		.unit = UNIT_TENTHS,
		.value = time_share,
		.kinds = KIND(BY_CGROUP),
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
		.value = time_share,
		.kinds = KIND(BY_CGROUP),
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
		.value = cgroup_stat_value,
		.kinds = KIND(BY_CGROUP),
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
		.value = cgroup_stat_value,
		.kinds = KIND(BY_CGROUP),
		.sets = RESOURCES,
		.priority = 3,
		.stats = STAT_BIT(STAT_IO_WRITE_BYTES),
	},
	{
		.key = "tasks",
		.title = "TASKS",
		.help = "Threads in it",
		.unit = UNIT_COUNT,
		.value = cgroup_stat_value,
		.kinds = KIND(BY_CGROUP),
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
		.kinds = TASKS,
		.sets = EVERY_SET,
		.priority = 3,
		.ascending = true,
	},
	{
		.key = "self_pct",
		.title = "SELF%",
		.help = "Samples in the function itself",
		.unit = UNIT_TENTHS,
		.value = self_value,
		.kinds = KIND(BY_FUNCTION),
		.sets = EVERY_SET,
	},
	{
		.key = "total_pct",
		.title = "TOTAL%",
		.help = "Samples in the function or in what it called",
		.unit = UNIT_TENTHS,
		.value = total_value,
		.kinds = KIND(BY_FUNCTION),
		.sets = EVERY_SET,
		.priority = 1,
	},
	{
		.key = "samples",
		.title = "SAMPLES",
		.help = "The number of samples in the function itself",
		.unit = UNIT_COUNT,
		.value = samples_value,
		.kinds = KIND(BY_FUNCTION),
		.sets = EVERY_SET,
		.priority = 3,
	},
	{
		.key = "object",
		.title = "OBJECT",
		.help = "The program or library that holds the function",
		.unit = UNIT_TEXT,
		.text = object_text,
		.width = 16,
		.elastic = true,
		.kinds = KIND(BY_FUNCTION),
		.sets = EVERY_SET,
		.priority = 2,
		.ascending = true,
	},
};

const size_t fixed_column_count = ARRAY_SIZE(fixed_columns);
