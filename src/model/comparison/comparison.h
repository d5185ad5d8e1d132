/*
 * Two rollups, each the sum of a span, side by side: their cgroups, or their functions.
 *
 * - A side has the cgroups that ran in its span or existed at its end.
 * - They are matched by path. Those left over are matched by workload, replicas added up.
 * - Each cgroup is in one pair, and no pair holds both a cgroup and one below it.
 */
#pragma once

#include "model/display.h"
#include "model/profile/profile.h"

enum outcome {
	OUTCOME_PATH,
	OUTCOME_WORKLOAD,
	OUTCOME_APPEARED,
	OUTCOME_VANISHED,
	OUTCOME_UNRECORDED, /* the other side's recording does not cover that path */
	OUTCOME_COUNT,
};

extern const char *const side_names[SIDE_COUNT];
extern const char *const outcome_names[OUTCOME_COUNT];

/* A column, as each side's catalog has it. A side that lacks its event has NULL. */
struct measure {
	const struct column *column; /* either of the two */
	const struct column *sides[SIDE_COUNT];
	bool alike; /* both counted the same thing for it */
};

typedef VEC(struct measure) measure_list;

struct pair_side {
	VEC(const struct node *) nodes; /* empty if that side has none */
	struct counts counts;
	struct budget budget; /* zeros if that side has none */
	bool blind;	      /* some of them were counted in an ancestor */
};

struct pair {
	enum outcome outcome;
	/* Of its first path among those of both sides, parents first and then by name. */
	size_t rank;
	struct pair_side sides[SIDE_COUNT];
	const struct row *function; /* if that is what it is; it then has no cgroups */
	double order;		    /* the size of its change in the sort column */
};

struct comparison {
	const struct rollup *rollups[SIDE_COUNT];
	enum breakdown by; /* BY_CGROUP or BY_FUNCTION */
	bool self;
	bool budgets;		     /* --by time: the measures are the budget's parts */
	const char *filter, *sort;   /* as typed, or NULL */
	node_list roots[SIDE_COUNT]; /* what CGROUP names; both are empty without it */
	measure_list usual, chosen;  /* the second from -c */
	VEC(struct pair) pairs;	     /* the greatest change first, up or down */
	struct profile profiles[SIDE_COUNT];
	struct table functions;
	struct sample notes; /* only its warnings: why the sides may not compare */
};

/* It lasts as long as the rollups. Clear it whether or not this fails. */
int comparison_make(struct comparison *comparison, const struct rollup *before,
		    const struct rollup *after, const struct display_options *display,
		    struct error *error);
void comparison_clear(struct comparison *comparison);
struct metric_input comparison_input(const struct comparison *comparison, const struct pair *pair,
				     enum side side);
/* Appends the columns that `names` lists, but for those that are there already or are no figure. */
int comparison_pick(const struct comparison *comparison, const char *names, measure_list *measures,
		    struct error *error);
/* The usual measures and then the chosen, as scripts get them. The caller frees the list. */
measure_list comparison_measures(const struct comparison *comparison);
/* NaN where it was not measured. */
double comparison_value(const struct comparison *comparison, const struct pair *pair,
			const struct measure *measure, enum side side);
/* After less before; NaN unless both measured alike. */
double comparison_change(const struct comparison *comparison, const struct pair *pair,
			 const struct measure *measure);
/* Whether that side of the pair has a budget. */
bool comparison_has_budget(const struct comparison *comparison, const struct pair *pair,
			   enum side side);
/* These three are allocated, and untrusted. The path is NULL under OUTCOME_WORKLOAD. */
char *comparison_path(const struct pair *pair);
/* NULL if it has none. */
char *comparison_workload(const struct pair *pair);
/* What was matched as a workload goes by that, and the rest by the human name or else the path. */
char *comparison_name(const struct pair *pair);

/* For comparison_make(): */

/* Fills `roots` with what `typed` names on either side, and all that had the same paths. */
int comparison_find_roots(struct comparison *comparison, const char *typed, struct error *error);
/* Whether `node`, which may be NULL, is a root or, unless `self`, below one. */
bool comparison_covers(const struct comparison *comparison, enum side side, const struct node *node,
		       bool self);
/* These two fill `pairs`, in no order and without their counts. */
void comparison_match(struct comparison *comparison, uint32_t depth);
int comparison_match_functions(struct comparison *comparison, struct error *error);
/* A cgroup inside a replica goes by that workload and its own path in there. Allocated. */
char *comparison_workload_key(const struct node *node);
