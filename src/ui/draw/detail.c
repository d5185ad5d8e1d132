/* The detail pane: the selection's path, id, raw counts and limits, and graphs of its history. */
#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

#include "base/text.h"
#include "report/format/format.h"
#include "ui/draw/draw.h"
#include "ui/draw/graph.h"

enum {
	LOWEST_PANE = 13,
	HIGHEST_PANE = 22,
	LOWEST_GRAPH = 4,
	NARROWEST_GRAPH = 24
};

/* Text that runs on over the lines of a band. */
struct text_flow {
	struct canvas canvas;
	struct band band;
	int line;
};

int detail_height(void)
{
	return MIN(MAX(LINES * 2 / 5, LOWEST_PANE), HIGHEST_PANE);
}

static void start_line(struct text_flow *flow)
{
	flow->line = MIN(flow->line + 1, flow->band.height);
	flow->canvas = canvas_line(flow->band, flow->line, 1);
}

static void draw_fact(struct text_flow *flow, const char *label, const char *value)
{
	autofree char *printable = text_printable(value);

	if (flow->canvas.x > 1 &&
	    text_width(label) + 1 + text_width(printable) > canvas_room(&flow->canvas))
		start_line(flow);
	canvas_format(&flow->canvas, STYLE_FAINT, "%s ", label);
	const char *rest = canvas_words(&flow->canvas, STYLE_PLAIN, printable);

	while (*rest && flow->line < flow->band.height) {
		start_line(flow);
		rest = canvas_words(&flow->canvas, STYLE_PLAIN, rest);
	}
	flow->canvas.x += 2;
}

static void draw_count(struct text_flow *flow, const char *label, uint64_t count, bool measured)
{
	autofree char *text = measured ? xasprintf("%" PRIu64, count) : xstrdup("-");

	draw_fact(flow, label, text);
}

static void draw_time(struct text_flow *flow, const char *label, uint64_t ns, bool measured)
{
	autofree char *text = measured ? xasprintf("%.3fms", (double)ns / 1e6) : xstrdup("-");

	draw_fact(flow, label, text);
}

static void draw_counts(struct text_flow *flow, const struct row *row)
{
	const struct env *env = row->rollup->sample->env;
	const struct metric_input *input = &row->input;
	const struct counts *counts = input->counts;
	char interval[TIME_SIZE];

	format_duration(interval, row->rollup->sample->interval_ns);
	draw_fact(flow, "interval", interval);
	draw_time(flow, "CPU time", counts->cpu_ns, input->interval_ns);
	if (cell_partly_counted(row))
		draw_time(flow, "counted", counts->counted_ns, true);
	draw_count(flow, "switches", counts->switches,
		   !isnan(metric_value(input, METRIC_SWITCHES_PER_S)));
	for (int event = 0; event < env->event_count; event++) {
		const struct event_count counted = metric_listed_count(input, event);

		draw_count(flow, env->events[event].name, counted.count, counted.measured);
		/* It had a turn of its own, so it must not be divided by the others. */
		if (counted.measured && counted.counted_ns != counts->counted_ns)
			draw_time(flow, "in its own turn of", counted.counted_ns, true);
	}
}

static void draw_limits(struct text_flow *flow, const struct state *state, const struct row *row)
{
	static const char *const labels[][2] = {
		{ "effective_cpu_limit", "CPU limit" },	     { "cpu_weight", "weight" },
		{ "effective_throttled_pct", "throttled%" }, { "memory_working_set_bytes", "WSS" },
		{ "effective_memory_limit_bytes", "limit" }, { "tasks", "tasks" },
	};
	char figure[FIGURE_SIZE];

	for (size_t i = 0; i < ARRAY_SIZE(labels); i++) {
		const struct column *column =
			catalog_find(&state->model.catalog, labels[i][0], NULL);
		const struct column *recorded =
			column_recorded(column, &state->model, row->rollup->sample);

		cell_figure(figure, column_value(recorded, row), recorded->unit, false);
		draw_fact(flow, recorded == column ? labels[i][1] : recorded->title, figure);
	}
}

static void draw_graphs(const struct state *state, const struct row *row, struct band band)
{
	column_list columns = graph_columns(&state->model,
					    MAX(MIN(COLS / NARROWEST_GRAPH, 3 + (COLS >= 160)), 1));
	const int count = (int)columns.len;

	for (int i = 0; i < count; i++) {
		const struct graph_series series =
			graph_series_of(row, columns.at[i], state->glyphs);

		graph_plot(band, i * (COLS / count), COLS / count - 1, &series, columns.at[i]);
	}
	vec_free(&columns);
}

static void draw_identity(struct text_flow *flow, const struct row *row)
{
	autofree char *path = node_path(row->node);

	if (row->kind != BY_CGROUP) {
		draw_fact(flow, "in", path);
		if (row->kind == BY_PROCESS && process_command(row))
			draw_fact(flow, "command", process_command(row));
		return;
	}
	draw_fact(flow, "path", path);
	draw_count(flow, "id", row->id, true);
	for (int label = LABEL_RUNTIME; label < LABEL_COUNT; label += LABEL_WORKLOAD)
		if (node_label(row->node, label))
			draw_fact(flow, label_names[label], node_label(row->node, label));
}

void draw_detail(const struct state *state)
{
	const struct band band = state->bands[BAND_PANE];

	if (!band.height)
		return;
	const struct row row = state_subject_row(state);
	autofree char *bound = format_bound(&row.input);
	autofree char *name = row.kind == BY_CGROUP ? xstrdup(row.label) : state_name_subject(&row);
	struct text_flow flow = { .canvas = canvas_line(band, 0, 0),
				  .band = { band.y, MAX(band.height - LOWEST_GRAPH,
							MIN(band.height, 3)) } };

	canvas_format(&flow.canvas, STYLE_FAINT, " %s ", state->glyphs->dash);
	canvas_name(&flow.canvas, STYLE_ACCENT, name, state->glyphs->ellipsis);
	canvas_text(&flow.canvas, STYLE_NOTICE, cell_note(&row));
	canvas_text(&flow.canvas, STYLE_FAINT, " ");
	canvas_fill(&flow.canvas, STYLE_FAINT, state->glyphs->dash);
	start_line(&flow);
	if (bound) {
		draw_fact(&flow, "IPC is low:", bound);
		start_line(&flow);
	}
	draw_identity(&flow, &row);
	start_line(&flow);
	draw_counts(&flow, &row);
	start_line(&flow);
	if (row.kind == BY_CGROUP) {
		draw_limits(&flow, state, &row);
		start_line(&flow);
	}
	draw_graphs(state, &row, (struct band){ band.y + flow.line, band.height - flow.line });
}
