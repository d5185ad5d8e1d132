/* The lines above the table: the host, its totals, the timeline and the breadcrumb. */
#include <math.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/text.h"
#include "report/format/format.h"
#include "ui/draw/draw.h"
#include "ui/draw/graph.h"
#include "ui/input/actions.h"
#include "ui/refresh.h"

enum {
	SPARKLINE = 8,
	WIDE_SPARKLINE = 20,
	WIDE = 120
};

/* Whole or not at all. */
static void draw_if_room(struct canvas *canvas, enum style style, const char *text)
{
	autofree char *printable = text_printable(text);

	if (*text && text_width(printable) + 2 <= canvas_room(canvas))
		canvas_format(canvas, style, "  %s", printable);
}

static char *describe_pace(const struct state *state)
{
	const struct refresh *refresh = &state->refresh;
	const uint64_t behind =
		vec_last(&state->model.intervals)->stamp - state->rollup->interval->stamp;
	const uint64_t interval_ns = state->rollup->sample->interval_ns;
	char time[TIME_SIZE], interval[TIME_SIZE];

	format_duration(time, refresh->delay_ns);
	format_duration(interval, interval_ns);
	if (state_replays(state))
		return refresh->playing ? xasprintf(" replay playing %s ", time)
					: xstrdup(" replay paused ");
	if (!state->stamp && state->driver.source->kind == SOURCE_STREAM)
		return xstrdup(refresh->ended ? " stream ended " : "stream");
	/* The first figures of a view come early, and must not pass for those of a long delay. */
	if (!state->stamp && interval_ns && refresh->delay_ns > NS_PER_S &&
	    interval_ns < refresh->delay_ns / 2)
		return xasprintf("live %s (these: %s)", time, interval);
	if (!state->stamp)
		return xasprintf("live %s", time);
	format_duration(time,
			behind < NS_PER_S ? behind : (behind + NS_PER_S / 2) / NS_PER_S * NS_PER_S);
	return behind ? xasprintf(" paused: history, %s ago ", time) : xstrdup(" paused ");
}

static void draw_facts(const struct state *state, struct canvas *canvas)
{
	const struct sample *sample = state->rollup->sample;
	const struct env *env = sample->env;
	const size_t count = state->model.tree.existing;
	const size_t cpu_count = sample->cpu_count ?: env->cpus.len;
	autofree char *cpus = xasprintf("%zu CPU%s", cpu_count, cpu_count == 1 ? "" : "s");
	autofree char *cgroups = xasprintf("%zu cgroup%s", count, count == 1 ? "" : "s");
	autofree char *backend = xasprintf("%s backend", env->backend);
	struct canvas host =
		canvas_take(canvas, MIN(text_width(env->host), MAX(canvas_room(canvas) / 2, 1)));

	canvas_name(&host, STYLE_ACCENT, env->host, state->glyphs->ellipsis);
	draw_if_room(canvas, STYLE_ACCENT, env->shared ? "shared" : "");
	draw_if_room(canvas, STYLE_PLAIN, cpus);
	draw_if_room(canvas, STYLE_PLAIN, cgroups);
	draw_if_room(canvas, STYLE_PLAIN, env->cpu_model);
	draw_if_room(canvas, STYLE_FAINT, backend);
}

static void draw_host_figure(const struct state *state, struct canvas *canvas, const char *title,
			     const char *figure, int metric)
{
	const bool plotted = metric == METRIC_CPU_PCT || metric == METRIC_IPC;
	const int line = !plotted ? 0 : COLS >= WIDE ? WIDE_SPARKLINE : SPARKLINE;

	if (text_width(title) + text_width(figure) + line + 2 > canvas_room(canvas))
		return;
	canvas_format(canvas, STYLE_PLAIN, "%s ", title);
	canvas_text(canvas, STYLE_STRONG, figure);
	if (line) {
		canvas->x++;
		struct canvas trend = canvas_take(canvas, line);
		const struct graph_series series = { state->rollup, NULL, false, metric,
						     .glyphs = state->glyphs };

		graph_sparkline(&trend, STYLE_GRAPH, &series, graph_peak(&series, line));
	}
	canvas->x += 2;
}

static void draw_host(const struct state *state)
{
	static const char *const rates[] = { "switches_per_s", "page_faults_per_s" };
	const struct rollup *rollup = state->rollup;
	const struct row host = { .input = rollup_input(rollup, &rollup->busy) };
	const struct sample *sample = rollup->sample;
	/* In the unit of the rows, where 100% is one CPU. */
	const double capacity = 100.0 * sample->cpu_count;
	const double busy = format_host_pct(sample, rollup->busy.cpu_ns) * sample->cpu_count;
	const int digits = snprintf(NULL, 0, "%.0f", capacity);
	autofree char *percent = isnan(busy)
					 ? xstrdup("   -")
					 : xasprintf("%*.0f%% of %.0f%%", digits, busy, capacity);
	autofree char *tree = xasprintf(" %s tree ", sample->env->hierarchy);
	struct canvas canvas = canvas_line(state->bands[BAND_HOST], 0, 1);
	struct canvas totals = canvas;
	char figure[FIGURE_SIZE];

	/* The usual tree is named only where there is room to spare. */
	if (strcmp(sample->env->hierarchy, "unified") != 0 || COLS >= WIDE) {
		totals = canvas_take(&canvas, canvas_room(&canvas) - text_width(tree));
		canvas_text(&canvas, STYLE_PLAIN, tree);
	}
	/* A user who is shown their own cgroup is told nothing of the host. */
	if (!format_host_known(sample))
		return;
	draw_host_figure(state, &totals, "CPU", percent, METRIC_CPU_PCT);
	for (size_t i = METRIC_IPC; i < HEADLINE_METRICS + ARRAY_SIZE(rates); i++) {
		const char *key = i < HEADLINE_METRICS ? metric_row((int)i)->key
						       : rates[i - HEADLINE_METRICS];
		const struct column *column = catalog_find(&state->model.catalog, key, NULL);

		cell_figure(figure, column_value(column, &host), column->unit, false);
		if (column_counted(column, &state->model))
			draw_host_figure(state, &totals, column->title, figure, column->metric);
	}
}

static void click_timeline(struct state *state, int thousandths)
{
	const struct time_span period = refresh_period(state);

	refresh_seek(state, period.first_ns + (period.last_ns - period.first_ns) / 1000 *
						      (uint64_t)thousandths);
}

/* The column of a timeline that has this time. */
static int place_time(struct time_span period, int width, uint64_t time_ns)
{
	const double span = (double)MAX(period.last_ns - period.first_ns, 1);
	const double played = ((double)time_ns - (double)period.first_ns) / span;

	return (int)lround(fmin(fmax(played, 0), 1) * (width - 1));
}

static void draw_timeline(struct state *state)
{
	const struct time_span period = refresh_period(state);
	struct canvas canvas = canvas_line(state->bands[BAND_TIMELINE], 0, 1);
	char first[TIME_SIZE], last[TIME_SIZE];

	format_clock(first, period.first_ns, false);
	format_clock(last, period.last_ns, false);
	canvas_format(&canvas, STYLE_PLAIN, "%s ", first);
	const int width = MAX(canvas_room(&canvas) - text_width(last) - 2, 1);
	const int here = place_time(period, width, state->rollup->sample->time_ns);
	autofree double *lost = xcalloc((size_t)width, sizeof(*lost));

	vec_each(episode, &state->trouble.episodes)
		if (episode->end_ns > period.first_ns && episode_within(episode, state->query.root))
			for (int i = place_time(period, width, episode->start_ns);
			     i <= place_time(period, width, episode->end_ns); i++)
				lost[i] = fmax(lost[i], episode->share);
	for (int i = 0; i < width; i++) {
		/* Trouble stays lower than the mark of the time shown. */
		if (i != here && lost[i] > 0)
			canvas_text(&canvas, STYLE_ALERT, graph_bar(state->glyphs, 0.75 * lost[i]));
		else
			canvas_text(&canvas, i <= here ? STYLE_ACCENT : STYLE_FAINT,
				    i == here ? state->glyphs->bars[7] : state->glyphs->dash);
		draw_hotspot(state, &canvas, canvas.x - 1, click_timeline,
			     1000 * i / MAX(width - 1, 1));
	}
	canvas_format(&canvas, STYLE_PLAIN, " %s", last);
}

static char *make_trail(const struct state *state)
{
	const struct place *place = state_place(state);
	const char *separator = state->glyphs->separator, *view = views[place->by]->breadcrumb;
	char *trail = !view	   ? xstrdup("")
		      : place->pid ? xasprintf(" %s %s (%u) %s %s", separator, place->process,
					       place->tid ?: place->pid, separator, view)
				   : xasprintf(" %s %s", separator, view);
	const struct node *node = state->query.root;

	for (bool enough = false; node->parent && !enough; node = node->parent) {
		autofree char *below = trail;

		trail = xasprintf(" %s %s%s", separator, node_title(node), below);
		/* A human name says where it is, and a screen holds only so much. */
		enough = node->naming || strlen(trail) > 4 * (size_t)COLS;
	}
	autofree char *below = trail;

	return node->parent ? xasprintf("/ %s %s%s", separator, state->glyphs->ellipsis, below)
			    : xasprintf("/%s", below);
}

static const char *set_name(int set)
{
	return set == SET_CUSTOM ? "Chosen" : column_set_names[set];
}

static void draw_crumbs(struct state *state)
{
	const char *filter = state_place(state)->filter;
	const bool cgroups = state->query.by == BY_CGROUP;
	autofree char *trail = make_trail(state);
	autofree char *modes = xasprintf("%s%s%s%s%s", cgroups && state->flat ? "  flat" : "",
					 state->query.self ? "  self" : "",
					 cgroups && !state->all ? "  active" : "",
					 *filter ? "  filter: " : "", filter);
	struct canvas canvas = canvas_line(state->bands[BAND_CRUMBS], 0, 1);
	int tabs = 0;

	for (int set = 0; cgroups && set <= SET_CUSTOM; set++)
		if (state_offers_set(state, set))
			tabs += text_width(set_name(set)) + 2;
	if (views[state->query.by]->explains && state->table.measured) {
		struct canvas right = canvas;
		char span[TIME_SIZE];

		format_duration(span, state->table.span_ns);
		autofree char *text = xasprintf("last %s ", span);

		canvas_right(&right, STYLE_FAINT, text);
		canvas.end -= text_width(text);
	}
	const bool all = text_width(trail) + text_width(modes) + tabs + 2 <= canvas_room(&canvas);

	if (cgroups && !all)
		tabs = text_width(set_name(state->set)) + 2;
	struct canvas left = canvas_take(&canvas, canvas_room(&canvas) - tabs - 1);
	struct canvas path = left;

	path.end -= MIN(text_width(modes), canvas_room(&left) / 2) + 1;
	canvas_name(&path, STYLE_STRONG, trail, state->glyphs->ellipsis);
	left.x = path.x;
	canvas_text(&left, STYLE_NOTICE, modes);
	for (int set = 0; cgroups && set <= SET_CUSTOM; set++) {
		const int x = canvas.x;

		if (set == state->set)
			canvas_format(&canvas, STYLE_ACCENT, "[%s]", set_name(set));
		else if (all && state_offers_set(state, set))
			canvas_format(&canvas, STYLE_FAINT, " %s ", set_name(set));
		draw_hotspot(state, &canvas, x, action_choose_set, set);
	}
}

void draw_header(struct state *state)
{
	const struct sample *sample = state->rollup->sample;
	struct canvas canvas = canvas_line(state->bands[BAND_TITLE], 0, 1);
	autofree char *pace = describe_pace(state);
	char clock[TIME_SIZE], cost[FIGURE_SIZE];

	format_clock(clock, sample->time_ns, state_replays(state));
	cell_figure(cost, format_host_pct(sample, sample->cost_ns), UNIT_HUNDREDTHS, false);
	autofree char *rest = state_replays(state) || state->stamp
				      ? xasprintf("  %s ", clock)
				      : xasprintf("  %s  own cost %s%% ", clock, cost);
	struct canvas facts = canvas_take(&canvas, canvas_room(&canvas) - text_width(pace) -
							   text_width(rest) - 1);

	draw_facts(state, &facts);
	canvas.x++;
	canvas_text(&canvas, pace[0] == ' ' ? STYLE_BADGE : STYLE_GRAPH, pace);
	canvas_text(&canvas, STYLE_PLAIN, rest);
	draw_host(state);
	if (state->bands[BAND_TIMELINE].height)
		draw_timeline(state);
	draw_crumbs(state);
}
