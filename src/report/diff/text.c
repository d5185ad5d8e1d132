/* Measures that would push the names past the line's end go in further tables of the same rows. */
#include <math.h>
#include <stdarg.h>
#include <sys/param.h>

#include "base/text.h"
#include "model/profile/rows.h"
#include "report/diff/diff.h"
#include "report/format/cell.h"
#include "report/format/format.h"

#define LEAST_SHOWN_PCT 0.05

enum {
	LINE_WIDTH = 80,
	LABEL_WIDTH = 9,
	NAME_WIDTH = 28, /* is kept free; a longer name is still written whole */
	CELL_WIDTH = 7
};

__attribute__((format(printf, 3, 4))) static void write_wrapped(FILE *stream, const char *label,
								const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	autofree char *line = xvasprintf(format, arguments);
	autofree char *printable = text_printable(line);

	va_end(arguments);
	fprintf(stream, "%-*s", LABEL_WIDTH, label);
	text_print_wrapped(stream, LABEL_WIDTH, LINE_WIDTH, printable);
}

static void write_side(FILE *stream, const char *label, const struct sample *sample)
{
	autofree char *events = format_events(sample->env, false);
	char time[TIME_SIZE];

	format_utc(time, sample->time_ns);
	write_wrapped(stream, label, "%s, %.3f s up to %s%s; events: %s", sample->env->host,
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

static void write_header(FILE *stream, const struct comparison *comparison)
{
	const struct sample *before = comparison->rollups[SIDE_BEFORE]->sample;
	const struct sample *after = comparison->rollups[SIDE_AFTER]->sample;
	const struct profile *profiles = comparison->profiles;

	write_side(stream, "Before:", before);
	write_side(stream, "After:", after);
	vec_each(warning, &comparison->notes.warnings)
		write_wrapped(stream, "Warning:", "%s", warning->message);
	vec_each(warning, &before->warnings)
		write_wrapped(stream, "Warning:", "%s%s",
			      has_message(after, warning) ? "" : "before: ", warning->message);
	vec_each(warning, &after->warnings)
		if (!has_message(before, warning))
			write_wrapped(stream, "Warning:", "after: %s", warning->message);
	if (comparison->by == BY_FUNCTION)
		write_wrapped(stream,
			      "Sampled:", "%s, %ju %s before (%ju lost), %ju after (%ju lost)",
			      profiles[SIDE_AFTER].event, (uintmax_t)profiles[SIDE_BEFORE].count,
			      profile_is_timed(&profiles[SIDE_AFTER]) ? "microseconds" : "samples",
			      (uintmax_t)profiles[SIDE_BEFORE].lost,
			      (uintmax_t)profiles[SIDE_AFTER].count,
			      (uintmax_t)profiles[SIDE_AFTER].lost);
}

static void add_measured(measure_list *shown, const struct comparison *comparison,
			 const char *names)
{
	measure_list candidates = { 0 };

	comparison_pick(comparison, names, &candidates, NULL);
	vec_each(measure, &candidates) {
		bool measured = false;

		vec_each(pair, &comparison->pairs)
			for (int side = 0; side < SIDE_COUNT; side++)
				measured |=
					!isnan(comparison_value(comparison, pair, measure, side));
		if (measured)
			vec_push(shown, *measure);
	}
	vec_free(&candidates);
}

/* Those of -c or the usual ones, and the one that orders the rows. The caller frees the list. */
static measure_list choose_measures(const struct comparison *comparison)
{
	measure_list shown = { 0 };

	if (comparison->chosen.len) {
		vec_each(measure, &comparison->chosen)
			vec_push(&shown, *measure);
	} else if (comparison->by == BY_FUNCTION) {
		comparison_pick(comparison, "self_per_s,total_per_s", &shown, NULL);
	} else if (!comparison->budgets) {
		comparison_pick(comparison, "cpu_pct", &shown, NULL);
		add_measured(&shown, comparison, "ipc,miss_pct,mpki");
		/* These stand in where there are no hardware counters. */
		if (shown.len == 1)
			add_measured(&shown, comparison, "page_faults_per_s,switches_per_s");
		add_measured(&shown, comparison, "lost_pct");
	}
	comparison_pick(comparison, comparison->sort ?: "", &shown, NULL);
	return shown;
}

/* Of its first cell, which is under its title. */
static int title_width(const struct measure *measure)
{
	autofree char *title = text_printable(measure->column->title);

	return MAX(text_width(title), CELL_WIDTH - 1);
}

static void write_cells(FILE *stream, const struct measure *measure, const char *before,
			const char *after, const char *change)
{
	fprintf(stream, "%*s %*s %*s  ", title_width(measure), before, CELL_WIDTH - 1, after,
		CELL_WIDTH, change);
}

static void write_measure(FILE *stream, const struct comparison *comparison,
			  const struct pair *pair, const struct measure *measure)
{
	const enum unit unit = measure->column->unit;
	char cells[SIDE_COUNT][FIGURE_SIZE], change[FIGURE_SIZE];

	for (int side = 0; side < SIDE_COUNT; side++)
		cell_figure(cells[side], comparison_value(comparison, pair, measure, side), unit,
			    false);
	cell_figure(change, comparison_change(comparison, pair, measure), unit, true);
	write_cells(stream, measure, cells[SIDE_BEFORE], cells[SIDE_AFTER], change);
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
	if (pair->function) {
		autofree char *object = text_printable(profile_row(pair->function)->object ?: "-");

		/* The object is given only where the line has room for it. */
		if (text_width(name) + text_width(object) + (int)strlen(" ()") <= NAME_WIDTH)
			fprintf(stream, " (%s)", object);
		fputc('\n', stream);
		return;
	}
	if (pair->outcome == OUTCOME_WORKLOAD)
		fprintf(stream, " (replicas: %zu, then %zu)", before,
			pair->sides[SIDE_AFTER].nodes.len);
	else if (pair->outcome == OUTCOME_UNRECORDED)
		fprintf(stream, " (not recorded %s)", before ? "after" : "before");
	else if (pair->outcome != OUTCOME_PATH)
		fprintf(stream, " (%s)", outcome_names[pair->outcome]);
	fputs(is_partly_counted(pair) ? " *\n" : "\n", stream);
}

static void write_table(FILE *stream, const struct comparison *comparison,
			const struct measure *measures, size_t count)
{
	fputc('\n', stream);
	for (size_t i = 0; i < count; i++) {
		autofree char *title = text_printable(measures[i].column->title);

		write_cells(stream, &measures[i], title, "AFTER", "CHANGE");
	}
	fputs(comparison->by == BY_FUNCTION ? "FUNCTION\n" : "CGROUP\n", stream);
	vec_each(pair, &comparison->pairs) {
		for (size_t i = 0; i < count; i++)
			write_measure(stream, comparison, pair, &measures[i]);
		write_name(stream, pair);
	}
}

/* A line for each part that a cgroup had on either side. */
static void write_budgets(FILE *stream, const struct comparison *comparison)
{
	fprintf(stream, "\n%-*s  %*s %*s %*s  CGROUP\n", LABEL_WIDTH, "PART", CELL_WIDTH, "BEFORE",
		CELL_WIDTH, "AFTER", CELL_WIDTH, "CHANGE");
	vec_each(pair, &comparison->pairs) {
		vec_each(measure, &comparison->usual) {
			const struct column *column = measure->column;
			const double before =
				comparison_value(comparison, pair, measure, SIDE_BEFORE);
			const double after =
				comparison_value(comparison, pair, measure, SIDE_AFTER);
			char cells[3][FIGURE_SIZE];

			if (column->details != DETAIL_BUDGET ||
			    !(fmax(before, after) >= LEAST_SHOWN_PCT))
				continue;
			cell_figure(cells[0], before, column->unit, false);
			cell_figure(cells[1], after, column->unit, false);
			cell_figure(cells[2], comparison_change(comparison, pair, measure),
				    column->unit, true);
			fprintf(stream, "%-*s  %*s %*s %*s  ", LABEL_WIDTH, column->title,
				CELL_WIDTH, cells[0], CELL_WIDTH, cells[1], CELL_WIDTH, cells[2]);
			write_name(stream, pair);
		}
	}
}

void diff_text(FILE *stream, const struct comparison *comparison)
{
	measure_list shown = choose_measures(comparison);
	bool partial = false;

	write_header(stream, comparison);
	if (comparison->budgets)
		write_budgets(stream, comparison);
	for (size_t first = 0, end = 0; first < shown.len; first = end) {
		for (int used = 0; end < shown.len; end++) {
			used += title_width(&shown.at[end]) + 2 * CELL_WIDTH + 3;
			if (end > first && used > LINE_WIDTH - NAME_WIDTH)
				break;
		}
		write_table(stream, comparison, shown.at + first, end - first);
	}
	vec_free(&shown);
	vec_each(pair, &comparison->pairs)
		partial |= is_partly_counted(pair);
	if (partial)
		fputs("\n* Counters were off for part of this row's time; it covers the rest.\n",
		      stream);
}
