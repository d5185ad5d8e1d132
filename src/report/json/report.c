/* The JSON report: one object on one line. docs/formats.md is its contract. */
#include "report/report.h"
#include "model/analysis/diagnosis.h"
#include "report/format/format.h"
#include "report/json/writer.h"

enum {
	SCHEMA = 1
};

struct writing {
	struct json_writer json;
	const struct rollup *rollup;
	const struct display *display;
	column_list metrics;
	bool took_turns;
	VEC(const char *) members; /* the specs of those that were counted, and are not listed */
};

static void write_number(struct writing *out, const char *key, uint64_t number)
{
	json_writer_count(&out->json, key, number, true);
}

static void write_event(struct writing *out, const char *name, struct event_count event, bool time)
{
	json_writer_count(&out->json, name, time ? event.counted_ns : event.count, event.measured);
}

static void write_events(struct writing *out, const char *key, const struct metric_input *input,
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

static void write_counts(struct writing *out, const struct metric_input *input)
{
	json_writer_numbers(&out->json, input);
	write_events(out, "counts", input, false);
	if (out->took_turns)
		write_events(out, "event_counted_ns", input, true);
}

static void write_metrics(struct writing *out, const struct row *row)
{
	json_writer_open(&out->json, "metrics", '{');
	vec_each(entry, &out->metrics) {
		const struct column *column = *entry;

		if (!(column->kinds & KIND(row->kind)))
			continue;
		if (column->text)
			json_writer_text(&out->json, column->key, column->text(row));
		else if (column->value)
			json_writer_real(&out->json, column->key, column_value(column, row));
	}
	json_writer_close(&out->json, '}');
}

static void write_place(struct writing *out, const struct node *node)
{
	autofree char *path = node_path(node);

	write_number(out, "id", node->id);
	json_writer_count(&out->json, "parent_id", node->parent ? node->parent->id : 0,
			  node->parent);
	json_writer_text(&out->json, "path", path);
	json_writer_text(&out->json, "name", node_title(node));
}

static void write_task(struct writing *out, const struct row *row)
{
	json_writer_count(&out->json, "pid", THREAD_PID(row->id), row->id);
	if (row->kind == BY_THREAD)
		json_writer_count(&out->json, "tid", THREAD_TID(row->id), row->id);
	json_writer_text(&out->json, "comm", row->label);
	write_counts(out, &row->input);
	write_metrics(out, row);
}

static void write_cpu(struct writing *out, const struct row *row)
{
	const struct catalog *catalog = &out->rollup->model->catalog;

	write_number(out, "cpu", row->id);
	json_writer_text(&out->json, "core_type",
			 catalog_find(catalog, "core_type", NULL)->text(row));
	json_writer_real(&out->json, "numa_node",
			 column_value(catalog_find(catalog, "numa_node", NULL), row));
	write_counts(out, &row->input);
	write_metrics(out, row);
}

static void write_neighbour(struct writing *out, const struct row *row)
{
	write_place(out, row->node);
	write_number(out, "wait_ns", row->neighbour.wait_ns);
	write_number(out, "preemptions", row->neighbour.preemptions);
	json_writer_real(&out->json, "cache_score", row->neighbour.score);
	if (out->display->columns.len)
		write_metrics(out, row);
}

static void write_function(struct writing *out, const struct row *row)
{
	json_writer_text(&out->json, "name", row->label);
	json_writer_text(&out->json, "object", row->function.object);
	write_number(out, "samples", row->function.samples);
	json_writer_real(&out->json, "self_pct", row->function.self_pct);
	json_writer_real(&out->json, "total_pct", row->function.total_pct);
}

static const struct list {
	const char *key;
	void (*write)(struct writing *out, const struct row *row);
} lists[] = {
	[BY_PROCESS] = { "processes", write_task },
	[BY_THREAD] = { "threads", write_task },
	[BY_CPU] = { "cpus", write_cpu },
	[BY_NEIGHBOUR] = { "neighbours", write_neighbour },
	[BY_FUNCTION] = { "functions", write_function },
};

static void write_list(struct writing *out, const struct query *query)
{
	struct table table = { 0 };

	table_build(&table, out->rollup, query);
	if (table.measured) {
		json_writer_open(&out->json, lists[query->by].key, '[');
		vec_each(row, &table.rows) {
			json_writer_open(&out->json, NULL, '{');
			lists[query->by].write(out, row);
			json_writer_close(&out->json, '}');
		}
		json_writer_close(&out->json, ']');
	} else {
		json_writer_text(&out->json, lists[query->by].key, NULL);
	}
	table_clear(&table);
}

static void write_verdict(struct writing *out, const struct node *node, bool self)
{
	struct diagnosis diagnosis;

	diagnosis_make(out->rollup, node, self, &diagnosis);
	json_writer_count(&out->json, "wait_ns", diagnosis.wait_ns,
			  rollup_details(out->rollup, node, DETAIL_WAITS));
	json_writer_text(&out->json, "verdict", verdict_names[diagnosis.verdict]);
	json_writer_text(&out->json, "evidence", diagnosis.evidence);
	diagnosis_clear(&diagnosis);
}

static void write_breakdowns(struct writing *out, const struct node *node)
{
	const struct query *asked = &out->display->query;

	if (out->display->breakdowns & KIND(BY_NEIGHBOUR))
		write_verdict(out, node, asked->self);
	for (int by = BY_PROCESS; by <= BY_FUNCTION; by++) {
		const struct query query = table_breakdown(asked, by, node);

		if (out->display->breakdowns & KIND(by))
			write_list(out, &query);
	}
}

static void write_labels(struct writing *out, const struct naming *naming)
{
	json_writer_open(&out->json, "labels", '{');
	for (int label = 0; label < LABEL_COUNT; label++)
		if (naming->labels[label])
			json_writer_text(&out->json, label_names[label], naming->labels[label]);
	json_writer_close(&out->json, '}');
}

static void write_cgroup(struct writing *out, const struct node *node)
{
	const struct row whole = table_cgroup_row(out->rollup, node, false);
	const struct row own = table_cgroup_row(out->rollup, node, true);

	json_writer_open(&out->json, NULL, '{');
	write_place(out, node);
	if (node->naming)
		write_labels(out, node->naming);
	json_writer_flag(&out->json, "removed", rollup_removed(out->rollup, node));
	write_counts(out, &whole.input);
	json_writer_open(&out->json, "self", '{');
	write_counts(out, &own.input);
	if (out->display->query.self || out->display->query.flat)
		write_metrics(out, &own);
	json_writer_close(&out->json, '}');
	write_metrics(out, &whole);
	write_breakdowns(out, node);
	json_writer_close(&out->json, '}');
}

static void write_cgroups(struct writing *out)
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

static void write_account(struct writing *out, const char *key, const struct counts *counts)
{
	struct metric_input input = rollup_input(out->rollup, counts);

	if (!format_host_known(out->rollup->sample))
		input.interval_ns = 0;

	json_writer_open(&out->json, key, '{');
	write_counts(out, &input);
	json_writer_close(&out->json, '}');
}

static void write_facts(struct writing *out)
{
	const struct sample *sample = out->rollup->sample;
	const struct env *env = sample->env;
	char time[TIME_SIZE];

	format_utc(time, sample->time_ns);
	write_number(out, "schema", SCHEMA);
	json_writer_text(&out->json, "host", env->host);
	json_writer_text(&out->json, "boot_id", env->boot_id);
	json_writer_text(&out->json, "kernel", env->kernel);
	json_writer_text(&out->json, "cpu_model", env->cpu_model);
	json_writer_text(&out->json, "time", time);
	write_number(out, "interval_ns", sample->interval_ns);
	json_writer_flag(&out->json, "gap", sample->gap);
	json_writer_text(&out->json, "backend", env->backend);
	json_writer_text(&out->json, "hierarchy", env->hierarchy);
	json_writer_flag(&out->json, "shared", env->shared);
	write_number(out, "cpu_count", sample->cpu_count);
	write_number(out, "offline_ns", sample->offline_ns);
	json_writer_text(&out->json, "cache_level", env->cache_level);
	json_writer_count(&out->json, "cost_ns", sample->cost_ns, format_host_known(sample));
}

static void write_warnings_and_events(struct writing *out)
{
	const struct sample *sample = out->rollup->sample;

	json_writer_open(&out->json, "warnings", '[');
	vec_each(warning, &sample->warnings) {
		json_writer_open(&out->json, NULL, '{');
		json_writer_text(&out->json, "code", warning->code);
		json_writer_text(&out->json, "message", warning->message);
		json_writer_close(&out->json, '}');
	}
	json_writer_close(&out->json, ']');
	json_writer_open(&out->json, "events", '{');
	for (int i = 0; i < sample->env->event_count; i++)
		json_writer_text(&out->json, sample->env->events[i].name,
				 sample->env->events[i].spec);
	vec_each(spec, &out->members)
		json_writer_text(&out->json, *spec, *spec);
	json_writer_close(&out->json, '}');
}

static void find_members(struct writing *out)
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
	struct writing out = { .json.stream = stream,
			       .rollup = report->rollup,
			       .display = report->display };
	const struct sample *sample = report->rollup->sample;

	out.metrics = display_metrics(report->display, report->rollup->model);
	find_members(&out);
	json_writer_open(&out.json, NULL, '{');
	write_facts(&out);
	write_warnings_and_events(&out);
	write_account(&out, "idle", &sample->idle);
	write_account(&out, "unattributed", &report->rollup->unattributed);
	if (sample->details & DETAIL_STACKS) {
		json_writer_text(&out.json, "sampled_event", sample->stack_event);
		write_number(&out, "lost_samples", sample->lost_stacks);
	}
	if (report->display->query.by != BY_CGROUP)
		write_list(&out, &report->display->query);
	write_cgroups(&out);
	json_writer_close(&out.json, '}');
	fputc('\n', stream);
	vec_free(&out.metrics);
	vec_free(&out.members);
}
