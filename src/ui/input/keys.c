#include "ui/input/keys.h"

#include "ui/input/actions.h"
#include "ui/input/prompt.h"
#include "ui/refresh.h"
#include "ui/snapshot.h"
#include "ui/terminal.h"

#define FN FUNCTION_KEY

enum {
	WHEEL_ROWS = 3,
	JUMP_SECONDS = 60
};

static bool in_cgroups(const struct state *state)
{
	return state->query.by == BY_CGROUP;
}

static bool in_tree(const struct state *state)
{
	return in_cgroups(state) && !state->flat;
}

static bool can_drill(const struct state *state)
{
	return views[state->query.by]->drill;
}

static bool can_go_back(const struct state *state)
{
	return state->places.len > 1 || state->pane || *state_place(state)->filter;
}

static bool in_recording(const struct state *state)
{
	return state->refresh.source->kind == SOURCE_RECORDING;
}

static bool in_the_past(const struct state *state)
{
	return in_recording(state) || state->stamp;
}

const struct binding bindings[] = {
	{
		.keys = { FN(KEY_UP), 'k' },
		.act = action_move,
		.argument = -1,
		.keeps_rows = true,
		.label = "Up Down j k",
		.help = "Move; also PgUp, PgDn, Home, End, g, G and the mouse",
	},
	{ .keys = { FN(KEY_DOWN), 'j' }, .act = action_move, .argument = 1, .keeps_rows = true },
	{ .keys = { FN(KEY_PPAGE), CONTROL('b') },
	  .act = action_page,
	  .argument = -1,
	  .keeps_rows = true },
	{ .keys = { FN(KEY_NPAGE), CONTROL('f') },
	  .act = action_page,
	  .argument = 1,
	  .keeps_rows = true },
	{ .keys = { FN(KEY_HOME), 'g' },
	  .act = action_move,
	  .argument = -INT32_MAX,
	  .keeps_rows = true },
	{ .keys = { FN(KEY_END), 'G' },
	  .act = action_move,
	  .argument = INT32_MAX,
	  .keeps_rows = true },
	{
		.keys = { '\r', '\n', FN(KEY_ENTER) },
		.act = action_drill,
		.label = "Enter",
		.help = "Drill down: a cgroup, its processes, their threads",
		.key = "Enter",
		.hint = "drill",
		.rank = 1,
		.offered = can_drill,
	},
	{
		.keys = { FN(KEY_BACKSPACE), RUBOUT, CONTROL('h') },
		.act = action_back,
		.label = "Backspace",
		.help = "Back up",
	},
	{
		.keys = { ESCAPE },
		.act = action_escape,
		.label = "Esc",
		.help = "Close the pane or view; else clear the filter, or back up",
		.key = "Esc",
		.hint = "back",
		.rank = 1,
		.offered = can_go_back,
	},
	{
		.keys = { FN(KEY_RIGHT) },
		.act = action_unfold,
		.label = "Right Left *",
		.help = "Unfold; fold, or go to the parent; unfold or fold all",
		.hint = "fold",
		.rank = 9,
		.offered = in_tree,
	},
	{ .keys = { FN(KEY_LEFT) }, .act = action_fold },
	{ .keys = { '*' }, .act = action_fold_all },
	{
		.keys = { '/' },
		.act = prompt_open,
		.argument = PROMPT_FILTER,
		.label = "/",
		.help = "Filter by path or name, as you type",
		.key = "/",
		.hint = "filter",
		.rank = 3,
	},
	{
		.keys = { '>' },
		.act = action_next_sort,
		.argument = 1,
		.label = "< > r",
		.help = "Sort by the previous or next column; reverse",
		.key = "<>",
		.hint = "sort",
		.rank = 7,
	},
	{ .keys = { '<' }, .act = action_next_sort, .argument = -1 },
	{ .keys = { 'r' }, .act = action_reverse },
	{
		.keys = { '\t' },
		.act = action_next_set,
		.argument = 1,
		.label = "Tab",
		.help = "Next set of columns, such as resources or caches",
		.key = "Tab",
		.hint = "columns",
		.rank = 10,
		.offered = in_cgroups,
	},
	{ .keys = { FN(KEY_BTAB) }, .act = action_next_set, .argument = -1 },
	{
		.keys = { 't' },
		.act = action_toggle_flat,
		.label = "t",
		.help = "Tree, or a flat ranking by each cgroup's own figures",
		.key = "t",
		.hint = "flat",
		.rank = 14,
		.offered = in_cgroups,
	},
	{
		.keys = { 'x' },
		.act = action_toggle_self,
		.label = "x",
		.help = "Each row's whole subtree, or only the cgroup itself",
	},
	{
		.keys = { 'a' },
		.act = action_toggle_all,
		.label = "a",
		.help = "All cgroups, or only those that ran",
		.key = "a",
		.hint = "active",
		.rank = 15,
		.offered = in_cgroups,
	},
	{
		.keys = { 'd' },
		.act = action_toggle_pane,
		.label = "d",
		.help = "Detail pane: graphs, raw counts, limits, path and id",
		.key = "d",
		.hint = "detail",
		.rank = 8,
	},
	{
		.keys = { 'p' },
		.act = action_view,
		.argument = BY_PROCESS,
		.label = "p c",
		.help = "Processes of the selection; its CPUs",
		.key = "p",
		.hint = "procs",
		.rank = 4,
	},
	{ .keys = { 'c' },
	  .act = action_view,
	  .argument = BY_CPU,
	  .key = "c",
	  .hint = "CPUs",
	  .rank = 13 },
	{
		.keys = { 'n' },
		.act = action_view,
		.argument = BY_NEIGHBOUR,
		.label = "n",
		.help = "Neighbours: why the selection waits, and for whom",
		.key = "n",
		.hint = "neighbours",
		.rank = 5,
	},
	{
		.keys = { 'f' },
		.act = action_view,
		.argument = BY_FUNCTION,
		.label = "f",
		.help = "Functions in which the selection spends its time",
		.key = "f",
		.hint = "functions",
		.rank = 11,
	},
	{
		.keys = { ' ' },
		.act = refresh_toggle_pause,
		.label = "Space",
		.help = "Pause, while counting goes on; play or pause a recording",
		.key = "Space",
		.hint = "play",
		.rank = 1,
		.offered = in_the_past,
	},
	{
		.keys = { '[' },
		.act = refresh_step,
		.argument = -1,
		.label = "[ ]  { }",
		.help = "Step back or forward through history; by a minute",
		.key = "[ ]",
		.hint = "step",
		.rank = 2,
		.offered = in_the_past,
	},
	{ .keys = { ']' }, .act = refresh_step, .argument = 1 },
	{ .keys = { '{' }, .act = refresh_jump, .argument = -JUMP_SECONDS },
	{ .keys = { '}' }, .act = refresh_jump, .argument = JUMP_SECONDS },
	{
		.keys = { 'J', '@' },
		.act = prompt_open,
		.argument = PROMPT_TIME,
		.label = "J",
		.help = "Jump to a time, in history or in a recording",
		.key = "J",
		.hint = "jump",
		.rank = 2,
		.offered = in_recording,
	},
	{
		.keys = { 'b' },
		.act = action_toggle_baseline,
		.label = "b",
		.help = "Baseline: show changes against the last 30 s",
	},
	{
		.keys = { '+', '=' },
		.act = refresh_change_delay,
		.argument = 1,
		.label = "+ -",
		.help = "Longer or shorter delay",
	},
	{ .keys = { '-', '_' }, .act = refresh_change_delay, .argument = -1 },
	{
		.keys = { 's' },
		.act = snapshot_request,
		.label = "s",
		.help = "Save a text snapshot of this view, with all its rows",
		.key = "s",
		.hint = "snapshot",
		.rank = 6,
	},
	{ .keys = { CONTROL('l') }, .act = action_repaint, .keeps_rows = true },
	{
		.keys = { '?', 'h', FN(KEY_F(1)) },
		.act = action_toggle_help,
		.keeps_rows = true,
		.label = "? h F1",
		.help = "This help",
		.key = "?",
		.hint = "help",
		.rank = 0,
	},
	{
		.keys = { 'q', FN(KEY_F(10)) },
		.act = action_quit,
		.keeps_rows = true,
		.label = "q F10",
		.help = "Quit",
		.key = "q",
		.hint = "quit",
		.rank = 0,
	},
};

const size_t binding_count = ARRAY_SIZE(bindings);
_Static_assert(ARRAY_SIZE(bindings) <= 64, "the key bar has a bit for each");

const char *keys_short_label(const struct binding *binding, const struct glyphs *glyphs)
{
	return binding->key ?: glyphs->left_right;
}

static const struct binding *find_binding(int key)
{
	for (size_t i = 0; i < binding_count; i++)
		for (int j = 0; j < KEYS_PER_BINDING; j++)
			if (bindings[i].keys[j] == key)
				return &bindings[i];
	return NULL;
}

static void click(struct state *state, int y, int x)
{
	/* The last drawn is on top. */
	for (size_t i = state->hotspots.len; i; i--) {
		const struct hotspot spot = state->hotspots.at[i - 1];

		if (spot.y == y && spot.x <= x && x < spot.end) {
			spot.click(state, spot.argument);
			return;
		}
	}
}

static void act_on_mouse(struct state *state, const MEVENT *event)
{
	if (event->bstate & BUTTON4_PRESSED)
		action_move(state, -WHEEL_ROWS);
	else if (event->bstate & BUTTON5_PRESSED)
		action_move(state, WHEEL_ROWS);
	else if (event->bstate & BUTTON1_PRESSED)
		click(state, event->y, event->x);
}

static void take_mouse(struct state *state)
{
	VEC(MEVENT) events = { 0 };

	/* curses queues the events that come together, and gives the newest first. */
	for (MEVENT event; getmouse(&event) == OK;)
		vec_push(&events, event);
	/* A seek frees the tree, and with it the rows that any later event was aimed at. */
	for (size_t i = events.len; i && state->refresh.ready; i--)
		act_on_mouse(state, &events.at[i - 1]);
	vec_free(&events);
}

/* Returns whether the rows may have changed. */
static bool dispatch(struct state *state, int key)
{
	const struct binding *binding = find_binding(key);

	if (key == FN(KEY_MOUSE)) {
		take_mouse(state);
		return true;
	}
	if (state->prompt && prompt_take(state, key))
		return true;
	if (!binding)
		return false;
	if (state->help && !binding->keeps_rows) {
		if (key == ' ')
			action_page(state, 1);
		else
			state->help = false;
		return false;
	}
	binding->act(state, binding->argument);
	return !binding->keeps_rows;
}

void keys_press(struct state *state, int key)
{
	if (key != FN(KEY_MOUSE) && key != FN(KEY_RESIZE)) {
		free(state->status);
		state->status = NULL;
	}
	const bool changed = dispatch(state, key);

	/* After a seek there is nothing to build from until the source is ready again. */
	if (!state->refresh.ready)
		return;
	if (changed)
		state_build(state);
	else
		state_arrange(state);
}
