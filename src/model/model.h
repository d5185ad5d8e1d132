/*
 * What a consumer knows: the tree, and the recent samples in bounded memory. The model does no I/O
 * and reads no clock. Its stamps are the sum of the intervals that it has seen.
 *
 * When history outgrows its budget, the oldest intervals are added together, so that it keeps its
 * length and loses resolution; only after that is it shortened.
 */
#pragma once

#include "model/columns/columns.h"
#include "model/spent.h"
#include "sample/cgroup/tree.h"

#define MODEL_HISTORY_NS (310 * UINT64_C(1000000000))

/* A removed cgroup stays in view for this many intervals. */
enum {
	REMOVED_INTERVALS = 3
};

/* What is kept of each subtree in each interval. */
struct point {
	uint64_t cgroup;
	uint64_t domains;
	float values[HISTORY_METRICS];
	struct spent spent;
};

struct interval {
	struct sample sample;	  /* without its changes */
	uint64_t stamp;		  /* of its end */
	uint64_t removed_since;	  /* cgroups removed at or after this stamp are still shown */
	VEC(struct point) points; /* by cgroup; empty where no history is kept */
	bool summary; /* it is the sum of the intervals just before it, and not a later time */
	bool has_oom_kills;
};

/* All zeros, but for keep_ns, is an empty model. */
struct model {
	uint64_t keep_ns;    /* how much history; 0 keeps the latest interval alone */
	uint64_t held;	     /* a cgroup that is never forgotten, even once removed; or 0 */
	uint64_t held_stamp; /* of an interval that is never dropped or added to; or 0 */
	bool has_budgets;    /* some sample had them, or they are expected */
	struct tree tree;
	struct env *env;
	struct metrics *metrics;
	struct catalog catalog;
	VEC(struct interval) intervals; /* oldest first; never empty once a sample has been added */
	uint64_t stamps[REMOVED_INTERVALS]; /* of the latest samples, newest first */
};

/* Leaves it empty, with the same keep_ns. */
void model_clear(struct model *model);
/* Whether the sample is of the same boot, tree and events as the model. */
bool model_continues(const struct model *model, const struct sample *sample);
/* Copies the sample as the newest interval. One that does not continue it empties it first. */
void model_add(struct model *model, const struct sample *sample);
/* The same, for the sum of the latest intervals. Nothing may be added after it. */
void model_add_summary(struct model *model, const struct sample *sum);
/* Takes only the sample's env and changes to the tree. */
void model_add_tree(struct model *model, const struct sample *sample);
/* The index of the first interval that ends at or after `stamp`, or else of the last. */
size_t model_interval_at(const struct model *model, uint64_t stamp);
/*
 * A figure in one interval, of `node`'s subtree, of `node` alone or, if it is NULL, of all that was
 * not idle. NaN if it was not measured.
 */
double model_series(const struct model *model, size_t index, const struct node *node, bool self,
		    enum metric_id metric);
/* Of `node`'s subtree in one interval. NULL if nothing ran there, or no history is kept. */
const struct point *model_point(const struct model *model, size_t index, const struct node *node);
/* The cache domains in which it ran in that interval, as in struct counts. */
uint64_t model_domains(const struct model *model, size_t index, const struct node *node, bool self);
/*
 * Whether it ran on a single type of core in both intervals, and the same one. Only then does a
 * change in its ratios say anything of the cgroup.
 */
bool model_same_cores(const struct model *model, size_t one, size_t other, const struct node *node,
		      bool self);
