#include "backend/bpf/percpu.h"

#include <errno.h>

#include "backend/pmu/plausible.h"
#include "base/clock.h"

/* Two for each wake-up. A CPU that has more is handling interrupts, which are worth counting. */
enum {
	MOST_IDLE_RUNS_ASLEEP = 32
};

static volatile struct accounts_cpu *state_of(const struct percpu *percpu,
					      const struct percpu_context *context)
{
	return &programs_accounts(context->programs)->cpus[percpu->cpu];
}

static void withhold_hardware(struct slot_map *map, const struct events *events)
{
	const uint32_t withheld = map->slots & events_hardware(events);

	for (int slot = 0; slot < SLOT_LIMIT; slot++)
		if (withheld >> slot & 1)
			map->missing |= counts_missing_bit(slot, events->count);
	map->slots &= ~withheld;
}

static void check_page(struct percpu *percpu, struct percpu_context *context, uint32_t page,
		       struct drain *into)
{
	const struct events *events = context->demand.events;
	uint64_t busy_ns;
	const struct counts sum =
		drain_sum(programs_accounts(context->programs), page, into, &busy_ns);

	into->noticeable_ns = sum.cpu_ns / 100;
	for (int slot = 0; slot < SLOT_LIMIT; slot++)
		context->have_counted |= (uint32_t)(sum.events[slot] > 0) << slot;
	/* An event that has counted on no CPU is stuck, which is no fault of this one's. */
	const enum plausibility verdict = counts_judge(
		events, into->map.slots & context->have_counted, sum.events, busy_ns, sum.cpu_ns);

	/* The first plausible page may have begun with false counts. */
	if (verdict == COUNTS_FALSE || percpu->distrusted) {
		withhold_hardware(&into->map, events);
		percpu->implausible = true;
	}
	if (verdict != COUNTS_UNJUDGED)
		percpu->distrusted = verdict == COUNTS_FALSE;
}

static void drain(struct percpu *percpu, struct percpu_context *context, uint32_t page)
{
	struct drain into = { .sample = context->sample,
			      .totals = &context->totals,
			      .cpu = percpu->cpu,
			      .map = percpu->map,
			      .domain = percpu->domain,
			      .slept_ns = percpu->slept_ns };

	if (percpu->domain || percpu->map.slots & events_hardware(context->demand.events))
		check_page(percpu, context, page, &into);
	percpu->cpu_ns += drain_page(programs_accounts(context->programs), page, &into);
	percpu->slept_ns = 0;
}

/* The programs' references to the counters outlast this by an RCU grace period. */
static void release(struct percpu *percpu, const struct percpu_context *context)
{
	for (int i = 0; percpu->turns.list.len && i < events_most_counters(context->demand.events);
	     i++)
		programs_set_counter(context->programs, percpu->cpu, i, -1);
	percpu_close(percpu);
}

static uint32_t mask_of(const struct percpu *percpu)
{
	const struct turn *turn = turns_current(&percpu->turns);

	return turn ? (1U << turn_counter_count(turn)) - 1 : 0;
}

/* No hook runs on an offline CPU, so its open page is ours. Its first switch restarts its clock. */
static void park(struct percpu *percpu, struct percpu_context *context)
{
	volatile struct accounts_cpu *state = state_of(percpu, context);

	if (percpu->online) {
		drain(percpu, context, state->open_page & 1);
		percpu->interrupted = true;
	}
	percpu->online = percpu->steady = false;
	state->mask = 0;
	state->stamp_ns = 0;
	state->watched = context->watched;
	state->switch_hook = context->switch_hook;
	state->enabled = 1;
	release(percpu, context);
}

static void note_seen(struct percpu *percpu, const struct percpu_context *context, uint64_t now_ns)
{
	percpu->seen_ns = now_ns;
	percpu->idle_runs = state_of(percpu, context)->hooks[HOOK_IDLE].runs;
}

static int flush(struct percpu *percpu, struct percpu_context *context,
		 struct flush_request request)
{
	request.watched = context->watched;
	request.switch_hook = context->switch_hook;
	const int result = programs_flush(context->programs, percpu->cpu, &request);

	if (result) {
		park(percpu, context);
		return result;
	}
	percpu->online = true;
	note_seen(percpu, context, clock_ns(CLOCK_MONOTONIC));
	drain(percpu, context, !(state_of(percpu, context)->open_page & 1));
	return 0;
}

void percpu_flush(struct percpu *percpu, struct percpu_context *context)
{
	if (flush(percpu, context, (struct flush_request){ 0 }))
		return;
	/* A core type that has none of the events has an empty group, and has lost nothing. */
	if (!percpu->turns.list.len || state_of(percpu, context)->mask != mask_of(percpu)) {
		percpu->interrupted = true;
		release(percpu, context);
	}
}

static bool only_slept(const struct percpu *percpu, const struct percpu_context *context)
{
	volatile const struct accounts_cpu *state = state_of(percpu, context);
	volatile const struct accounts_page *page = &state->pages[state->open_page & 1];

	return percpu->online && state->asleep && state->owner == OWNER_IDLE && !page->used &&
	       !page->idle.cpu_ns && state->watched == context->watched &&
	       state->hooks[HOOK_IDLE].runs - percpu->idle_runs <= MOST_IDLE_RUNS_ASLEEP;
}

void percpu_refresh(struct percpu *percpu, struct percpu_context *context)
{
	/* Taken first, so that the CPU is known to have been idle until then. */
	const uint64_t now_ns = clock_ns(CLOCK_MONOTONIC), idle_ns = now_ns - percpu->seen_ns;

	if (!only_slept(percpu, context)) {
		percpu_flush(percpu, context);
		return;
	}
	context->sample->idle.cpu_ns += idle_ns;
	percpu->cpu_ns += idle_ns;
	percpu->slept_ns += idle_ns;
	note_seen(percpu, context, now_ns);
}

static int hand_counters_over(struct percpu *percpu, const struct percpu_context *context,
			      int result)
{
	const struct turn *turn = turns_current(&percpu->turns);

	for (int i = 0; !result && i < turn_counter_count(turn); i++)
		result = programs_set_counter(context->programs, percpu->cpu, i,
					      turn_counter_fd(turn, i));
	if (result)
		release(percpu, context);
	return percpu->failure = result;
}

static int acquire(struct percpu *percpu, const struct percpu_context *context)
{
	return hand_counters_over(percpu, context,
				  turns_open(&percpu->turns, &context->demand, percpu->cpu));
}

static int arm(struct percpu *percpu, struct percpu_context *context)
{
	const int result = flush(percpu, context,
				 (struct flush_request){ .rearm = 1, .mask = mask_of(percpu) });

	if (percpu->turns.list.len)
		percpu->map = turns_current(&percpu->turns)->map;
	return result;
}

static int disarm(struct percpu *percpu, struct percpu_context *context)
{
	return flush(percpu, context, (struct flush_request){ .rearm = 1 });
}

int percpu_open(struct percpu *percpu, struct percpu_context *context)
{
	const int opened = acquire(percpu, context);
	const int armed = arm(percpu, context);

	/* What an offline CPU says to an event depends on the PMU's driver. */
	if (armed)
		return armed == -ENXIO ? 0 : armed;
	return opened == -EBUSY || opened == -ENODEV ? 0 : opened;
}

void percpu_close(struct percpu *percpu)
{
	turns_close(&percpu->turns);
}

void percpu_begin(struct percpu *percpu)
{
	percpu->cpu_ns = 0;
	percpu->counted = percpu->turns.list.len ? percpu->turns.list.at[0].map.slots : 0;
	percpu->steady = percpu->online;
	percpu->reduced = percpu->turns.reduced;
	percpu->interrupted = percpu->implausible = false;
}

void percpu_repair(struct percpu *percpu, struct percpu_context *context)
{
	/* After a suspend, only programming the counters again starts them. */
	if (!percpu->turns.list.len || percpu->distrusted ||
	    turns_could_grow(&percpu->turns, context->demand.events, percpu->cpu))
		percpu_reopen(percpu, context);
}

void percpu_reopen(struct percpu *percpu, struct percpu_context *context)
{
	if (percpu->turns.list.len)
		disarm(percpu, context);
	release(percpu, context);
	if (percpu->online && !acquire(percpu, context))
		arm(percpu, context);
}

void percpu_take_turn(struct percpu *percpu, struct percpu_context *context)
{
	if (percpu->turns.list.len < 2)
		return;
	const bool stopped = state_of(percpu, context)->mask != mask_of(percpu);

	if (disarm(percpu, context))
		return;
	if (hand_counters_over(percpu, context, stopped ? -EBUSY : turns_advance(&percpu->turns)))
		percpu->interrupted = true;
	else
		arm(percpu, context);
}
