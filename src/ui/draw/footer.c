/* The lines under the table: the selection's finding or a message, then the key bar or a prompt. */
#include <sys/param.h>

#include "base/text.h"
#include "report/format.h"
#include "ui/draw/draw.h"
#include "ui/input/actions.h"
#include "ui/input/keys.h"

enum {
	MOST_FINDING_LINES = 3,
	LONGEST_LEAD = 30
};

/* "NAME - FINDING", or a message. */
static char *make_finding(const struct state *state)
{
	if (state->status)
		return text_printable(state->status);
	if (state->sheet.unmatched && state->sheet.rows.len)
		return xasprintf("%s nothing matches the filter", state->glyphs->dash);
	const struct node *node = state_selection(state);
	autofree char *finding = words_finding(state->scene, node, state_selection_is_self(state));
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

/* Later lines hang under the text of the first. */
static int indent(int line)
{
	return line ? 3 : 1;
}

int finding_height(const struct state *state)
{
	autofree char *finding = make_finding(state);
	int lines = 0;

	for (const char *rest = finding; *rest && lines < MOST_FINDING_LINES; lines++) {
		rest += text_wrap(rest, COLS - indent(lines));
		rest += strspn(rest, " ");
	}
	return MAX(lines, 1);
}

static void draw_finding(const struct state *state)
{
	const struct band band = state->bands[BAND_FINDING];
	const enum style style = !state->status		  ? STYLE_PLAIN
				 : state->status_is_error ? STYLE_ALERT
							  : STYLE_STRONG;
	autofree char *finding = make_finding(state);
	autofree char *position =
		xasprintf(" %zu/%zu ", state_place(state)->cursor + 1, state->sheet.rows.len);
	const char *rest = finding;
	struct pen pen = { 0 };

	for (int i = 0; i < band.height; i++) {
		pen = pen_line(band.y + i);
		pen.x = indent(i);
		rest = pen_words(&pen, style, rest);
	}
	if (state->status)
		return;
	const bool scrolls = state->sheet.rows.len > (size_t)state->bands[BAND_ROWS].height &&
			     pen_room(&pen) > text_width(position);
	struct pen rule = pen_take(&pen, pen_room(&pen) - (scrolls ? text_width(position) : 0));

	/* With nothing to say, the rule takes the whole line. */
	rule.x = finding[strlen(finding) - 1] == ' ' ? 1 : rule.x + 1;
	pen_fill(&rule, STYLE_FAINT, state->glyphs->dash);
	pen_text(&pen, STYLE_FAINT, position);
}

static void draw_prompt(const struct state *state, struct pen *pen)
{
	const bool filter = state->prompt == PROMPT_FILTER;
	const char *hint =
		filter ? "  Enter keeps it, Esc clears it " : "  10:15, +5m, -30s, start, end ";
	autofree char *typed = text_printable(state->typed);

	pen_text(pen, STYLE_ACCENT, filter ? " Filter: " : " Go to: ");
	const char *tail = typed + text_fit(typed, text_width(typed) - pen_room(pen) + 2);

	pen_text(pen, STYLE_PLAIN, tail);
	pen_text(pen, STYLE_CURSOR, " ");
	if (pen_room(pen) >= text_width(hint))
		pen_right(pen, STYLE_FAINT, hint);
}

static int hint_width(const struct state *state, const struct binding *binding)
{
	return text_width(keys_short_label(binding, state->glyphs)) + text_width(binding->hint) + 3;
}

static bool is_offered(const struct state *state, const struct binding *binding)
{
	if (binding->act == action_view && binding->argument == (int)state->query.by)
		return false;
	return binding->hint && (!binding->offered || binding->offered(state));
}

/* A bit for each binding that the bar has room for, taken by rank. */
static uint64_t choose_hints(const struct state *state, int room)
{
	uint64_t chosen = 0;

	for (int rank = 0; rank < (int)binding_count; rank++) {
		for (size_t i = 0; i < binding_count; i++) {
			const struct binding *binding = &bindings[i];

			if (binding->rank == rank && is_offered(state, binding) &&
			    hint_width(state, binding) <= room + 1) {
				chosen |= UINT64_C(1) << i;
				room -= hint_width(state, binding);
			}
		}
	}
	return chosen;
}

static void click_hint(struct state *state, int index)
{
	keys_press(state, bindings[index].keys[0]);
}

static void draw_key_bar(struct state *state, struct pen *pen)
{
	const uint64_t chosen = choose_hints(state, pen_room(pen));

	for (size_t i = 0; i < binding_count; i++) {
		const struct binding *binding = &bindings[i];
		const int x = pen->x;

		if (!(chosen >> i & 1))
			continue;
		pen_format(pen, STYLE_ACCENT, " %s", keys_short_label(binding, state->glyphs));
		pen_format(pen, STYLE_PLAIN, " %s ", binding->hint);
		draw_hotspot(state, pen, x, click_hint, (int)i);
	}
}

void draw_footer(struct state *state)
{
	const struct band band = state->bands[BAND_KEYS];
	struct pen pen = pen_line(band.height ? band.y : -1);

	draw_finding(state);
	if (state->prompt)
		draw_prompt(state, &pen);
	else
		draw_key_bar(state, &pen);
}
