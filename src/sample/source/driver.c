#include "sample/source/driver.h"

#include <assert.h>
#include <event2/event.h>
#include <signal.h>

#include "base/clock.h"

static void on_sample(struct sink *sink, const struct sample *sample)
{
	struct driver *driver = container_of(sink, struct driver, sink);

	if (!driver->ready) {
		driver->ops->sample(driver, sample, SAMPLE_BACKGROUND);
		return;
	}
	const enum sample_role role = driver->priming ? SAMPLE_PRIMER : SAMPLE_ANSWER;

	/* A stream sends samples that nobody asked for. */
	if (driver->outstanding)
		driver->outstanding--;
	if (role == SAMPLE_PRIMER)
		driver->priming--;
	else
		driver->awaited = false;
	driver->ops->sample(driver, sample, role);
}

static void on_ready(struct sink *sink)
{
	struct driver *driver = container_of(sink, struct driver, sink);

	driver->ready = true;
	if (driver->ops->ready)
		driver->ops->ready(driver);
}

static void on_end(struct sink *sink, const struct error *error)
{
	struct driver *driver = container_of(sink, struct driver, sink);

	driver->outstanding = driver->priming = 0;
	driver->ops->end(driver, error);
}

static void on_timer(evutil_socket_t fd UNUSED, short what UNUSED, void *context)
{
	struct driver *driver = context;

	driver->ops->tick(driver);
}

static void on_signal(evutil_socket_t number, short what UNUSED, void *context)
{
	struct driver *driver = context;

	driver->ops->signal(driver, number);
}

void driver_start(struct driver *driver)
{
	driver->sink = (struct sink){ on_sample, on_ready, on_end };
	driver->timer = alloc_check(evtimer_new(driver->loop, on_timer, driver));
	driver->source->ops->start(driver->source, driver->loop, &driver->sink);
}

void driver_watch_signal(struct driver *driver, int number)
{
	struct event *event = alloc_check(evsignal_new(driver->loop, number, on_signal, driver));

	vec_push(&driver->signals, event);
	event_add(event, NULL);
}

void driver_clear(struct driver *driver)
{
	vec_each(event, &driver->signals)
		event_free(*event);
	vec_free(&driver->signals);
	if (driver->timer)
		event_free(driver->timer);
	driver->timer = NULL;
	vec_free(&driver->demand.stat_cgroups);
}

void driver_send_demand(struct driver *driver)
{
	if (driver->source->ops->demand)
		driver->source->ops->demand(driver->source, &driver->demand);
}

void driver_request(struct driver *driver)
{
	driver->outstanding++;
	driver->source->ops->request(driver->source);
}

void driver_request_if_idle(struct driver *driver)
{
	if (!driver->outstanding)
		driver_request(driver);
}

void driver_prime(struct driver *driver)
{
	if (driver->source->kind != SOURCE_LIVE)
		return;
	driver_request(driver);
	driver->priming = driver->outstanding;
	driver->awaited = true;
	event_del(driver->timer);
}

void driver_seek(struct driver *driver, uint64_t time_ns)
{
	assert(driver->source->kind == SOURCE_RECORDING);
	driver->ready = false;
	driver->outstanding = 0;
	driver->source->ops->seek(driver->source, time_ns);
}

void driver_wake_in(struct driver *driver, uint64_t ns)
{
	const struct timeval wait = clock_timeval(ns);

	event_add(driver->timer, &wait);
}

void driver_suspend(struct driver *driver)
{
	struct source *source = driver->source;
	struct sigaction ours;

	if (source->ops->pause)
		source->ops->pause(source, true);
	sigaction(SIGTSTP, &(struct sigaction){ .sa_handler = SIG_DFL }, &ours);
	raise(SIGTSTP);
	sigaction(SIGTSTP, &ours, NULL);
	if (source->ops->pause)
		source->ops->pause(source, false);
}
