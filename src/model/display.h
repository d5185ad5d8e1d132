/* What the command line asks to see, and what that means for a given model. */
#pragma once

#include "model/table.h"
#include "sample/source/source.h"

/* As typed. A NULL string was not given. */
struct display_options {
	const char *cgroup, *filter, *sort, *columns, *require;
	uint32_t breakdowns; /* KIND()s, from --by */
	bool reverse, flat, self, all;
	bool columns_added; /* `columns` go beside the usual ones, not in their place */
	bool usual_columns; /* they are shown, and have lost time among them */
	uint32_t depth;
	size_t top;
};

/* What `cgperf why` gives beside, or in text in place of, the tree. */
enum why_form {
	WHY_NONE,
	WHY_CGROUP,
	WHY_RANKINGS
};

/* It points into the model: call display_update() after each sample. All zeros at first. */
struct display {
	struct query query; /* of cgroups */
	uint32_t breakdowns;
	column_list columns; /* from -c; empty for the usual ones */
	column_list required;
	bool columns_added, usual_columns;
	enum why_form why;
};

/*
 * Looks up the names in `options`. Once found, the root is kept even if it is removed, until a
 * cgroup of the same name takes its place.
 */
int display_update(struct display *display, struct model *model,
		   const struct display_options *options, struct error *error);
void display_clear(struct display *display);
/*
 * Fails with STATUS_UNMET if the env cannot measure a required column or, with `demanded`, if
 * the newest interval did not, though the display's demand was in force.
 */
int display_check(const struct display *display, const struct model *model, bool demanded,
		  struct error *error);
/* Replaces `demand` with what the display needs, but for stack_event, patient and last. */
void display_demand(const struct display *display, const struct model *model,
		    struct demand *demand);
/* The four metrics that scripts always get, then those of -c. The caller frees the list. */
column_list display_metrics(const struct display *display, const struct model *model);
/* Adds the details, stats and groups that a column needs. It may be NULL. */
void demand_column(struct demand *demand, const struct model *model, const struct column *column);
/* Lists in `demand` every cgroup that the query could show, whether or not it runs. */
void demand_candidates(struct demand *demand, const struct rollup *rollup,
		       const struct query *query);
