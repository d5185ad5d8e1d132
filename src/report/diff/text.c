#include <math.h>
#include <sys/param.h>

#include "base/text.h"
#include "report/diff/diff.h"
#include "report/format/cell.h"
#include "report/format/format.h"

enum {
	CELL_WIDTH = 7
};

static void write_side(FILE *stream, const char *label, const struct sample *sample)
{
	autofree char *events = format_events(sample->env, false);
	char time[TIME_SIZE];

	format_utc(time, sample->time_ns);
	format_line(stream, label, "%s, %.3f s up to %s%s; events: %s", sample->env->host,
		    (double)sample->interval_ns / 1e9, time, sample->gap ? ", with a gap" : "",
		    *events ? events : "none");
}

static bool has_message(const struct sample *sample, const struct warning *warning)
{
	vec_each(other, &sample->warnings)
		if (!strcmp(other->message, warning->message))
			return true;
	return false;
}

static void write_measure(FILE *stream, const struct pair *pair, int measure)
{
	const struct metric *metric = comparison_measure(measure);
	const int title_width = text_width(metric->title);
	char cell[FIGURE_SIZE];

	for (int side = 0; side < SIDE_COUNT; side++) {
		cell_figure(cell, pair->sides[side].values[measure], metric->unit, false);
		fprintf(stream, "%*s ",
			side == SIDE_BEFORE ? MAX(title_width, CELL_WIDTH) : CELL_WIDTH, cell);
	}
	cell_figure(cell, pair->changes[measure], metric->unit, true);
	fprintf(stream, "%*s  ", CELL_WIDTH, cell);
}

static bool is_partly_counted(const struct pair *pair)
{
	for (int side = 0; side < SIDE_COUNT; side++) {
		const struct counts *counts = &pair->sides[side].counts;

		if (counts->counted_ns && counts->counted_ns < counts->cpu_ns)
			return true;
	}
	return false;
}

static void write_name(FILE *stream, const struct pair *pair)
{
	autofree char *untrusted = comparison_name(pair);
	autofree char *name = text_printable(untrusted);
	const size_t before = pair->sides[SIDE_BEFORE].nodes.len;

	fputs(name, stream);
	if (pair->outcome == OUTCOME_WORKLOAD)
		fprintf(stream, " (replicas: %zu, then %zu)", before,
			pair->sides[SIDE_AFTER].nodes.len);
	else if (pair->outcome == OUTCOME_UNRECORDED)
		fprintf(stream, " (not recorded %s)", before ? "after" : "before");
	else if (pair->outcome != OUTCOME_PATH)
		fprintf(stream, " (%s)", outcome_names[pair->outcome]);
	fputs(is_partly_counted(pair) ? " *\n" : "\n", stream);
}

void diff_text(FILE *stream, const struct comparison *comparison)
{
	/* A bit for CPU use, and for each measure that some row has and that is needed. */
	uint32_t shown = 1U << METRIC_CPU_PCT;

	vec_each(pair, &comparison->pairs)
		for (int measure = 0; measure < MEASURE_COUNT; measure++)
			if (!isnan(pair->sides[SIDE_BEFORE].values[measure]) ||
			    !isnan(pair->sides[SIDE_AFTER].values[measure]))
				shown |= 1U << measure;
	const uint32_t headline = shown & ((1U << HEADLINE_METRICS) - 1);

	if (headline != 1U << METRIC_CPU_PCT)
		shown = headline;
	const struct sample *before = comparison->rollups[SIDE_BEFORE]->sample;
	const struct sample *after = comparison->rollups[SIDE_AFTER]->sample;
	bool partial = false;

	write_side(stream, "Before:", before);
	write_side(stream, "After:", after);
	vec_each(warning, &comparison->notes.warnings)
		format_line(stream, "Warning:", "%s", warning->message);
	vec_each(warning, &before->warnings)
		format_line(stream, "Warning:", "%s%s",
			    has_message(after, warning) ? "" : "before: ", warning->message);
	vec_each(warning, &after->warnings)
		if (!has_message(before, warning))
			format_line(stream, "Warning:", "after: %s", warning->message);
	fputc('\n', stream);
	for (int measure = 0; measure < MEASURE_COUNT; measure++)
		if (shown & (1U << measure))
			fprintf(stream, "%*s %*s %*s  ", CELL_WIDTH,
				comparison_measure(measure)->title, CELL_WIDTH, "AFTER", CELL_WIDTH,
				"CHANGE");
	fputs("CGROUP\n", stream);
	vec_each(pair, &comparison->pairs) {
		for (int measure = 0; measure < MEASURE_COUNT; measure++)
			if (shown & (1U << measure))
				write_measure(stream, pair, measure);
		write_name(stream, pair);
		partial |= is_partly_counted(pair);
	}
	if (partial)
		fputs("\n* Counters were off for part of this row's time; it covers the rest.\n",
		      stream);
}
