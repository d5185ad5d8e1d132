#include "ui/profile/profile.h"

#include <sys/param.h>

#include "model/profile/rows.h"
#include "model/views/time.h"
#include "sample/off_cpu.h"
#include "ui/input/actions.h"

static bool shows_stacks(enum breakdown by)
{
	return KIND(by) & PROFILE_KINDS;
}

void profile_complete_query(struct state *state)
{
	const struct place *place = state_place(state);
	struct query *query = &state->query;
	struct profile before = { 0 };

	if (!shows_stacks(place->by))
		return;
	query->tid = place->tid;
	query->focus = place->focus;
	if (place->by == BY_STACK) {
		query->width = COLS > 2 ? COLS - 2 : 1;
		query->top = 0;
	}
	if (state->baseline)
		baseline_profile(state->baseline, &before, state->rollup, query);
	query->baseline = before.span_ns ? state->baseline : NULL;
	profile_clear(&before);
	if (!query->baseline)
		return;
	/* Intervals that are in the baseline too would dilute the change. */
	const uint64_t since_ns = baseline_sample(query->baseline)->time_ns;
	const struct sample *sample = state->rollup->sample;
	const uint64_t middle_ns = sample->time_ns - sample->interval_ns / 2;

	if (sample->time_ns >= since_ns)
		query->span_ns = MIN(query->span_ns, middle_ns - MIN(middle_ns, since_ns));
}

bool profile_demand(struct state *state, struct demand *demand)
{
	const struct place *place = state_place(state);
	const bool changed = strcmp(state->sampled, place->event) != 0;

	if (shows_stacks(place->by) && place->pid)
		demand->details |= DETAIL_THREADS;
	memcpy(state->sampled, place->event, EVENT_SIZE);
	demand->stack_event = *state->sampled ? state->sampled : NULL;
	return changed && shows_stacks(place->by);
}

/* What the rows are sorted by, if that is a kind of miss which can be sampled now; else NULL. */
static const char *find_sorted_misses(const struct state *state)
{
	static const char *const words[] = { "miss", "mpki", "fault" };
	const struct column *sort = state->table.sort;

	if (!sort || !sort->of_metric || state->driver.source->kind != SOURCE_LIVE ||
	    state->stamp ||
	    (state->query.by != BY_CGROUP && state->query.by != BY_PROCESS &&
	     state->query.by != BY_THREAD))
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (strcasestr(sort->key, words[i]))
			return metric_first_event(state->model.metrics, sort->metric);
	return NULL;
}

/* The part of a budget under the cursor, if its stacks can be taken now; else PART_COUNT. */
static enum budget_part find_selected_part(const struct state *state)
{
	const uint32_t with_stacks = BLOCKED_PARTS | PART_BIT(PART_USER) | PART_BIT(PART_KERNEL);
	const enum budget_part part = time_row_part(state_row(state));

	if (state->driver.source->kind != SOURCE_LIVE || state->stamp ||
	    !(with_stacks & PART_BIT(part)))
		return PART_COUNT;
	return part;
}

static void open_part(struct state *state, enum budget_part part)
{
	const bool self = state->query.self;

	state_move_to(state, state_place(state)->cursor);
	struct place *place = state_open_view(state, BY_STACK, state->query.root);

	place->self = self;
	if (BLOCKED_PARTS & PART_BIT(part))
		snprintf(place->event, sizeof(place->event), STACK_EVENT_OFF_CPU ":%s",
			 budget_part_names[part]);
}

static bool is_task(const struct row *row)
{
	return row && (row->kind == BY_PROCESS || row->kind == BY_THREAD) && row->id;
}

/* Of the process, thread or cgroup under the cursor, on top of the present view. */
static struct place *open_selection(struct state *state, enum breakdown by)
{
	const struct row *row = state_row(state);
	const bool self = state_place(state)->self;

	state_move_to(state, state_place(state)->cursor);
	struct place *place = state_open_view(state, by, state_selection(state));

	place->self = self;
	if (is_task(row)) {
		place->pid = THREAD_PID(row->id);
		place->tid = row->kind == BY_THREAD ? THREAD_TID(row->id) : 0;
		snprintf(place->process, sizeof(place->process), "%s", row->label);
	}
	return place;
}

/* Of the same task and event as `from`. */
static struct place *open_same_stacks(struct state *state, enum breakdown by,
				      const struct place *from)
{
	struct place *place = state_open_view(state, by, state->query.root);

	place->pid = from->pid;
	place->tid = from->tid;
	place->self = from->self;
	memcpy(place->process, from->process, sizeof(place->process));
	memcpy(place->event, from->event, sizeof(place->event));
	memcpy(place->event_column, from->event_column, sizeof(place->event_column));
	return place;
}

bool profile_drill(struct state *state)
{
	const char *misses = find_sorted_misses(state);
	const enum budget_part part = find_selected_part(state);

	if (part != PART_COUNT) {
		open_part(state, part);
		return true;
	}
	if (misses) {
		struct place *place = open_selection(state, BY_FUNCTION);

		snprintf(place->event, sizeof(place->event), "%s", misses);
		snprintf(place->event_column, sizeof(place->event_column), "%s",
			 state->table.sort->title);
		return true;
	}
	if (!shows_stacks(state->query.by))
		return false;
	state_move_to(state, state_place(state)->cursor);
	const struct place from = *state_place(state);
	const uint64_t focus = profile_row(state_row(state))->id;

	if (focus == from.focus)
		return true;
	struct place *place = open_same_stacks(state, from.by, &from);

	place->focus = focus;
	if (from.by == BY_STACK) {
		memcpy(place->filter, from.filter, TYPED_SIZE);
		place->cursor_id = focus;
		place->moved = true;
		place->scroll = profile_row(&state->table.rows.at[from.cursor])->level;
	}
	return true;
}

bool profile_open_view(struct state *state, enum breakdown by)
{
	const struct place from = *state_place(state);

	if (!shows_stacks(by) || (!shows_stacks(from.by) && !is_task(state_row(state))))
		return false;
	if (!shows_stacks(from.by)) {
		open_selection(state, by);
		return true;
	}
	while (shows_stacks(state_place(state)->by))
		state->places.len--;
	if (by != from.by)
		open_same_stacks(state, by, &from);
	return true;
}

const char *profile_explain_absence(const struct state *state)
{
	const struct sample *sample = state->rollup->sample;

	if (!shows_stacks(state->query.by))
		return NULL;
	if (state->driver.source->kind == SOURCE_LIVE)
		return sample_warning(sample, "no_profile") || sample_warning(sample, "stacks_busy")
			       ? "Nothing is being sampled; the warning above says why."
			       : NULL;
	return state->query.pid ? "This recording has no stacks by process; "
				  "`cgperf record --by function,thread` adds them."
				: NULL;
}

void profile_draw_notes(const struct state *state, struct canvas *banner)
{
	const struct place *place = state_place(state);

	if (!shows_stacks(place->by) || !state->table.banner)
		return;
	if (*place->event_column && !strcmp(place->event, state->rollup->sample->stack_event ?: ""))
		canvas_format(banner, STYLE_FAINT, "; the event of %s", place->event_column);
	if (state->baseline && !state->query.baseline)
		canvas_text(banner, STYLE_NOTICE, "; not in the baseline, so not changes");
}

static bool has_search(const struct state *state)
{
	return *state_place(state)->filter;
}

static void bind_flame_key(struct binding *binding)
{
	if (binding->act == action_unfold || binding->act == action_fold) {
		binding->argument = binding->act == action_unfold ? 1 : -1;
		binding->act = flame_step;
	} else if (binding->act == action_next_set) {
		binding->act = flame_next_match;
		binding->hint.text = binding->hint.text ? "next match" : NULL;
		binding->hint.rank = 2;
		binding->hint.offered = has_search;
	} else if (binding->act == prompt_open && binding->argument == PROMPT_FILTER) {
		binding->hint.text = "search";
		binding->hint.rank = 1;
	} else if (binding->act == action_next_sort) {
		binding->hint.text = NULL;
	}
}

struct keymap profile_keys(const struct state *state)
{
	const enum breakdown by = state->query.by;
	const char *enter = by == BY_STACK			      ? "zoom"
			    : by == BY_FUNCTION			      ? "callers"
			    : find_sorted_misses(state)		      ? "sample these"
			    : find_selected_part(state) != PART_COUNT ? "stacks"
								      : NULL;
	struct keymap map = keys_map();

	for (size_t i = 0; i < map.len && !state->help; i++) {
		struct binding *binding = &map.at[i];

		if (binding->act == action_drill && enter) {
			binding->hint.text = enter;
			binding->hint.offered = NULL;
		}
		/* Each of the two views offers the other early. */
		if (binding->act == action_view && shows_stacks(by) &&
		    shows_stacks(binding->argument))
			binding->hint.rank = 2;
		if (by == BY_STACK)
			bind_flame_key(binding);
	}
	return map;
}
