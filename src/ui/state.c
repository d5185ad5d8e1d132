#include "ui/state.h"

#include <assert.h>
#include <math.h>
#include <stdarg.h>
#include <sys/param.h>

#include "base/clock.h"
#include "report/text/table.h"
#include "ui/draw/draw.h"
#include "ui/folds.h"
#include "ui/profile/profile.h"

/* One interval has too few samples for a steady ranking. */
#define PROFILE_SPAN_NS (10 * NS_PER_S)
#define DEEPEST_DRILL 256

struct place *state_place(const struct state *state)
{
	assert(state->places.len);
	return vec_last(&state->places);
}

struct place *state_open_view(struct state *state, enum breakdown by, const struct node *root)
{
	/* Going from neighbour to neighbour has no end. */
	if (state->places.len == DEEPEST_DRILL) {
		state->places.len--;
		memmove(&state->places.at[1], &state->places.at[2],
			(state->places.len - 1) * sizeof(struct place));
	}
	vec_push(&state->places, ((struct place){ .by = by, .root = root->id }));
	if (by == BY_CGROUP)
		folds_set(state, root, true);
	return state_place(state);
}

const struct row *state_row(const struct state *state)
{
	const size_t cursor = state_place(state)->cursor;

	return cursor < state->table.rows.len ? &state->table.rows.at[cursor] : NULL;
}

const struct node *state_selection(const struct state *state)
{
	const struct row *row = state_row(state);

	return row && row->kind == BY_CGROUP ? row->node : state->query.root;
}

struct row state_selection_row(const struct state *state)
{
	const struct row *row = state_row(state);

	return row && row->kind == BY_CGROUP
		       ? *row
		       : table_cgroup_row(state->rollup, state->query.root, state->query.self);
}

struct row state_subject_row(const struct state *state)
{
	const struct row *row = state_row(state);

	return row && row->id && (row->kind == BY_PROCESS || row->kind == BY_THREAD)
		       ? *row
		       : state_selection_row(state);
}

char *state_name_subject(const struct row *row)
{
	if (row->kind == BY_CGROUP)
		return node_display_name(row->node, row->self);
	return xasprintf("%s %s (%u)", views[row->kind]->name, row->label, THREAD_TID(row->id));
}

bool state_replays(const struct state *state)
{
	return state->driver.source->kind == SOURCE_RECORDING;
}

void state_move_to(struct state *state, size_t row)
{
	struct place *place = state_place(state);

	if (!state->table.rows.len)
		return;
	place->cursor = MIN(row, state->table.rows.len - 1);
	place->cursor_id = state->table.rows.at[place->cursor].id;
	place->moved = true;
}

void state_say(struct state *state, bool is_error, const char *format, ...)
{
	va_list arguments;

	free(state->status);
	va_start(arguments, format);
	state->status = xvasprintf(format, arguments);
	va_end(arguments);
	state->status_is_error = is_error;
}

static void build_query(struct state *state)
{
	const struct place *place = state_place(state);
	const struct sort_order *order = &state->orders[place->by];
	const struct model *model = &state->model;
	const struct node *root = tree_find(&model->tree, place->root);

	state->query = (struct query){
		.by = place->by,
		.root = root ?: model->tree.root,
		.filter = place->filter,
		.sort = order->key ? catalog_find(&model->catalog, order->key, NULL) : NULL,
		.reverse = order->reverse,
		.self = state->self || place->self,
		.top = state->options->display->top,
		.baseline = place->by == BY_CGROUP ? state->baseline : NULL,
		.flat = state->flat,
		.all = state->all,
		.depth = state->options->display->depth,
		.unfolded = &state->unfolded,
		.pinned = place->moved ? tree_find(&model->tree, place->cursor_id) : NULL,
		.pid = place->pid,
		.span_ns = PROFILE_SPAN_NS,
	};
	profile_complete_query(state);
}

static bool find_row(const struct state *state, uint64_t id, size_t *index)
{
	vec_each(row, &state->table.rows) {
		if (row->id == id) {
			*index = (size_t)(row - state->table.rows.at);
			return true;
		}
	}
	return false;
}

/* If its row is gone for now, the cursor waits on the nearest one, and returns when it is back. */
static void follow_cursor(struct state *state)
{
	struct place *place = state_place(state);
	const struct node *node =
		place->by == BY_CGROUP && !state->flat ? state->query.pinned : NULL;

	if (place->seeks_match) {
		size_t first = state->table.first_cursor;

		while (first < state->table.rows.len && place->by == BY_CGROUP &&
		       !state->table.rows.at[first].tree.matches)
			first++;
		state_move_to(state, first);
		place->seeks_match = false;
	} else if (!place->moved) {
		place->cursor = state->table.first_cursor;
	} else if (!find_row(state, place->cursor_id, &place->cursor)) {
		while (node && !find_row(state, node->id, &place->cursor))
			node = node->parent;
	}
	place->cursor = MIN(place->cursor, MAX(state->table.rows.len, 1) - 1);
}

static bool is_blank(const struct state *state, const struct column *column)
{
	if (!column->stats || column->details || column->text)
		return false;
	vec_each(row, &state->table.rows)
		if (!isnan(column_value(column, row)))
			return false;
	return true;
}

static void find_blanks(struct state *state)
{
	const uint32_t asked = state->driver.source->ops->demand ? state->driver.demand.stats : ~0U;

	state->blanks.len = 0;
	/* Files that have just been asked for are not read yet. */
	if (state->driver.awaited || !state->table.rows.len || !state->rollup->sample->interval_ns)
		return;
	vec_each(column, &state->columns)
		if (!((*column)->stats & ~asked) && is_blank(state, *column))
			vec_push(&state->blanks, *column);
}

static int measure_names(const struct state *state)
{
	int longest = 0;

	vec_each(row, &state->table.rows) {
		const int guides = row->kind == BY_CGROUP ? 2 * ((int)row->tree.level + 2) : 0;
		const int width =
			guides + cell_name_width(&state->query, row) + (int)strlen(cell_note(row));

		longest = MAX(longest, width);
	}
	return longest;
}

void state_build(struct state *state)
{
	struct model *model = &state->model;
	column_list chosen = { 0 };

	rollup_free(state->rollup);
	state->rollup = state->stamp ? rollup_new(model, model_interval_at(model, state->stamp))
				     : rollup_latest(model);
	build_query(state);
	model->held = state->query.root->id;
	model->held_stamp = state->stamp;
	if (state_place(state)->seeks_cursor && state->query.pinned)
		folds_reveal(state, state->query.pinned);
	state_place(state)->seeks_cursor = false;
	table_build(&state->table, state->rollup, &state->query);
	if (state->set == SET_CUSTOM)
		catalog_pick(&model->catalog, state->options->display->columns, &chosen, NULL);
	else if (state->query.by == BY_CGROUP ||
		 (views[state->query.by]->rows == ROWS_COUNTED && state->set >= SET_CACHES))
		catalog_set(model, state->set, state->query.by, &chosen);
	if (state->set != SET_CUSTOM && state_replays(state))
		vec_each(column, &chosen)
			*column = column_recorded(*column, model, state->rollup->sample);
	state->columns.len = 0;
	text_table_columns(model, &state->query, &state->table, &chosen,
			   state->set == SET_CUSTOM && state->options->display->columns_added,
			   &state->columns);
	vec_free(&chosen);
	find_blanks(state);
	state->name_width = measure_names(state);
	follow_cursor(state);
	state_arrange(state);
}

void state_arrange(struct state *state)
{
	for (int id = 0; id < BAND_COUNT; id++)
		state->bands[id].height = 1;
	state->bands[BAND_NOTICES].height = notes_height(state, BAND_NOTICES);
	state->bands[BAND_WARNINGS].height = notes_height(state, BAND_WARNINGS);
	state->bands[BAND_KEYS].height = key_bar_height();
	state->bands[BAND_TIMELINE].height =
		state_replays(state) || (state->stamp && state->trouble.episodes.len);
	state->bands[BAND_BANNER].height = banner_height(state);
	state->bands[BAND_PANE].height = state->pane ? detail_height() : 0;
	state->bands[BAND_FINDING].height = finding_height(state);
	layout_bands(state->bands, LINES);
	layout_columns(&state->slots,
		       &(struct layout_request){ &state->columns, &state->blanks, state->table.sort,
						 state->query.by, state->query.baseline,
						 state->name_width },
		       COLS);
	if (state->query.by == BY_STACK) {
		flame_scroll(state);
		return;
	}
	const size_t height = (size_t)MAX(state->bands[BAND_ROWS].height, 1);
	const size_t count = state->table.rows.len;
	struct place *place = state_place(state);

	place->scroll = MIN(MIN(place->scroll, place->cursor), count - MIN(count, height));
	if (place->cursor >= place->scroll + height)
		place->scroll = place->cursor + 1 - height;
}

void state_clear(struct state *state)
{
	table_clear(&state->table);
	rollup_free(state->rollup);
	model_clear(&state->model);
	baseline_free(state->baseline);
	trouble_clear(&state->trouble);
	survey_clear(&state->survey);
	idmap_free(&state->unfolded, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(state->orders); i++)
		free(state->orders[i].key);
	free(state->status);
	vec_free(&state->places);
	vec_free(&state->columns);
	vec_free(&state->blanks);
	vec_free(&state->slots);
	vec_free(&state->hotspots);
}

bool state_offers_set(const struct state *state, int set)
{
	if (set == SET_CUSTOM)
		return state->options->display->columns;
	return catalog_offers(&state->model, set);
}
