/* What the command line asks to see, and what that means for a given model. */
#pragma once

#include "model/table.h"
#include "sample/source.h"

/* As typed. A NULL string was not given. */
struct view_options {
	const char *cgroup, *filter, *sort, *columns, *require;
	uint32_t breakdowns; /* KIND()s, from --by */
	bool reverse, flat, self, all;
	uint32_t depth;
	size_t top;
};

/* It points into the model: call view_update() after each sample. All zeros at first. */
struct view {
	struct query query; /* of cgroups */
	uint32_t breakdowns;
	column_list columns; /* from -c; empty for the usual ones */
	column_list required;
};

/*
 * Looks up the names in `options`. Once found, the root is kept even if it is removed, until a
 * cgroup of the same name takes its place.
 */
int view_update(struct view *view, struct model *model, const struct view_options *options,
		struct error *error);
void view_clear(struct view *view);
/*
 * Fails with STATUS_UNMET if the setup cannot measure a required column or, with `demanded`, if
 * the newest frame did not, though the view's demand was in force.
 */
int view_check(const struct view *view, const struct model *model, bool demanded,
	       struct error *error);
/* Replaces `demand` with what the view needs, but for stack_event, patient and last. */
void view_demand(const struct view *view, const struct model *model, struct demand *demand);
/* The four metrics that scripts always get, then those of -c. The caller frees the list. */
column_list view_metrics(const struct view *view, const struct model *model);
/* Adds the details, gauges and groups that a column needs. It may be NULL. */
void demand_column(struct demand *demand, const struct model *model, const struct column *column);
/* Lists in `demand` every cgroup that the query could show, whether or not it runs. */
void demand_candidates(struct demand *demand, const struct scene *scene, const struct query *query);
