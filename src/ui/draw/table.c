/* The table of any view: its heading, and the rows that are scrolled into sight. */
#include <sys/param.h>

#include "base/text.h"
#include "model/analysis/diagnosis.h"
#include "ui/draw/draw.h"
#include "ui/draw/graph.h"
#include "ui/input/actions.h"
#include "ui/profile/profile.h"

/* However deep the tree, its lines leave this much for the name. */
enum {
	ROOM_FOR_NAME = 16
};

#define LARGE_LOSS_PCT 25.0

static enum metric_id trend_metric(const struct state *state)
{
	return metric_counted(state->model.metrics, METRIC_IPC) ? METRIC_IPC : METRIC_CPU_PCT;
}

static struct canvas slot_canvas(const struct canvas *line, const struct column_slot *slot)
{
	struct canvas canvas = *line;

	canvas.x = slot->x;
	return canvas_take(&canvas, slot->width);
}

static void draw_title(struct state *state, const struct canvas *line,
		       const struct column_slot *slot)
{
	const struct column *column = slot->column;
	const char *mark = column->ascending != state->query.reverse ? state->glyphs->ascending
								     : state->glyphs->descending;
	autofree char *title = cell_title(&state->query, column, state->glyphs);
	struct canvas canvas = slot_canvas(line, slot);

	canvas.x += column->unit == UNIT_NAME;
	if (column->unit == UNIT_TREND && state->query.by == BY_CGROUP)
		canvas_text(&canvas, STYLE_HEADING,
			    trend_metric(state) == METRIC_IPC ? "IPC TREND" : "CPU TREND");
	else if (column->unit <= UNIT_TREND)
		canvas_text(&canvas, STYLE_HEADING, title);
	else
		canvas_right(&canvas, STYLE_HEADING, title);
	canvas.end = MIN(canvas.end + 1, line->end);
	if (column == state->table.sort)
		canvas_text(&canvas, STYLE_HEADING, mark);
	draw_hotspot(state, &canvas, slot->x, action_sort_by_slot, (int)(slot - state->slots.at));
}

/* Under "shop/web", the container "shop/web/app" is just "app". */
static size_t parent_prefix_length(const struct state *state, const struct row *row,
				   const char *name)
{
	if (row->kind != BY_CGROUP || state->flat || !row->tree.level || !row->node->parent->naming)
		return 0;
	const char *above = node_title(row->node->parent);
	const size_t length = strlen(above);

	return !strncmp(name, above, length) && name[length] == '/' ? length + 1 : 0;
}

/* "  /a/b.service: x, y" loses the directories above the cgroup, and then its end. */
static char *shorten_holder(const struct state *state, const struct row *row, const char *label,
			    int width)
{
	autofree char *path = node_path(row->node);
	autofree char *printable = text_printable(path);
	const int indent = (int)strspn(label, " ");

	if (!indent || text_width(label) <= width)
		return xstrdup(label);
	const char *name = label + indent;

	if (row->node->parent && text_starts_with(name, printable))
		name += strrchr(printable, '/') + 1 - printable;
	if (indent + text_width(name) <= width)
		return xasprintf("%*s%s", indent, "", name);
	return xasprintf("%*s%.*s%s", indent, "", (int)text_fit(name, width - indent - 1), name,
			 state->glyphs->ellipsis);
}

static void draw_name(struct state *state, struct canvas *canvas, const struct row *row,
		      bool marked)
{
	const bool cgroup = row->kind == BY_CGROUP;
	const bool idle = cgroup && !row->input.counts->cpu_ns && row->input.interval_ns;
	const enum style style = cgroup && row->tree.matches ? STYLE_STRONG
				 : idle			     ? STYLE_FAINT
							     : STYLE_PLAIN;
	const uint32_t levels = (uint32_t)MAX((canvas_room(canvas) - ROOM_FOR_NAME) / 2, 2);
	autofree char *guides = cell_guides(&state->query, row, levels, state->glyphs);
	autofree char *name = cell_name(&state->query, row);
	autofree char *note = xasprintf("%s%s", cell_note(row), marked ? " !" : "");

	canvas->x++;
	canvas_text(canvas, STYLE_FAINT, guides);
	if (*guides && row->tree.foldable)
		draw_hotspot(state, canvas, canvas->x - 2, action_toggle_row,
			     (int)(row - state->table.rows.at));
	struct canvas text = *canvas;

	text.end -= MIN(text_width(note), canvas_room(canvas) * 2 / 3);
	autofree char *fitted =
		views[row->kind]->explains
			? shorten_holder(state, row, name, canvas_room(&text))
			: cell_shorten(row->node, name + parent_prefix_length(state, row, name),
				       canvas_room(&text), state->glyphs);

	canvas_name(&text, style, fitted, state->glyphs->ellipsis);
	canvas->x = text.x;
	canvas_text(canvas, marked ? STYLE_ALERT : STYLE_NOTICE, note);
}

static bool is_at_fault(const struct column *column, const struct anomaly *anomaly,
			const char *text)
{
	if ((column->details & DETAILS_UNROOTED) && column->text)
		return strcmp(text, verdict_names[VERDICT_NONE]) != 0 &&
		       strcmp(text, verdict_names[VERDICT_UNKNOWN]) != 0 && strcmp(text, "-") != 0;
	return (anomaly->kind == ANOMALY_IPC_DROP && column->metric == METRIC_IPC) ||
	       (anomaly->kind == ANOMALY_MISS_JUMP && column->metric == METRIC_MPKI);
}

static void draw_cell(const struct state *state, struct canvas *canvas, const struct column *column,
		      const struct row *row, const struct anomaly *anomaly)
{
	autofree char *text = cell_text(&state->query, column, row);
	enum style style = row->input.counts->cpu_ns || column->stats ? STYLE_PLAIN : STYLE_FAINT;

	if (views[row->kind]->explains)
		style = STYLE_PLAIN;
	if (is_at_fault(column, anomaly, text))
		style = STYLE_ALERT;
	if (!column->text) {
		canvas_right(canvas, style, text);
		return;
	}
	autofree char *fitted = cell_shorten(row->node, text, canvas_room(canvas), state->glyphs);

	canvas_name(canvas, style, fitted, state->glyphs->ellipsis);
}

/* The columns of lost time and its cause, which have a colour only when there is a cause. */
static void draw_loss(const struct state *state, struct canvas *canvas, const struct column *column,
		      const struct row *row, const struct cause *cause)
{
	const struct column *because = catalog_find(&state->model.catalog, "cause", NULL);
	const char *label = cause ? cause_label(cause) : because->text(row) ?: "";
	const bool mild = cause && cause->verdict <= VERDICT_SELF && !cause->limit.kind;
	const enum style style = !*label ? STYLE_FAINT : mild ? STYLE_NOTICE : STYLE_ALERT;

	if (column != because) {
		autofree char *figure = cell_text(&state->query, column, row);

		canvas_right(canvas, style, figure);
		return;
	}
	const struct column *lost = catalog_find(&state->model.catalog, "lost_pct", NULL);

	/* A large share with nothing beside it would look like a cause that was missed. */
	if (!*label && column_value(lost, row) >= LARGE_LOSS_PCT)
		label = "(minor)";
	const struct node *culprit =
		cause && cause->verdict == VERDICT_CPU_NEIGHBOUR ? cause->culprit.node : NULL;

	/* A container's name is long, and its pod's workload says most of it. */
	if (culprit && culprit->parent && node_label(culprit, LABEL_POD) &&
	    strlen(label) > (size_t)canvas_room(canvas))
		label = node_label(culprit->parent, LABEL_WORKLOAD) ?: label;
	/* Of a unit's name, ".service" says least. */
	const char *suffix =
		strlen(label) > (size_t)canvas_room(canvas) ? strrchr(label, '.') : NULL;
	const bool unit = suffix && (!strcmp(suffix, ".service") || !strcmp(suffix, ".scope"));
	autofree char *fitted = xstrndup(label, unit ? (size_t)(suffix - label) : strlen(label));

	canvas_name(canvas, style, fitted, state->glyphs->ellipsis);
}

static bool shows_loss(const struct column *column)
{
	return !strcmp(column->key, "lost_pct") || !strcmp(column->key, "cause");
}

static bool needs_cause(const struct state *state, const struct row *row)
{
	vec_each(slot, &state->slots)
		if (shows_loss(slot->column))
			return row->kind == BY_CGROUP &&
			       rollup_details(row->rollup, row->node, DETAIL_BUDGET);
	return false;
}

static struct graph_series trend_series(const struct state *state, const struct row *row)
{
	return (struct graph_series){
		row->rollup,
		row->node,
		row->self,
		trend_metric(state),
		state->glyphs,
		.parts = row->kind == BY_CGROUP ? 0 : (uint32_t)row->own[TREND_PARTS].count
	};
}

/* The rows in sight share one scale, so that they can be compared. */
static double find_trend_top(const struct state *state)
{
	const size_t first = state_place(state)->scroll;
	const size_t end =
		MIN(first + (size_t)state->bands[BAND_ROWS].height, state->table.rows.len);
	double top = 0;

	vec_each(slot, &state->slots) {
		const bool trend = slot->column->unit == UNIT_TREND && !slot->column->value;

		for (size_t i = first; trend && i < end; i++) {
			const struct graph_series series =
				trend_series(state, &state->table.rows.at[i]);

			if (state->query.by == BY_CGROUP || series.parts)
				top = MAX(top, graph_peak(&series, slot->width));
		}
	}
	return top;
}

/* A bar for a column that has a value, and else the row's history. */
static void draw_trend(const struct state *state, struct canvas *canvas,
		       const struct column *column, const struct row *row, bool marked, double top)
{
	const bool cgroup = row->kind == BY_CGROUP;
	const struct graph_series series = trend_series(state, row);
	const bool bad = marked || (!cgroup && !(series.parts & RUNNING_PARTS));
	const enum style style = canvas->on_cursor ? STYLE_CURSOR_GRAPH
				 : bad		   ? STYLE_ALERT
						   : STYLE_GRAPH;

	if (column->value)
		graph_share(canvas, style, state->glyphs, column->value(row) / 100);
	else if (cgroup || series.parts)
		graph_sparkline(canvas, style, &series, top);
}

static void draw_row(struct state *state, struct canvas line, const struct row *row,
		     double trend_top)
{
	const struct anomaly anomaly = row->kind == BY_CGROUP
					       ? anomaly_find(row->rollup, row->node, row->self)
					       : (struct anomaly){ ANOMALY_NONE, 0, 0 };
	const bool marked = anomaly.kind != ANOMALY_NONE;
	const bool judged = needs_cause(state, row);
	const struct cause cause =
		judged ? cause_find(row->rollup, row->node, row->self, false) : (struct cause){ 0 };
	struct canvas background = line;

	if (line.on_cursor)
		canvas_fill(&background, STYLE_PLAIN, " ");
	background.x = background.end;
	draw_hotspot(state, &background, 0, action_select_row, (int)(row - state->table.rows.at));
	vec_each(slot, &state->slots) {
		struct canvas canvas = slot_canvas(&line, slot);

		if (slot->column->unit == UNIT_NAME)
			draw_name(state, &canvas, row, marked);
		else if (slot->column->unit == UNIT_TREND)
			draw_trend(state, &canvas, slot->column, row, marked, trend_top);
		else if (canvas_room(&canvas) == slot->width && shows_loss(slot->column))
			draw_loss(state, &canvas, slot->column, row, judged ? &cause : NULL);
		else if (canvas_room(&canvas) == slot->width) /* a figure is never cut short */
			draw_cell(state, &canvas, slot->column, row, &anomaly);
	}
}

static char *explain_empty(const struct state *state)
{
	const struct view *view = views[state->query.by];

	if (state->table.measured)
		return xstrdup(*state_place(state)->filter ? "Nothing matches the filter."
							   : view->empty);
	if (profile_explain_absence(state))
		return xstrdup(profile_explain_absence(state));
	if (state->driver.source->kind != SOURCE_LIVE)
		return xasprintf("This was not recorded here; `cgperf record --by %s` adds it.",
				 view->name);
	if (state->options->no_budget && view->detail == DETAIL_BUDGET)
		return xstrdup("This is not measured, as --no-budget was given.");
	if (state->stamp)
		return xstrdup("This was not being measured at that time; Space goes live.");
	if (state->driver.awaited)
		return xstrdup("Measuring...");
	return xstrdup(
		"This cannot be measured here; it needs the bpf backend, and root. See `cgperf doctor`.");
}

void draw_table(struct state *state)
{
	const struct place *place = state_place(state);
	const struct band band = state->bands[BAND_ROWS];
	const struct canvas heading = canvas_line(state->bands[BAND_HEADING], 0, 0);
	struct canvas background = heading;

	if (state->query.by == BY_STACK && state->table.rows.len) {
		flame_draw(state);
		return;
	}
	canvas_fill(&background, STYLE_HEADING, " ");
	vec_each(slot, &state->slots)
		draw_title(state, &heading, slot);
	const double trend_top = find_trend_top(state);

	for (int i = 0; i < band.height && place->scroll + (size_t)i < state->table.rows.len; i++) {
		struct canvas line = canvas_line(band, i, 0);

		line.on_cursor = place->scroll + (size_t)i == place->cursor;
		draw_row(state, line, &state->table.rows.at[place->scroll + (size_t)i], trend_top);
	}
	autofree char *why = state->table.rows.len ? NULL : explain_empty(state);
	const char *rest = why ?: "";

	for (int i = 0; i < band.height && *rest; i++) {
		struct canvas canvas = canvas_line(band, i, 1);

		rest = canvas_words(&canvas, STYLE_PLAIN, rest);
	}
}
