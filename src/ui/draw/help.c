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
	  "It runs as well as ever, when it runs. If it is slow, it is waiting or throttled. Try w." },
	{ "IPC and CPU% up", "It may be spinning on a lock, which is fast and useless. Try f." },
};

static const char *const losses[][2] = {
	{ "LOST%",
	  "The share of its time that it wanted to run and could not. A job that is nearly idle can lose a large share of very little time; that is marked as minor." },
	{ "BECAUSE",
	  "What it lost most to: another cgroup, a limit or a resource. w shows the evidence, and says what to do." },
	{ "TREND",
	  "The latest refreshes, on one scale for all the rows in sight. CPU use is drawn by its square root, so that small rows still show change." },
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

static void add_entries(struct help_page *page, const char *heading, const char *const entries[][2],
			size_t count)
{
	add_heading(page, heading);
	for (size_t i = 0; i < count; i++)
		add_entry(page, entries[i][0], entries[i][1]);
}

static void add_columns(struct help_page *page, const struct model *model, bool counted)
{
	for (int pass = 0; pass < 2; pass++)
		vec_each(column, &model->catalog.columns)
			if (column->sets && ((column->kinds & KIND(BY_CGROUP)) == 0) == pass &&
			    column_counted(column, model) == counted)
				add_entry(page, column->title, column->help);
}

static int draw_page(const struct state *state, int height)
{
	const struct keymap map = keys_map();
	const bool has_ipc = metric_counted(state->model.metrics, METRIC_IPC);
	struct help_page page = { .band.height = height, .scroll = (int)state->help_scroll };

	add_heading(&page, "cgperf help: keys");
	for (size_t i = 0; i < map.len; i++) {
		autofree char *label = keys_help_label(&map, i);

		if (map.at[i].help)
			add_entry(&page, label, map.at[i].help);
	}
	if (has_ipc)
		add_entries(&page, "Reading IPC, miss rate and MPKI together", interpretations,
			    ARRAY_SIZE(interpretations));
	add_entries(&page, "Reading lost time", losses, ARRAY_SIZE(losses));
	add_entries(&page, "Marks", marks, ARRAY_SIZE(marks));
	add_heading(&page, "Verdicts, and their names in reports");
	for (int verdict = 0; verdict < VERDICT_COUNT; verdict++)
		add_entry(&page, verdict_names[verdict], verdict_titles[verdict]);
	add_heading(&page, "Columns: a row covers its whole subtree, but for self and flat");
	add_columns(&page, &state->model, true);
	add_heading(&page, "Columns that are not counted here; cgperf doctor says why");
	add_columns(&page, &state->model, false);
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
			? " Esc closes help.  Down and PgDn: how to read the figures, and the columns"
			: " Esc closes help.  Up and PgUp scroll back");
	canvas_fill(&canvas, STYLE_CURSOR, " ");
}
