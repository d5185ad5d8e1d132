/* One line of any table: what the columns take their values from. */
#pragma once

#include "model/views/registry.h"
#include "sample/cgroup/tree.h"
#include "sample/metric/metrics.h"

/* In a view with a trend of its own, `own` has at this index the PART_BIT()s that it is of. */
enum {
	TREND_PARTS
};

struct row {
	const struct rollup *rollup;
	const struct node *node; /* the cgroup that it is, or is in; NULL for a baseline's row */
	enum breakdown kind;
	bool self;   /* a cgroup's figures leave out those below it */
	uint64_t id; /* its identity among its table's rows: a cgroup id, a thread key, a CPU */
	const char *label; /* untrusted */
	struct metric_input input;
	const struct budget *budget; /* a process's or a thread's; NULL if it was not measured */
	union {
		struct {
			uint32_t level;	 /* of indentation */
			uint64_t guides; /* bit N: the row at level N on the way here has more
					    siblings */
			bool foldable, unfolded;
			bool matches; /* the filter, rather than being on the way to a match */
		} tree;
		/* What a view keeps for its own columns, at indices that its file names. */
		union {
			uint64_t count;
			double real;
			const char *text;
			const void *data;
		} own[4];
	};
	int section;	 /* rows are sorted only within one */
	double rank;	 /* the sort column's value */
	uint64_t weight; /* of rows that rank the same, the greater comes first */
};
