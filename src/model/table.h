/* The rows that a query selects from a rollup, in order. They last as long as the rollup does. */
#pragma once

#include "model/rollup.h"

struct baseline;

#define DEPTH_UNLIMITED UINT32_MAX

struct query {
	enum breakdown by;
	const struct node *root;
	const char *filter;	   /* NULL or empty for none */
	const struct column *sort; /* NULL, or one that these rows lack, for their usual order */
	bool reverse;
	bool self;  /* cgroups show their own figures; a breakdown leaves out the cgroups below */
	size_t top; /* at most this many rows; 0 for all */
	const struct baseline *baseline; /* figures are changes against it */
	/* Cgroups: */
	bool flat, all;		      /* the second is also for processes */
	uint32_t depth;		      /* levels below the root */
	const struct idmap *unfolded; /* NULL unfolds everything */
	const struct node *pinned;    /* listed even when it is idle */
	/* Threads, functions and stacks: */
	uint32_t pid; /* only this process's; 0 for all */
	/* Functions and stacks: */
	uint32_t tid;	/* only this thread's; 0 for all */
	uint64_t focus; /* the function whose callers are listed, or the call zoomed to; or 0 */
	int width;	/* of the flame graph, which leaves out what is too narrow; 0 for all */
	/* Those and time: */
	uint64_t span_ns; /* earlier intervals count too; for stacks, up to this long in all */
};

struct table {
	VEC(struct row) rows;
	const struct column *sort;	/* the one that was used */
	const char *usual_columns;	/* their keys; NULL for those of the set */
	size_t first_cursor;		/* the row that the screen's cursor starts on */
	bool measured;			/* the sample has the detail that these rows come from */
	bool unmatched;			/* no cgroup passes the filter */
	uint64_t span_ns, lost_samples; /* of what the rows are made from */
	const char *banner,
		*summary;      /* a line above the rows on the screen, and in text; or NULL */
	int verdict;	       /* of a view that explains; its banner is the evidence */
	const char *footnote;  /* a line below them, or NULL */
	struct sample storage; /* sums that the rows point to */
	VEC(char *) strings;
};

/* The query for what --by lists beside one cgroup of `cgroups`. */
struct query table_breakdown(const struct query *cgroups, enum breakdown by,
			     const struct node *node);
/* Allocated, or NULL if it is empty. A path loses its mount point and a slash at its end. */
char *table_clean_filter(const char *typed, const char *mount);
/* Whether a breakdown takes in what ran in `node`, which may be NULL. */
bool table_covers(const struct query *query, const struct node *node);
/* Replaces the table's rows. All zeros is an empty table. */
void table_build(struct table *table, const struct rollup *rollup, const struct query *query);
void table_clear(struct table *table);
struct row table_cgroup_row(const struct rollup *rollup, const struct node *node, bool self);
/* A column's value in a row, as the query wants it shown. */
double table_value(const struct query *query, const struct column *column, const struct row *row);
