/* The JSON report: one object on one line. docs/reference/formats.md is its contract. */
#include "model/analysis/diagnosis.h"
#include "report/format/format.h"
#include "report/json/budget.h"

enum {
	FORMAT_VERSION = 1
};

struct json_report {
	struct json_writer json;
	const struct rollup *rollup;
	const struct display *display;
	column_list metrics;
	bool took_turns, with_verdict;
	VEC(const char *) members; /* the specs of those that were counted, and are not listed */
};

static void write_event(struct json_report *out, const char *name, struct event_count event,
			bool time)
{
	json_writer_count(&out->json, name, time ? event.counted_ns : event.count, event.measured);
}

static void write_events(struct json_report *out, const char *key, const struct metric_input *input,
			 bool times)
{
	const struct env *env = out->rollup->sample->env;

	json_writer_open(&out->json, key, '{');
	for (int i = 0; i < env->event_count; i++)
		write_event(out, env->events[i].name, metric_listed_count(input, i), times);
	vec_each(spec, &out->members)
		write_event(out, *spec, metric_member_count(input, *spec), times);
	json_writer_close(&out->json, '}');
}

static void write_counts(struct json_report *out, const struct metric_input *input)
{
	report_numbers(&out->json.fields, input, 0, NUMBER_COUNT);
	write_events(out, "counts", input, false);
	if (out->took_turns)
		write_events(out, "event_counted_ns", input, true);
}

static void write_metrics(struct json_report *out, const struct row *row)
{
	json_writer_open(&out->json, "metrics", '{');
	report_columns(&out->json.fields, &out->metrics, row);
	json_writer_close(&out->json, '}');
}

static void write_table(struct json_report *out, const struct query *query)
{
	const struct view *view = views[query->by];
	struct table table = { 0 };

	table_build(&table, out->rollup, query);
	if (table.measured)
		json_writer_open(&out->json, view->plural, '[');
	vec_each(row, &table.rows) {
		json_writer_open(&out->json, NULL, '{');
		view->write_fields(&out->json.fields, row);
		report_added_fields(&out->json.fields, NULL, row);
		if (view->rows == ROWS_COUNTED)
			write_counts(out, &row->input);
		if (view->rows == ROWS_COUNTED ||
		    (view->rows == ROWS_RELATED && out->display->columns.len))
			write_metrics(out, row);
		json_writer_close(&out->json, '}');
	}
	if (table.measured)
		json_writer_close(&out->json, ']');
	else
		json_writer_text(&out->json, view->plural, NULL);
	table_clear(&table);
}

/* The cgroup's own entries in one of the schema's lists, without their first field: its id. */
static void write_entries(struct json_report *out, const struct schema *list,
			  const struct node *node)
{
	const struct any_list *entries = sample_list(out->rollup->sample, list);

	if (list->detail && !rollup_details(out->rollup, node, list->detail)) {
		json_writer_text(&out->json, list->reported, NULL);
		return;
	}
	json_writer_open(&out->json, list->reported, '[');
	for (size_t i = sample_lower_bound(entries->at, entries->len, list->size, node->id);
	     i < entries->len; i++) {
		const char *item = (const char *)entries->at + i * list->size;

		if (field_number(list->fields, item) != node->id)
			break;
		json_writer_open(&out->json, NULL, '{');
		json_writer_item(&out->json, list, item, 1);
		if (list->counted) {
			const struct metric_input input = rollup_input(
				out->rollup, (const void *)(item + list->counts_offset));

			write_counts(out, &input);
		}
		json_writer_close(&out->json, '}');
	}
	json_writer_close(&out->json, ']');
}

static void write_budget(struct json_report *out, const struct node *node)
{
	if (!rollup_details(out->rollup, node, DETAIL_BUDGET)) {
		json_write_budget(&out->json, NULL);
		return;
	}
	const struct cause cause = cause_find(out->rollup, node, out->display->query.self, true);

	json_write_budget(&out->json, &cause);
}

static void write_cgroup(struct json_report *out, const struct node *node)
{
	const struct display *display = out->display;
	const struct row whole = table_cgroup_row(out->rollup, node, false);
	const struct row own = table_cgroup_row(out->rollup, node, true);

	json_writer_open(&out->json, NULL, '{');
	view_write_cgroup(&out->json.fields, node);
	if (node->naming) {
		json_writer_open(&out->json, "labels", '{');
		for (int label = 0; label < LABEL_COUNT; label++)
			if (node_label(node, label))
				json_writer_text(&out->json, label_names[label],
						 node_label(node, label));
		json_writer_close(&out->json, '}');
	}
	json_writer_flag(&out->json, "removed", rollup_removed(out->rollup, node));
	write_counts(out, &whole.input);
	json_writer_open(&out->json, "self", '{');
	write_counts(out, &own.input);
	if (display->query.self || display->query.flat)
		write_metrics(out, &own);
	schema_each_list(list)
		if (list->reported)
			write_entries(out, list, node);
	json_writer_close(&out->json, '}');
	write_metrics(out, &whole);
	if (out->with_verdict) {
		struct diagnosis diagnosis;

		diagnosis_make(out->rollup, node, out->display->query.self, &diagnosis);
		json_writer_count(&out->json, "wait_ns", diagnosis.wait_ns,
				  rollup_details(out->rollup, node, DETAIL_WAITS));
		json_writer_text(&out->json, "verdict", verdict_names[diagnosis.verdict]);
		json_writer_text(&out->json, "evidence", diagnosis.evidence);
		diagnosis_clear(&diagnosis);
	}
	for (int by = BY_CGROUP + 1; by < VIEW_COUNT; by++)
		if (display->breakdowns & KIND(by)) {
			const struct query query = table_breakdown(&display->query, by, node);

			if (views[by]->explains)
				write_budget(out, node);
			else
				write_table(out, &query);
		}
	json_writer_close(&out->json, '}');
}

static void write_cgroups(struct json_report *out)
{
	struct query query = out->display->query;
	struct table table = { 0 };

	/* In a profile, --filter, --sort and --top are for the functions. */
	if (query.by != BY_CGROUP)
		query = (struct query){ .root = query.root, .depth = query.depth };
	table_build(&table, out->rollup, &query);
	json_writer_open(&out->json, "cgroups", '[');
	write_cgroup(out, query.root);
	vec_each(row, &table.rows)
		if (row->node != query.root)
			write_cgroup(out, row->node);
	json_writer_close(&out->json, ']');
	table_clear(&table);
}

static void write_account(struct json_report *out, const char *key, const struct counts *counts)
{
	struct metric_input input = rollup_input(out->rollup, counts);

	if (!format_host_known(out->rollup->sample))
		input.interval_ns = 0;

	json_writer_open(&out->json, key, '{');
	write_counts(out, &input);
	json_writer_close(&out->json, '}');
}

static void find_members(struct json_report *out)
{
	const struct env *env = out->rollup->sample->env;
	const struct metric_input busy = rollup_input(out->rollup, &out->rollup->busy);

	vec_each(member, &env->members) {
		bool known = env_find_event(env, metric_member_name(env, member)) >= 0;

		if (!metric_took_turns(&busy, member->group))
			continue;
		out->took_turns = true;
		vec_each(spec, &out->members)
			known |= !strcmp(*spec, member->spec);
		if (!known)
			vec_push(&out->members, member->spec);
	}
}

void report_json(FILE *stream, const struct report *report)
{
	const struct sample *sample = report->rollup->sample;
	const struct env *env = sample->env;
	struct json_report out = {
		.json = json_writer_begin(stream, FORMAT_VERSION),
		.rollup = report->rollup,
		.display = report->display,
		.metrics = display_metrics(report->display, report->rollup->model),
	};
	struct json_writer *json = &out.json;

	for (int by = 0; by < VIEW_COUNT; by++)
		out.with_verdict |= (report->display->breakdowns & KIND(by)) && views[by]->verdict;
	find_members(&out);
	json_writer_origin(json, sample);
	json_writer_text(json, "backend", env->backend);
	json_writer_text(json, "hierarchy", env->hierarchy);
	json_writer_flag(json, "shared", env->shared);
	json_writer_count(json, "cpu_count", sample->cpu_count, true);
	json_writer_count(json, "offline_ns", sample->offline_ns, true);
	json_writer_text(json, "cache_level", env->cache_level);
	json_writer_count(json, "cost_ns", sample->cost_ns, format_host_known(sample));
	json_writer_warnings(json, sample);
	json_writer_open(json, "events", '{');
	for (int i = 0; i < env->event_count; i++)
		json_writer_text(json, env->events[i].name, env->events[i].spec);
	vec_each(spec, &out.members)
		json_writer_text(json, *spec, *spec);
	json_writer_close(json, '}');
	write_account(&out, "idle", &sample->idle);
	write_account(&out, "unattributed", &report->rollup->unattributed);
	if (sample->details & DETAIL_STACKS) {
		json_writer_text(json, "sampled_event", sample->stack_event);
		json_writer_count(json, "lost_samples", sample->lost_stacks, true);
	}
	if (report->display->query.by != BY_CGROUP)
		write_table(&out, &report->display->query);
	write_cgroups(&out);
	if (report->display->why)
		json_write_rankings(json, report->rollup, &report->display->query);
	json_writer_end(json);
	vec_free(&out.metrics);
	vec_free(&out.members);
}
