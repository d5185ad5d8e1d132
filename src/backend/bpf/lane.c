#include "backend/bpf/lane.h"

#include <errno.h>
#include <sys/ioctl.h>

#include "base/clock.h"

/* Two for each wake-up. A CPU that has more is handling interrupts, which are worth counting. */
enum {
	MOST_IDLE_RUNS_ASLEEP = 32
};

static volatile struct ledger_cpu *state_of(const struct lane *lane,
					    const struct lane_context *context)
{
	return &programs_ledger(context->programs)->cpus[lane->cpu];
}

static void drain(struct lane *lane, struct lane_context *context, uint32_t page, uint32_t mask)
{
	const struct drain into = { context->sample, &context->totals, lane->cpu,
				    context->all_events & ~mask, lane->slept_ns };

	lane->cpu_ns += drain_page(programs_ledger(context->programs), page, &into);
	lane->slept_ns = 0;
}

/*
 * The programs' references to the counters outlast this by an RCU grace period. Left enabled, the
 * group would keep its successor off the PMU.
 */
static void release(struct lane *lane, const struct lane_context *context)
{
	if (lane->group)
		ioctl(group_fd(lane->group, group_leader(lane->group)), PERF_EVENT_IOC_DISABLE, 0);
	for (int event = 0; lane->group && event < events_count(context->events); event++)
		programs_set_counter(context->programs, lane->cpu, event, -1);
	lane_close(lane);
}

static uint32_t mask_of(const struct lane *lane)
{
	return lane->group ? group_mask(lane->group) : 0;
}

/* No hook runs on an offline CPU, so its open page is ours. Its first switch restarts its clock. */
static void park(struct lane *lane, struct lane_context *context, uint32_t mask)
{
	volatile struct ledger_cpu *state = state_of(lane, context);

	if (lane->online) {
		drain(lane, context, state->open_page & 1, mask);
		lane->interrupted = true;
	}
	lane->online = lane->steady = false;
	state->mask = 0;
	state->stamp_ns = 0;
	state->watched = context->watched;
	state->enabled = 1;
	release(lane, context);
}

static void note_seen(struct lane *lane, const struct lane_context *context, uint64_t now_ns)
{
	lane->seen_ns = now_ns;
	lane->idle_runs = state_of(lane, context)->hooks[HOOK_IDLE].runs;
}

/* `mask` is what was being read into the page that this closes. */
static int flush(struct lane *lane, struct lane_context *context, struct flush_request request,
		 uint32_t mask)
{
	request.watched = context->watched;
	const int result = programs_flush(context->programs, lane->cpu, &request);

	if (result) {
		park(lane, context, mask);
		return result;
	}
	lane->online = true;
	note_seen(lane, context, clock_ns(CLOCK_MONOTONIC));
	drain(lane, context, !(state_of(lane, context)->open_page & 1), mask);
	return 0;
}

void lane_flush(struct lane *lane, struct lane_context *context)
{
	if (flush(lane, context, (struct flush_request){ 0 }, mask_of(lane)))
		return;
	/* A core type that has none of the events has an empty group, and has lost nothing. */
	if (!lane->group || state_of(lane, context)->mask != mask_of(lane)) {
		lane->interrupted = true;
		release(lane, context);
	}
}

static bool only_slept(const struct lane *lane, const struct lane_context *context)
{
	volatile const struct ledger_cpu *state = state_of(lane, context);
	volatile const struct ledger_page *page = &state->pages[state->open_page & 1];

	return lane->online && state->asleep && state->owner == OWNER_IDLE && !page->used &&
	       !page->idle.cpu_ns && state->watched == context->watched &&
	       state->hooks[HOOK_IDLE].runs - lane->idle_runs <= MOST_IDLE_RUNS_ASLEEP;
}

void lane_refresh(struct lane *lane, struct lane_context *context)
{
	/* Taken first, so that the CPU is known to have been idle until then. */
	const uint64_t now_ns = clock_ns(CLOCK_MONOTONIC), idle_ns = now_ns - lane->seen_ns;

	if (!only_slept(lane, context)) {
		lane_flush(lane, context);
		return;
	}
	context->sample->idle.cpu_ns += idle_ns;
	lane->cpu_ns += idle_ns;
	lane->slept_ns += idle_ns;
	note_seen(lane, context, now_ns);
}

static int acquire(struct lane *lane, const struct lane_context *context)
{
	int result = group_open(context->events, context->all_events, lane->cpu, &lane->group);

	lane->whole = !result;
	if (result == -EBUSY && context->ipc_events != context->all_events)
		result = group_open(context->events, context->ipc_events, lane->cpu, &lane->group);
	for (int event = 0; !result && event < events_count(context->events); event++)
		if (group_fd(lane->group, event) >= 0)
			result = programs_set_counter(context->programs, lane->cpu, event,
						      group_fd(lane->group, event));
	if (result)
		release(lane, context);
	return lane->failure = result;
}

static int arm(struct lane *lane, struct lane_context *context)
{
	return flush(lane, context, (struct flush_request){ .rearm = 1, .mask = mask_of(lane) }, 0);
}

int lane_open(struct lane *lane, struct lane_context *context)
{
	const int opened = acquire(lane, context);
	const int armed = arm(lane, context);

	/* What an offline CPU says to an event depends on the PMU's driver. */
	if (armed)
		return armed == -ENXIO ? 0 : armed;
	return opened == -EBUSY || opened == -ENODEV ? 0 : opened;
}

void lane_close(struct lane *lane)
{
	group_close(lane->group);
	lane->group = NULL;
}

void lane_begin(struct lane *lane)
{
	lane->cpu_ns = 0;
	lane->counted = mask_of(lane);
	lane->steady = lane->online;
	lane->reduced = lane->group && !lane->whole;
	lane->interrupted = false;
}

/* Tries the other events beside the group, which goes on counting if they do not fit. */
static bool rest_would_fit(const struct lane *lane, const struct lane_context *context)
{
	struct group *rest = NULL;
	const int result = group_open(context->events, context->all_events & ~context->ipc_events,
				      lane->cpu, &rest);

	group_close(rest);
	return !result;
}

void lane_repair(struct lane *lane, struct lane_context *context)
{
	if (lane->group && !lane->whole && rest_would_fit(lane, context)) {
		flush(lane, context, (struct flush_request){ .rearm = 1 }, mask_of(lane));
		release(lane, context);
	}
	if (lane->online && !lane->group && !acquire(lane, context))
		arm(lane, context);
}
