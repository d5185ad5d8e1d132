#include "backend/profile/profiler.h"

#include <event2/event.h>

#include "backend/profile/off_cpu/blocks.h"
#include "backend/profile/ordered_events.h"
#include "base/clock.h"
#include "sample/off_cpu.h"

/* Often enough to open a short-lived program's file before it is gone. */
#define TICK_NS (20 * NS_PER_MS)
#define SWEEP_NS (2 * NS_PER_S)
/* Longer than a helper may take. */
#define PATIENCE_NS (25 * NS_PER_S)

struct profiler {
	struct sampler *sampler;
	struct dsos *dsos;
	struct stacks *stacks;
	struct stack_pool *pool;
	struct unwind_queue *unwinding;
	struct ordered_events *ordered;
	struct blocks *blocks; /* NULL for a profile on the CPU */
	struct event *tick;
	uint64_t swept_ns;
	uint64_t stopped_ns; /* 0 while it samples */
};

static void advance_profile(struct profiler *profiler)
{
	if (profiler->blocks && blocks_advance(profiler->blocks))
		ordered_events_end(profiler->ordered, clock_ns(CLOCK_MONOTONIC));
	ordered_events_advance(profiler->ordered);
	if (dsos_collect(profiler->dsos))
		stacks_retry(profiler->stacks, 0);
	unwind_queue_advance(profiler->unwinding, profiler->stopped_ns != 0);
	dsos_load(profiler->dsos, profiler->stopped_ns != 0);
}

static void expire_samples(struct profiler *profiler, uint64_t overdue_ns)
{
	unwind_queue_expire(profiler->unwinding, overdue_ns);
	stacks_retry(profiler->stacks, overdue_ns);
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
	expire_samples(profiler, now > PATIENCE_NS ? now - PATIENCE_NS : 0);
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
	profiler->pool = stack_pool_new();
	profiler->unwinding =
		unwind_queue_new(profiler->pool, profiler->dsos, profiler->stacks, loop);
	profiler->ordered = ordered_events_new(sampler, profiler->pool, profiler->unwinding,
					       profiler->stacks, loop);
	profiler->tick = alloc_check(event_new(loop, -1, EV_PERSIST, on_tick, profiler));
	event_add(profiler->tick, &tick);
	if (!stack_event_is_off_cpu(demand->stack_event))
		return profiler;
	struct block_source *source =
		block_source_open(context, demand, sampler_clock_offset(sampler), error);

	if (!source) {
		profiler_close(profiler);
		return NULL;
	}
	profiler->blocks =
		blocks_new(source, ordered_events_sink(profiler->ordered), profiler->stacks, loop);
	return profiler;
}

void profiler_close(struct profiler *profiler)
{
	event_free(profiler->tick);
	blocks_free(profiler->blocks);
	ordered_events_free(profiler->ordered);
	unwind_queue_free(profiler->unwinding);
	stack_pool_free(profiler->pool);
	stacks_free(profiler->stacks);
	dsos_free(profiler->dsos);
	sampler_close(profiler->sampler);
	free(profiler);
}

void profiler_stop(struct profiler *profiler)
{
	profiler->stopped_ns = clock_ns(CLOCK_MONOTONIC);
	if (profiler->blocks)
		blocks_stop(profiler->blocks, profiler->stopped_ns);
	else
		ordered_events_end(profiler->ordered, profiler->stopped_ns);
}

static bool is_complete(const struct profiler *profiler)
{
	return ordered_events_ended(profiler->ordered) &&
	       !unwind_queue_waiting(profiler->unwinding) && !stacks_waiting(profiler->stacks);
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
		expire_samples(profiler, UINT64_MAX);
		sample_warn(
			sample, "profile_unfinished",
			"the wait for symbols was cut short, so some names or samples are missing");
	}
	ordered_events_review(profiler->ordered);
	unwind_queue_expire(profiler->unwinding, 0);
	unwind_queue_report(profiler->unwinding, sample);
	sampler_report(profiler->sampler, sample);
	if (profiler->blocks)
		blocks_report(profiler->blocks, sample);
	stacks_take(profiler->stacks, sample);
	dsos_warn(profiler->dsos, sample);
}
