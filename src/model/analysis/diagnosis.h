/*
 * A cgroup's neighbours in one interval, and its verdict. That is its cause where there is a
 * budget. Older recordings have only waits and throttling, and are judged here from those.
 */
#pragma once

#include "model/analysis/cause.h"

/* Another cgroup that was in the way; never the victim, nor one inside it. */
struct neighbour {
	const struct node *node;
	uint64_t wait_ns, preemptions; /* of the victim's */
	double score;		       /* as a cache suspect; NaN if it was not scored */
};

struct diagnosis {
	enum verdict verdict;
	uint64_t wait_ns;		  /* in all */
	uint64_t own_wait_ns;		  /* of that, behind the victim's own tasks */
	char evidence[640];		  /* one plain sentence, which quotes untrusted names */
	VEC(struct neighbour) neighbours; /* worst first */
};

/* The victim is `node`'s subtree, or with `self` its own tasks. Clear the result afterwards. */
void diagnosis_make(const struct rollup *rollup, const struct node *node, bool self,
		    struct diagnosis *diagnosis);
void diagnosis_clear(struct diagnosis *diagnosis);
/* The verdict alone. Cheap enough for every row of a sorted table. */
enum verdict diagnosis_verdict(const struct rollup *rollup, const struct node *node, bool self);

/* The CPU limit that cost a cgroup most: its own, one above it or one inside it. */
struct throttling {
	const struct node *limiter;
	double pct; /* of one CPU; NaN if no limit's file was read */
};

struct throttling diagnosis_throttling(const struct rollup *rollup, const struct node *node,
				       bool self);

/* A lasting departure from a cgroup's own history. */
struct anomaly {
	enum {
		ANOMALY_NONE,
		ANOMALY_IPC_DROP,
		ANOMALY_MISS_JUMP
	} kind;
	double change_pct; /* negative for a drop */
	uint64_t since_ns; /* since the epoch */
};

struct anomaly anomaly_find(const struct rollup *rollup, const struct node *node, bool self);
