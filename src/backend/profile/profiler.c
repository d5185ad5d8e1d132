#include "backend/profile/profiler.h"

#include <event2/event.h>

#include "backend/profile/ordered_events.h"
#include "base/clock.h"

/* Often enough to open a short-lived program's file before it is gone. */
#define TICK_NS (20 * NS_PER_MS)
#define SWEEP_NS (2 * NS_PER_S)
/* Longer than a helper may take. */
#define PATIENCE_NS (25 * NS_PER_S)

struct profiler {
	struct sampler *sampler;
	struct dsos *dsos;
	struct stacks *stacks;
	struct ordered_events *ordered;
	struct event *tick;
	uint64_t swept_ns;
	uint64_t stopped_ns; /* 0 while it samples */
};

static void advance_profile(struct profiler *profiler)
{
	ordered_events_advance(profiler->ordered);
	if (dsos_collect(profiler->dsos))
		stacks_retry(profiler->stacks, 0);
	dsos_load(profiler->dsos, profiler->stopped_ns != 0);
}

static void on_tick(evutil_socket_t fd, short what, void *argument)
{
	struct profiler *profiler = argument;
	const uint64_t now = clock_ns(CLOCK_MONOTONIC);

	(void)fd;
	(void)what;
	advance_profile(profiler);
	if (now - profiler->swept_ns < SWEEP_NS)
		return;
	profiler->swept_ns = now;
	ordered_events_review(profiler->ordered);
	ordered_events_sweep(profiler->ordered);
	stacks_retry(profiler->stacks, now > PATIENCE_NS ? now - PATIENCE_NS : 0);
	dsos_sweep(profiler->dsos);
}

struct profiler *profiler_open(const struct backend_context *context, const struct demand *demand,
			       struct event_base *loop, struct error *error)
{
	struct sampler *sampler = sampler_open(context, demand->stack_event, error);
	const struct timeval tick = clock_timeval(TICK_NS);

	if (!sampler)
		return NULL;
	struct profiler *profiler = xcalloc(1, sizeof(*profiler));

	profiler->sampler = sampler;
	profiler->dsos = dsos_new(context->hierarchy, context->tree, loop);
	profiler->stacks =
		stacks_new(profiler->dsos, context->hierarchy, context->tree, demand->detail_root);
	profiler->ordered = ordered_events_new(sampler, profiler->stacks, loop);
	profiler->tick = alloc_check(event_new(loop, -1, EV_PERSIST, on_tick, profiler));
	event_add(profiler->tick, &tick);
	return profiler;
}

void profiler_close(struct profiler *profiler)
{
	event_free(profiler->tick);
	ordered_events_free(profiler->ordered);
	stacks_free(profiler->stacks);
	dsos_free(profiler->dsos);
	sampler_close(profiler->sampler);
	free(profiler);
}

void profiler_stop(struct profiler *profiler)
{
	profiler->stopped_ns = clock_ns(CLOCK_MONOTONIC);
	ordered_events_end(profiler->ordered, profiler->stopped_ns);
}

static bool is_complete(const struct profiler *profiler)
{
	return ordered_events_ended(profiler->ordered) && !stacks_waiting(profiler->stacks);
}

bool profiler_done(struct profiler *profiler)
{
	advance_profile(profiler);
	return is_complete(profiler) ||
	       clock_ns(CLOCK_MONOTONIC) > profiler->stopped_ns + PATIENCE_NS;
}

void profiler_read(struct profiler *profiler, struct sample *sample)
{
	advance_profile(profiler);
	if (profiler->stopped_ns && !is_complete(profiler)) {
		stacks_retry(profiler->stacks, UINT64_MAX);
		sample_warn(
			sample, "profile_unfinished",
			"the wait for symbols was cut short, so some names or samples are missing");
	}
	ordered_events_review(profiler->ordered);
	sampler_report(profiler->sampler, sample);
	stacks_take(profiler->stacks, sample);
	dsos_warn(profiler->dsos, sample);
}
