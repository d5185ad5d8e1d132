/* The lines under the table: the selection's finding or a message, then the key bar or a prompt. */
#include <sys/param.h>

#include "base/text.h"
#include "report/format/format.h"
#include "ui/draw/draw.h"
#include "ui/input/actions.h"
#include "ui/profile/profile.h"

enum {
	MOST_FINDING_LINES = 4,
	SHORTEST_LEAD = 12,
	ONE_LINE_OF_KEYS = 140, /* columns */
	TWO_LINES_OF_KEYS = 22, /* lines */
	ROOM_FOR_BOTH = 32,	/* lines, for the evidence beside the pane */
};

/* Writes printable text from `*canvas` on. Returns the lines that the band then has in use. */
static int wrap_text(struct canvas *canvas, struct band band, int line, enum style style,
		     const char *text)
{
	const int most = band.height ?: MOST_FINDING_LINES;

	for (text = canvas_words(canvas, style, text); *text && line + 1 < most;) {
		*canvas = canvas_line(band, ++line, 3);
		text = canvas_words(canvas, style, text);
	}
	return line + 1;
}

/* Ends a line with a rule, and with the cursor's place if the table scrolls. */
static void draw_rule(const struct state *state, struct canvas *canvas)
{
	autofree char *position =
		xasprintf(" %zu/%zu ", state_place(state)->cursor + 1, state->table.rows.len);
	const bool scrolls = state->query.by != BY_STACK &&
			     state->table.rows.len > (size_t)state->bands[BAND_ROWS].height &&
			     canvas_room(canvas) > text_width(position);
	struct canvas rule =
		canvas_take(canvas, canvas_room(canvas) - (scrolls ? text_width(position) : 0));

	rule.x += rule.x > 1;
	canvas_fill(&rule, STYLE_FAINT, state->glyphs->dash);
	canvas_text(canvas, STYLE_FAINT, position);
}

/* One line: "NAME - VERDICT - CHANGE". The name gives way to the rest. */
static void draw_headline(const struct state *state, struct canvas *canvas,
			  const struct judgement *judgement, const char *name)
{
	const char *dash = state->glyphs->dash;
	const char *title = judgement->evidence ? verdict_titles[judgement->verdict] : NULL;
	const int rest = (title ? text_width(title) + 3 : 0) +
			 (judgement->change ? text_width(judgement->change) + 3 : 0);

	canvas_format(canvas, STYLE_FAINT, "%s ", dash);
	struct canvas lead = *canvas;

	if (rest)
		lead.end =
			MIN(lead.end, lead.x + MAX(canvas_room(canvas) - rest - 1, SHORTEST_LEAD));
	canvas_name(&lead, STYLE_PLAIN, name, state->glyphs->ellipsis);
	canvas->x = lead.x;
	if (title) {
		canvas_format(canvas, STYLE_FAINT, " %s ", dash);
		canvas_text(canvas, verdict_style(judgement->verdict), title);
	}
	if (judgement->change) {
		canvas_format(canvas, STYLE_FAINT, " %s ", dash);
		canvas_text(canvas, STYLE_ALERT, judgement->change);
	}
}

static int draw_judgement(const struct state *state, struct band band)
{
	const struct row selection = state_selection_row(state), *row = state_row(state);
	struct judgement judgement = judgement_make(state->rollup, selection.node, selection.self);
	const bool judged = judgement.evidence || judgement.change;
	autofree char *path = node_path(selection.node);
	const char *below = judgement.evidence;
	struct canvas canvas = canvas_line(band, 0, 1);

	if (!judged && row && cell_partly_counted(row))
		below = "* its counts cover only part of its CPU time";
	if (judged || !state->pane)
		draw_headline(state, &canvas, &judgement,
			      selection.node->naming || judged ? node_title(selection.node) : path);
	draw_rule(state, &canvas);
	canvas = canvas_line(band, 1, 3);
	const int lines = below && (!state->pane || LINES >= ROOM_FOR_BOTH)
				  ? wrap_text(&canvas, band, 1, STYLE_PLAIN, below)
				  : 1;

	judgement_clear(&judgement);
	return lines;
}

/* Allocated: what is said in place of the selection's verdict, or NULL. */
static char *make_remark(const struct state *state)
{
	if (state->table.unmatched && state->table.rows.len)
		return xstrdup("nothing matches the filter");
	if (!views[state->query.by]->explains || !state->table.measured)
		return NULL;
	return state->table.footnote ? xasprintf("Longest stalls: %s", state->table.footnote)
				     : xstrdup("");
}

/* Returns how many lines it needs. A band of no height only measures them. */
static int draw_finding(const struct state *state, struct band band)
{
	autofree char *text = state->status ? xstrdup(state->status) : make_remark(state);
	struct canvas canvas = canvas_line(band, 0, 1);

	if (!text)
		return draw_judgement(state, band);
	autofree char *printable = text_printable(text);

	if (state->status)
		return wrap_text(&canvas, band, 0,
				 state->status_is_error ? STYLE_ALERT : STYLE_STRONG, printable);
	if (*printable)
		canvas_format(&canvas, STYLE_FAINT, "%s ", state->glyphs->dash);
	const int lines = wrap_text(&canvas, band, 0, STYLE_PLAIN, printable);

	draw_rule(state, &canvas);
	return lines;
}

int finding_height(const struct state *state)
{
	return draw_finding(state, (struct band){ 0 });
}

int key_bar_height(void)
{
	return COLS < ONE_LINE_OF_KEYS && LINES >= TWO_LINES_OF_KEYS ? 2 : 1;
}

static bool is_offered(const struct state *state, const struct binding *binding)
{
	if (binding->act == action_view && binding->argument == (int)state->query.by)
		return false;
	if (binding->act == action_view && views[binding->argument]->explains &&
	    !state->model.has_budgets)
		return false;
	return binding->hint.text && (!binding->hint.offered || binding->hint.offered(state));
}

/* The width of each hint, or 0 if it is left out. The last in a line needs no space after it. */
static int count_key_lines(const int widths[MOST_BINDINGS])
{
	int lines = 1, x = 0;

	for (size_t i = 0; i < MOST_BINDINGS; x += widths[i++]) {
		if (x + widths[i] > COLS + 1) {
			lines++;
			x = 0;
		}
	}
	return lines;
}

static void draw_key_bar(struct state *state, struct band band)
{
	const struct keymap map = profile_keys(state);
	struct canvas canvas = canvas_line(band, 0, 0);
	int widths[MOST_BINDINGS] = { 0 }, line = 0;

	for (int rank = 0; rank < MOST_BINDINGS; rank++) {
		for (size_t i = 0; i < map.len; i++) {
			if (map.at[i].hint.rank != rank || !is_offered(state, &map.at[i]))
				continue;
			autofree char *label = keys_bar_label(&map, i, state->glyphs);

			widths[i] = text_width(label) + text_width(map.at[i].hint.text) + 3;
			if (count_key_lines(widths) > band.height)
				widths[i] = 0;
		}
	}
	for (size_t i = 0; i < map.len; i++) {
		if (!widths[i])
			continue;
		if (canvas.x + widths[i] > COLS + 1)
			canvas = canvas_line(band, ++line, 0);
		autofree char *label = keys_bar_label(&map, i, state->glyphs);
		const int x = canvas.x;

		canvas_format(&canvas, STYLE_ACCENT, " %s", label);
		canvas_format(&canvas, STYLE_PLAIN, " %s ", map.at[i].hint.text);
		draw_hotspot(state, &canvas, x, keys_press, map.at[i].keys[0]);
	}
}

void draw_footer(struct state *state)
{
	const struct band band = state->bands[BAND_KEYS];
	struct canvas canvas = canvas_line(band, band.height - 1, 0);

	draw_finding(state, state->bands[BAND_FINDING]);
	if (!state->prompt) {
		draw_key_bar(state, band);
		return;
	}
	const bool filter = state->prompt == PROMPT_FILTER;
	const char *hint = filter && state->table.unmatched
				   ? "  Enter looks for a process, Esc clears it "
			   : filter ? "  Enter keeps it, Esc clears it "
				    : "  10:15, +5m, -30s, start, end ";
	autofree char *typed = text_printable(state->typed);

	canvas_text(&canvas, STYLE_ACCENT, filter ? " Filter: " : " Go to: ");
	const char *tail = typed + text_fit(typed, text_width(typed) - canvas_room(&canvas) + 2);

	canvas_text(&canvas, STYLE_PLAIN, tail);
	canvas_text(&canvas, STYLE_CURSOR, " ");
	if (canvas_room(&canvas) >= text_width(hint))
		canvas_right(&canvas, STYLE_FAINT, hint);
}
