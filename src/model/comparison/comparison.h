/*
 * Two rollups, each the sum of a span, side by side.
 *
 * - A side has the cgroups that ran in its span or existed at its end.
 * - They are matched by path. Those left over are matched by workload, replicas added up.
 * - Each cgroup is in one pair, and no pair holds both a cgroup and one below it.
 */
#pragma once

#include "model/display.h"

enum side {
	SIDE_BEFORE,
	SIDE_AFTER,
	SIDE_COUNT
};

enum outcome {
	OUTCOME_PATH,
	OUTCOME_WORKLOAD,
	OUTCOME_APPEARED,
	OUTCOME_VANISHED,
	OUTCOME_UNRECORDED, /* the other side's recording does not cover that path */
	OUTCOME_COUNT,
};

enum measure {
	MEASURE_CPU_PCT = METRIC_CPU_PCT,
	MEASURE_IPC = METRIC_IPC,
	MEASURE_MISS_PCT = METRIC_MISS_PCT,
	MEASURE_MPKI = METRIC_MPKI,
	MEASURE_FAULTS_PER_S,
	MEASURE_SWITCHES_PER_S,
	MEASURE_COUNT
};

/* The rest stand in for the counters' measures, in text, where there are none. */
enum {
	MAIN_MEASURE_COUNT = MEASURE_MPKI + 1
};

extern const char *const side_names[SIDE_COUNT], *const outcome_names[OUTCOME_COUNT],
							 *const measure_keys[MAIN_MEASURE_COUNT];

struct pair_side {
	VEC(const struct node *) nodes; /* empty if that side has none */
	struct counts counts;
	bool blind;		      /* some of them were counted in an ancestor */
	double values[MEASURE_COUNT]; /* NaN where not measured */
};

struct pair {
	enum outcome outcome;
	size_t rank; /* of its first path among those of both sides, parents first and then by name
		      */
	struct pair_side sides[SIDE_COUNT];
	double changes[MEASURE_COUNT]; /* after less before; NaN unless both measured the same thing
					*/
};

struct comparison {
	const struct rollup *rollups[SIDE_COUNT];
	bool self;
	VEC(struct pair) pairs; /* the greatest change in CPU use first, up or down */
	struct sample notes;	/* only its warnings: why the sides may not compare */
};

/* Of `display` it takes filter, depth, self, top and reverse. It lasts as long as the rollups. */
void comparison_make(struct comparison *comparison, const struct rollup *before,
		     const struct rollup *after, const struct display_options *display);
void comparison_clear(struct comparison *comparison);
struct metric_input comparison_input(const struct comparison *comparison, const struct pair *pair,
				     enum side side);
/* These three are allocated, and untrusted. The path is NULL under OUTCOME_WORKLOAD. */
char *comparison_path(const struct pair *pair);
/* NULL if it has none. */
char *comparison_workload(const struct pair *pair);
/* What was matched as a workload goes by that, and the rest by the human name or else the path. */
char *comparison_name(const struct pair *pair);

/* For comparison_make(): fills `pairs`, in no order and without their values. */
void comparison_match(struct comparison *comparison, uint32_t depth);
/* A cgroup inside a replica goes by that workload and its own path in there. Allocated. */
char *comparison_workload_key(const struct node *node);
