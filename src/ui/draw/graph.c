#include "ui/draw/graph.h"

#include <math.h>
#include <sys/param.h>

#include "base/clock.h"
#include "report/format/format.h"

enum {
	BAR_STEPS = 8,
	LABEL_WIDTH = 6,
	CLOCK_WIDTH = 8
};

/* A sparkline's scale is no less than these, so that rows compare and a trickle looks like one. */
#define USUAL_CPU_PCT 20.0
#define USUAL_IPC 2.4

typedef VEC(double) value_list;

const char *graph_bar(const struct glyphs *glyphs, double share)
{
	if (!(share > 0))
		return glyphs->no_figure;
	return glyphs->bars[(int)fmax(round(fmin(share, 1) * BAR_STEPS), 1) - 1];
}

void graph_share(struct canvas *canvas, enum style style, const struct glyphs *glyphs, double share)
{
	struct canvas bar =
		canvas_take(canvas, share > 0 ? (int)lround(share * canvas_room(canvas)) : 0);

	canvas_fill(&bar, style, glyphs->bars[BAR_STEPS - 2]);
}

static double value_at(const struct graph_series *series, size_t interval)
{
	const struct sample *sample = &series->rollup->model->intervals.at[interval].sample;

	if (series->parts) {
		const struct spent spent =
			rollup_spent(series->rollup, interval, series->node, series->self);

		return spent_pct(&spent, series->parts, sample->interval_ns);
	}
	return model_series(series->rollup->model, interval, series->node, series->self,
			    series->metric);
}

static double find_highest(const value_list *values, double top)
{
	vec_each(value, values)
		top = fmax(top, *value);
	return top;
}

void graph_sparkline(struct canvas *canvas, enum style style, const struct graph_series *series)
{
	const size_t end = series->rollup->index + 1;
	value_list values = { 0 };

	for (size_t back = (size_t)canvas_room(canvas); back; back--)
		vec_push(&values, back <= end ? value_at(series, end - back) : NAN);
	const double cpu_scale =
		series->node ? USUAL_CPU_PCT : 100.0 * series->rollup->sample->cpu_count;
	const double usual = series->parts		    ? 100
			     : series->metric == METRIC_IPC ? USUAL_IPC
							    : cpu_scale;
	/* Short of the full block, which would run into the row above. */
	const double top = find_highest(&values, usual) * BAR_STEPS / (BAR_STEPS - 1);

	vec_each(value, &values)
		canvas_glyph(canvas, *value > 0 ? style : STYLE_FAINT,
			     *value == 0 ? " " : graph_bar(series->glyphs, *value / top));
	vec_free(&values);
}

/* The mean over the time from `begin` to `end` before the rollup's end. */
static double mean_between(const struct graph_series *series, uint64_t begin, uint64_t end)
{
	const struct model *model = series->rollup->model;
	const uint64_t now = series->rollup->interval->stamp;
	double sum = 0, weight = 0;

	for (size_t i = end < now ? model_interval_at(model, now - end) + 1 : 0; i; i--) {
		const struct interval *interval = &model->intervals.at[i - 1];
		const uint64_t newest = now - interval->stamp,
			       oldest = newest + interval->sample.interval_ns;

		if (newest >= begin)
			break;
		const double overlap = (double)MIN(oldest, begin) - (double)MAX(newest, end);
		const double value = value_at(series, i - 1);

		if (overlap > 0 && !isnan(value)) {
			sum += overlap * value;
			weight += overlap;
		}
	}
	return weight > 0 ? sum / weight : NAN;
}

/* The next of 1, 2, 3 ... 10 times a power of ten. */
static double round_up(double value)
{
	if (!(value > 0))
		return 1;
	const double step = pow(10, floor(log10(value)));

	return ceil(value / step - 0.02) * step;
}

static struct canvas plot_line(struct band band, int line, int x, int width)
{
	struct canvas canvas = canvas_line(band, line, x);

	return canvas_take(&canvas, width);
}

static void draw_axis(struct canvas *canvas, const char *label, const char *glyph)
{
	struct canvas margin = canvas_take(canvas, LABEL_WIDTH);

	canvas_right(&margin, STYLE_FAINT, label);
	canvas_text(canvas, STYLE_FAINT, glyph);
}

/* Clock times, evenly spaced: the first starts at its time, and the last ends at its own. */
static void draw_time_axis(struct canvas *canvas, const struct graph_series *series,
			   uint64_t span_ns)
{
	char time[TIME_SIZE];

	draw_axis(canvas, "0", series->glyphs->corner);
	const int width = canvas_room(canvas), gaps = MAX(width / (2 * CLOCK_WIDTH + 4), 1);
	struct canvas line = *canvas;

	canvas_fill(&line, STYLE_FAINT, series->glyphs->dash);
	for (int i = width > 2 * CLOCK_WIDTH ? 0 : gaps; i <= gaps; i++) {
		line.x = canvas->x + (width - CLOCK_WIDTH) * i / gaps;
		format_clock(time,
			     series->rollup->sample->time_ns -
				     span_ns * (uint64_t)(gaps - i) / (uint64_t)gaps,
			     false);
		canvas_text(&line, STYLE_FAINT, time);
	}
}

void graph_plot(struct band band, int x, int width, const struct graph_series *series,
		const struct column *column)
{
	const int lines = band.height - 2, columns = width - LABEL_WIDTH - 1;
	static const uint64_t spans_s[] = { 30, 45, 60, 90, 120, 180, 240, 300 };
	const uint64_t known =
		series->rollup->interval->stamp - series->rollup->model->intervals.at[0].stamp;
	size_t i = 0;

	while (i + 1 < ARRAY_SIZE(spans_s) && spans_s[i] * NS_PER_S < known)
		i++;
	const uint64_t span_ns = spans_s[i] * NS_PER_S;
	value_list values = { 0 };
	char figure[FIGURE_SIZE];

	if (lines < 1 || columns < CLOCK_WIDTH)
		return;
	for (uint64_t back = (uint64_t)columns; back; back--)
		vec_push(&values, mean_between(series, span_ns * back / (uint64_t)columns,
					       span_ns * (back - 1) / (uint64_t)columns));
	const double top = round_up(find_highest(&values, 0));
	struct canvas canvas = plot_line(band, 0, x + LABEL_WIDTH + 1, columns);

	cell_figure(figure, value_at(series, series->rollup->index), column->unit, false);
	canvas_format(&canvas, STYLE_STRONG, "%s %s", column->title, figure);
	cell_figure(figure, top, column->unit, false);
	for (int line = 0; line < lines; line++) {
		canvas = plot_line(band, 1 + line, x, width);
		draw_axis(&canvas, line ? "" : figure,
			  line ? series->glyphs->trunk : series->glyphs->axis);
		vec_each(value, &values) {
			const int level = lines - 1 - line;
			const double share = *value / (top / lines) - level;
			const bool shown = level ? share * BAR_STEPS >= 0.5 : !isnan(share);

			canvas_glyph(&canvas, STYLE_GRAPH,
				     shown ? graph_bar(series->glyphs, fmax(share, 1e-9)) : " ");
		}
	}
	canvas = plot_line(band, band.height - 1, x, width);
	draw_time_axis(&canvas, series, span_ns);
	vec_free(&values);
}
