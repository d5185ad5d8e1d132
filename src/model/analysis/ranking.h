/* The cgroups of a subtree that lose most time, and those that cost others most. */
#pragma once

#include "model/analysis/cause.h"

typedef VEC(struct cause) cause_list;

/* The time that others lost to one cgroup, in the rollup's interval. */
struct cost {
	struct culprit culprit;	 /* only its node and `self` */
	double wait_ns;		 /* for a CPU that it held: measured */
	double io_ns, memory_ns; /* its share of their stalls: apportioned */
};

typedef VEC(struct cost) cost_list;

/* Each is judged by its own threads, and has something wrong. Worst first. */
cause_list ranking_victims(const struct rollup *rollup, const struct node *root, bool thorough);
/* Costliest first, leaving out what is slight. */
cost_list ranking_costs(const struct rollup *rollup, const struct node *root,
			const cause_list *victims);
