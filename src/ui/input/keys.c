#include "ui/input/keys.h"

#include <assert.h>

#include "ui/input/actions.h"
#include "ui/profile/profile.h"
#include "ui/refresh.h"
#include "ui/snapshot.h"

#define FN FUNCTION_KEY
#define SETTING(name) offsetof(struct state, name)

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

static bool in_the_past(const struct state *state)
{
	return state_replays(state) || state->stamp;
}

static bool has_trouble(const struct state *state)
{
	return in_the_past(state) && state->trouble.episodes.len;
}

/* The row without keys stands for those of the views. */
static const struct binding fixed_bindings[] = {
	{ { FN(KEY_UP), 'k' }, action_move, -1, .help = "Move, as the mouse also does" },
	{ { FN(KEY_DOWN), 'j' }, action_move, .argument = 1 },
	{ { FN(KEY_PPAGE), CONTROL('b') }, action_page, -1, .help = "Move by a page" },
	{ { FN(KEY_NPAGE), CONTROL('f') }, action_page, .argument = 1 },
	{ { FN(KEY_HOME), 'g' }, action_move, -INT32_MAX, .help = "Move to the first or last row" },
	{ { FN(KEY_END), 'G' }, action_move, .argument = INT32_MAX },
	{ { '\r', '\n', FN(KEY_ENTER) },
	  action_drill,
	  .hint = { "drill", 1, .offered = can_drill },
	  .help = "Open a cgroup, its processes, their threads, the stacks of a part of the time budget, or a function's callers. In a flame graph, zoom. If rows are sorted by misses, find the functions that miss" },
	{ { FN(KEY_BACKSPACE), RUBOUT, CONTROL('h') },
	  action_back,
	  .help = "Back up, even above the cgroup that you started in" },
	{ { ESCAPE },
	  action_escape,
	  .hint = { "back", 1, .offered = can_go_back },
	  .help = "Close the pane or view; else clear the filter, or back up" },
	{ { FN(KEY_RIGHT) },
	  action_unfold,
	  .hint = { "fold", 9, .offered = in_tree },
	  .help = "Unfold; fold, or go to the parent; unfold or fold all" },
	{ { FN(KEY_LEFT) }, .act = action_fold },
	{ { '*' }, .act = action_fold_all },
	{ { '/' },
	  prompt_open,
	  PROMPT_FILTER,
	  .hint = { "filter", .rank = 3 },
	  .help = "Filter by path or name, as you type. If no cgroup matches, Enter looks for a process" },
	{ { '<' }, action_next_sort, -1, .help = "Sort by the previous or next column; reverse" },
	{ { '>' }, action_next_sort, 1, .hint = { "sort", 7, .pair = "" } },
	{ { 'r' }, .act = action_reverse },
	{ { '\t' },
	  action_next_set,
	  1,
	  .hint = { "columns", 3, .offered = in_cgroups },
	  .help = "Next or previous set of columns, such as resources" },
	{ { FN(KEY_BTAB) }, action_next_set, .argument = -1 },
	{ { 't' },
	  action_toggle_flat,
	  .hint = { "flat", 14, .offered = in_cgroups },
	  .help = "Tree, or a flat ranking by each cgroup's own figures" },
	{ { 'x' },
	  action_toggle,
	  SETTING(self),
	  .help = "Each row's whole subtree, or only the cgroup itself" },
	{ { 'a' },
	  action_toggle,
	  SETTING(all),
	  .hint = { "active", 15, .offered = in_cgroups },
	  .help = "All cgroups, or only those that ran" },
	{ { 'd' },
	  action_toggle,
	  SETTING(pane),
	  .hint = { "detail", .rank = 3 },
	  .help = "Detail pane: graphs, raw counts, limits, path and id" },
	{ .act = action_view },
	{ { ' ' },
	  refresh_toggle_pause,
	  .hint = { "play", 1, .offered = in_the_past },
	  .help = "Pause, while counting goes on; play or pause a recording" },
	{ { '[' },
	  refresh_step,
	  -1,
	  .hint = { "step", 2, in_the_past, " " },
	  .help = "Step back or forward through history; by a minute" },
	{ { ']' }, refresh_step, .argument = 1 },
	{ { '{' }, refresh_jump, .argument = -JUMP_SECONDS },
	{ { '}' }, refresh_jump, .argument = JUMP_SECONDS },
	{ { '(' },
	  refresh_seek_trouble,
	  -1,
	  .hint = { "trouble", 2, has_trouble, " " },
	  .help = "Go to the previous or next time that a cgroup lost time" },
	{ { ')' }, refresh_seek_trouble, .argument = 1 },
	{ { 'J', '@' },
	  prompt_open,
	  PROMPT_TIME,
	  .hint = { "jump", 2, .offered = state_replays },
	  .help = "Jump to a time, in history or in a recording" },
	{ { 'b' }, action_toggle_baseline, .help = "Baseline: show changes against the last 30 s" },
	{ { '+', '=' }, refresh_change_delay, 1, .help = "Longer or shorter delay" },
	{ { '-', '_' }, refresh_change_delay, .argument = -1 },
	{ { 's' },
	  snapshot_request,
	  .hint = { "snapshot", .rank = 6 },
	  .help = "Save a page for a ticket: all rows, the verdict, its history and graphs" },
	{ { 'S' },
	  snapshot_save_history,
	  .hint = { "record", .rank = 12 },
	  .help = "Save the history, up to five minutes, as a recording" },
	{ { CONTROL('l') }, action_repaint, .help = "Draw the screen again" },
	{ { '?', 'h', FN(KEY_F(1)) },
	  action_toggle_help,
	  .hint = { "help", .rank = 0 },
	  .help = "This help" },
	{ { 'q', FN(KEY_F(10)) }, action_quit, .hint = { "quit", .rank = 0 }, .help = "Quit" },
};

struct keymap keys_map(void)
{
	_Static_assert(ARRAY_SIZE(fixed_bindings) + VIEW_COUNT <= MOST_BINDINGS, "they must fit");
	struct keymap map = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(fixed_bindings); i++) {
		if (fixed_bindings[i].keys[0]) {
			map.at[map.len++] = fixed_bindings[i];
			continue;
		}
		for (int by = 0; by < VIEW_COUNT; by++)
			if (views[by]->key)
				map.at[map.len++] = (struct binding){ { views[by]->key },
								      action_view,
								      by,
								      views[by]->help,
								      { views[by]->hint,
									.rank = views[by]->rank } };
	}
	return map;
}

char *keys_help_label(const struct keymap *map, size_t first)
{
	char *label = xstrdup("");

	/* Every action's usual key comes before the alternatives. */
	for (int nth = 0; nth < KEYS_PER_BINDING; nth++) {
		for (size_t i = first; i < map->len && (i == first || !map->at[i].help); i++) {
			const int *keys = map->at[i].keys;

			if (!keys[nth] || (nth && !strcmp(keyboard_name(keys[nth]).text,
							  keyboard_name(keys[0]).text)))
				continue;
			autofree char *before = label;

			label = xasprintf("%s%s%s", before, *before ? " " : "",
					  keyboard_name(keys[nth]).text);
		}
	}
	return label;
}

char *keys_bar_label(const struct keymap *map, size_t index, const struct glyphs *glyphs)
{
	const struct binding *binding = &map->at[index];

	if (binding->keys[0] == FN(KEY_RIGHT))
		return xstrdup(glyphs->left_right);
	if (!binding->hint.pair)
		return xstrdup(keyboard_name(binding->keys[0]).text);
	const struct binding *pair = binding->argument < 0 ? binding : binding - 1;

	assert(pair[0].act == pair[1].act);
	return xasprintf("%s%s%s", keyboard_name(pair[0].keys[0]).text, binding->hint.pair,
			 keyboard_name(pair[1].keys[0]).text);
}

/* These work in help too, and need no rows rebuilt. */
static bool keeps_rows(const struct binding *binding)
{
	return binding->act == action_move || binding->act == action_page ||
	       binding->act == action_repaint || binding->act == action_toggle_help ||
	       binding->act == action_quit || binding->act == flame_step;
}

static void click_hotspot(struct state *state, int y, int x)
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

/* Returns whether the rows may have changed. */
static bool dispatch_key(struct state *state, int key)
{
	const struct keymap map = profile_keys(state);
	const struct binding *binding = NULL;

	if (key == FN(KEY_MOUSE)) {
		VEC(MEVENT) events = { 0 };

		/* curses queues the events that come together, and gives the newest first. */
		for (MEVENT event; getmouse(&event) == OK;)
			vec_push(&events, event);
		/* A seek frees the tree, and with it the rows that any later event was aimed at. */
		for (size_t i = events.len; i && state->driver.ready; i--) {
			const MEVENT *event = &events.at[i - 1];

			if (event->bstate & (BUTTON4_PRESSED | BUTTON5_PRESSED))
				action_move(state, event->bstate & BUTTON4_PRESSED ? -WHEEL_ROWS
										   : WHEEL_ROWS);
			else if (event->bstate & BUTTON1_PRESSED)
				click_hotspot(state, event->y, event->x);
		}
		vec_free(&events);
		return true;
	}
	if (state->prompt && prompt_take(state, key))
		return true;
	for (size_t i = 0; i < map.len; i++)
		for (int nth = 0; nth < KEYS_PER_BINDING; nth++)
			if (map.at[i].keys[nth] == key)
				binding = &map.at[i];
	if (!binding)
		return false;
	if (state->help && !keeps_rows(binding)) {
		if (key == ' ')
			action_page(state, 1);
		else
			state->help = false;
		return false;
	}
	binding->act(state, binding->argument);
	const bool only_pane =
		binding->act == action_toggle && binding->argument == offsetof(struct state, pane);

	return !keeps_rows(binding) && !only_pane;
}

void keys_press(struct state *state, int key)
{
	if (key != FN(KEY_MOUSE) && key != FN(KEY_RESIZE)) {
		free(state->status);
		state->status = NULL;
	}
	const bool changed = dispatch_key(state, key);

	/* After a seek there is nothing to build from until the source is ready again. */
	if (!state->driver.ready)
		return;
	if (changed)
		state_build(state);
	else
		state_arrange(state);
}
