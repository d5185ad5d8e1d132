/* The table of any view: its heading, and the rows that are scrolled into sight. */
#include <sys/param.h>

#include "base/text.h"
#include "model/analysis/diagnosis.h"
#include "ui/draw/draw.h"
#include "ui/draw/graph.h"
#include "ui/input/actions.h"
#include "ui/views.h"

/* However deep the tree, its lines leave this much for the name. */
enum {
	ROOM_FOR_NAME = 16
};

static enum metric_id trend_series(const struct state *state)
{
	const struct column *ipc = catalog_find(&state->model.catalog, "ipc", NULL);

	return column_counted(ipc, &state->model) ? METRIC_IPC : METRIC_CPU_PCT;
}

static struct pen slot_pen(const struct pen *line, const struct slot *slot)
{
	struct pen pen = *line;

	pen.x = slot->x;
	return pen_take(&pen, slot->width);
}

static void draw_title(struct state *state, const struct pen *line, const struct slot *slot)
{
	const struct column *column = slot->column;
	const char *mark = column->ascending != state->query.reverse ? state->glyphs->ascending
								     : state->glyphs->descending;
	autofree char *title = cell_title(&state->query, column, state->glyphs);
	struct pen pen = slot_pen(line, slot);

	pen.x += column->unit == UNIT_NAME;
	if (column->unit == UNIT_TREND)
		pen_text(&pen, STYLE_HEADING,
			 trend_series(state) == METRIC_IPC ? "IPC TREND" : "CPU TREND");
	else if (column->unit <= UNIT_TEXT)
		pen_text(&pen, STYLE_HEADING, title);
	else
		pen_right(&pen, STYLE_HEADING, title);
	pen.end = MIN(pen.end + 1, line->end);
	if (column == state->sheet.sort)
		pen_text(&pen, STYLE_HEADING, mark);
	draw_hotspot(state, &pen, slot->x, action_sort_by_slot, (int)(slot - state->slots.at));
}

static void draw_heading(struct state *state)
{
	const struct band band = state->bands[BAND_HEADING];
	const struct pen line = pen_line(band.height ? band.y : -1);
	struct pen background = line;

	pen_fill(&background, STYLE_HEADING, " ");
	vec_each(slot, &state->slots)
		draw_title(state, &line, slot);
}

/* Under "shop/web", the container "shop/web/app" is just "app". */
static size_t said_by_parent(const struct state *state, const struct row *row, const char *name)
{
	if (row->kind != BY_CGROUP || state->flat || !row->tree.level || !row->node->parent->naming)
		return 0;
	const char *above = node_title(row->node->parent);
	const size_t length = strlen(above);

	return !strncmp(name, above, length) && name[length] == '/' ? length + 1 : 0;
}

static void draw_name(struct state *state, struct pen *pen, const struct row *row, enum style style,
		      bool marked)
{
	const uint32_t levels = (uint32_t)MAX((pen_room(pen) - ROOM_FOR_NAME) / 2, 2);
	autofree char *guides = cell_guides(&state->query, row, levels, state->glyphs);
	autofree char *name = cell_name(&state->query, row);
	autofree char *note = xasprintf("%s%s", cell_note(row), marked ? " !" : "");

	pen->x++;
	pen_text(pen, STYLE_FAINT, guides);
	if (*guides && row->tree.foldable)
		draw_hotspot(state, pen, pen->x - 2, action_toggle_row,
			     (int)(row - state->sheet.rows.at));
	struct pen text = *pen;

	text.end -= MIN(text_width(note), pen_room(pen) * 2 / 3);
	autofree char *fitted = cell_shorten(row->node, name + said_by_parent(state, row, name),
					     pen_room(&text), state->glyphs);

	pen_name(&text, style, fitted, state->glyphs->ellipsis);
	pen->x = text.x;
	pen_text(pen, marked ? STYLE_ALERT : STYLE_NOTICE, note);
}

static bool is_at_fault(const struct column *column, const struct anomaly *anomaly,
			const char *text)
{
	if (column->details && column->text)
		return strcmp(text, verdict_names[VERDICT_NONE]) != 0 &&
		       strcmp(text, verdict_names[VERDICT_UNKNOWN]) != 0 && strcmp(text, "-") != 0;
	return (anomaly->kind == ANOMALY_IPC_DROP && column->metric == METRIC_IPC) ||
	       (anomaly->kind == ANOMALY_MISS_JUMP && column->metric == METRIC_MPKI);
}

static void draw_cell(const struct state *state, struct pen *pen, const struct column *column,
		      const struct row *row, const struct anomaly *anomaly)
{
	autofree char *text = cell_text(&state->query, column, row);
	enum style style =
		row->figures.counts->cpu_ns || column->gauges ? STYLE_PLAIN : STYLE_FAINT;

	if (is_at_fault(column, anomaly, text))
		style = STYLE_ALERT;
	if (!column->text) {
		pen_right(pen, style, text);
		return;
	}
	autofree char *fitted = cell_shorten(row->node, text, pen_room(pen), state->glyphs);

	pen_name(pen, style, fitted, state->glyphs->ellipsis);
}

static enum style name_style(const struct row *row)
{
	if (row->kind != BY_CGROUP)
		return STYLE_PLAIN;
	if (row->tree.matches)
		return STYLE_STRONG;
	return row->figures.counts->cpu_ns || !row->figures.interval_ns ? STYLE_PLAIN : STYLE_FAINT;
}

static void draw_row(struct state *state, struct pen line, const struct row *row)
{
	const struct anomaly anomaly = row->kind == BY_CGROUP
					       ? anomaly_find(row->scene, row->node, row->self)
					       : (struct anomaly){ ANOMALY_NONE, 0, 0 };
	const bool marked = anomaly.kind != ANOMALY_NONE;
	struct pen background = line;

	if (line.on_cursor)
		pen_fill(&background, STYLE_PLAIN, " ");
	background.x = background.end;
	draw_hotspot(state, &background, 0, action_select_row, (int)(row - state->sheet.rows.at));
	vec_each(slot, &state->slots) {
		struct pen pen = slot_pen(&line, slot);

		/* In reverse, its bars would hang from the top. */
		pen.on_cursor &= slot->column->unit != UNIT_TREND;
		if (slot->column->unit == UNIT_NAME)
			draw_name(state, &pen, row, name_style(row), marked);
		else if (slot->column->unit == UNIT_TREND)
			graph_sparkline(&pen, marked ? STYLE_ALERT : STYLE_GRAPH,
					&(struct trace){ row->scene, row->node, row->self,
							 trend_series(state), state->glyphs });
		else if (pen_room(&pen) == slot->width) /* a figure is never cut short */
			draw_cell(state, &pen, slot->column, row, &anomaly);
	}
}

static char *why_empty(const struct state *state)
{
	const struct feed *feed = &state->feed;
	const struct view_kind *kind = &view_kinds[state->query.by];

	if (state->sheet.measured)
		return xstrdup(*state_place(state)->filter ? "Nothing matches the filter."
							   : kind->empty);
	if (feed->source->kind != SOURCE_LIVE)
		return xasprintf("This was not recorded here; `cgperf record --by %s` adds it.",
				 kind->by);
	if (state->stamp)
		return xstrdup("This was not being measured at that time; Space goes live.");
	if (feed->awaited)
		return xstrdup("Measuring...");
	return xstrdup(
		"This cannot be measured here; it needs the bpf backend, and root. See `cgperf doctor`.");
}

void draw_table(struct state *state)
{
	const struct place *place = state_place(state);
	const struct band band = state->bands[BAND_ROWS];

	draw_heading(state);
	for (int i = 0; i < band.height && place->scroll + (size_t)i < state->sheet.rows.len; i++) {
		struct pen line = pen_line(band.y + i);

		line.on_cursor = place->scroll + (size_t)i == place->cursor;
		draw_row(state, line, &state->sheet.rows.at[place->scroll + (size_t)i]);
	}
	autofree char *why = state->sheet.rows.len ? NULL : why_empty(state);
	const char *rest = why ?: "";

	for (int i = 0; i < band.height && *rest; i++) {
		struct pen pen = pen_line(band.y + i);

		pen.x = 1;
		rest = pen_words(&pen, STYLE_PLAIN, rest);
	}
}
