#include "model/display.h"

#include "model/lookup.h"

static const struct node *find_root(struct model *model, const char *typed, struct error *error)
{
	const struct node *held = tree_find(&model->tree, model->held);
	struct error ignored;

	if (!held)
		return lookup_cgroup(model, typed, error);
	if (!held->removed)
		return held;
	struct scene *scene = scene_latest(model);
	const bool ran = scene_total(scene, held);

	scene_free(scene);
	return ran ? held : lookup_cgroup(model, typed, &ignored) ?: held;
}

int view_update(struct view *view, struct model *model, const struct view_options *options,
		struct error *error)
{
	const struct catalog *catalog = &model->catalog;

	view->columns.len = view->required.len = 0;
	view->breakdowns = options->breakdowns;
	view->query = (struct query){ .filter = options->filter,
				      .reverse = options->reverse,
				      .self = options->self,
				      .top = options->top,
				      .flat = options->flat,
				      .all = options->all,
				      .depth = options->depth };
	if (catalog_pick(catalog, options->columns ?: "", &view->columns, error) ||
	    catalog_pick(catalog, options->require ?: "", &view->required, error))
		return -1;
	if (options->sort) {
		view->query.sort = catalog_find(catalog, options->sort, error);
		if (!view->query.sort)
			return -1;
	}
	view->query.root = find_root(model, options->cgroup, error);
	if (!view->query.root)
		return -1;
	model->held = view->query.root->id;
	return 0;
}

void view_clear(struct view *view)
{
	vec_free(&view->columns);
	vec_free(&view->required);
}

static bool measured(const struct column *column, const struct model *model)
{
	const struct sample *sample = &vec_last(&model->frames)->sample;
	uint32_t gauges = 0;

	vec_each(reading, &sample->readings)
		gauges |= GAUGE_BIT(reading->gauge);
	if (column->details)
		return sample->details & column->details;
	if (!column->of_metric)
		return !(column->gauges & ~gauges);
	struct scene *scene = scene_latest(model);
	const struct figures busy = scene_figures(scene, &scene->busy);
	const bool absent = metric_absent(&busy, column->metric);

	scene_free(scene);
	return !absent;
}

static const char *why_not(const struct column *column, const struct sample *sample)
{
	static const char *const of_waits[] = { "no_waits", "no_privilege", "backend_fallback",
						NULL };
	static const char *const of_events[] = { "no_privilege",     "no_counters",
						 "no_pmu",	     "no_cache_events",
						 "counters_taken",   "counters_reduced",
						 "counter_stuck",    "counters_implausible",
						 "backend_fallback", NULL };

	if (column->gauges && !column->details)
		return "no cgroup has its file";
	for (const char *const *code = column->details ? of_waits : of_events; *code; code++)
		if (sample_warning(sample, *code))
			return sample_warning(sample, *code);
	return column->details ? "it needs the bpf backend" : "its events are not counted";
}

int view_check(const struct view *view, const struct model *model, bool demanded,
	       struct error *error)
{
	const struct sample *sample = &vec_last(&model->frames)->sample;

	vec_each(required, &view->required) {
		const struct column *column = *required;

		if (column_counted(column, model) && (!demanded || measured(column, model)))
			continue;
		error_set(error, "%s cannot be measured here (%s); see `cgperf doctor`",
			  column->key, why_not(column, sample));
		error->status = STATUS_UNMET;
		return -1;
	}
	return 0;
}

column_list view_metrics(const struct view *view, const struct model *model)
{
	column_list metrics = { 0 };

	for (int id = 0; id < HEADLINE_METRICS; id++)
		catalog_pick(&model->catalog, metric_table[id].key, &metrics, NULL);
	vec_each(column, &view->columns)
		if (!column_listed(&metrics, *column))
			vec_push(&metrics, *column);
	return metrics;
}

void demand_column(struct demand *demand, const struct model *model, const struct column *column)
{
	if (!column)
		return;
	demand->details |= column->details;
	demand->gauges |= column->gauges;
	if (column->of_metric)
		demand->groups |= metric_groups(model->metrics, column->metric);
}

void demand_candidates(struct demand *demand, const struct scene *scene, const struct query *query)
{
	struct query every = *query;
	struct sheet sheet = { 0 };

	every.by = BY_CGROUP;
	every.all = true;
	every.top = 0;
	every.sort = NULL;
	every.baseline = NULL;
	/* Throttling may come from the CPU limits of the cgroups above and below, shown or not. */
	if (demand->gauges & GAUGE_BIT(GAUGE_THROTTLED_NS)) {
		every = (struct query){ .root = query->root,
					.all = true,
					.depth = DEPTH_UNLIMITED };
		for (const struct node *above = query->root->parent; above; above = above->parent)
			vec_push(&demand->gauged, above->id);
	}
	sheet_build(&sheet, scene, &every);
	vec_push(&demand->gauged, query->root->id);
	vec_each(row, &sheet.rows)
		if (row->node != query->root && !row->node->removed)
			vec_push(&demand->gauged, row->id);
	sheet_clear(&sheet);
}

void view_demand(const struct view *view, const struct model *model, struct demand *demand)
{
	demand->details = demand->gauges = demand->groups = 0;
	demand->gauged.len = 0;
	demand->detail_root = view->query.root->id;
	for (int by = BY_PROCESS; by <= BY_FUNCTION; by++)
		if (view->breakdowns & KIND(by))
			demand->details |= breakdown_detail(by);
	if (view->breakdowns & KIND(BY_NEIGHBOUR))
		demand_column(demand, model, catalog_find(&model->catalog, "verdict", NULL));
	demand_column(demand, model, view->query.sort);
	vec_each(column, &view->columns)
		demand_column(demand, model, *column);
	vec_each(column, &view->required)
		demand_column(demand, model, *column);
	if (!demand->gauges)
		return;
	struct scene *scene = scene_latest(model);

	demand_candidates(demand, scene, &view->query);
	scene_free(scene);
}
