/* The browser's event loop: samples, keys, the timer and signals. */
#include "ui/browser.h"

#include <event2/event.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "base/spool.h"
#include "ui/draw/draw.h"
#include "ui/folds.h"
#include "ui/input/keys.h"
#include "ui/refresh.h"
#include "ui/snapshot.h"
#include "ui/terminal.h"

static const int handled_signals[] = {
	SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGCONT, SIGWINCH
};

/* Read at once, so that a paste or a held key does not starve the samples. */
enum {
	KEYS_AT_ONCE = 256
};

struct browser {
	struct state state;
	struct terminal terminal;
	struct spool *spool; /* while it is busy, nothing is drawn and no key is read */
	struct event *input;
	bool sought; /* the start of a recording */
	struct error *error;
	int result;
};

static void quit_failing(struct browser *browser)
{
	browser->result = -1;
	browser->state.quit = true;
	event_base_loopbreak(browser->state.driver.loop);
}

static bool keys_must_wait(const struct browser *browser)
{
	return refresh_is_behind(&browser->state) || spool_is_busy(browser->spool);
}

/* Giving the terminal back waits for its output, so a stalled one must not keep the counters. */
static void flush_screen(struct browser *browser)
{
	struct source *source = browser->state.driver.source;
	struct pollfd output = { .fd = STDOUT_FILENO, .events = POLLOUT };

	if (source->ops->pause && (spool_is_busy(browser->spool) || !poll(&output, 1, 0)))
		source->ops->pause(source, true);
	spool_flush(browser->spool);
}

static void show_screen(struct browser *browser)
{
	struct state *state = &browser->state;

	if (state->quit)
		event_base_loopbreak(state->driver.loop);
	if (state->quit || !state->driver.ready)
		return;
	if (!spool_is_busy(browser->spool)) {
		/* The first drawing after Ctrl-Z also sets the terminal's modes, through the fd. */
		if (!isendwin())
			spool_capture(browser->spool);
		draw_screen(state);
		spool_release(browser->spool);
	}
	refresh_demand(state);
}

static void rebuild_screen(struct browser *browser)
{
	struct state *state = &browser->state;

	if (!state->driver.ready || state->quit)
		return;
	if (!state->model.tree.root) {
		error_set(browser->error,
			  "the samples describe no cgroup tree; try another source");
		quit_failing(browser);
		return;
	}
	state_build(state);
	if (folds_show_load(state))
		state_build(state);
	if (!keys_must_wait(browser) && !event_pending(browser->input, EV_READ, NULL)) {
		event_add(browser->input, NULL);
		/* curses may hold a key that it has already read. */
		event_active(browser->input, EV_READ, 0);
	}
	if (state->snapshot_due && !state->driver.awaited) {
		snapshot_save(state);
		state_arrange(state);
	}
	show_screen(browser);
}

static void on_input(evutil_socket_t fd UNUSED, short what UNUSED, void *context)
{
	struct browser *browser = context;
	struct state *state = &browser->state;
	int count = 0;

	for (; count < KEYS_AT_ONCE && !keys_must_wait(browser) && !state->quit; count++) {
		const int key = keyboard_read(&browser->terminal.keyboard);

		if (key == NO_KEY)
			break;
		keys_press(state, key);
	}
	if (terminal_gone(&browser->terminal))
		state->quit = true;
	/* Keys wait in the terminal, so that each acts on the result of the one before. */
	if (keys_must_wait(browser))
		event_del(browser->input);
	if (count || state->quit)
		show_screen(browser);
}

/* Keys come first: on a slow connection, the next drawing keeps the spool busy again. */
static void on_drained(void *browser)
{
	on_input(-1, EV_READ, browser);
	rebuild_screen(browser);
}

static void on_survey(struct survey *survey)
{
	rebuild_screen(container_of(survey, struct browser, state.survey));
}

static void on_tick(struct driver *driver)
{
	struct browser *browser = container_of(driver, struct browser, state.driver);

	refresh_tick(&browser->state);
	if (driver->source->kind == SOURCE_RECORDING)
		rebuild_screen(browser);
}

static void on_signal(struct driver *driver, int number)
{
	struct browser *browser = container_of(driver, struct browser, state.driver);
	const bool open = browser->terminal.screen;

	if (number == SIGTSTP) {
		if (open) {
			flush_screen(browser);
			endwin();
		}
		driver_suspend(driver);
	} else if (number != SIGCONT && number != SIGWINCH) {
		browser->state.quit = true;
		event_base_loopbreak(driver->loop);
		return;
	}
	if (open) {
		terminal_reset();
		rebuild_screen(browser);
	}
}

static void on_sample(struct driver *driver, const struct sample *sample, enum sample_role role)
{
	struct browser *browser = container_of(driver, struct browser, state.driver);

	if (refresh_take(&browser->state, sample, role))
		rebuild_screen(browser);
}

/* The terminal is taken only now, so that a wrong name is a plain error. */
static int open_screen(struct browser *browser)
{
	struct state *state = &browser->state;
	struct display display = { 0 };
	const int result = display_update(&display, &state->model, state->options->display, browser->error) ?:
			   display_check(&display, &state->model, false, browser->error) ?:
			   terminal_open(&browser->terminal, state->options->color, browser->error);

	if (!result) {
		const struct display_options *options = state->options->display;
		const enum breakdown by =
			display.breakdowns ? __builtin_ctz(display.breakdowns) : BY_CGROUP;

		state->flat = options->flat;
		state->self = options->self;
		state->all = true;
		state->model.has_budgets |=
			state->driver.source->kind == SOURCE_LIVE && !state->options->no_budget;
		state->set = options->columns ? SET_CUSTOM : SET_COUNTERS;
		state->orders[by] =
			(struct sort_order){ display.query.sort ? xstrdup(display.query.sort->key)
								: NULL,
					     options->reverse };
		state_open_view(state, BY_CGROUP, display.query.root);
		if (by != BY_CGROUP)
			state_open_view(state, by, display.query.root);
		snprintf(state_place(state)->filter, TYPED_SIZE, "%s", options->filter ?: "");
		browser->spool = spool_new(state->driver.loop, STDOUT_FILENO, on_drained, browser);
		browser->input =
			alloc_check(event_new(state->driver.loop, fileno(browser->terminal.input),
					      EV_READ | EV_PERSIST, on_input, browser));
		if (state->survey.source)
			survey_start(&state->survey, state->driver.loop);
	}
	display_clear(&display);
	return result;
}

static void on_ready(struct driver *driver)
{
	struct browser *browser = container_of(driver, struct browser, state.driver);
	struct state *state = &browser->state;

	if (state->options->start_ns && !browser->sought && state_replays(state)) {
		browser->sought = true;
		refresh_seek(state, state->options->start_ns);
		return;
	}
	if (!browser->input && open_screen(browser)) {
		quit_failing(browser);
		return;
	}
	rebuild_screen(browser);
	if (!state->quit && !state->driver.awaited)
		refresh_begin(state);
}

static void on_end(struct driver *driver, const struct error *error)
{
	struct browser *browser = container_of(driver, struct browser, state.driver);
	struct state *state = &browser->state;

	/* What has been read of a recording can still be browsed. */
	if (!state->driver.ready || state->driver.source->kind == SOURCE_LIVE) {
		error_set(browser->error, "%s",
			  error ? error->message : "there are no samples; record for longer");
		quit_failing(browser);
		return;
	}
	state->refresh.ended = true;
	state->refresh.playing = false;
	state_say(state, error, "%s", error ? error->message : "This is the end of the recording.");
	rebuild_screen(browser);
}

int browser_run(struct source *source, struct event_base *loop,
		const struct browser_options *options, struct error *error)
{
	static const struct driver_ops ops = { on_sample, on_ready, on_end, on_tick, on_signal };
	struct browser browser = {
		.state = { .options = options,
			   .glyphs = glyphs_choose(options->ascii),
			   .model.keep_ns = MODEL_HISTORY_NS,
			   .driver = { .ops = &ops, .source = source, .loop = loop },
			   .survey = { options->survey, &browser.state.trouble, on_survey },
			   .refresh.delay_ns = options->delay_ns },
		.error = error,
	};

	/* Before curses starts, which takes whichever signals are still free. */
	for (size_t i = 0; i < ARRAY_SIZE(handled_signals); i++)
		driver_watch_signal(&browser.state.driver, handled_signals[i]);
	driver_start(&browser.state.driver);
	event_base_dispatch(loop);
	if (browser.input)
		event_free(browser.input);
	flush_screen(&browser);
	spool_free(browser.spool);
	terminal_close(&browser.terminal);
	driver_clear(&browser.state.driver);
	state_clear(&browser.state);
	return browser.result;
}
