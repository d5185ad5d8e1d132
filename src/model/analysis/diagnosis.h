/* Why a cgroup is slow, judged from one rollup and the history before it. */
#pragma once

#include "model/rollup.h"

/* From the least to the most in need of attention: the verdict column sorts in this order. */
enum verdict {
	VERDICT_UNKNOWN,
	VERDICT_NONE,
	VERDICT_SELF,
	VERDICT_STEAL,
	VERDICT_THROTTLED,
	VERDICT_CACHE_NEIGHBOUR,
	VERDICT_CPU_NEIGHBOUR,
	VERDICT_COUNT,
};

extern const char *const verdict_names[VERDICT_COUNT];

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
	char evidence[384];		  /* one plain sentence, which quotes untrusted names */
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
