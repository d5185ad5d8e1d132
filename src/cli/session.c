#include "cli/session.h"

#include <event2/event.h>
#include <signal.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/spool.h"
#include "cli/child.h"
#include "cli/output.h"

static const int handled_signals[] = { SIGINT, SIGTERM, SIGHUP, SIGCHLD, SIGTSTP };

enum session_phase {
	PHASE_BACKGROUND,
	PHASE_PRIMING, /* the first demand applies only after the sample now asked for */
	PHASE_COUNTING,
	PHASE_OVER,
};

struct run {
	struct session session;
	struct sink sink;
	struct source *source;
	struct event *timer, *signals[ARRAY_SIZE(handled_signals)];
	struct event *interrupts; /* while COMMAND runs: libevent does not tell a signal's sender */
	struct demand demand;
	struct sample sum;
	enum session_phase phase;
	uint32_t outstanding; /* requests */
	bool ending;	      /* the last of them is the last of all */
	uint64_t began_ns, taken;
	pid_t child; /* 0 unless it is running */
	int status;
	struct error *error;
};

static void stop(struct run *run, int status)
{
	if (run->phase == PHASE_OVER)
		return;
	run->phase = PHASE_OVER;
	run->status = status;
	event_base_loopbreak(run->session.loop);
}

static void request(struct run *run)
{
	run->outstanding++;
	run->source->ops->request(run->source);
}

static void send_demand(struct run *run)
{
	if (run->source->ops->demand)
		run->source->ops->demand(run->source, &run->demand);
}

static void await_symbols(struct run *run, bool wait)
{
	run->demand.last = wait;
	send_demand(run);
}

static void request_last(struct run *run)
{
	if (run->ending)
		return;
	run->ending = true;
	event_del(run->timer);
	if (run->demand.patient && (run->demand.details & DETAIL_STACKS))
		await_symbols(run, true);
	request(run);
}

/* Ticks are counted from the beginning, so that they neither drift nor pile up after a stop. */
static void schedule(struct run *run)
{
	const uint64_t delay = run->session.options->delay_ns;
	const uint64_t elapsed = clock_ns(CLOCK_MONOTONIC) - run->began_ns;
	uint64_t next = (elapsed + delay / 2) / delay * delay + delay;

	if (run->session.plan->duration_ns)
		next = MIN(next, MAX(run->session.plan->duration_ns, elapsed));
	const struct timeval wait = clock_timeval(next - elapsed + NS_PER_US);

	event_add(run->timer, &wait);
}

/* `serve` spools only its log, which is no reason for /metrics to go stale. */
static bool output_is_behind(const struct session *session)
{
	return spool_is_busy(session->spool) && !session->plan->role.must_offer;
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
	struct run *run = context;
	const uint64_t duration_ns = run->session.plan->duration_ns;

	(void)fd;
	(void)what;
	if (run->session.plan->iterations == 1 ||
	    (duration_ns && clock_ns(CLOCK_MONOTONIC) - run->began_ns >= duration_ns)) {
		request_last(run);
		return;
	}
	if (!run->outstanding && !output_is_behind(&run->session))
		request(run);
	schedule(run);
}

static int update_display(struct run *run)
{
	struct session *session = &run->session;

	if (display_update(&session->display, &session->model, &session->options->display,
			   run->error))
		return -1;
	display_demand(&session->display, &session->model, &run->demand);
	/* Only a verdict looks at the past. */
	session->model.keep_ns = run->demand.details & DETAIL_WAITS ? MODEL_HISTORY_NS : 0;
	send_demand(run);
	return 0;
}

static void on_interrupt(evutil_socket_t fd, short what, void *context)
{
	const struct run *run = context;

	(void)what;
	child_pass_interrupts(fd, run->child);
}

static int hold_interrupts(struct run *run)
{
	const int fd = child_hold_interrupts(run->error);

	if (fd < 0)
		return -1;
	run->interrupts = alloc_check(
		event_new(run->session.loop, fd, EV_READ | EV_PERSIST, on_interrupt, run));
	event_add(run->interrupts, NULL);
	return 0;
}

static void release_interrupts(struct run *run)
{
	if (!run->interrupts)
		return;
	const int fd = event_get_fd(run->interrupts);

	event_free(run->interrupts);
	run->interrupts = NULL;
	child_release_interrupts(fd, run->child);
}

static int begin(struct run *run, const struct sample *sample)
{
	struct session *session = &run->session;

	run->began_ns = clock_ns(CLOCK_MONOTONIC);
	run->phase = PHASE_COUNTING;
	model_add_tree(&session->model, sample);
	if (update_display(run))
		return -1;
	if (session->plan->begin(session, sample, run->error))
		return -1;
	schedule(run);
	if (!session->options->child)
		return 0;
	if (hold_interrupts(run))
		return -1;
	const pid_t child = child_spawn(session->options->child, session->plan->owns_stdout,
					&session->options->files_limit, run->error);

	run->child = MAX(child, 0);
	return run->child ? 0 : -1;
}

static int take(struct run *run, const struct sample *sample)
{
	struct session *session = &run->session;

	model_add(&session->model, sample);
	if (update_display(run) ||
	    (!run->taken++ && display_check(&session->display, &session->model, true, run->error)))
		return -1;
	return session->plan->take(session, sample, run->error);
}

static int accumulate(struct run *run, const struct sample *sample)
{
	if (run->sum.env && !env_compatible(run->sum.env, sample->env))
		return error_set(run->error,
				 "the events being counted changed; run it again with --no-share");
	model_add_tree(&run->session.model, sample);
	sample_add(&run->sum, sample);
	sample_drop_changes(&run->sum);
	return update_display(run);
}

static int count(struct run *run, const struct sample *sample)
{
	const struct session_plan *plan = run->session.plan;
	const bool last = run->ending && !run->outstanding;

	if (plan->summed ? accumulate(run, sample) || (last && take(run, &run->sum))
			 : take(run, sample))
		return -1;
	if (last || (plan->iterations && run->taken == plan->iterations))
		stop(run, run->status);
	return 0;
}

static void on_sample(struct sink *sink, const struct sample *sample)
{
	struct run *run = container_of(sink, struct run, sink);

	if (run->phase == PHASE_BACKGROUND)
		model_add(&run->session.model, sample);
	if (run->phase == PHASE_BACKGROUND || run->phase == PHASE_OVER)
		return;
	run->outstanding -= run->outstanding > 0;
	spool_capture(run->session.spool);
	if (run->phase == PHASE_PRIMING ? begin(run, sample) : count(run, sample))
		stop(run, -1);
	spool_release(run->session.spool);
}

static void on_ready(struct sink *sink)
{
	struct run *run = container_of(sink, struct run, sink);

	if (run->phase != PHASE_BACKGROUND)
		return;
	if (update_display(run) ||
	    display_check(&run->session.display, &run->session.model, false, run->error)) {
		stop(run, -1);
		return;
	}
	run->phase = PHASE_PRIMING;
	request(run);
}

static void on_end(struct sink *sink, const struct error *error)
{
	struct run *run = container_of(sink, struct run, sink);

	if (error && run->phase != PHASE_OVER)
		*run->error = *error;
	stop(run, error ? -1 : run->status);
}

static void on_child(struct run *run)
{
	const int status = run->child ? child_reap(run->child, false) : -1;

	if (status < 0)
		return;
	run->child = 0;
	release_interrupts(run);
	run->status = status;
	request_last(run);
}

static void on_signal(evutil_socket_t number, short what, void *context)
{
	struct run *run = context;

	(void)what;
	if (number == SIGCHLD)
		on_child(run);
	else if (number == SIGTSTP)
		source_suspend(run->source);
	else if (run->child)
		kill(run->child, number);
	else if (run->phase == PHASE_COUNTING && run->session.plan->finishes && !run->ending)
		request_last(run);
	else if (run->demand.last)
		await_symbols(run, false);
	else
		stop(run, run->status);
}

/* Under nohup, a hang-up is to stay ignored. */
static bool hangup_ignored(void)
{
	struct sigaction action;

	return !sigaction(SIGHUP, NULL, &action) && action.sa_handler == SIG_IGN;
}

static void drive(struct run *run)
{
	struct event_base *loop = run->session.loop;

	run->timer = alloc_check(evtimer_new(loop, on_timer, run));
	for (size_t i = 0; i < ARRAY_SIZE(handled_signals); i++) {
		run->signals[i] =
			alloc_check(evsignal_new(loop, handled_signals[i], on_signal, run));
		if (handled_signals[i] != SIGHUP || !hangup_ignored())
			event_add(run->signals[i], NULL);
	}
	run->source->ops->start(run->source, loop, &run->sink);
	event_base_dispatch(loop);
	release_interrupts(run);
	if (run->session.plan->end)
		run->session.plan->end(&run->session);
	run->source->ops->free(run->source);
	for (size_t i = 0; i < ARRAY_SIZE(handled_signals); i++)
		event_free(run->signals[i]);
	event_free(run->timer);
	/* Last, so that by now another can be the collector, and a signal ends the wait. */
	spool_free(run->session.spool);
}

int session_run(const struct options *options, const struct session_plan *plan, struct error *error)
{
	struct run run = {
		.session = { options, plan, origin_loop(error) },
		.sink = { on_sample, on_ready, on_end },
		.demand = { .stack_event = plan->sampled,
			    .patient = plan->summed || plan->iterations == 1 },
		.error = error,
	};

	if (!run.session.loop)
		return -1;
	run.session.model.keep_ns = plan->role.wants_past ? MODEL_HISTORY_NS : 0;
	struct origin_role role = plan->role;

	/* Waiting for symbols would hold up every viewer. */
	if (run.demand.patient && (options->display.breakdowns & KIND(BY_FUNCTION)))
		role.offer = false;
	run.source = origin_open(options, role, error);
	if (run.source)
		drive(&run);
	/* Counting can end first, at -n or a full disk. COMMAND is the user's, and runs on. */
	if (run.child) {
		const int status = child_reap(run.child, true);

		run.status = run.status < 0 ? run.status : status;
	}
	event_base_free(run.session.loop);
	model_clear(&run.session.model);
	display_clear(&run.session.display);
	vec_free(&run.demand.stat_cgroups);
	sample_clear(&run.sum);
	return run.source ? run.status : -1;
}

void session_spool(struct session *session, int fd)
{
	/* Only a collector has others waiting, and it has no COMMAND to inherit the capture. */
	if (!session->plan->role.offer || session->spool)
		return;
	session->spool = spool_new(session->loop, fd, NULL, NULL);
	spool_capture(session->spool);
}

int session_open_output(struct session *session, const struct sample *sample, struct error *error)
{
	struct output *output = session->plan->context;

	(void)sample;
	if (output_open(output, error))
		return -1;
	if (output->stream)
		session_spool(session, fileno(output->stream));
	return 0;
}

int session_write_report(struct session *session, const struct sample *sample, struct error *error)
{
	(void)sample;
	return output_write(session->plan->context, &session->model, &session->display, error);
}
