#include "ui/refresh.h"

#include <event2/event.h>
#include <sys/param.h>

#include "base/clock.h"
#include "report/format.h"
#include "ui/folds.h"
#include "ui/input/actions.h"

/* The first interval of anything newly asked for, whatever the delay. */
#define QUICK_NS (150 * NS_PER_MS)

#define PANE_GAUGES                                                                  \
	(GAUGE_BIT(GAUGE_EFFECTIVE_CPU_LIMIT) | GAUGE_BIT(GAUGE_CPU_WEIGHT) |        \
	 GAUGE_BIT(GAUGE_THROTTLED_NS) | GAUGE_BIT(GAUGE_MEMORY_WORKING_SET_BYTES) | \
	 GAUGE_BIT(GAUGE_EFFECTIVE_MEMORY_LIMIT_BYTES) | GAUGE_BIT(GAUGE_TASKS))

static bool is_recording(const struct state *state)
{
	return state->feed.source->kind == SOURCE_RECORDING;
}

bool feed_is_behind(const struct state *state)
{
	return !state->feed.ready || (is_recording(state) && state->feed.outstanding);
}

static void request(struct feed *feed)
{
	feed->outstanding++;
	feed->source->ops->request(feed->source);
}

static void wake_in(struct feed *feed, uint64_t ns)
{
	const struct timeval wait = clock_timeval(ns);

	event_add(feed->timer, &wait);
}

/* Ends the interval now, so that the next, a short one, has what was just demanded. */
static void prime(struct feed *feed)
{
	if (feed->source->kind != SOURCE_LIVE)
		return;
	request(feed);
	feed->priming = feed->outstanding;
	feed->awaited = true;
	event_del(feed->timer);
}

void feed_begin(struct state *state)
{
	struct feed *feed = &state->feed;

	if (!is_recording(state))
		prime(feed);
	else if (!vec_last(&state->model.frames)->sample.interval_ns && !feed->outstanding)
		request(feed);
}

static void show_frame(struct state *state, size_t index)
{
	const struct model *model = &state->model;

	/* A recording rests on its newest frame; live, to follow that is to be no longer paused. */
	state->stamp = is_recording(state) && index + 1 == model->frames.len
			       ? 0
			       : model->frames.at[index].stamp;
}

/* Returns false at the end of the recording. */
static bool play_next(struct state *state)
{
	struct feed *feed = &state->feed;
	const uint64_t end_ns = state->options->end_ns;

	if (feed->playing && end_ns && state->scene->sample->time_ns >= end_ns)
		return false;
	if (state->scene->index + 1 < state->model.frames.len)
		show_frame(state, state->scene->index + 1);
	else if (feed->ended)
		return false;
	else if (!feed->outstanding)
		request(feed);
	return true;
}

void feed_tick(struct state *state)
{
	struct feed *feed = &state->feed;

	if (is_recording(state))
		feed->playing = feed->playing && (!feed->ready || play_next(state));
	else if (!feed->outstanding)
		request(feed);
	if (feed->playing || !is_recording(state))
		wake_in(feed, feed->delay_ns);
}

bool feed_take(struct state *state, const struct sample *sample)
{
	struct feed *feed = &state->feed;
	const bool primer = feed->ready && feed->priming;

	if (feed->ready) {
		feed->outstanding -= feed->outstanding > 0;
		feed->priming -= primer;
		feed->awaited = feed->awaited && primer;
	}
	if (primer && !feed->priming)
		wake_in(feed, MIN(QUICK_NS, feed->delay_ns));
	/* So short an interval would flash figures that are mostly cgperf's own work. */
	const bool too_short = primer && sample->interval_ns < QUICK_NS;

	if (too_short && !sample->changes.len && sample->setup == state->model.setup)
		return false;
	if (too_short)
		model_add_tree(&state->model, sample);
	else
		model_add(&state->model, sample);
	folds_update(state, sample);
	return true;
}

static void demand_rows(const struct state *state, struct demand *demand)
{
	const struct place *place = state_place(state);
	const size_t end =
		MIN(place->scroll + (size_t)state->bands[BAND_ROWS].height, state->sheet.rows.len);

	if (state->snapshot_due)
		vec_each(column, &state->columns)
			demand_column(demand, &state->model, *column);
	vec_each(slot, &state->slots)
		demand_column(demand, &state->model, slot->column);
	if (!demand->gauges)
		return;
	if (state->snapshot_due || (state->sheet.sort->gauges && !state->sheet.sort->details)) {
		struct query query = state->query;

		query.unfolded = state->snapshot_due ? NULL : query.unfolded;
		demand_candidates(demand, state->scene, &query);
		return;
	}
	for (size_t i = place->scroll; i < end; i++)
		vec_push(&demand->gauged, state->sheet.rows.at[i].id);
}

/* Throttling may come from the CPU limit of whatever runs in `top`, or of what is above it. */
static void demand_limits(const struct state *state, const struct node *top, struct demand *demand)
{
	const struct total *root = scene_total(state->scene, top);

	demand->gauges |= GAUGE_BIT(GAUGE_THROTTLED_NS);
	for (const struct node *node = top; node; node = node->parent)
		vec_push(&demand->gauged, node->id);
	for (const struct total *total = root; total; total = total_next(root, total))
		vec_push(&demand->gauged, total->node->id);
}

/* The pane explains a low IPC. */
static void demand_pipeline(const struct state *state, struct demand *demand)
{
	const struct figures figures = scene_figures_of(state->scene, state_selection(state),
							state_selection_is_self(state));

	if (!(metric_value(&figures, METRIC_IPC) < LOW_IPC))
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

void feed_demand(struct state *state)
{
	struct feed *feed = &state->feed;
	const struct demand before = feed->demand;
	struct demand *demand = &feed->demand;

	if (!feed->source->ops->demand)
		return;
	demand->details = breakdown_detail(state->query.by);
	demand->detail_root = demand->details & ~DETAIL_WAITS ? state->query.root->id : 0;
	demand->gauges = demand->groups = 0;
	demand->gauged.len = 0;
	demand_rows(state, demand);
	if ((demand->details & DETAIL_WAITS) || (demand->gauges & GAUGE_BIT(GAUGE_THROTTLED_NS)))
		demand_limits(state, state->query.root, demand);
	if (state->pane) {
		demand->gauges |= PANE_GAUGES;
		demand_limits(state, state_selection(state), demand);
		demand_pipeline(state, demand);
	}
	drop_repeats(&demand->gauged);
	feed->source->ops->demand(feed->source, demand);
	if ((demand->details & ~before.details) || (demand->gauges & ~before.gauges) ||
	    (demand->groups & ~before.groups) ||
	    (demand->detail_root && demand->detail_root != before.detail_root) ||
	    (state->snapshot_due && !feed->awaited))
		prime(feed);
}

struct period feed_period(const struct state *state)
{
	const struct source *source = state->feed.source;
	const struct sample *oldest = &state->model.frames.at[0].sample;

	if (is_recording(state))
		return (struct period){ source->first_ns, source->last_ns };
	return (struct period){ oldest->time_ns - oldest->interval_ns,
				vec_last(&state->model.frames)->sample.time_ns };
}

void feed_seek(struct state *state, uint64_t time_ns)
{
	struct feed *feed = &state->feed;
	size_t index = 0;

	if (is_recording(state)) {
		feed->ready = feed->ended = false;
		feed->outstanding = 0;
		state->stamp = 0;
		model_clear(&state->model);
		feed->source->ops->seek(feed->source, time_ns);
		return;
	}
	while (index + 1 < state->model.frames.len &&
	       state->model.frames.at[index].sample.time_ns < time_ns)
		index++;
	show_frame(state, index);
}

void feed_toggle_pause(struct state *state, int unused UNUSED)
{
	struct feed *feed = &state->feed;

	if (!is_recording(state)) {
		state->stamp = state->stamp ? 0 : state->scene->frame->stamp;
		return;
	}
	feed->playing ^= true;
	if (feed->playing)
		wake_in(feed, MIN(QUICK_NS, feed->delay_ns));
}

static void step_back(struct state *state)
{
	const struct sample *sample = state->scene->sample;
	const uint64_t start_ns = sample->time_ns - sample->interval_ns;

	if (state->scene->index)
		show_frame(state, state->scene->index - 1);
	else if (is_recording(state) &&
		 start_ns > state->feed.source->first_ns + sample->interval_ns / 2)
		feed_seek(state, start_ns - sample->interval_ns / 2);
	else
		state_say(state, false, "This is the oldest sample.");
}

void feed_step(struct state *state, int direction)
{
	const size_t next = state->scene->index + 1;

	state->feed.playing = false;
	if (direction < 0)
		step_back(state);
	else if (is_recording(state) && !play_next(state))
		state_say(state, false, "This is the end of the recording.");
	else if (!is_recording(state))
		state->stamp =
			next + 1 < state->model.frames.len ? state->model.frames.at[next].stamp : 0;
}

void feed_jump(struct state *state, int seconds)
{
	const struct period period = feed_period(state);
	const uint64_t time_ns = state->scene->sample->time_ns + (uint64_t)seconds * NS_PER_S;

	if (time_ns >= period.last_ns && !is_recording(state))
		state->stamp = 0;
	else
		feed_seek(state, MIN(MAX(time_ns, period.first_ns), period.last_ns));
}

void feed_change_delay(struct state *state, int direction)
{
	static const uint64_t steps_ms[] = { 100,  250,	 500,	1000,  2000,
					     3000, 5000, 10000, 30000, 60000 };
	struct feed *feed = &state->feed;

	for (size_t i = 0; i < ARRAY_SIZE(steps_ms); i++) {
		const uint64_t step =
			steps_ms[direction > 0 ? i : ARRAY_SIZE(steps_ms) - 1 - i] * NS_PER_MS;

		if (COMPARE(step, feed->delay_ns) == direction) {
			feed->delay_ns = step;
			break;
		}
	}
	if (event_pending(feed->timer, EV_TIMEOUT, NULL) && !feed->awaited)
		wake_in(feed, feed->delay_ns);
}
