#include "model/profile/rows.h"
#include "report/diff/diff.h"
#include "report/json/budget.h"

enum {
	FORMAT_VERSION = 1
};

static void write_side(struct json_writer *json, const char *key, const struct sample *sample)
{
	const struct env *env = sample->env;

	json_writer_open(json, key, '{');
	json_writer_origin(json, sample);
	json_writer_count(json, "cpu_count", sample->cpu_count, true);
	json_writer_text(json, "cache_level", env->cache_level);
	json_writer_warnings(json, sample);
	if (sample->details & DETAIL_STACKS) {
		json_writer_text(json, "sampled_event", sample->stack_event);
		json_writer_count(json, "lost_samples", sample->lost_stacks, true);
	}
	json_writer_open(json, "events", '{');
	for (int i = 0; i < env->event_count; i++)
		json_writer_text(json, env->events[i].name, env->events[i].spec);
	json_writer_close(json, '}');
	json_writer_close(json, '}');
}

/* With SIDE_COUNT for the side, the changes. */
static void write_measures(struct json_writer *json, const char *key,
			   const struct comparison *comparison, const struct pair *pair,
			   enum side side)
{
	measure_list measures = comparison_measures(comparison);

	json_writer_open(json, key, '{');
	vec_each(measure, &measures)
		json_writer_real(json, measure->column->key,
				 side == SIDE_COUNT
					 ? comparison_change(comparison, pair, measure)
					 : comparison_value(comparison, pair, measure, side));
	json_writer_close(json, '}');
	vec_free(&measures);
}

static void write_pair_side(struct json_writer *json, const struct comparison *comparison,
			    const struct pair *pair, enum side side)
{
	const struct pair_side *cgroups = &pair->sides[side];
	const struct env *env = comparison->rollups[side]->sample->env;
	const struct metric_input input = comparison_input(comparison, pair, side);

	if (!cgroups->nodes.len) {
		json_writer_text(json, side_names[side], NULL);
		return;
	}
	json_writer_open(json, side_names[side], '{');
	json_writer_open(json, "paths", '[');
	vec_each(node, &cgroups->nodes) {
		autofree char *path = node_path(*node);

		json_writer_text(json, NULL, path);
	}
	json_writer_close(json, ']');
	report_numbers(&json->fields, &input, 0, NUMBER_COUNT);
	json_writer_open(json, "counts", '{');
	for (int i = 0; i < env->event_count; i++)
		json_writer_count(json, env->events[i].name, input.counts->events[i],
				  input.interval_ns &&
					  counts_have_event(input.counts, input.absent, i));
	json_writer_close(json, '}');
	write_measures(json, "metrics", comparison, pair, side);
	if (comparison_has_budget(comparison, pair, side))
		json_write_parts(json, &cgroups->budget, comparison->rollups[side]->sample);
	else
		json_writer_text(json, "budget", NULL);
	json_writer_close(json, '}');
}

void diff_write_identity(struct field_writer *out, const struct pair *pair)
{
	if (pair->function) {
		out->text(out, out->flat ? "function" : "name", pair->function->label);
		out->text(out, "object", profile_row(pair->function)->object);
		return;
	}
	const bool blank =
		!pair->sides[SIDE_BEFORE].nodes.len && !pair->sides[SIDE_AFTER].nodes.len;
	autofree char *path = blank ? NULL : comparison_path(pair);
	autofree char *name = blank ? NULL : comparison_name(pair);
	autofree char *workload = blank ? NULL : comparison_workload(pair);

	out->text(out, "match", outcome_names[pair->outcome]);
	out->text(out, "path", path);
	out->text(out, "name", name);
	out->text(out, "workload", workload);
}

void diff_json(FILE *stream, const struct comparison *comparison)
{
	struct json_writer json = json_writer_begin(stream, FORMAT_VERSION);

	for (int side = 0; side < SIDE_COUNT; side++)
		write_side(&json, side_names[side], comparison->rollups[side]->sample);
	json_writer_warnings(&json, &comparison->notes);
	json_writer_flag(&json, "self", comparison->self);
	json_writer_open(&json, views[comparison->by]->plural, '[');
	vec_each(pair, &comparison->pairs) {
		json_writer_open(&json, NULL, '{');
		diff_write_identity(&json.fields, pair);
		for (int side = 0; side < SIDE_COUNT; side++)
			if (pair->function)
				write_measures(&json, side_names[side], comparison, pair, side);
			else
				write_pair_side(&json, comparison, pair, side);
		write_measures(&json, "change", comparison, pair, SIDE_COUNT);
		json_writer_close(&json, '}');
	}
	json_writer_close(&json, ']');
	json_writer_end(&json);
}
