/* The lines under the table: the selection's finding or a message, then the key bar or a prompt. */
#include "base/text.h"
#include "report/format/format.h"
#include "ui/draw/draw.h"
#include "ui/input/actions.h"
#include "ui/profile/profile.h"

enum {
	MOST_FINDING_LINES = 4,
	LONGEST_LEAD = 30
};

/* "NAME - FINDING", or a message. */
static char *make_finding(const struct state *state)
{
	if (state->status)
		return text_printable(state->status);
	if (state->table.unmatched && state->table.rows.len)
		return xasprintf("%s nothing matches the filter", state->glyphs->dash);
	if (views[state->query.by]->explains && state->table.measured) {
		autofree char *stalls = text_printable(state->table.footnote ?: "");

		return xasprintf("%s %s%s", state->glyphs->dash, *stalls ? "Longest stalls: " : "",
				 stalls);
	}
	const struct node *node = state_selection(state);
	autofree char *finding =
		format_finding(state->rollup, node, state_selection_row(state).self);
	const struct row *row = state_row(state);

	if (!*finding && row && cell_partly_counted(row)) {
		free(finding);
		finding = xstrdup("* its counts cover only part of its CPU time");
	}
	autofree char *path = node_path(node);
	autofree char *name = text_printable(node->naming || *finding ? node_title(node) : path);
	const char *dash = state->glyphs->dash;

	if (!*finding)
		return xasprintf("%s %s", dash, state->pane ? "" : name);
	const size_t lead = text_fit(name, LONGEST_LEAD);

	return xasprintf("%s %.*s%s %s %s", dash, (int)lead, name,
			 name[lead] ? state->glyphs->ellipsis : "", dash, finding);
}

/* Returns the lines that it took, and leaves `canvas` after its last word. */
static int wrap_finding(const struct state *state, const char *finding, struct band band, int most,
			struct canvas *canvas)
{
	const enum style style = !state->status		  ? STYLE_PLAIN
				 : state->status_is_error ? STYLE_ALERT
							  : STYLE_STRONG;
	int line = 0;

	for (; *finding && line < most; line++) {
		/* Later lines hang under the text of the first. */
		*canvas = canvas_line(band, line, line ? 3 : 1);
		finding = canvas_words(canvas, style, finding);
	}
	return line;
}

int finding_height(const struct state *state)
{
	autofree char *finding = make_finding(state);
	struct canvas canvas;

	return wrap_finding(state, finding, (struct band){ 0 }, MOST_FINDING_LINES, &canvas) ?: 1;
}

static void draw_finding(const struct state *state)
{
	const struct band band = state->bands[BAND_FINDING];
	autofree char *finding = make_finding(state);
	autofree char *position =
		xasprintf(" %zu/%zu ", state_place(state)->cursor + 1, state->table.rows.len);
	struct canvas canvas = { 0 };

	wrap_finding(state, finding, band, band.height, &canvas);
	if (state->status)
		return;
	const bool scrolls = state->query.by != BY_STACK &&
			     state->table.rows.len > (size_t)state->bands[BAND_ROWS].height &&
			     canvas_room(&canvas) > text_width(position);
	struct canvas rule =
		canvas_take(&canvas, canvas_room(&canvas) - (scrolls ? text_width(position) : 0));

	/* With nothing to say, the rule takes the whole line. */
	rule.x = finding[strlen(finding) - 1] == ' ' ? 1 : rule.x + 1;
	canvas_fill(&rule, STYLE_FAINT, state->glyphs->dash);
	canvas_text(&canvas, STYLE_FAINT, position);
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

static void draw_key_bar(struct state *state, struct canvas *canvas)
{
	const struct keymap map = profile_keys(state);
	char *labels[MOST_BINDINGS] = { 0 }; /* of those that there is room for */
	int room = canvas_room(canvas) + 1;  /* the last needs no space after it */

	for (int rank = 0; rank < MOST_BINDINGS; rank++) {
		for (size_t i = 0; i < map.len; i++) {
			if (map.at[i].hint.rank != rank || !is_offered(state, &map.at[i]))
				continue;
			autofree char *label = keys_bar_label(&map, i, state->glyphs);
			const int width = text_width(label) + text_width(map.at[i].hint.text) + 3;

			if (width <= room) {
				labels[i] = xstrdup(label);
				room -= width;
			}
		}
	}
	for (size_t i = 0; i < map.len; i++) {
		const int x = canvas->x;

		if (!labels[i])
			continue;
		canvas_format(canvas, STYLE_ACCENT, " %s", labels[i]);
		canvas_format(canvas, STYLE_PLAIN, " %s ", map.at[i].hint.text);
		draw_hotspot(state, canvas, x, keys_press, map.at[i].keys[0]);
		free(labels[i]);
	}
}

void draw_footer(struct state *state)
{
	struct canvas canvas = canvas_line(state->bands[BAND_KEYS], 0, 0);

	draw_finding(state);
	if (!state->prompt) {
		draw_key_bar(state, &canvas);
		return;
	}
	const bool filter = state->prompt == PROMPT_FILTER;
	const char *hint =
		filter ? "  Enter keeps it, Esc clears it " : "  10:15, +5m, -30s, start, end ";
	autofree char *typed = text_printable(state->typed);

	canvas_text(&canvas, STYLE_ACCENT, filter ? " Filter: " : " Go to: ");
	const char *tail = typed + text_fit(typed, text_width(typed) - canvas_room(&canvas) + 2);

	canvas_text(&canvas, STYLE_PLAIN, tail);
	canvas_text(&canvas, STYLE_CURSOR, " ");
	if (canvas_room(&canvas) >= text_width(hint))
		canvas_right(&canvas, STYLE_FAINT, hint);
}
