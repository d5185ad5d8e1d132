#include "ui/views.h"

#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

#include "report/format/format.h"
#include "ui/draw/graph.h"
#include "ui/folds.h"

enum {
	DEEPEST_DRILL = 256,
	CPU_LABEL_WIDTH = 6,
	CPU_GROUP = 8
};

struct place *view_push(struct state *state, enum breakdown by, const struct node *root)
{
	/* Going from neighbour to neighbour has no end. */
	if (state->places.len == DEEPEST_DRILL)
		memmove(&state->places.at[1], &state->places.at[2],
			(--state->places.len - 1) * sizeof(struct place));
	vec_push(&state->places, ((struct place){ .by = by, .root = root->id }));
	if (by == BY_CGROUP)
		folds_set(state, root, true);
	return state_place(state);
}

static void drill_cgroup(struct state *state, const struct row *row)
{
	bool has_children = false;

	node_each_child(child, row->node)
		has_children = has_children || rollup_shows(state->rollup, child);
	state_move_to(state, state_place(state)->cursor);
	view_push(state, has_children && row->node != state->query.root ? BY_CGROUP : BY_PROCESS,
		  row->node);
}

static void drill_process(struct state *state, const struct row *row)
{
	struct place *place = view_push(state, BY_THREAD, state->query.root);

	place->pid = THREAD_PID(row->id);
	snprintf(place->process, sizeof(place->process), "%s", row->label);
}

static void drill_neighbour(struct state *state, const struct row *row)
{
	view_push(state, BY_CGROUP, row->node);
}

static int cpus_per_line(void)
{
	int count = CPU_GROUP;

	while (CPU_LABEL_WIDTH + 2 * count + 2 * count / CPU_GROUP <= COLS)
		count *= 2;
	return count;
}

/* The table is enough for a few. */
static int cpu_map_height(const struct state *state)
{
	const int count = (int)state->model.env->cpus.len;

	return count > CPU_GROUP && state->table.measured ? howmany(count, cpus_per_line()) : 0;
}

static double cpu_share(const struct state *state, uint32_t cpu)
{
	vec_each(row, &state->table.rows)
		if (row->id == cpu)
			return metric_value(&row->input, METRIC_CPU_PCT) / 100;
	return NAN;
}

/* One bar for each CPU, so that hundreds are taken in at a glance. */
static void draw_cpu_map(const struct state *state, struct band band)
{
	const struct env *env = state->model.env;
	const size_t per_line = (size_t)cpus_per_line();
	const struct row *selected = state_row(state);
	struct canvas canvas = { 0 };

	for (size_t i = 0; i < env->cpus.len && i < per_line * (size_t)band.height; i++) {
		const uint32_t cpu = env->cpus.at[i].id;

		if (i % per_line == 0) {
			canvas = canvas_line(band.y + (int)(i / per_line));
			canvas_format(&canvas, STYLE_FAINT, "%*u", CPU_LABEL_WIDTH - 1, cpu);
		}
		canvas.x += i % CPU_GROUP == 0;
		canvas_text(&canvas, selected && selected->id == cpu ? STYLE_ALERT : STYLE_GRAPH,
			    graph_bar(state->glyphs, cpu_share(state, cpu)));
	}
}

static int note_height(const struct state *state)
{
	return state->table.measured;
}

static void draw_wait_note(const struct state *state, struct band band)
{
	autofree char *note = format_waits(state->rollup, state->query.root, state->self);
	struct canvas canvas = canvas_line(band.y);

	canvas_format(&canvas, STYLE_FAINT, " %s", note);
}

static void draw_profile_note(const struct state *state, struct band band)
{
	const struct sample *sample = state->rollup->sample;
	struct canvas canvas = canvas_line(band.y);
	char span[TIME_SIZE];

	format_duration(span, state->table.span_ns);
	canvas_format(&canvas, STYLE_FAINT, " %s, sampled over the last %s",
		      sample->stack_event ?: "-", span);
	if (state->table.lost_samples)
		canvas_format(&canvas, STYLE_NOTICE, "; %" PRIu64 " samples lost",
			      state->table.lost_samples);
}

const struct view_kind view_kinds[] = {
	[BY_CGROUP] = {
.name = "",
.by = "cgroup",
.empty = "No cgroup matches.",
.drill = drill_cgroup,
},
	[BY_PROCESS] = {
.name = "processes",
.by = "process",
.empty = "No process ran here in this interval.",
.drill = drill_process,
},
	[BY_THREAD] = {
.name = "threads",
.by = "thread",
.empty = "None of its threads ran in this interval; it may have exited.",
},
	[BY_CPU] = {
.name = "CPUs",
.by = "cpu",
.empty = "It ran on no CPU in this interval.",
.banner_height = cpu_map_height, .draw_banner = draw_cpu_map,
},
	[BY_NEIGHBOUR] = {
.name = "neighbours",
.by = "neighbour",
.empty = "No other cgroup was in its way in this interval.",
.drill = drill_neighbour,
.banner_height = note_height,
.draw_banner = draw_wait_note,
},
	[BY_FUNCTION] = {
.name = "functions",
.by = "function",
.empty = "No samples here yet.",
.banner_height = note_height, .draw_banner = draw_profile_note,
},
};
