/* The CSV report: RFC 4180, raw numbers, and the same columns on every host. */
#include "model/analysis/diagnosis.h"
#include "report/csv/writer.h"
#include "report/format/format.h"

struct csv_report {
	struct csv_writer out;
	const struct report *report;
	column_list metrics;
	column_list chosen; /* of -c, less those that the view has among its own fields */
};

static void write_event(struct csv_report *csv, const char *name, const struct row *row)
{
	const struct metric_input *input = &row->input;
	const int event = env_find_event(row->rollup->sample->env, name);
	const bool measured =
		input->interval_ns && counts_have_event(input->counts, input->absent, event);

	csv->out.fields.count(&csv->out.fields, name, measured ? input->counts->events[event] : 0,
			      measured);
}

static void write_usual_counts(struct csv_report *csv, const char *prefix, const struct row *row)
{
	csv->out.prefix = prefix;
	report_numbers(&csv->out.fields, &row->input, 0, FIRST_ADDED_NUMBER);
	for (const struct usual_event *usual = usual_events; usual->name; usual++)
		write_event(csv, usual->name, row);
}

static void write_other_events(struct csv_report *csv, const char *prefix, const struct row *row)
{
	const struct env *env = row->rollup->sample->env;

	csv->out.prefix = prefix;
	for (int event = 0; event < env->event_count; event++)
		if (!event_is_usual(env, event))
			write_event(csv, env->events[event].name, row);
}

/* Scripts may count on the order, so what a release adds goes last. `own` may be NULL. */
static void write_counted(struct csv_report *csv, const struct row *row, const struct row *own)
{
	const struct query *query = &csv->report->display->query;

	write_usual_counts(csv, "", row);
	if (own)
		write_usual_counts(csv, "self_", own);
	csv->out.prefix = "";
	report_columns(&csv->out.fields, &csv->metrics, row);
	write_other_events(csv, "", row);
	if (own)
		write_other_events(csv, "self_", own);
	if (own && (query->self || query->flat))
		report_columns(&csv->out.fields, &csv->metrics, own);
	csv->out.prefix = "";
	report_numbers(&csv->out.fields, &row->input, FIRST_ADDED_NUMBER, NUMBER_COUNT);
	csv->out.prefix = "self_";
	if (own)
		report_numbers(&csv->out.fields, &own->input, FIRST_ADDED_NUMBER, NUMBER_COUNT);
}

/* `row` is the cgroup `node`, or one entry of its breakdown. */
static void write_record(struct csv_report *csv, const struct node *node, const struct row *row)
{
	const struct rollup *rollup = row->rollup;
	const struct view *view = views[row->kind];
	struct field_writer *out = &csv->out.fields;
	char time[TIME_SIZE];

	format_utc(time, rollup->sample->time_ns);
	out->text(out, "time", time);
	out->text(out, "host", rollup->sample->env->host);
	out->count(out, "interval_ns", rollup->sample->interval_ns, true);
	view_write_cgroup(out, node);
	out->text(out, "workload", node_label(node, LABEL_WORKLOAD));
	out->text(out, "removed", rollup_removed(rollup, node) ? "true" : "false");
	if (view->verdict)
		out->text(out, "verdict",
			  verdict_names[diagnosis_verdict(rollup, node,
							  csv->report->display->query.self)]);
	if (row->kind == BY_CGROUP) {
		const struct row whole = table_cgroup_row(rollup, node, false);
		const struct row own = table_cgroup_row(rollup, node, true);

		write_counted(csv, &whole, &own);
	} else {
		view->write_fields(out, row);
		if (view->rows == ROWS_COUNTED)
			write_counted(csv, row, NULL);
		else if (view->rows == ROWS_RELATED)
			report_columns(out, &csv->chosen, row);
		csv->out.prefix = "";
		report_added_fields(out, &csv->metrics, row);
	}
	csv_writer_end_line(&csv->out);
}

void report_csv(FILE *stream, const struct report *report)
{
	const struct display *display = report->display;
	struct csv_report csv = {
		.out = csv_writer_begin(stream),
		.report = report,
		.metrics = display_metrics(display, report->rollup->model),
	};
	struct row any = table_cgroup_row(report->rollup, display->query.root, false);
	struct table cgroups = { 0 }, entries = { 0 };

	vec_each(column, &display->columns)
		if (!(*column)->among_fields)
			vec_push(&csv.chosen, *column);
	if (display->breakdowns)
		any.kind = __builtin_ctz(display->breakdowns);
	if (report->first)
		write_record(&csv, any.node, &any);
	csv.out.header = false;
	table_build(&cgroups, report->rollup, &display->query);
	vec_each(cgroup, &cgroups.rows) {
		if (any.kind == BY_CGROUP) {
			write_record(&csv, cgroup->node, cgroup);
			continue;
		}
		const struct query query = table_breakdown(&display->query, any.kind, cgroup->node);

		table_build(&entries, report->rollup, &query);
		vec_each(entry, &entries.rows)
			write_record(&csv, cgroup->node, entry);
	}
	table_clear(&entries);
	table_clear(&cgroups);
	vec_free(&csv.metrics);
	vec_free(&csv.chosen);
}
