/* The help screen, made from the tables of keys and columns. */
#include <sys/param.h>

#include "base/text.h"
#include "ui/draw/draw.h"
#include "ui/input/keys.h"

enum {
	TERM_WIDTH = 18,
	WIDEST_TEXT = 110
};

static const char *const interpretations[][2] = {
	{ "IPC",
	  "Work done for each tick of the CPU. Around 2 or more, the CPU is kept busy; under 1 it is mostly waiting, usually for memory. Compare a job with its own past, not with another job." },
	{ "MPKI",
	  "How often the work misses the cache. Under 1 is little; over 10, memory sets the pace. The header of the column names the cache that this CPU counts." },
	{ "MISS%",
	  "The share of trips to that cache that miss. Alone it misleads: a job that seldom goes there can miss most times and lose nothing. Read it with MPKI." },
	{ "IPC down, MPKI up",
	  "It waits for memory: its data grew, or a neighbour is pushing it out of the cache. Try n." },
	{ "IPC down alone",
	  "Not the cache: a busy sibling hyperthread, saturated memory bandwidth, or other code. Try c and f." },
	{ "IPC steady",
	  "It runs as well as ever, when it runs. If it is slow, it is waiting or throttled: Tab shows that." },
	{ "IPC and CPU% up", "It may be spinning on a lock, which is fast and useless. Try f." },
};

static const char *const marks[][2] = {
	{ "-", "Not measured, or too few events for a ratio. It never means zero." },
	{ "!", "IPC has dropped, or MPKI has jumped, against this row's own past." },
	{ "*", "Counters were off for part of this row's time; its figures cover the rest." },
	{ "(removed)",
	  "The cgroup is gone. It stays for a few refreshes, and counts in its parents." },
};

/* Help is drawn whole, and only what is scrolled into the band is seen. */
struct help_page {
	struct band band;
	int scroll, lines;
};

static void add_heading(struct help_page *page, const char *heading)
{
	if (page->lines)
		page->lines++;
	struct canvas canvas = canvas_line(page->band, page->lines++ - page->scroll, 1);

	canvas_text(&canvas, STYLE_STRONG, heading);
}

static void add_entry(struct help_page *page, const char *term, const char *meaning)
{
	autofree char *printable = text_printable(meaning);

	for (const char *rest = printable; *rest; term = "") {
		struct canvas canvas = canvas_line(page->band, page->lines++ - page->scroll, 1);

		canvas_format(&canvas, STYLE_ACCENT, " %-*s", TERM_WIDTH, term);
		canvas.end = MIN(COLS, WIDEST_TEXT) - 1;
		rest = canvas_words(&canvas, STYLE_PLAIN, rest);
	}
}

static int draw_page(const struct state *state, int height)
{
	const struct keymap map = keys_map();
	struct help_page page = { .band.height = height, .scroll = (int)state->help_scroll };

	add_heading(&page, "cgperf help: keys");
	for (size_t i = 0; i < map.len; i++) {
		autofree char *label = keys_help_label(&map, i);

		if (map.at[i].help)
			add_entry(&page, label, map.at[i].help);
	}
	add_heading(&page, "Reading IPC, miss rate and MPKI together");
	for (size_t i = 0; i < ARRAY_SIZE(interpretations); i++)
		add_entry(&page, interpretations[i][0], interpretations[i][1]);
	add_heading(&page, "Marks");
	for (size_t i = 0; i < ARRAY_SIZE(marks); i++)
		add_entry(&page, marks[i][0], marks[i][1]);
	add_heading(&page, "Columns: a row covers its whole subtree, but for self and flat");
	for (int pass = 0; pass < 2; pass++)
		vec_each(column, &state->model.catalog.columns)
			if (column->sets && ((column->kinds & KIND(BY_CGROUP)) == 0) == pass)
				add_entry(&page, column->title, column->help);
	return page.lines;
}

void draw_help(struct state *state)
{
	const int hidden = MAX(draw_page(state, 0) - (LINES - 1), 0);
	struct canvas canvas = canvas_line((struct band){ LINES - 1, 1 }, 0, 0);

	state->help_scroll = MIN(state->help_scroll, (size_t)hidden);
	draw_page(state, LINES - 1);
	canvas_text(
		&canvas, STYLE_CURSOR,
		(int)state->help_scroll < hidden
			? " Esc closes help.  Down and PgDn: how to read IPC and MPKI, and the columns"
			: " Esc closes help.  Up and PgUp scroll back");
	canvas_fill(&canvas, STYLE_CURSOR, " ");
}
