/* What the views of functions and of stacks share: their rows, columns and headings. */
#pragma once

#include "model/profile/profile.h"
#include "model/views/view.h"

#define PROFILE_KINDS (KIND(BY_FUNCTION) | KIND(BY_STACK))
#define PROFILE_COLUMNS "self_pct,total_pct,samples,object"

/* Each is NaN where it was not measured. */
struct profile_figures {
	double self_pct, total_pct, self_per_s, total_per_s, self_ms;
};

struct profile_row {
	uint64_t id;		   /* what a query's `focus` takes */
	const char *name, *object; /* untrusted; a thread's name has no object */
	uint64_t self;
	struct profile_figures sides[SIDE_COUNT];
	double growth; /* see profile_growth() */
	/* In a flame graph: */
	uint32_t level;
	int x, end;
	bool matches;
};

extern const struct column profile_columns[];

/* Fills both sides for a view, and gives the table its headings and usual columns. */
void profile_table_begin(struct table *table, struct profile sides[SIDE_COUNT],
			 const struct rollup *rollup, const struct query *query);
/* Appends a row like `model`, which has a rollup, a node and a kind. */
struct profile_row *profile_table_add(struct table *table, const struct row *model,
				      const struct profile sides[SIDE_COUNT],
				      const struct stack_count *count);
/* Appends a row for each function on either side. */
void profile_table_functions(struct table *table, const struct row *model,
			     const struct profile sides[SIDE_COUNT]);

const struct profile_row *profile_row(const struct row *row);
/* The same row, whose columns give the figures of the side before. */
struct row profile_row_before(const struct row *row);
void profile_row_write(struct field_writer *out, const struct row *row);
