#include "backend/bpf/percpu.h"

#include <errno.h>

#include "backend/pmu/plausible.h"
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

static void withhold_hardware(struct slot_map *map, const struct events *events)
{
	const uint32_t withheld = map->slots & events_hardware(events);

	for (int slot = 0; slot < SLOT_LIMIT; slot++)
		if (withheld >> slot & 1)
			map->missing |= counts_missing_bit(slot, events_count(events));
	map->slots &= ~withheld;
}

static void check_page(struct lane *lane, struct lane_context *context, uint32_t page,
		       struct drain *into)
{
	const struct events *events = context->demand.events;
	uint64_t busy_ns;
	const struct counts sum =
		drain_sum(programs_ledger(context->programs), page, into, &busy_ns);

	into->noticeable_ns = sum.cpu_ns / 100;
	for (int slot = 0; slot < SLOT_LIMIT; slot++)
		context->have_counted |= (uint32_t)(sum.events[slot] > 0) << slot;
	/* An event that has counted on no CPU is stuck, which is no fault of this one's. */
	const enum plausibility verdict = counts_judge(
		events, into->map.slots & context->have_counted, sum.events, busy_ns, sum.cpu_ns);

	/* The first plausible page may have begun with false counts. */
	if (verdict == COUNTS_FALSE || lane->distrusted) {
		withhold_hardware(&into->map, events);
		lane->implausible = true;
	}
	if (verdict != COUNTS_UNJUDGED)
		lane->distrusted = verdict == COUNTS_FALSE;
}

static void drain(struct lane *lane, struct lane_context *context, uint32_t page)
{
	struct drain into = { .sample = context->sample,
			      .totals = &context->totals,
			      .cpu = lane->cpu,
			      .map = lane->map,
			      .domain = lane->domain,
			      .slept_ns = lane->slept_ns };

	if (lane->domain || lane->map.slots & events_hardware(context->demand.events))
		check_page(lane, context, page, &into);
	lane->cpu_ns += drain_page(programs_ledger(context->programs), page, &into);
	lane->slept_ns = 0;
}

/* The programs' references to the counters outlast this by an RCU grace period. */
static void release(struct lane *lane, const struct lane_context *context)
{
	for (int i = 0; lane->turns.list.len && i < events_most_counters(context->demand.events);
	     i++)
		programs_set_counter(context->programs, lane->cpu, i, -1);
	lane_close(lane);
}

static uint32_t mask_of(const struct lane *lane)
{
	const struct turn *turn = turns_current(&lane->turns);

	return turn ? (1U << turn_counter_count(turn)) - 1 : 0;
}

/* No hook runs on an offline CPU, so its open page is ours. Its first switch restarts its clock. */
static void park(struct lane *lane, struct lane_context *context)
{
	volatile struct ledger_cpu *state = state_of(lane, context);

	if (lane->online) {
		drain(lane, context, state->open_page & 1);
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

static int flush(struct lane *lane, struct lane_context *context, struct flush_request request)
{
	request.watched = context->watched;
	const int result = programs_flush(context->programs, lane->cpu, &request);

	if (result) {
		park(lane, context);
		return result;
	}
	lane->online = true;
	note_seen(lane, context, clock_ns(CLOCK_MONOTONIC));
	drain(lane, context, !(state_of(lane, context)->open_page & 1));
	return 0;
}

void lane_flush(struct lane *lane, struct lane_context *context)
{
	if (flush(lane, context, (struct flush_request){ 0 }))
		return;
	/* A core type that has none of the events has an empty group, and has lost nothing. */
	if (!lane->turns.list.len || state_of(lane, context)->mask != mask_of(lane)) {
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

static int hand_counters_over(struct lane *lane, const struct lane_context *context, int result)
{
	const struct turn *turn = turns_current(&lane->turns);

	for (int i = 0; !result && i < turn_counter_count(turn); i++)
		result = programs_set_counter(context->programs, lane->cpu, i,
					      turn_counter_fd(turn, i));
	if (result)
		release(lane, context);
	return lane->failure = result;
}

static int acquire(struct lane *lane, const struct lane_context *context)
{
	return hand_counters_over(lane, context,
				  turns_open(&lane->turns, &context->demand, lane->cpu));
}

static int arm(struct lane *lane, struct lane_context *context)
{
	const int result =
		flush(lane, context, (struct flush_request){ .rearm = 1, .mask = mask_of(lane) });

	if (lane->turns.list.len)
		lane->map = turns_current(&lane->turns)->map;
	return result;
}

static int disarm(struct lane *lane, struct lane_context *context)
{
	return flush(lane, context, (struct flush_request){ .rearm = 1 });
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
	turns_close(&lane->turns);
}

void lane_begin(struct lane *lane)
{
	lane->cpu_ns = 0;
	lane->counted = lane->turns.list.len ? lane->turns.list.at[0].map.slots : 0;
	lane->steady = lane->online;
	lane->reduced = lane->turns.reduced;
	lane->interrupted = lane->implausible = false;
}

void lane_repair(struct lane *lane, struct lane_context *context)
{
	/* After a suspend, only programming the counters again starts them. */
	if (!lane->turns.list.len || lane->distrusted ||
	    turns_could_grow(&lane->turns, context->demand.events, lane->cpu))
		lane_reopen(lane, context);
}

void lane_reopen(struct lane *lane, struct lane_context *context)
{
	if (lane->turns.list.len)
		disarm(lane, context);
	release(lane, context);
	if (lane->online && !acquire(lane, context))
		arm(lane, context);
}

void lane_take_turn(struct lane *lane, struct lane_context *context)
{
	if (lane->turns.list.len < 2)
		return;
	const bool stopped = state_of(lane, context)->mask != mask_of(lane);

	if (disarm(lane, context))
		return;
	if (hand_counters_over(lane, context, stopped ? -EBUSY : turns_advance(&lane->turns)))
		lane->interrupted = true;
	else
		arm(lane, context);
}
