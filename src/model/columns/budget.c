/* The columns that are made from the time budget, of cgroups, processes and threads. */
#include <math.h>

#include "model/analysis/cause.h"

#define OF_THREADS (KIND(BY_CGROUP) | KIND(BY_PROCESS) | KIND(BY_COMMAND) | KIND(BY_THREAD))

/* False if it was not measured. Without `with_sleep`, its sleep may be too short. */
static bool get_budget(const struct row *row, bool with_sleep, struct budget *budget)
{
	if (row->kind != BY_CGROUP || row->budget) {
		if (row->budget)
			*budget = *row->budget;
		return row->budget;
	}
	if (!row->node || !rollup_details(row->rollup, row->node, DETAIL_BUDGET) ||
	    !row->input.interval_ns)
		return false;
	*budget = with_sleep ? rollup_budget(row->rollup, row->node, row->self)
			     : rollup_awake_budget(row->rollup, row->node, row->self);
	return true;
}

static double part_pct(const struct row *row, enum budget_part part)
{
	const struct sample *sample = row->rollup->sample;
	struct budget budget;

	if ((sample->unmeasured_parts & PART_BIT(part)) ||
	    !get_budget(row, part == PART_SLEEP, &budget))
		return NAN;
	return 100 * (double)budget.ns[part] / (double)sample->interval_ns;
}

#define PART_VALUE(id, name)                          \
	static double id##_pct(const struct row *row) \
	{                                             \
		return part_pct(row, id);             \
	}
BUDGET_PARTS(PART_VALUE)

static double lost_pct(const struct row *row)
{
	struct budget budget;

	if (!get_budget(row, false, &budget))
		return NAN;
	const struct spent spent = spent_of(&budget);

	return spent_pct(&spent, LOST_PARTS, row->rollup->sample->interval_ns);
}

static double wait_max_ns(const struct row *row)
{
	struct budget budget;

	return get_budget(row, false, &budget) && budget.wait_max_ns ? (double)budget.wait_max_ns
								     : NAN;
}

static double wait_p99_ns(const struct row *row)
{
	struct budget budget;

	if (!get_budget(row, false, &budget) || !budget_wait_count(&budget))
		return NAN;
	return (double)budget_wait_quantile_ns(&budget, 0.99);
}

static double caused_wait_pct(const struct row *row)
{
	if (!row->node || !rollup_details(row->rollup, row->node, DETAIL_WAITS))
		return NAN;
	return 100 * (double)rollup_caused_wait_ns(row->rollup, row->node, row->self) /
	       (double)row->rollup->sample->interval_ns;
}

/* A task has no history, so it has only the largest of its losses that matters. */
static const char *cause_text(const struct row *row)
{
	struct budget budget;

	if (!get_budget(row, false, &budget))
		return NULL;
	if (row->kind == BY_CGROUP) {
		const struct cause cause = cause_find(row->rollup, row->node, row->self, false);

		return cause_label(&cause);
	}
	const struct spent spent = spent_of(&budget);

	if (budget.frozen_ns)
		return verdict_names[VERDICT_FROZEN];
	return cause_part_label(spent_worst(&spent, row->rollup->sample->interval_ns, 1));
}

/* Those that have a cause, by the time that they lost. */
static double cause_rank(const struct row *row)
{
	const bool idle =
		row->kind == BY_CGROUP && row->node && !rollup_total(row->rollup, row->node);
	const char *text = idle ? NULL : cause_text(row);
	struct budget budget;

	if (!text || !*text || !get_budget(row, false, &budget))
		return NAN;
	const struct spent spent = spent_of(&budget);

	return spent_ns(&spent, LOST_PARTS | PART_BIT(PART_BLOCKED)) + (double)budget.frozen_ns;
}

#define PART_COLUMN(part, name, heading, rank, text)                                           \
	{                                                                                      \
		.key = name, .title = heading, .help = text ", as a percentage of one thread", \
		.unit = UNIT_TENTHS, .value = part##_pct, .kinds = OF_THREADS,                 \
		.sets = IN_SET(SET_TIME), .priority = rank, .details = DETAIL_BUDGET,          \
	}

/* In the order in which tables show them. */
const struct column budget_columns[] = {
	PART_COLUMN(PART_USER, "user_pct", "USER%", 6, "Time running in user mode"),
	PART_COLUMN(PART_KERNEL, "kernel_pct", "KERNEL%", 6, "Time running in the kernel"),
	PART_COLUMN(PART_INTERRUPT, "interrupt_pct", "IRQ%", 4, "Time taken by interrupts"),
	PART_COLUMN(PART_STEAL, "steal_pct", "STEAL%", 5, "Time taken by a hypervisor"),
	PART_COLUMN(PART_QUEUED_SELF, "queued_self_pct", "QSELF%", 3,
		    "Time queued behind its own cgroup"),
	PART_COLUMN(PART_QUEUED_OTHERS, "queued_others_pct", "QOTHER%", 2,
		    "Time queued behind others"),
	/* throttled_pct is older than the budget, and is cpu.stat's figure for its own limit. */
	PART_COLUMN(PART_THROTTLED, "throttled_wait_pct", "QUOTA%", 2,
		    "Time stopped by any CPU limit"),
	PART_COLUMN(PART_MEMORY, "memory_pct", "RECLAIM%", 2, "Time stalled for memory"),
	PART_COLUMN(PART_IO, "io_pct", "IOWAIT%", 2, "Time waiting for I/O"),
	PART_COLUMN(PART_LOCK, "lock_pct", "LOCK%", 4, "Time waiting for kernel locks"),
	PART_COLUMN(PART_SLEEP, "sleep_pct", "SLEEP%", 7, "Time asleep"),
	{
		.key = "wait_max_ns",
		.alias = "wait_max",
		.title = "MAXWAIT",
		.help = "The longest single wait for a CPU",
		.unit = UNIT_NS,
		.value = wait_max_ns,
		.kinds = OF_THREADS,
		.sets = IN_SET(SET_SCHEDULING),
		.priority = 5,
		.details = DETAIL_BUDGET,
	},
	{
		.key = "wait_p99_ns",
		.alias = "wait_p99",
		.title = "P99WAIT",
		.help = "The 99th percentile of its waits for a CPU, to within a factor of two",
		.unit = UNIT_NS,
		.value = wait_p99_ns,
		.kinds = OF_THREADS,
		.sets = IN_SET(SET_SCHEDULING),
		.priority = 7,
		.details = DETAIL_BUDGET,
	},
	{
		.key = "caused_wait_pct",
		.alias = "caused_wait",
		.title = "CAUSED%",
		.help = "Time that other cgroups waited for a CPU that it held, as a percentage of one",
		.unit = UNIT_TENTHS,
		.value = caused_wait_pct,
		.sets = IN_SET(SET_SCHEDULING),
		.priority = 5,
		.details = DETAIL_BUDGET,
	},
	{
		.key = "lost_pct",
		.alias = "lost",
		.title = "LOST%",
		.help = "The share of its running and stalled time that it lost",
		.unit = UNIT_TENTHS,
		.value = lost_pct,
		.width = 5,
		.kinds = OF_THREADS,
		.sets = IN_SET(SET_COUNTERS) | IN_SET(SET_TIME),
		.priority = 1,
		.details = DETAIL_BUDGET,
	},
	{
		.key = "cause",
		.title = "BECAUSE",
		.help = "What cost it most time, if that matters: a limit, a resource or a neighbour",
		.unit = UNIT_TEXT,
		.value = cause_rank,
		.text = cause_text,
		.width = 13,
		.elastic = true,
		.kinds = OF_THREADS,
		.sets = IN_SET(SET_COUNTERS),
		.priority = 1,
		.details = DETAIL_BUDGET,
	},
	{ 0 },
};
