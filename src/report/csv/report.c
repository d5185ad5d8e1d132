/* The CSV report: RFC 4180, raw numbers, and the same columns on every host. */
#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "model/analysis/diagnosis.h"
#include "report/format/format.h"
#include "report/report.h"
#include "sample/schema.h"

/* Each line is written twice over by the same code: first its keys, for the header, then values. */
struct line {
	FILE *stream;
	const struct report *report;
	const column_list *metrics;
	enum breakdown by;
	bool header, begun;
};

static const char *const usual_events[] = { "cycles", "instructions", "cache-references",
					    "cache-misses", "page-faults" };

static void write_text(FILE *stream, const char *bytes)
{
	autofree char *text = text_inert(bytes);
	const bool quoted = strpbrk(text, "\",;");

	if (quoted)
		fputc('"', stream);
	/* A spreadsheet would run it as a formula. */
	if (text[strspn(text, " ")] && strchr("=+-@", text[strspn(text, " ")]))
		fputc('\'', stream);
	for (const char *c = text; *c; c++) {
		if (*c == '"')
			fputc('"', stream);
		fputc(*c, stream);
	}
	if (quoted)
		fputc('"', stream);
}

/* Returns whether the value is to be written. */
static bool begin_field(struct line *line, const char *prefix, const char *key)
{
	if (line->begun)
		fputc(',', line->stream);
	line->begun = true;
	if (line->header) {
		autofree char *name = xasprintf("%s%s", prefix, key);

		for (char *c = name; (c = strpbrk(c, "-:")); c++)
			*c = '_';
		write_text(line->stream, name);
	}
	return !line->header;
}

static void put_text(struct line *line, const char *key, const char *text)
{
	if (begin_field(line, "", key) && text)
		write_text(line->stream, text);
}

static void put_count(struct line *line, const char *prefix, const char *key, uint64_t count,
		      bool measured)
{
	if (begin_field(line, prefix, key) && measured)
		fprintf(line->stream, "%" PRIu64, count);
}

static void put_real(struct line *line, const char *prefix, const char *key, double value)
{
	if (begin_field(line, prefix, key) && isfinite(value))
		fprintf(line->stream, fabs(value) < 1e5 ? "%.6f" : "%.0f", value);
}

static void put_column(struct line *line, const char *prefix, const struct column *column,
		       const struct row *row)
{
	if (!column->text) {
		put_real(line, prefix, column->key, column_value(column, row));
		return;
	}
	const char *text = column->kinds & KIND(row->kind) ? column->text(row) : NULL;

	if (begin_field(line, prefix, column->key) && text)
		write_text(line->stream, text);
}

static void put_event(struct line *line, const char *prefix, const char *name, int event,
		      const struct metric_input *input)
{
	const bool measured =
		input->interval_ns && counts_have_event(input->counts, input->absent, event);

	put_count(line, prefix, name, measured ? input->counts->events[event] : 0, measured);
}

static void put_numbers(struct line *line, const char *prefix, const struct metric_input *input,
			int first, int end)
{
	for (int i = first; i < end; i++)
		put_count(line, prefix, schema_numbers[i].name, *counts_number(input->counts, i),
			  metric_has_number(input, i));
}

static void put_counts(struct line *line, const char *prefix, const struct metric_input *input)
{
	const struct env *env = line->report->rollup->sample->env;

	put_numbers(line, prefix, input, 0, FIRST_ADDED_NUMBER);
	for (size_t i = 0; i < ARRAY_SIZE(usual_events); i++)
		put_event(line, prefix, usual_events[i], env_find_event(env, usual_events[i]),
			  input);
}

static void put_other_events(struct line *line, const char *prefix,
			     const struct metric_input *input)
{
	const struct env *env = line->report->rollup->sample->env;

	for (int event = 0; event < env->event_count; event++) {
		bool usual = false;

		for (size_t i = 0; i < ARRAY_SIZE(usual_events); i++)
			usual |= env_find_event(env, usual_events[i]) == event;
		if (!usual)
			put_event(line, prefix, env->events[event].name, event, input);
	}
}

static void put_place(struct line *line, const struct node *node)
{
	const struct rollup *rollup = line->report->rollup;
	autofree char *path = node_path(node);
	char time[TIME_SIZE];

	format_utc(time, rollup->sample->time_ns);
	put_text(line, "time", time);
	put_text(line, "host", rollup->sample->env->host);
	put_count(line, "", "interval_ns", rollup->sample->interval_ns, true);
	put_count(line, "", "id", node->id, true);
	put_count(line, "", "parent_id", node->parent ? node->parent->id : 0, node->parent);
	put_text(line, "path", path);
	put_text(line, "name", node_title(node));
	put_text(line, "workload", node_label(node, LABEL_WORKLOAD));
	put_text(line, "removed", rollup_removed(rollup, node) ? "true" : "false");
}

static void put_metrics(struct line *line, const char *prefix, const struct row *row)
{
	vec_each(column, line->metrics)
		if (((*column)->value || (*column)->text) && ((*column)->kinds & KIND(line->by)))
			put_column(line, prefix, *column, row);
}

static void put_cgroup(struct line *line, const struct node *node)
{
	const struct row whole = table_cgroup_row(line->report->rollup, node, false);
	const struct row own = table_cgroup_row(line->report->rollup, node, true);

	put_counts(line, "", &whole.input);
	put_counts(line, "self_", &own.input);
	put_metrics(line, "", &whole);
	put_other_events(line, "", &whole.input);
	put_other_events(line, "self_", &own.input);
	if (line->report->display->query.self || line->report->display->query.flat)
		put_metrics(line, "self_", &own);
	put_numbers(line, "", &whole.input, FIRST_ADDED_NUMBER, NUMBER_COUNT);
	put_numbers(line, "self_", &own.input, FIRST_ADDED_NUMBER, NUMBER_COUNT);
}

static void put_neighbour(struct line *line, const struct node *victim, const struct row *row)
{
	autofree char *path = node_path(row->node);

	put_text(line, "verdict",
		 verdict_names[diagnosis_verdict(row->rollup, victim,
						 line->report->display->query.self)]);
	put_count(line, "neighbour_", "id", row->id, true);
	put_text(line, "neighbour_path", path);
	put_count(line, "", "wait_ns", row->neighbour.wait_ns, true);
	put_count(line, "", "preemptions", row->neighbour.preemptions, true);
	put_real(line, "", "cache_score", row->neighbour.score);
	vec_each(column, &line->report->display->columns)
		if (((*column)->kinds & KIND(BY_NEIGHBOUR)) && (*column)->value &&
		    strcmp((*column)->key, "preemptions") != 0 &&
		    strcmp((*column)->key, "cache_score") != 0)
			put_column(line, "", *column, row);
}

static void put_function(struct line *line, const struct row *row)
{
	put_text(line, "function", row->label);
	put_text(line, "object", row->function.object);
	put_count(line, "", "samples", row->function.samples, true);
	put_real(line, "", "self_pct", row->function.self_pct);
	put_real(line, "", "total_pct", row->function.total_pct);
}

static void put_part(struct line *line, const struct row *row)
{
	if (line->by == BY_CPU) {
		put_count(line, "", "cpu", row->id, true);
	} else {
		put_count(line, "", "pid", THREAD_PID(row->id), row->id);
		if (line->by == BY_THREAD)
			put_count(line, "", "tid", THREAD_TID(row->id), row->id);
		put_text(line, "comm", row->label);
	}
	put_counts(line, "", &row->input);
	put_metrics(line, "", row);
	put_other_events(line, "", &row->input);
}

static void write_line(struct line *line, const struct node *node, const struct row *row)
{
	line->begun = false;
	put_place(line, node);
	if (line->by == BY_CGROUP)
		put_cgroup(line, node);
	else if (line->by == BY_NEIGHBOUR)
		put_neighbour(line, node, row);
	else if (line->by == BY_FUNCTION)
		put_function(line, row);
	else
		put_part(line, row);
	fputs("\r\n", line->stream);
}

static void write_parts(struct line *line, const struct node *node)
{
	const struct query query = table_breakdown(&line->report->display->query, line->by, node);
	struct table parts = { 0 };

	table_build(&parts, line->report->rollup, &query);
	vec_each(row, &parts.rows)
		write_line(line, node, row);
	table_clear(&parts);
}

void report_csv(FILE *stream, const struct report *report)
{
	const struct display *display = report->display;
	column_list metrics = display_metrics(display, report->rollup->model);
	struct line line = { stream, report, &metrics, .header = true };
	struct row any = table_cgroup_row(report->rollup, display->query.root, false);
	struct table cgroups = { 0 };

	if (display->breakdowns)
		line.by = any.kind = __builtin_ctz(display->breakdowns);
	if (report->first)
		write_line(&line, any.node, &any);
	line.header = false;
	table_build(&cgroups, report->rollup, &display->query);
	vec_each(row, &cgroups.rows)
		if (line.by == BY_CGROUP)
			write_line(&line, row->node, row);
		else
			write_parts(&line, row->node);
	table_clear(&cgroups);
	vec_free(&metrics);
}
