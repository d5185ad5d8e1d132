/* The call stacks of a baseline, found as its counts are: by path, or else by workload. */
#pragma once

#include "model/profile/profile.h"

struct baseline_stacks {
	struct sample sample; /* the sum of the intervals that had stacks */
	char *root;	      /* the path of the subtree that was sampled */
	struct idmap by_path, by_workload;
};

/* Fills an empty one from the `span_ns` that end with the rollup. It keeps nothing of the model. */
void baseline_stacks_fill(struct baseline_stacks *kept, const struct rollup *rollup,
			  uint64_t span_ns);
void baseline_stacks_clear(struct baseline_stacks *kept);
/* Fills an empty profile, unless what the query covers was not sampled then, with that event. */
void baseline_stacks_find(const struct baseline_stacks *kept, struct profile *profile,
			  const char *event, const struct query *query);
