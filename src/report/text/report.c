/* The text report, which is also the snapshot. */
#include <inttypes.h>
#include <stdarg.h>

#include "base/text.h"
#include "model/analysis/baseline.h"
#include "report/format.h"
#include "report/text/table.h"

/* Whatever it quotes, it is one printable line. */
__attribute__((format(printf, 3, 4))) static void say(FILE *stream, const char *label,
						      const char *format, ...)
{
	autofree char *line = NULL;
	va_list arguments;

	va_start(arguments, format);
	line = xvasprintf(format, arguments);
	va_end(arguments);
	autofree char *printable = text_printable(line);

	fprintf(stream, "%-9s%s\n", label, printable);
}

static void write_totals(FILE *stream, const struct scene *scene)
{
	const struct sample *sample = scene->sample;
	char busy[FIGURE_SIZE], idle[FIGURE_SIZE], unattributed[FIGURE_SIZE];

	cell_figure(busy, words_host_pct(sample, scene->busy.cpu_ns), UNIT_TENTHS, false);
	cell_figure(idle, words_host_pct(sample, sample->idle.cpu_ns), UNIT_TENTHS, false);
	cell_figure(unattributed, words_host_pct(sample, scene->unattributed.cpu_ns), UNIT_TENTHS,
		    false);
	say(stream, "CPU:", "%s, %u CPUs: busy %s%%, idle %s%%, unattributed %s%%",
	    sample->setup->cpu_model, sample->cpu_count, busy, idle, unattributed);
}

static void write_baseline(FILE *stream, const struct sample *baseline)
{
	char time[TIME_SIZE], span[TIME_SIZE];

	words_utc(time, baseline->time_ns);
	words_duration(span, baseline->interval_ns);
	say(stream, "Baseline:", " figures are changes against the %s up to %s", span, time);
}

static void write_finding(FILE *stream, const struct scene *scene, const struct node *node,
			  bool self, const char *otherwise)
{
	autofree char *finding = words_finding(scene, node, self);
	autofree char *path = node_path(node);

	say(stream, "Verdict:", "%s: %s", node->naming ? node->naming->title : path,
	    *finding ? finding : otherwise);
}

static void write_header(FILE *stream, const struct report *report)
{
	const struct sample *sample = report->scene->sample;
	const struct setup *setup = sample->setup;
	const struct query *query = &report->view->query;
	autofree char *events = words_events(setup, false);
	char time[TIME_SIZE];

	words_utc(time, sample->time_ns);
	say(stream, "Time:", "%s, interval %.3f s%s", time, (double)sample->interval_ns / 1e9,
	    sample->gap ? ", with a gap that was not observed" : "");
	say(stream, "Host:", "%s, kernel %s, %s tree, %s backend%s", setup->host, setup->kernel,
	    setup->hierarchy, setup->backend, setup->shared ? ", shared" : "");
	write_totals(stream, report->scene);
	say(stream, "Events:", "%s", *events ? events : "none");
	vec_each(warning, &sample->warnings)
		say(stream, "Warning:", "%s", warning->message);
	if (query->baseline)
		write_baseline(stream, baseline_sample(query->baseline));
	if (report->selection)
		write_finding(stream, report->scene, report->selection, query->self,
			      "unknown: waits were not being measured");
	if (report->command)
		say(stream, "Command:", "%s", report->command);
}

static bool write_sheet(FILE *stream, const struct report *report, const struct query *query)
{
	const struct sample *sample = report->scene->sample;
	struct sheet sheet = { 0 };
	column_list columns = { 0 };
	bool partial = false;

	sheet_build(&sheet, report->scene, query);
	text_table_columns(report->scene->model, query, &report->view->columns, &columns);
	if (query->by == BY_FUNCTION && sheet.measured)
		say(stream, "Sampled:", "%s, %" PRIu64 " samples lost", sample->stack_event ?: "-",
		    sheet.lost_samples);
	if (query->by == BY_NEIGHBOUR && sheet.measured) {
		autofree char *waits = words_waits(report->scene, query->root, query->self);

		say(stream, "Waits:", "%s", waits);
	}
	if (!sheet.measured)
		fprintf(stream, "%s: not measured\n", cell_name_title(query->by));
	else if (sheet.rows.len || query->by != BY_NEIGHBOUR)
		partial = text_table(stream, &sheet, query, &columns, report->glyphs);
	if (sheet.unmatched)
		fprintf(stream, "No cgroup %smatches the filter.\n", query->all ? "" : "that ran ");
	vec_free(&columns);
	sheet_clear(&sheet);
	return partial;
}

/* Tasks name their cgroup in a column, so one table holds them all. Others need one each. */
static bool write_breakdown(FILE *stream, const struct report *report, enum breakdown by)
{
	struct query query = report->view->query;
	struct sheet cgroups = { 0 };
	bool partial = false;

	query.by = by;
	if (by != BY_CPU && by != BY_NEIGHBOUR) {
		fputc('\n', stream);
		return write_sheet(stream, report, &query);
	}
	sheet_build(&cgroups, report->scene, &report->view->query);
	vec_each(row, &cgroups.rows) {
		autofree char *path = node_path(row->node);

		query = sheet_breakdown(&report->view->query, by, row->node);
		fputc('\n', stream);
		if (by == BY_NEIGHBOUR)
			write_finding(stream, report->scene, row->node, query.self, "unknown");
		else
			say(stream, "Cgroup:", "%s", path);
		partial |= write_sheet(stream, report, &query);
	}
	sheet_clear(&cgroups);
	return partial;
}

void report_text(FILE *stream, const struct report *report)
{
	if (!report->first)
		fputc('\n', stream);
	write_header(stream, report);
	fputc('\n', stream);
	bool partial = write_sheet(stream, report, &report->view->query);

	for (int by = BY_PROCESS; by <= BY_FUNCTION; by++)
		if (report->view->breakdowns & KIND(by))
			partial |= write_breakdown(stream, report, by);
	if (partial)
		fputs("\n* Counters were off for some or all of this row's time, which its counts leave out.\n",
		      stream);
}
