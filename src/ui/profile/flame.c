/* Drawing the flame graph, and moving about in it. Rows come with callers first. */
#include <sys/param.h>

#include "base/text.h"
#include "model/profile/rows.h"
#include "ui/draw/draw.h"
#include "ui/input/actions.h"
#include "ui/profile/profile.h"

/* A smaller change against the baseline is not marked. */
#define NOTABLE_GROWTH 0.2

/* The columns in which the start of a name says something, and in which both its ends do. */
enum {
	ROOM_FOR_START = 3,
	ROOM_FOR_ENDS = 16
};

static const struct profile_row *frame_at(const struct state *state, size_t row)
{
	return profile_row(&state->table.rows.at[row]);
}

static int count_levels(const struct state *state)
{
	int levels = 0;

	vec_each(row, &state->table.rows)
		levels = MAX(levels, (int)profile_row(row)->level + 1);
	return levels;
}

void flame_scroll(struct state *state)
{
	struct place *place = state_place(state);
	const int height = MAX(state->bands[BAND_ROWS].height, 1);

	if (!state_row(state))
		return;
	const int level = (int)frame_at(state, place->cursor)->level;
	/* A level on either side of the cursor stays in sight, where there is room. */
	const int margin = height > 2;
	const int highest = MIN(level - margin, count_levels(state) - height);
	const int scroll =
		place->moved ? MAX((int)place->scroll, level + margin + 1 - height) : level;

	place->scroll = (size_t)MAX(MIN(scroll, highest), 0);
}

/* These two give the row itself if there is no other. */
static size_t find_caller(const struct state *state, size_t row)
{
	for (size_t above = row; above; above--)
		if (frame_at(state, above - 1)->level < frame_at(state, row)->level)
			return above - 1;
	return row;
}

static size_t find_widest_callee(const struct state *state, size_t row)
{
	const uint32_t level = frame_at(state, row)->level;
	size_t widest = row;
	int width = 0;

	for (size_t i = row + 1; i < state->table.rows.len && frame_at(state, i)->level > level;
	     i++) {
		if (frame_at(state, i)->end - frame_at(state, i)->x > width) {
			width = frame_at(state, i)->end - frame_at(state, i)->x;
			widest = i;
		}
	}
	return widest;
}

void flame_move(struct state *state, int levels)
{
	size_t row = state_place(state)->cursor;

	if (!state_row(state))
		return;
	for (int left = MIN(abs(levels), count_levels(state)); left; left--)
		row = levels < 0 ? find_caller(state, row) : find_widest_callee(state, row);
	state_move_to(state, row);
}

void flame_step(struct state *state, int direction)
{
	const size_t from = state_place(state)->cursor;

	for (size_t row = from + (size_t)direction; row < state->table.rows.len;
	     row += (size_t)direction) {
		if (frame_at(state, row)->level == frame_at(state, from)->level) {
			state_move_to(state, row);
			return;
		}
	}
}

void flame_next_match(struct state *state, int direction)
{
	const size_t count = state->table.rows.len;
	size_t row = state_place(state)->cursor;

	for (size_t tried = 0; tried < count; tried++) {
		row = (row + count + (size_t)direction) % count;
		if (frame_at(state, row)->matches) {
			state_move_to(state, row);
			return;
		}
	}
}

/* A frame's first column says what its colour does, for a screen that has none. */
struct frame_look {
	enum style style;
	const char *edge;
};

static struct frame_look choose_look(const struct state *state, const struct profile_row *frame)
{
	const char *plain = state->glyphs->trunk;

	if (frame->matches)
		return (struct frame_look){ STYLE_FRAME_MATCH, "*" };
	if (state->query.baseline && frame->growth >= NOTABLE_GROWTH)
		return (struct frame_look){ STYLE_FRAME_GREW, ">" };
	if (state->query.baseline && frame->growth <= -NOTABLE_GROWTH)
		return (struct frame_look){ STYLE_FRAME_SHRANK, "<" };
	if (state->query.baseline || !frame->object)
		return (struct frame_look){ STYLE_FRAME_SAME, plain };
	if (!strcmp(frame->object, "[kernel]"))
		return (struct frame_look){ STYLE_FRAME_KERNEL, plain };
	return (struct frame_look){ STYLE_FRAME, plain };
}

static void draw_frame_name(struct canvas *box, enum style style, const char *name,
			    const char *ellipsis)
{
	autofree char *printable = text_printable(name);
	const int room = canvas_room(box);

	if (room >= ROOM_FOR_ENDS || text_width(printable) <= room)
		canvas_name(box, style, name, ellipsis);
	else if (room >= ROOM_FOR_START)
		canvas_format(box, style, "%.*s%s", (int)text_fit(printable, room - 1), printable,
			      ellipsis);
}

static void draw_frame(struct state *state, size_t row)
{
	const struct place *place = state_place(state);
	const struct profile_row *frame = frame_at(state, row);
	const struct frame_look look = choose_look(state, frame);
	struct canvas line = canvas_line(state->bands[BAND_ROWS],
					 (int)frame->level - (int)place->scroll, 1 + frame->x);
	struct canvas box = canvas_take(&line, frame->end - frame->x);

	box.on_cursor = row == place->cursor;
	canvas_glyph(&box, look.style, look.edge);
	draw_frame_name(&box, look.style, frame->name, state->glyphs->ellipsis);
	/* Without colour, only a line shows how far it reaches. */
	canvas_fill(&box, look.style, COLORS > 0 ? " " : state->glyphs->dash);
	draw_hotspot(state, &line, 1 + frame->x, action_select_row, (int)row);
}

/* In the place of a table's heading: the figures and the whole name of the frame under the cursor.
 */
static void draw_selection(const struct state *state)
{
	const struct row *row = state_row(state);
	const struct profile_row *frame = profile_row(row);
	const int first = (int)state_place(state)->scroll, levels = count_levels(state);
	const int last = MIN(first + state->bands[BAND_ROWS].height, levels);
	autofree char *position =
		last - first < levels ? xasprintf("  levels %d-%d of %d ", first + 1, last, levels)
				      : xstrdup("");
	struct canvas line = canvas_line(state->bands[BAND_HEADING], 0, 1);
	struct canvas left = canvas_take(&line, canvas_room(&line) - text_width(position));
	const char *const keys[] = { state->query.baseline ? "total_per_s" : "total_pct",
				     state->query.baseline ? "self_per_s" : "self_pct" };

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		const struct column *column = catalog_find(&state->model.catalog, keys[i], NULL);
		autofree char *title = cell_title(&state->query, column, state->glyphs);
		autofree char *figure = cell_text(&state->query, column, row);

		canvas_format(&left, STYLE_PLAIN, "%s ", title);
		canvas_format(&left, STYLE_STRONG, "%s  ", figure);
	}
	canvas_name(&left, STYLE_ACCENT, frame->name, state->glyphs->ellipsis);
	canvas_format(&left, STYLE_PLAIN, "  %s", frame->object ?: "");
	canvas_text(&line, STYLE_FAINT, position);
}

void flame_draw(struct state *state)
{
	draw_selection(state);
	for (size_t row = 0; row < state->table.rows.len; row++)
		draw_frame(state, row);
}
