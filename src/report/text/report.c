/* The text report, which is also the snapshot. */
#include "base/text.h"
#include "model/analysis/baseline.h"
#include "model/views/view.h"
#include "report/format/format.h"
#include "report/text/rankings.h"
#include "report/text/table.h"

static void write_finding(FILE *stream, const struct rollup *rollup, const struct node *node,
			  bool self, const char *otherwise)
{
	autofree char *finding = format_finding(rollup, node, self);
	autofree char *path = node_path(node);

	format_line(stream, "Verdict:", "%s: %s", node->naming ? node->naming->title : path,
		    *finding ? finding : otherwise);
}

static bool write_table(FILE *stream, const struct report *report, const struct query *query)
{
	struct table table = { 0 };
	column_list columns = { 0 };
	bool partial = false;

	table_build(&table, report->rollup, query);
	text_table_columns(report->rollup->model, query, &table, &report->display->columns,
			   report->display->columns_added, &columns);
	if (table.summary)
		format_line(stream, views[query->by]->summary_label, "%s", table.summary);
	if (!table.measured)
		fprintf(stream, "%s: not measured\n", views[query->by]->title);
	else if (table.rows.len || !views[query->by]->verdict)
		partial = text_table(stream, &table, query, &columns, report->glyphs);
	if (table.footnote)
		format_line(stream, views[query->by]->footnote_label, "%s", table.footnote);
	if (table.unmatched)
		fprintf(stream, "No cgroup %smatches the filter.\n", query->all ? "" : "that ran ");
	vec_free(&columns);
	table_clear(&table);
	return partial;
}

/* Tasks name their cgroup in a column, so one table holds them all. Others need one each. */
static bool write_breakdown(FILE *stream, const struct report *report, enum breakdown by)
{
	struct query query = report->display->query;
	struct table cgroups = { 0 };
	bool partial = false;

	query.by = by;
	if (!views[by]->per_cgroup) {
		fputc('\n', stream);
		return write_table(stream, report, &query);
	}
	table_build(&cgroups, report->rollup, &report->display->query);
	vec_each(row, &cgroups.rows) {
		autofree char *path = node_path(row->node);

		query = table_breakdown(&report->display->query, by, row->node);
		fputc('\n', stream);
		if (views[by]->verdict)
			write_finding(stream, report->rollup, row->node, query.self, "unknown");
		else
			format_line(stream, "Cgroup:", "%s", path);
		partial |= write_table(stream, report, &query);
	}
	table_clear(&cgroups);
	return partial;
}

/* After the first report of a run, it gives the time and the load, and whatever has changed. */
static void write_header(FILE *stream, const struct rollup *rollup, const struct sample *previous)
{
	const struct sample *sample = rollup->sample;
	const struct env *env = sample->env;
	const bool same_host =
		previous && previous->env == env && previous->cpu_count == sample->cpu_count;
	autofree char *events = format_events(env, false);
	char time[TIME_SIZE], shares[3][FIGURE_SIZE];
	const uint64_t cpu_ns[] = { rollup->busy.cpu_ns, sample->idle.cpu_ns,
				    rollup->unattributed.cpu_ns };

	for (size_t i = 0; i < ARRAY_SIZE(shares); i++)
		cell_figure(shares[i], format_host_pct(sample, cpu_ns[i]), UNIT_TENTHS, false);
	format_utc(time, sample->time_ns);
	format_line(stream, "Time:", "%s, interval %.3f s%s", time,
		    (double)sample->interval_ns / 1e9,
		    sample->gap ? ", with a gap that was not observed" : "");
	if (same_host) {
		format_line(stream, "CPU:", "busy %s%%, idle %s%%, unattributed %s%%", shares[0],
			    shares[1], shares[2]);
	} else {
		format_line(stream, "Host:", "%s, kernel %s, %s tree, %s backend%s", env->host,
			    env->kernel, env->hierarchy, env->backend,
			    env->shared ? ", shared" : "");
		format_line(stream, "CPU:", "%s, %u CPUs: busy %s%%, idle %s%%, unattributed %s%%",
			    env->cpu_model, sample->cpu_count, shares[0], shares[1], shares[2]);
		format_line(stream, "Events:", "%s", *events ? events : "none");
	}
	vec_each(warning, &sample->warnings)
		if (!same_host ||
		    !text_equal(sample_warning(previous, warning->code), warning->message))
			format_line(stream, "Warning:", "%s", warning->message);
	if (same_host)
		vec_each(warning, &previous->warnings)
			if (!sample_warning(sample, warning->code))
				format_line(stream, "Ended:", "%s", warning->message);
}

void report_text(FILE *stream, const struct report *report)
{
	const struct query *query = &report->display->query;
	char time[TIME_SIZE], span[TIME_SIZE];

	if (!report->first)
		fputc('\n', stream);
	write_header(stream, report->rollup, report->previous);
	if (query->baseline) {
		format_utc(time, baseline_sample(query->baseline)->time_ns);
		format_duration(span, baseline_sample(query->baseline)->interval_ns);
		format_line(stream, "Baseline:", " figures are changes against the %s up to %s",
			    span, time);
	}
	if (report->selection)
		write_finding(stream, report->rollup, report->selection, query->self,
			      "unknown: waits were not being measured");
	if (report->command)
		format_line(stream, "Command:", "%s", report->command);
	fputc('\n', stream);
	if (report->display->why == WHY_RANKINGS) {
		text_rankings(stream, report->rollup, query);
		return;
	}
	if (report->display->why == WHY_CGROUP) {
		const struct query spent = table_breakdown(query, BY_TIME, query->root);

		write_finding(stream, report->rollup, query->root, query->self, "unknown");
		write_table(stream, report, &spent);
		return;
	}
	bool partial = write_table(stream, report, query);

	for (int by = BY_CGROUP + 1; by < VIEW_COUNT; by++)
		if (report->display->breakdowns & KIND(by))
			partial |= write_breakdown(stream, report, by);
	if (partial)
		fputs("\n* Counters were off for some or all of this row's time, which its counts leave out.\n",
		      stream);
}
