#include "cli/live/session.h"

#include <event2/event.h>
#include <signal.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/spool.h"
#include "cli/live/child.h"
#include "cli/output/output.h"
#include "sample/source/driver.h"

struct run {
	struct session session;
	struct driver driver;
	struct sample sum;
	bool ending; /* the last request has been made */
	bool stopped;
	uint64_t began_ns; /* 0 until the first interval begins */
	uint64_t taken;
	struct child child;
	int status;
	struct error *error;
};

static void stop_run(struct run *run, int status)
{
	if (run->stopped)
		return;
	run->stopped = true;
	run->status = status;
	event_base_loopbreak(run->session.loop);
}

static void await_symbols(struct run *run, bool wait)
{
	run->driver.demand.last = wait;
	driver_send_demand(&run->driver);
}

static void request_last(struct run *run)
{
	if (run->ending)
		return;
	run->ending = true;
	event_del(run->driver.timer);
	if (run->driver.demand.patient && (run->driver.demand.details & DETAIL_STACKS))
		await_symbols(run, true);
	driver_request(&run->driver);
}

/* Ticks are counted from the beginning, so that they neither drift nor pile up after a stop. */
static void schedule_tick(struct run *run)
{
	const uint64_t delay = run->session.options->delay_ns;
	const uint64_t elapsed = clock_ns(CLOCK_MONOTONIC) - run->began_ns;
	uint64_t next = (elapsed + delay / 2) / delay * delay + delay;

	if (run->session.plan->duration_ns)
		next = MIN(next, MAX(run->session.plan->duration_ns, elapsed));
	driver_wake_in(&run->driver, next - elapsed + NS_PER_US);
}

static void on_tick(struct driver *driver)
{
	struct run *run = container_of(driver, struct run, driver);
	const struct session_plan *plan = run->session.plan;

	if (plan->iterations == 1 ||
	    (plan->duration_ns && clock_ns(CLOCK_MONOTONIC) - run->began_ns >= plan->duration_ns)) {
		request_last(run);
		return;
	}
	/* `serve` spools only its log, which is no reason for /metrics to go stale. */
	if (!spool_is_busy(run->session.spool) || plan->role.must_offer)
		driver_request_if_idle(driver);
	schedule_tick(run);
}

static int update_display(struct run *run)
{
	struct session *session = &run->session;

	if (display_update(&session->display, &session->model, &session->options->display,
			   run->error))
		return -1;
	display_demand(&session->display, &session->model, &run->driver.demand);
	if (session->options->command_lines)
		run->driver.demand.details |= DETAIL_THREADS | DETAIL_COMMANDS;
	else if (session->options->command == COMMAND_RECORD ||
		 session->options->command == COMMAND_SERVE)
		run->driver.demand.details &= ~DETAIL_COMMANDS;
	if (session->plan->budgets || session->options->format == FORMAT_OPENMETRICS)
		run->driver.demand.details |= DETAIL_BUDGET;
	if (session->options->no_budget)
		run->driver.demand.details &= ~DETAIL_BUDGET;
	/* Only a verdict looks at the past. */
	session->model.keep_ns =
		run->driver.demand.details & DETAILS_UNROOTED ? MODEL_HISTORY_NS : 0;
	driver_send_demand(&run->driver);
	return 0;
}

static int begin_counting(struct run *run, const struct sample *primer)
{
	struct session *session = &run->session;

	run->began_ns = clock_ns(CLOCK_MONOTONIC);
	model_add_tree(&session->model, primer);
	if (update_display(run) || session->plan->begin(session, primer, run->error))
		return -1;
	schedule_tick(run);
	if (!session->options->child)
		return 0;
	return child_start(&run->child, session->loop, session->options, session->plan->owns_stdout,
			   run->error);
}

static int deliver_sample(struct run *run, const struct sample *sample)
{
	struct session *session = &run->session;

	if (session->plan->keeps_intervals)
		model_add_summary(&session->model, sample);
	else
		model_add(&session->model, sample);
	if (update_display(run))
		return -1;
	if (!run->taken && display_check(&session->display, &session->model, true, run->error))
		return -1;
	run->taken++;
	return session->plan->take(session, sample, run->error);
}

static int add_to_sum(struct run *run, const struct sample *sample, bool last)
{
	if (run->sum.env && !env_compatible(run->sum.env, sample->env))
		return error_set(run->error,
				 "the events being counted changed; run it again with --no-share");
	if (run->session.plan->keeps_intervals)
		model_add(&run->session.model, sample);
	else
		model_add_tree(&run->session.model, sample);
	sample_add(&run->sum, sample);
	sample_drop_changes(&run->sum);
	if (update_display(run))
		return -1;
	return last ? deliver_sample(run, &run->sum) : 0;
}

static void on_sample(struct driver *driver, const struct sample *sample, enum sample_role role)
{
	struct run *run = container_of(driver, struct run, driver);
	const struct session_plan *plan = run->session.plan;
	const bool last = run->ending && !driver->outstanding;
	int result;

	if (run->stopped)
		return;
	if (role == SAMPLE_BACKGROUND) {
		model_add(&run->session.model, sample);
		return;
	}
	spool_capture(run->session.spool);
	if (role == SAMPLE_PRIMER)
		result = begin_counting(run, sample);
	else if (plan->summed)
		result = add_to_sum(run, sample, last);
	else
		result = deliver_sample(run, sample);
	spool_release(run->session.spool);
	if (result)
		stop_run(run, -1);
	else if (last || (plan->iterations && run->taken == plan->iterations))
		stop_run(run, run->status);
}

static void on_ready(struct driver *driver)
{
	struct run *run = container_of(driver, struct run, driver);

	if (run->stopped)
		return;
	if (update_display(run) ||
	    display_check(&run->session.display, &run->session.model, false, run->error))
		stop_run(run, -1);
	else
		driver_prime(driver);
}

static void on_end(struct driver *driver, const struct error *error)
{
	struct run *run = container_of(driver, struct run, driver);

	if (error && !run->stopped)
		*run->error = *error;
	stop_run(run, error ? -1 : run->status);
}

static void reap_child(struct run *run)
{
	const int status = child_reap(&run->child, false);

	if (status < 0)
		return;
	run->status = status;
	request_last(run);
}

static void on_signal(struct driver *driver, int number)
{
	struct run *run = container_of(driver, struct run, driver);

	if (number == SIGCHLD)
		reap_child(run);
	else if (number == SIGTSTP)
		driver_suspend(driver);
	else if (run->child.pid)
		kill(run->child.pid, number);
	else if (run->began_ns && run->session.plan->finishes && !run->ending)
		request_last(run);
	else if (driver->demand.last)
		await_symbols(run, false);
	else
		stop_run(run, run->status);
}

/* Under nohup, a hang-up is to stay ignored. */
static bool hangup_ignored(void)
{
	struct sigaction action;

	return !sigaction(SIGHUP, NULL, &action) && action.sa_handler == SIG_IGN;
}

static void run_loop(struct run *run)
{
	static const int signals[] = { SIGINT, SIGTERM, SIGCHLD, SIGTSTP };
	struct driver *driver = &run->driver;

	for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
		driver_watch_signal(driver, signals[i]);
	if (!hangup_ignored())
		driver_watch_signal(driver, SIGHUP);
	driver_start(driver);
	event_base_dispatch(driver->loop);
	child_release_interrupts(&run->child);
	if (run->session.plan->end)
		run->session.plan->end(&run->session);
	driver->source->ops->free(driver->source);
	driver_clear(driver);
	/* Last, so that by now another can be the collector, and a signal ends the wait. */
	spool_free(run->session.spool);
}

int session_run(const struct options *options, const struct session_plan *plan, struct error *error)
{
	static const struct driver_ops ops = { on_sample, on_ready, on_end, on_tick, on_signal };
	struct event_base *loop = open_event_loop(error);
	struct run run = {
		.session = { options, plan, loop },
		.driver = { .ops = &ops,
			    .loop = loop,
			    .demand = { .stack_event = plan->sampled,
					.patient = plan->summed || plan->iterations == 1 } },
		.error = error,
	};

	if (!loop)
		return -1;
	run.session.model.keep_ns = plan->role.wants_backlog ? MODEL_HISTORY_NS : 0;
	struct sharing_role role = plan->role;

	/* Waiting for symbols would hold up every viewer. */
	if (run.driver.demand.patient &&
	    (options->display.breakdowns & (KIND(BY_FUNCTION) | KIND(BY_STACK))))
		role.offer = false;
	run.driver.source = open_live_source(options, role, error);
	if (run.driver.source)
		run_loop(&run);
	/* Counting can end first, at -n or a full disk. COMMAND is the user's, and runs on. */
	if (run.child.pid) {
		const int status = child_reap(&run.child, true);

		run.status = run.status < 0 ? run.status : status;
	}
	event_base_free(loop);
	model_clear(&run.session.model);
	display_clear(&run.session.display);
	sample_clear(&run.sum);
	return run.driver.source ? run.status : -1;
}

void session_spool(struct session *session, int fd)
{
	/* Only a collector has others waiting, and it has no COMMAND to inherit the capture. */
	if (!session->plan->role.offer || session->spool)
		return;
	session->spool = spool_new(session->loop, fd, NULL, NULL);
	spool_capture(session->spool);
}

int session_open_output(struct session *session, const struct sample *sample UNUSED,
			struct error *error)
{
	struct output *output = session->plan->context;

	if (output_open(output, error))
		return -1;
	if (output->stream)
		session_spool(session, fileno(output->stream));
	return 0;
}

int session_write_report(struct session *session, const struct sample *sample UNUSED,
			 struct error *error)
{
	return output_write(session->plan->context, &session->model, &session->display, error);
}
