#include "backend/profiler.h"

#include <event2/event.h>
#include <unistd.h>

#include "backend/profile/timeline.h"
#include "base/clock.h"

/* Often enough to open a short-lived program's file before it is gone. */
#define TICK_NS (20 * NS_PER_MS)
#define SWEEP_NS (2 * NS_PER_S)
/* Longer than a helper may take. */
#define PATIENCE_NS (25 * NS_PER_S)

struct profiler {
	struct sampler *sampler;
	struct objects *objects;
	struct stacks *stacks;
	struct timeline *timeline;
	struct event *tick;
	uint64_t swept_ns;
	bool patient;
};

/* Returns the time up to which samples have been counted or wait for symbols. */
static uint64_t advance(struct profiler *profiler, bool hurry)
{
	const uint64_t played_ns = timeline_advance(profiler->timeline, hurry);

	if (objects_collect(profiler->objects))
		stacks_retry(profiler->stacks, 0);
	objects_load(profiler->objects, hurry);
	return played_ns;
}

static void on_tick(evutil_socket_t fd, short what, void *argument)
{
	struct profiler *profiler = argument;
	const uint64_t now = clock_ns(CLOCK_MONOTONIC);

	(void)fd;
	(void)what;
	advance(profiler, false);
	if (now - profiler->swept_ns < SWEEP_NS)
		return;
	profiler->swept_ns = now;
	timeline_review(profiler->timeline);
	timeline_sweep(profiler->timeline);
	stacks_retry(profiler->stacks, now > PATIENCE_NS ? now - PATIENCE_NS : 0);
	objects_sweep(profiler->objects);
}

struct profiler *profiler_open(const struct meter_context *context, const struct demand *demand,
			       struct event_base *loop, struct error *error)
{
	struct sampler *sampler = sampler_open(context, demand->stack_event, error);
	const struct timeval tick = clock_timeval(TICK_NS);

	if (!sampler)
		return NULL;
	struct profiler *profiler = xcalloc(1, sizeof(*profiler));

	profiler->sampler = sampler;
	profiler->patient = demand->patient;
	profiler->objects = objects_new(context->hierarchy, context->tree);
	profiler->stacks = stacks_new(profiler->objects, context->hierarchy, context->tree,
				      demand->detail_root);
	profiler->timeline = timeline_new(sampler, profiler->stacks);
	profiler->tick = alloc_check(event_new(loop, -1, EV_PERSIST, on_tick, profiler));
	event_add(profiler->tick, &tick);
	return profiler;
}

void profiler_close(struct profiler *profiler)
{
	event_free(profiler->tick);
	timeline_free(profiler->timeline);
	stacks_free(profiler->stacks);
	objects_free(profiler->objects);
	sampler_close(profiler->sampler);
	free(profiler);
}

/* The rings are still read meanwhile, and their later samples go to the next interval. */
static void complete_interval(struct profiler *profiler)
{
	const uint64_t end_ns = clock_ns(CLOCK_MONOTONIC);

	stacks_cut(profiler->stacks, end_ns);
	while ((advance(profiler, true) < end_ns || stacks_waiting(profiler->stacks)) &&
	       clock_ns(CLOCK_MONOTONIC) < end_ns + PATIENCE_NS)
		usleep(2000);
	stacks_retry(profiler->stacks, end_ns);
}

void profiler_read(struct profiler *profiler, struct sample *sample)
{
	if (profiler->patient)
		complete_interval(profiler);
	else
		advance(profiler, false);
	timeline_review(profiler->timeline);
	sampler_report(profiler->sampler, sample);
	stacks_take(profiler->stacks, sample);
	objects_warn(profiler->objects, sample);
}
