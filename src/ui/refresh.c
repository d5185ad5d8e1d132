#include "ui/refresh.h"

#include <event2/event.h>
#include <sys/param.h>

#include "base/clock.h"
#include "report/format/format.h"
#include "ui/folds.h"
#include "ui/input/actions.h"
#include "ui/profile/profile.h"

/* The first interval of anything newly asked for, whatever the delay. */
#define QUICK_NS (150 * NS_PER_MS)

#define PANE_STATS                                                               \
	(STAT_BIT(STAT_EFFECTIVE_CPU_LIMIT) | STAT_BIT(STAT_CPU_WEIGHT) |        \
	 STAT_BIT(STAT_THROTTLED_NS) | STAT_BIT(STAT_MEMORY_WORKING_SET_BYTES) | \
	 STAT_BIT(STAT_EFFECTIVE_MEMORY_LIMIT_BYTES) | STAT_BIT(STAT_TASKS))

bool refresh_is_behind(const struct state *state)
{
	return !state->driver.ready || (state_replays(state) && state->driver.outstanding);
}

void refresh_begin(struct state *state)
{
	if (!state_replays(state))
		driver_prime(&state->driver);
	else if (!vec_last(&state->model.intervals)->sample.interval_ns)
		driver_request_if_idle(&state->driver);
}

static void show_interval(struct state *state, size_t index)
{
	const struct model *model = &state->model;

	/* A recording rests on its newest interval. Live, following that would end the pause. */
	state->stamp = state_replays(state) && index + 1 == model->intervals.len
			       ? 0
			       : model->intervals.at[index].stamp;
}

/* Returns false at the end of the recording. */
static bool play_next(struct state *state)
{
	struct refresh *refresh = &state->refresh;
	const uint64_t end_ns = state->options->end_ns;

	if (refresh->playing && end_ns && state->rollup->sample->time_ns >= end_ns)
		return false;
	if (state->rollup->index + 1 < state->model.intervals.len)
		show_interval(state, state->rollup->index + 1);
	else if (refresh->ended)
		return false;
	else
		driver_request_if_idle(&state->driver);
	return true;
}

void refresh_tick(struct state *state)
{
	struct refresh *refresh = &state->refresh;

	if (state_replays(state))
		refresh->playing = refresh->playing && (!state->driver.ready || play_next(state));
	else
		driver_request_if_idle(&state->driver);
	if (refresh->playing || !state_replays(state))
		driver_wake_in(&state->driver, refresh->delay_ns);
}

bool refresh_take(struct state *state, const struct sample *sample, enum sample_role role)
{
	const bool primer = role == SAMPLE_PRIMER;

	if (primer && !state->driver.priming)
		driver_wake_in(&state->driver, MIN(QUICK_NS, state->refresh.delay_ns));
	/* A profile's first stacks wait for their symbols, but need not wait for a whole delay. */
	else if ((sample->details & DETAIL_STACKS) && !sample->stacks.len && !primer &&
		 !state_replays(state) &&
		 sample->interval_ns < MIN(3 * QUICK_NS, state->refresh.delay_ns / 2))
		driver_wake_in(&state->driver, sample->interval_ns + QUICK_NS / 4);
	/* So short an interval would flash figures that are mostly cgperf's own work. */
	const bool too_short = primer && sample->interval_ns < QUICK_NS;

	if (too_short && !sample->changes.len && sample->env == state->model.env)
		return false;
	if (too_short)
		model_add_tree(&state->model, sample);
	else
		model_add(&state->model, sample);
	/* A live screen starts with the budget's columns, and drops them if none can be had. */
	if (role == SAMPLE_ANSWER && state->driver.source->kind == SOURCE_LIVE &&
	    !state->driver.awaited && !state->stamp)
		state->model.has_budgets = sample->details & DETAIL_BUDGET;
	if (!state->survey.source && !too_short)
		trouble_add(&state->trouble, sample, &state->model.tree);
	folds_update(state, sample);
	return true;
}

static void demand_rows(const struct state *state, struct demand *demand)
{
	const struct place *place = state_place(state);
	const size_t end =
		MIN(place->scroll + (size_t)state->bands[BAND_ROWS].height, state->table.rows.len);

	if (state->snapshot_due)
		vec_each(column, &state->columns)
			demand_column(demand, &state->model, *column);
	vec_each(slot, &state->slots)
		demand_column(demand, &state->model, slot->column);
	/* A column that gave way for being blank must be able to come back. */
	vec_each(column, &state->columns)
		if (!(*column)->details)
			demand->stats |= (*column)->stats;
	if (!demand->stats)
		return;
	if (state->snapshot_due || (state->table.sort->stats && !state->table.sort->details)) {
		struct query query = state->query;

		query.unfolded = state->snapshot_due ? NULL : query.unfolded;
		demand_candidates(demand, state->rollup, &query);
		return;
	}
	for (size_t i = place->scroll; i < end; i++)
		vec_push(&demand->stat_cgroups, state->table.rows.at[i].id);
}

/* Throttling may come from the CPU limit of whatever runs in `top`, or of what is above it. */
static void demand_limits(const struct state *state, const struct node *top, struct demand *demand)
{
	const struct total *root = rollup_total(state->rollup, top);

	demand->stats |= STAT_BIT(STAT_THROTTLED_NS);
	for (const struct node *node = top; node; node = node->parent)
		vec_push(&demand->stat_cgroups, node->id);
	for (const struct total *total = root; total; total = total_next(root, total))
		vec_push(&demand->stat_cgroups, total->node->id);
}

/* The pane explains a low IPC. */
static void demand_pipeline(const struct state *state, struct demand *demand)
{
	const struct metric_input input = state_selection_row(state).input;

	if (!(metric_value(&input, METRIC_IPC) < LOW_IPC))
		return;
	vec_each(column, &state->model.catalog.columns)
		if (column->sets == IN_SET(SET_PIPELINE))
			demand_column(demand, &state->model, column);
}

static int compare_ids(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static void drop_repeats(id_list *ids)
{
	size_t kept = 0;

	vec_sort(ids, compare_ids);
	vec_each(id, ids)
		if (!kept || ids->at[kept - 1] != *id)
			ids->at[kept++] = *id;
	ids->len = kept;
}

void refresh_demand(struct state *state)
{
	const struct demand before = state->driver.demand;
	struct demand *demand = &state->driver.demand;

	if (!state->driver.source->ops->demand)
		return;
	demand->details = view_details(state->query.by, &state->query);
	demand->detail_root = demand->details & DETAILS_ROOTED ? state->query.root->id : 0;
	demand->stats = demand->groups = 0;
	demand->stat_cgroups.len = 0;
	demand_rows(state, demand);
	const bool other_event = profile_demand(state, demand);

	if ((demand->details & DETAIL_WAITS) || (demand->stats & STAT_BIT(STAT_THROTTLED_NS)))
		demand_limits(state, state->query.root, demand);
	if (state->pane) {
		demand->stats |= PANE_STATS;
		demand_limits(state, state_selection(state), demand);
		demand_pipeline(state, demand);
	}
	/* It is always kept, so that the history has it when someone asks why. */
	demand->details |= DETAIL_BUDGET;
	if (state->options->no_budget)
		demand->details &= ~DETAIL_BUDGET;
	drop_repeats(&demand->stat_cgroups);
	driver_send_demand(&state->driver);
	if ((demand->details & ~before.details) || (demand->stats & ~before.stats) ||
	    (demand->groups & ~before.groups) || other_event ||
	    (demand->detail_root && demand->detail_root != before.detail_root) ||
	    (state->snapshot_due && !state->driver.awaited))
		driver_prime(&state->driver);
}

struct time_span refresh_period(const struct state *state)
{
	const struct source *source = state->driver.source;
	const struct sample *oldest = &state->model.intervals.at[0].sample;

	if (state_replays(state))
		return (struct time_span){ source->first_ns, source->last_ns };
	return (struct time_span){ oldest->time_ns - oldest->interval_ns,
				   vec_last(&state->model.intervals)->sample.time_ns };
}

void refresh_seek(struct state *state, uint64_t time_ns)
{
	size_t index = 0;

	if (state_replays(state)) {
		state->refresh.ended = false;
		state->stamp = 0;
		model_clear(&state->model);
		driver_seek(&state->driver, time_ns);
		return;
	}
	while (index + 1 < state->model.intervals.len &&
	       state->model.intervals.at[index].sample.time_ns < time_ns)
		index++;
	show_interval(state, index);
}

void refresh_toggle_pause(struct state *state, int unused UNUSED)
{
	struct refresh *refresh = &state->refresh;

	if (!state_replays(state)) {
		state->stamp = state->stamp ? 0 : state->rollup->interval->stamp;
		return;
	}
	refresh->playing ^= true;
	if (refresh->playing)
		driver_wake_in(&state->driver, MIN(QUICK_NS, refresh->delay_ns));
}

static void step_back(struct state *state)
{
	const struct sample *sample = state->rollup->sample;
	const uint64_t start_ns = sample->time_ns - sample->interval_ns;

	if (state->rollup->index)
		show_interval(state, state->rollup->index - 1);
	else if (state_replays(state) &&
		 start_ns > state->driver.source->first_ns + sample->interval_ns / 2)
		refresh_seek(state, start_ns - sample->interval_ns / 2);
	else
		state_say(state, false, "This is the oldest sample.");
}

void refresh_step(struct state *state, int direction)
{
	const size_t next = state->rollup->index + 1;

	state->refresh.playing = false;
	if (direction < 0)
		step_back(state);
	else if (state_replays(state) && !play_next(state))
		state_say(state, false, "This is the end of the recording.");
	else if (!state_replays(state))
		state->stamp = next + 1 < state->model.intervals.len
				       ? state->model.intervals.at[next].stamp
				       : 0;
}

void refresh_jump(struct state *state, int seconds)
{
	const struct time_span period = refresh_period(state);
	const uint64_t time_ns = state->rollup->sample->time_ns + (uint64_t)seconds * NS_PER_S;

	if (time_ns >= period.last_ns && !state_replays(state))
		state->stamp = 0;
	else
		refresh_seek(state, MIN(MAX(time_ns, period.first_ns), period.last_ns));
}

void refresh_seek_trouble(struct state *state, int direction)
{
	const struct episode *episode =
		trouble_find(&state->trouble, state->query.root, state->rollup->sample, direction);
	const bool measured = state->model.has_budgets || state->survey.has_budgets;
	struct place *place = state_place(state);

	if (!episode || episode->shown_ns <= refresh_period(state).first_ns) {
		state_say(state, false, "No %s trouble was found here%s.",
			  direction > 0 ? "later" : "earlier",
			  !measured		  ? "; where time goes was not measured"
			  : state->survey.reading ? " so far; the recording is still being read"
						  : "");
		return;
	}
	if (place->by == BY_CGROUP) {
		place->cursor_id = episode->cgroup;
		place->moved = place->seeks_cursor = true;
	}
	state->refresh.playing = false;
	refresh_seek(state, episode->shown_ns);
}

void refresh_change_delay(struct state *state, int direction)
{
	static const uint64_t steps_ms[] = { 100,  250,	 500,	1000,  2000,
					     3000, 5000, 10000, 30000, 60000 };
	struct refresh *refresh = &state->refresh;

	for (size_t i = 0; i < ARRAY_SIZE(steps_ms); i++) {
		const uint64_t step =
			steps_ms[direction > 0 ? i : ARRAY_SIZE(steps_ms) - 1 - i] * NS_PER_MS;

		if (COMPARE(step, refresh->delay_ns) == direction) {
			refresh->delay_ns = step;
			break;
		}
	}
	if (event_pending(state->driver.timer, EV_TIMEOUT, NULL) && !state->driver.awaited)
		driver_wake_in(&state->driver, refresh->delay_ns);
}
