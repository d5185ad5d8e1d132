#include "model/display.h"

#include "model/lookup.h"
#include "model/views/view.h"

static const struct node *find_root(struct model *model, const char *typed, struct error *error)
{
	const struct node *held = tree_find(&model->tree, model->held);
	struct error ignored;

	if (!held)
		return lookup_cgroup(model, typed, error);
	if (!held->removed)
		return held;
	struct rollup *rollup = rollup_latest(model);
	const bool ran = rollup_total(rollup, held);

	rollup_free(rollup);
	return ran ? held : lookup_cgroup(model, typed, &ignored) ?: held;
}

int display_update(struct display *display, struct model *model,
		   const struct display_options *options, struct error *error)
{
	const struct catalog *catalog = &model->catalog;

	display->columns.len = display->required.len = 0;
	display->breakdowns = options->breakdowns;
	display->columns_added = options->columns_added;
	display->usual_columns = options->usual_columns;
	display->query = (struct query){ .filter = options->filter,
					 .reverse = options->reverse,
					 .self = options->self,
					 .top = options->top,
					 .flat = options->flat,
					 .all = options->all,
					 .depth = options->depth };
	if (catalog_pick(catalog, options->columns ?: "", &display->columns, error) ||
	    catalog_pick(catalog, options->require ?: "", &display->required, error))
		return -1;
	if (options->sort) {
		display->query.sort = catalog_find(catalog, options->sort, error);
		if (!display->query.sort)
			return -1;
	}
	display->query.root = find_root(model, options->cgroup, error);
	if (!display->query.root)
		return -1;
	model->held = display->query.root->id;
	return 0;
}

void display_clear(struct display *display)
{
	vec_free(&display->columns);
	vec_free(&display->required);
}

static bool is_measured(const struct column *column, const struct model *model)
{
	const struct sample *sample = &vec_last(&model->intervals)->sample;
	const uint32_t stats = sample_stats(sample);

	if (column->details)
		return sample->details & column->details;
	if (!column->of_metric)
		return !(column->stats & ~stats);
	struct rollup *rollup = rollup_latest(model);
	const struct metric_input busy = rollup_input(rollup, &rollup->busy);
	const bool absent = metric_absent(&busy, column->metric);

	rollup_free(rollup);
	return !absent;
}

int display_check(const struct display *display, const struct model *model, bool demanded,
		  struct error *error)
{
	const struct sample *sample = &vec_last(&model->intervals)->sample;

	vec_each(required, &display->required) {
		const struct column *column = *required;

		if (column_counted(column, model) && (!demanded || is_measured(column, model)))
			continue;
		const char *why = sample_warning_with(sample, column->details ? WARNING_NO_WAITS
									      : WARNING_NO_EVENTS);

		if (column->stats && !column->details)
			why = "no cgroup has its file";
		else if (!why)
			why = column->details ? "it needs the bpf backend"
					      : "its events are not counted";
		error_set(error, "%s cannot be measured here (%s); see `cgperf doctor`",
			  column->key, why);
		error->status = STATUS_UNMET;
		return -1;
	}
	return 0;
}

column_list display_metrics(const struct display *display, const struct model *model)
{
	column_list metrics = { 0 };

	for (int id = 0; id < HEADLINE_METRICS; id++)
		catalog_pick(&model->catalog, metric_table[id].key, &metrics, NULL);
	vec_each(column, &display->columns)
		if (!column_listed(&metrics, *column))
			vec_push(&metrics, *column);
	return metrics;
}

void demand_column(struct demand *demand, const struct model *model, const struct column *column)
{
	if (!column)
		return;
	demand->details |= column->details;
	demand->stats |= column->stats;
	if (column->of_metric)
		demand->groups |= metric_groups(model->metrics, column->metric);
}

void demand_candidates(struct demand *demand, const struct rollup *rollup,
		       const struct query *query)
{
	struct query every = *query;
	struct table table = { 0 };

	every.by = BY_CGROUP;
	every.all = true;
	every.top = 0;
	every.sort = NULL;
	every.baseline = NULL;
	/* Throttling may come from the CPU limits of the cgroups above and below, shown or not. */
	if (demand->stats & STAT_BIT(STAT_THROTTLED_NS)) {
		every = (struct query){ .root = query->root,
					.all = true,
					.depth = DEPTH_UNLIMITED };
		for (const struct node *above = query->root->parent; above; above = above->parent)
			vec_push(&demand->stat_cgroups, above->id);
	}
	table_build(&table, rollup, &every);
	vec_push(&demand->stat_cgroups, query->root->id);
	vec_each(row, &table.rows)
		if (row->node != query->root && !row->node->removed)
			vec_push(&demand->stat_cgroups, row->id);
	table_clear(&table);
}

void display_demand(const struct display *display, const struct model *model, struct demand *demand)
{
	column_list fields = { 0 };

	demand->details = display->usual_columns ? DETAIL_BUDGET : 0;
	demand->stats = demand->groups = 0;
	demand->stat_cgroups.len = 0;
	demand->detail_root = display->query.root->id;
	for (int by = 0; by < VIEW_COUNT; by++) {
		if (!(display->breakdowns & KIND(by)))
			continue;
		demand->details |= view_details(by, &display->query);
		catalog_pick(&model->catalog, views[by]->added_fields ?: "", &fields, NULL);
		if (views[by]->verdict)
			demand_column(demand, model,
				      catalog_find(&model->catalog, "verdict", NULL));
	}
	vec_each(column, &fields)
		demand_column(demand, model, *column);
	vec_free(&fields);
	demand_column(demand, model, display->query.sort);
	vec_each(column, &display->columns)
		demand_column(demand, model, *column);
	vec_each(column, &display->required)
		demand_column(demand, model, *column);
	if (!demand->stats)
		return;
	struct rollup *rollup = rollup_latest(model);

	demand_candidates(demand, rollup, &display->query);
	rollup_free(rollup);
}
