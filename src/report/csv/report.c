/* The CSV report: RFC 4180, raw numbers, and the same columns on every host. */
#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "model/analysis/diagnosis.h"
#include "report/format/format.h"
#include "report/report.h"

/* The same code writes the header and the records: first each field's key, later its value. */
struct csv_writer {
	struct field_writer fields;
	FILE *stream;
	const struct report *report;
	column_list metrics;
	column_list chosen; /* of -c, less those that the view has among its own fields */
	const char *prefix; /* of the keys */
	bool header, begun;
};

static void write_quoted(FILE *stream, const char *bytes)
{
	autofree char *text = text_inert(bytes);
	const bool quoted = strpbrk(text, "\",;");
	const char first = text[strspn(text, " ")];

	if (quoted)
		fputc('"', stream);
	/* A spreadsheet would run it as a formula. */
	if (first && strchr("=+-@", first))
		fputc('\'', stream);
	for (const char *c = text; *c; c++) {
		if (*c == '"')
			fputc('"', stream);
		fputc(*c, stream);
	}
	if (quoted)
		fputc('"', stream);
}

/* Returns the stream for the value, or NULL in the header. */
static FILE *begin_field(struct field_writer *out, const char *key)
{
	struct csv_writer *csv = container_of(out, struct csv_writer, fields);

	if (csv->begun)
		fputc(',', csv->stream);
	csv->begun = true;
	if (!csv->header)
		return csv->stream;
	autofree char *name = column_key(csv->prefix, key);

	write_quoted(csv->stream, name);
	return NULL;
}

static void write_text(struct field_writer *out, const char *key, const char *text)
{
	FILE *stream = begin_field(out, key);

	if (stream && text)
		write_quoted(stream, text);
}

static void write_count(struct field_writer *out, const char *key, uint64_t count, bool measured)
{
	FILE *stream = begin_field(out, key);

	if (stream && measured)
		fprintf(stream, "%" PRIu64, count);
}

static void write_real(struct field_writer *out, const char *key, double value)
{
	FILE *stream = begin_field(out, key);

	if (stream && isfinite(value))
		fprintf(stream, fabs(value) < 1e5 ? "%.6f" : "%.0f", value);
}

static void write_event(struct csv_writer *csv, const char *name, const struct row *row)
{
	const struct metric_input *input = &row->input;
	const int event = env_find_event(row->rollup->sample->env, name);
	const bool measured =
		input->interval_ns && counts_have_event(input->counts, input->absent, event);

	write_count(&csv->fields, name, measured ? input->counts->events[event] : 0, measured);
}

static void write_usual_counts(struct csv_writer *csv, const char *prefix, const struct row *row)
{
	csv->prefix = prefix;
	report_numbers(&csv->fields, &row->input, 0, FIRST_ADDED_NUMBER);
	for (const struct usual_event *usual = usual_events; usual->name; usual++)
		write_event(csv, usual->name, row);
}

static void write_other_events(struct csv_writer *csv, const char *prefix, const struct row *row)
{
	const struct env *env = row->rollup->sample->env;

	csv->prefix = prefix;
	for (int event = 0; event < env->event_count; event++)
		if (!event_is_usual(env, event))
			write_event(csv, env->events[event].name, row);
}

/* Scripts may count on the order, so what a release adds goes last. `own` may be NULL. */
static void write_counted(struct csv_writer *csv, const struct row *row, const struct row *own)
{
	const struct query *query = &csv->report->display->query;

	write_usual_counts(csv, "", row);
	if (own)
		write_usual_counts(csv, "self_", own);
	csv->prefix = "";
	report_columns(&csv->fields, &csv->metrics, row);
	write_other_events(csv, "", row);
	if (own)
		write_other_events(csv, "self_", own);
	if (own && (query->self || query->flat))
		report_columns(&csv->fields, &csv->metrics, own);
	csv->prefix = "";
	report_numbers(&csv->fields, &row->input, FIRST_ADDED_NUMBER, NUMBER_COUNT);
	csv->prefix = "self_";
	if (own)
		report_numbers(&csv->fields, &own->input, FIRST_ADDED_NUMBER, NUMBER_COUNT);
}

/* `row` is the cgroup `node`, or one entry of its breakdown. */
static void write_record(struct csv_writer *csv, const struct node *node, const struct row *row)
{
	const struct rollup *rollup = row->rollup;
	const struct view *view = views[row->kind];
	struct field_writer *out = &csv->fields;
	char time[TIME_SIZE];

	csv->begun = false;
	csv->prefix = "";
	format_utc(time, rollup->sample->time_ns);
	write_text(out, "time", time);
	write_text(out, "host", rollup->sample->env->host);
	write_count(out, "interval_ns", rollup->sample->interval_ns, true);
	view_write_cgroup(out, node);
	write_text(out, "workload", node_label(node, LABEL_WORKLOAD));
	write_text(out, "removed", rollup_removed(rollup, node) ? "true" : "false");
	if (view->verdict)
		write_text(out, "verdict",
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
	}
	fputs("\r\n", csv->stream);
}

void report_csv(FILE *stream, const struct report *report)
{
	const struct display *display = report->display;
	struct csv_writer csv = {
		.fields = { true, write_count, write_real, write_text },
		.stream = stream,
		.report = report,
		.metrics = display_metrics(display, report->rollup->model),
		.header = true,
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
	csv.header = false;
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
