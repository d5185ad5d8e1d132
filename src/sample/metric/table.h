/*
 * The one table of what is derived from counts: each metric's names, and its formula on each CPU
 * family. It makes columns, history and comparisons, and tells the backend which events to count.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum unit {
	UNIT_NAME,  /* the row's label */
	UNIT_TEXT,  /* from a column's `text`; its `value` orders it, if there is one */
	UNIT_TREND, /* drawn from history, on the screen only */
	UNIT_TENTHS,
	UNIT_HUNDREDTHS,
	UNIT_CPUS,  /* hundredths, or thousandths where it has them */
	UNIT_COUNT, /* scaled by thousands */
	UNIT_BYTES,
	UNIT_NS,
	UNIT_WHOLE, /* never scaled, and never shown as a change */
};

enum column_set {
	SET_COUNTERS,
	SET_SCHEDULING,
	SET_RESOURCES,
	SET_CACHES,
	SET_PIPELINE,
	SET_TIME,
	SET_COUNT
};

#define IN_SET(set) (1U << (set))
#define EVERY_SET (IN_SET(SET_COUNT) - 1)

/* The table's first rows, which history keeps. The others are known by their keys. */
enum metric_id {
	METRIC_CPU_PCT,
	METRIC_IPC,
	METRIC_MISS_PCT,
	METRIC_MPKI,
	/* Those above are the headline metrics: JSON, CSV, diff and the header always have them. */
	METRIC_GHZ,
	METRIC_SWITCHES_PER_S,
	METRIC_MISSES_PER_S,
	HISTORY_METRICS,
	HEADLINE_METRICS = METRIC_GHZ,
};

enum {
	METRIC_FORMULAS = 12
};

struct metric_formula {
	/*
	 * A pattern for fnmatch(3) of the CPU families that it is right for. Its events are then
	 * counted while it is asked for. NULL is for any CPU, and takes the listed events by name.
	 */
	const char *families;
	const char *text;
};

struct metric {
	const char *key;   /* for options, JSON and CSV; NULL if it is no column */
	const char *alias; /* also accepted when typed */
	const char *title, *help;
	enum unit unit;
	unsigned int sets;
	int priority;  /* a narrow screen drops the highest first */
	int graph;     /* its place among the detail pane's graphs, from 1; history must keep it */
	bool is_share; /* of a whole, so that it is kept within 0 to 100 */
	struct metric_formula formulas[METRIC_FORMULAS]; /* the first that fits is used */
};

extern const struct metric metric_table[];
extern const size_t metric_table_size;

/* NULL if that family, which may be NULL, has none. */
const struct metric_formula *metric_formula_for(const struct metric *metric, const char *family);
