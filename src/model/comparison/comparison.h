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

/* The headline metrics, then two that stand in for those of the counters where there are none. */
enum {
	MEASURE_FAULTS_PER_S = HEADLINE_METRICS,
	MEASURE_SWITCHES_PER_S,
	MEASURE_COUNT
};

extern const char *const side_names[SIDE_COUNT];
extern const char *const outcome_names[OUTCOME_COUNT];

struct pair_side {
	VEC(const struct node *) nodes; /* empty if that side has none */
	struct counts counts;
	bool blind;		      /* some of them were counted in an ancestor */
	double values[MEASURE_COUNT]; /* NaN where not measured */
};

struct pair {
	enum outcome outcome;
	/* Of its first path among those of both sides, parents first and then by name. */
	size_t rank;
	struct pair_side sides[SIDE_COUNT];
	double changes[MEASURE_COUNT]; /* after less before; NaN unless both measured alike */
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
/* Has the title and unit of one of the measures. */
const struct metric *comparison_measure(int measure);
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
