#include "ui/draw/graph.h"

#include <math.h>
#include <sys/param.h>

#include "base/clock.h"
#include "report/format/format.h"

enum {
	BAR_STEPS = 8,
	SPARK_STEPS = 6, /* any higher, and rows would run into each other */
	LABEL_WIDTH = 6,
	CLOCK_WIDTH = 8
};

/* A sparkline's scale is no less than these, so that a trickle looks like one. */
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

column_list graph_columns(const struct model *model, int most)
{
	const bool lost = model->has_budgets && most > 1;
	column_list columns = { 0 };

	for (int place = 1; place <= HISTORY_METRICS && (int)columns.len + lost < most; place++)
		for (int id = 0; id < HISTORY_METRICS; id++)
			if (metric_row(id)->graph == place && metric_counted(model->metrics, id))
				vec_push(&columns,
					 catalog_find(&model->catalog, metric_row(id)->key, NULL));
	if (lost)
		vec_push(&columns, catalog_find(&model->catalog, "lost_pct", NULL));
	return columns;
}

struct graph_series graph_series_of(const struct row *row, const struct column *column,
				    const struct glyphs *glyphs)
{
	return (struct graph_series){ row->rollup,
				      row->node,
				      row->self,
				      column->metric,
				      glyphs,
				      .parts = column->of_metric ? 0 : LOST_PARTS,
				      .pid = row->kind == BY_CGROUP ? 0 : THREAD_PID(row->id),
				      .tid = row->kind == BY_THREAD ? THREAD_TID(row->id) : 0 };
}

static bool has_task(const struct graph_series *series, uint64_t key)
{
	return THREAD_PID(key) == series->pid && (!series->tid || THREAD_TID(key) == series->tid);
}

/* Before threads were measured, only the CPU time of the busiest processes is known. */
static double busy_value(const struct graph_series *series, const struct sample *sample)
{
	if (series->tid || series->parts || series->metric != METRIC_CPU_PCT)
		return NAN;
	vec_each(busy, &sample->processes)
		if (busy->cgroup == series->node->id && busy->pid == series->pid)
			return 100 * (double)busy->cpu_ns / (double)sample->interval_ns;
	return NAN;
}

static double task_value(const struct graph_series *series, const struct sample *sample)
{
	const struct model *model = series->rollup->model;
	const struct node *root = tree_find(&model->tree, sample->detail_root);
	const struct account_span threads = accounts_of(&sample->threads, series->node->id);
	const budget_list *budgets = &sample->thread_budgets;
	struct counts counts = { 0 };
	struct budget budget = { 0 };

	if (!(sample->details & DETAIL_THREADS) || !root || !node_within(series->node, root))
		return busy_value(series, sample);
	for (size_t i = 0; i < threads.len; i++)
		if (has_task(series, threads.at[i].key))
			counts_add(&counts, &threads.at[i].counts);
	if (!series->parts)
		return metric_value(&(struct metric_input){ &counts, sample->interval_ns,
							    sample->absent, model->metrics },
				    series->metric);
	for (size_t i = sample_seek(budgets, series->node->id);
	     i < budgets->len && budgets->at[i].cgroup == series->node->id; i++)
		if (has_task(series, budgets->at[i].key))
			budget_add(&budget, &budgets->at[i].budget);
	const struct spent spent = spent_of(&budget);

	return spent_pct(&spent, series->parts, sample->interval_ns);
}

static double value_at(const struct graph_series *series, size_t interval)
{
	const struct sample *sample = &series->rollup->model->intervals.at[interval].sample;

	if (series->node && series->pid)
		return task_value(series, sample);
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

static value_list list_latest(const struct graph_series *series, int columns)
{
	const size_t end = series->rollup->index + 1;
	value_list values = { 0 };

	for (size_t back = (size_t)columns; back; back--)
		vec_push(&values, back <= end ? value_at(series, end - back) : NAN);
	return values;
}

double graph_peak(const struct graph_series *series, int columns)
{
	value_list values = list_latest(series, columns);
	const double cpu_scale =
		series->node ? USUAL_CPU_PCT : 100.0 * series->rollup->sample->cpu_count;
	const double usual = series->parts		    ? 100
			     : series->metric == METRIC_IPC ? USUAL_IPC
							    : cpu_scale;
	const double top = find_highest(&values, usual);

	vec_free(&values);
	return top;
}

void graph_sparkline(struct canvas *canvas, enum style style, const struct graph_series *series,
		     double top)
{
	/* Beside a parent's, most cgroups' CPU use would otherwise be a flat line. */
	const bool rooted = series->node && !series->parts && series->metric == METRIC_CPU_PCT;
	value_list values = list_latest(series, canvas_room(canvas));

	vec_each(value, &values) {
		const double share = rooted ? sqrt(*value / top) : *value / top;

		canvas_glyph(canvas, *value > 0 ? style : STYLE_FAINT,
			     *value == 0
				     ? " "
				     : graph_bar(series->glyphs, share * SPARK_STEPS / BAR_STEPS));
	}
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

/* A graph, ready for the screen or for text. */
struct plot {
	const struct graph_series *series;
	value_list values; /* one to a column */
	uint64_t span_ns;
	double top;
	char top_figure[FIGURE_SIZE], latest_figure[FIGURE_SIZE];
};

static struct plot make_plot(const struct graph_series *series, const struct column *column,
			     int columns)
{
	static const uint64_t spans_s[] = { 30, 45, 60, 90, 120, 180, 240, 300 };
	const uint64_t known =
		series->rollup->interval->stamp - series->rollup->model->intervals.at[0].stamp;
	size_t i = 0;

	while (i + 1 < ARRAY_SIZE(spans_s) && spans_s[i] * NS_PER_S < known)
		i++;
	struct plot plot = { series, .span_ns = spans_s[i] * NS_PER_S };

	for (uint64_t back = (uint64_t)columns; back; back--)
		vec_push(&plot.values, mean_between(series, plot.span_ns * back / (uint64_t)columns,
						    plot.span_ns * (back - 1) / (uint64_t)columns));
	plot.top = round_up(find_highest(&plot.values, 0));
	cell_figure(plot.top_figure, plot.top, column->unit, false);
	cell_figure(plot.latest_figure, value_at(series, series->rollup->index), column->unit,
		    false);
	return plot;
}

/* What a value puts in one of `lines` lines, counted from the top. */
static const char *choose_bar(const struct plot *plot, double value, int line, int lines)
{
	const int level = lines - 1 - line;
	const double share = value / (plot->top / lines) - level;
	const bool shown = level ? share * BAR_STEPS >= 0.5 : !isnan(share);

	return shown ? graph_bar(plot->series->glyphs, fmax(share, 1e-9)) : " ";
}

/* Allocated. Clock times, evenly spaced: the first starts at its time, and the last ends at its
 * own. */
static char *make_time_axis(const struct plot *plot)
{
	const int width = (int)plot->values.len, gaps = MAX(width / (2 * CLOCK_WIDTH + 4), 1);
	char *axis = NULL, time[TIME_SIZE];
	int x = 0;

	for (int i = width > 2 * CLOCK_WIDTH ? 0 : gaps; i <= gaps; i++, x += CLOCK_WIDTH) {
		for (; x < (width - CLOCK_WIDTH) * i / gaps; x++)
			format_append(&axis, "", "%s", plot->series->glyphs->dash);
		format_clock(time,
			     plot->series->rollup->sample->time_ns -
				     plot->span_ns * (uint64_t)(gaps - i) / (uint64_t)gaps,
			     false);
		format_append(&axis, "", "%s", time);
	}
	return axis;
}

void graph_plot(struct band band, int x, int width, const struct graph_series *series,
		const struct column *column)
{
	const int lines = band.height - 2, columns = width - LABEL_WIDTH - 1;

	if (lines < 1 || columns < CLOCK_WIDTH)
		return;
	struct plot plot = make_plot(series, column, columns);
	struct canvas canvas = plot_line(band, 0, x + LABEL_WIDTH + 1, columns);
	autofree char *times = make_time_axis(&plot);

	canvas_format(&canvas, STYLE_STRONG, "%s %s", column->title, plot.latest_figure);
	for (int line = 0; line < lines; line++) {
		canvas = plot_line(band, 1 + line, x, width);
		draw_axis(&canvas, line ? "" : plot.top_figure,
			  line ? series->glyphs->trunk : series->glyphs->axis);
		vec_each(value, &plot.values)
			canvas_glyph(&canvas, STYLE_GRAPH, choose_bar(&plot, *value, line, lines));
	}
	canvas = plot_line(band, band.height - 1, x, width);
	draw_axis(&canvas, "0", series->glyphs->corner);
	canvas_text(&canvas, STYLE_FAINT, times);
	vec_free(&plot.values);
}

void graph_write(FILE *stream, int width, int lines, const struct graph_series *series,
		 const struct column *column)
{
	struct plot plot = make_plot(series, column, width - LABEL_WIDTH - 1);
	autofree char *times = make_time_axis(&plot);

	fprintf(stream, "%*s %s %s\n", LABEL_WIDTH, "", column->title, plot.latest_figure);
	for (int line = 0; line < lines; line++) {
		fprintf(stream, "%*s%s", LABEL_WIDTH, line ? "" : plot.top_figure,
			line ? series->glyphs->trunk : series->glyphs->axis);
		vec_each(value, &plot.values)
			fputs(choose_bar(&plot, *value, line, lines), stream);
		fputc('\n', stream);
	}
	fprintf(stream, "%*s%s%s\n", LABEL_WIDTH, "0", series->glyphs->corner, times);
	vec_free(&plot.values);
}
