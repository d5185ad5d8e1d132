#include "ui/input/actions.h"

#include <sys/param.h>

#include "base/clock.h"
#include "ui/folds.h"
#include "ui/profile/profile.h"
#include "ui/terminal.h"

#define BASELINE_NS (30 * NS_PER_S)

static size_t add_clamped(size_t from, int by)
{
	return (size_t)MAX((int64_t)from + by, 0);
}

void action_move(struct state *state, int rows)
{
	if (state->help)
		state->help_scroll = add_clamped(state->help_scroll, rows);
	else if (state->query.by == BY_STACK)
		flame_move(state, rows);
	else
		state_move_to(state, add_clamped(state_place(state)->cursor, rows));
}

void action_page(struct state *state, int direction)
{
	const int rows =
		direction * MAX(state->help ? LINES - 2 : state->bands[BAND_ROWS].height - 1, 1);

	if (!state->help)
		state_place(state)->scroll = add_clamped(state_place(state)->scroll, rows);
	action_move(state, rows);
}

void action_select_row(struct state *state, int row)
{
	const struct place *place = state_place(state);
	const uint64_t now = clock_ns(CLOCK_MONOTONIC), double_click_ns = 400 * NS_PER_MS;
	const bool again =
		place->cursor == (size_t)row && now - state->clicked_ns < double_click_ns;

	state->clicked_ns = again ? 0 : now;
	state_move_to(state, (size_t)row);
	if (again)
		action_drill(state, 0);
}

void action_drill(struct state *state, int unused UNUSED)
{
	const struct row *row = state_row(state);

	if (!row || profile_drill(state) || !views[row->kind]->drill)
		return;
	const struct query next = views[row->kind]->drill(&state->query, row);

	if (row->kind == BY_CGROUP)
		state_move_to(state, state_place(state)->cursor);
	struct place *place = state_open_view(state, next.by, next.root);

	place->pid = next.pid;
	place->self = next.self;
	if (next.pid)
		snprintf(place->process, sizeof(place->process), "%s", row->label);
}

void action_back(struct state *state, int unused UNUSED)
{
	const struct node *root = state->query.root;

	if (state->places.len > 1) {
		state->places.len--;
	} else if (root->parent) {
		state->places.len = 0;
		struct place *place = state_open_view(state, BY_CGROUP, root->parent);

		place->cursor_id = root->id;
		place->moved = true;
	}
}

void action_escape(struct state *state, int unused UNUSED)
{
	if (state->pane) {
		state->pane = false;
	} else if (state->query.by == BY_CGROUP && *state_place(state)->filter) {
		/* The cursor stays where the filter led it, so the way there must stay open. */
		state_place(state)->filter[0] = '\0';
		folds_reveal(state, state_selection(state));
	} else if (state->places.len > 1) {
		action_back(state, 0);
	} else if (state->query.root->parent) {
		state_say(state, false, "Backspace goes up to the parent cgroup, and q quits.");
	}
}

/* From another view it takes that one's place; from its own, it closes it. */
void action_view(struct state *state, int breakdown)
{
	const struct node *node = state_selection(state);
	const enum breakdown from = state->query.by;

	if (profile_open_view(state, breakdown))
		return;
	if (from == BY_CGROUP)
		state_move_to(state, state_place(state)->cursor);
	while (state_place(state)->by != BY_CGROUP)
		state->places.len--;
	if (from != (enum breakdown)breakdown)
		state_open_view(state, breakdown, node);
}

/* Returns the row under the cursor, if a tree is shown. */
static const struct row *take_over_folds(struct state *state)
{
	if (state->query.by != BY_CGROUP || state->flat)
		return NULL;
	state->folds_chosen = true;
	return state_row(state);
}

void action_unfold(struct state *state, int unused UNUSED)
{
	const struct row *row = take_over_folds(state);

	if (row)
		folds_set(state, row->node, true);
}

void action_fold(struct state *state, int unused UNUSED)
{
	const struct row *row = take_over_folds(state);
	struct place *place = state_place(state);

	if (!row)
		return;
	if (row->tree.unfolded && (row->tree.matches || !*place->filter)) {
		folds_set(state, row->node, false);
		state_move_to(state, place->cursor);
	} else if (row->node != state->query.root) {
		place->cursor_id = row->node->parent->id;
		place->moved = true;
	}
}

void action_fold_all(struct state *state, int unused UNUSED)
{
	bool any_folded = false;

	if (!take_over_folds(state))
		return;
	vec_each(row, &state->table.rows)
		any_folded |= row->tree.foldable && !row->tree.unfolded;
	folds_set_all(state, any_folded);
}

void action_toggle_row(struct state *state, int row)
{
	state_move_to(state, (size_t)row);
	const struct row *clicked = take_over_folds(state);

	if (clicked)
		folds_set(state, clicked->node, !clicked->tree.unfolded);
}

static void sort_by(struct state *state, const struct column *column)
{
	struct sort_order *order = &state->orders[state->query.by];

	free(order->key);
	*order = (struct sort_order){ .key = column ? xstrdup(column->key) : NULL };
}

/* Columns that a narrow screen has dropped take their turn too, and are then shown. */
void action_next_sort(struct state *state, int direction)
{
	const column_list *columns = &state->columns;
	size_t at = 0;

	while (at + 1 < columns->len && columns->at[at] != state->table.sort)
		at++;
	do
		at = (at + columns->len + (size_t)direction) % columns->len;
	while (columns->at[at]->unit == UNIT_TREND);
	sort_by(state, columns->at[at]);
}

void action_sort_by_slot(struct state *state, int slot)
{
	const struct column *column =
		(size_t)slot < state->slots.len ? state->slots.at[slot].column : NULL;

	if (column && column == state->table.sort)
		action_reverse(state, 0);
	else if (column && column->unit != UNIT_TREND)
		sort_by(state, column);
}

void action_reverse(struct state *state, int unused UNUSED)
{
	state->orders[state->query.by].reverse ^= true;
}

void action_next_set(struct state *state, int direction)
{
	int set = state->set;

	do
		set = (set + SET_CUSTOM + 1 + direction) % (SET_CUSTOM + 1);
	while (set != state->set && !state_offers_set(state, set));
	action_choose_set(state, set);
}

void action_choose_set(struct state *state, int set)
{
	if (state->query.by == BY_CGROUP && state_offers_set(state, set))
		state->set = set;
}

void action_toggle_flat(struct state *state, int unused UNUSED)
{
	const struct node *node = state_selection(state);

	if (state->query.by != BY_CGROUP)
		return;
	state->flat ^= true;
	/* In a ranking the root is often last, and the top is what was asked for. */
	if (node == state->query.root)
		state_place(state)->moved = false;
	else if (state_place(state)->moved)
		folds_reveal(state, node);
}

void action_toggle(struct state *state, int offset)
{
	bool *setting = (bool *)((char *)state + offset);

	*setting = !*setting;
}

void action_toggle_baseline(struct state *state, int unused UNUSED)
{
	const bool wanted = !state->baseline && state->rollup->sample->interval_ns;

	baseline_free(state->baseline);
	state->baseline = wanted ? baseline_new(state->rollup, BASELINE_NS) : NULL;
}

void action_toggle_help(struct state *state, int unused UNUSED)
{
	state->help ^= true;
	state->help_scroll = 0;
}

void action_repaint(struct state *state UNUSED, int unused UNUSED)
{
	terminal_reset();
}

void action_quit(struct state *state, int unused UNUSED)
{
	state->quit = true;
}
