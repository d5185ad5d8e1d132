#include "report/diff/diff.h"
#include "report/json/writer.h"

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
	json_writer_open(json, "events", '{');
	for (int i = 0; i < env->event_count; i++)
		json_writer_text(json, env->events[i].name, env->events[i].spec);
	json_writer_close(json, '}');
	json_writer_close(json, '}');
}

static void write_measures(struct json_writer *json, const char *key, const double *values)
{
	json_writer_open(json, key, '{');
	for (int measure = 0; measure < HEADLINE_METRICS; measure++)
		json_writer_real(json, metric_row(measure)->key, values[measure]);
	json_writer_close(json, '}');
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
	write_measures(json, "metrics", cgroups->values);
	json_writer_close(json, '}');
}

void diff_json(FILE *stream, const struct comparison *comparison)
{
	struct json_writer json = json_writer_begin(stream, FORMAT_VERSION);

	for (int side = 0; side < SIDE_COUNT; side++)
		write_side(&json, side_names[side], comparison->rollups[side]->sample);
	json_writer_warnings(&json, &comparison->notes);
	json_writer_flag(&json, "self", comparison->self);
	json_writer_open(&json, "cgroups", '[');
	vec_each(pair, &comparison->pairs) {
		autofree char *path = comparison_path(pair);
		autofree char *name = comparison_name(pair);
		autofree char *workload = comparison_workload(pair);

		json_writer_open(&json, NULL, '{');
		json_writer_text(&json, "match", outcome_names[pair->outcome]);
		json_writer_text(&json, "path", path);
		json_writer_text(&json, "name", name);
		json_writer_text(&json, "workload", workload);
		for (int side = 0; side < SIDE_COUNT; side++)
			write_pair_side(&json, comparison, pair, side);
		write_measures(&json, "change", pair->changes);
		json_writer_close(&json, '}');
	}
	json_writer_close(&json, ']');
	json_writer_end(&json);
}
