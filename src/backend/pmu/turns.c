#include "backend/pmu/turns.h"

#include <errno.h>

/* The slot among `open` that counts what `slot` does; or -1. */
static int find_counter(const struct events *events, uint32_t open, int slot)
{
	if (open >> slot & 1)
		return slot;
	const uint32_t alike = open & events_counting(events, events->at[slot].spec);

	return alike && slot >= events->count ? __builtin_ctz(alike) : -1;
}

/* Adds to `open` the members that none of its events stands for. */
static uint32_t add_counters(const struct events *events, uint32_t open, uint32_t members)
{
	for (int slot = 0; slot < SLOT_LIMIT; slot++)
		if (members >> slot & 1 && find_counter(events, open, slot) < 0)
			open |= 1U << slot;
	return open;
}

static bool is_wanted(const struct turn_demand *demand, const struct event_group *group)
{
	return group->always || demand->groups >> group->slot & 1;
}

static void map_slots(struct turn *turn, const struct events *events, uint32_t slots)
{
	const uint32_t open = group_mask(turn->group);

	for (int slot = 0; slot < SLOT_LIMIT; slot++) {
		if (!(slots >> slot & 1))
			continue;
		const int counter = find_counter(events, open, slot);

		if (counter < 0) {
			turn->map.missing |= counts_missing_bit(slot, events->count);
			continue;
		}
		turn->map.slots |= 1U << slot;
		turn->map.counters[slot] =
			(uint8_t)__builtin_popcount(open & ((1U << counter) - 1));
	}
}

/* Leaves it enabled. It counts for every wanted group whose events are among `counters`. */
static int add_turn(struct turns *turns, const struct turn_demand *demand, uint32_t counters,
		    uint32_t cpu)
{
	struct turn turn = { .map.listed = !turns->list.len };
	const struct event_group *groups = demand->events->groups;
	const int group_count = demand->events->group_count;
	const int result = group_open(demand->events, counters, cpu, &turn.group);

	if (result)
		return result;
	if (turn.map.listed)
		map_slots(&turn, demand->events, events_listed(demand->events));
	for (const struct event_group *group = groups; group < groups + group_count; group++) {
		if (!is_wanted(demand, group) ||
		    add_counters(demand->events, counters, group->members & ~demand->unread) !=
			    counters)
			continue;
		turn.map.groups |= 1U << group->slot;
		map_slots(&turn, demand->events, group->members);
	}
	turns->current = turns->list.len;
	vec_push(&turns->list, turn);
	return 0;
}

static int open_listed(struct turns *turns, const struct turn_demand *demand, uint32_t listed,
		       uint32_t cpu)
{
	const struct events *events = demand->events;
	const uint32_t hardware = events_hardware(events);
	const uint32_t cycles = events_named(events, EVENT_CYCLES);
	const uint32_t instructions = events_named(events, EVENT_INSTRUCTIONS);
	const uint32_t rungs[] = {
		listed,
		listed & ~(events_named(events, EVENT_REFERENCES) & hardware),
		listed & (~hardware | cycles | instructions),
	};
	int result = add_turn(turns, demand, listed, cpu);

	for (size_t i = 1; i < ARRAY_SIZE(rungs) && result == -EBUSY && cycles && instructions;
	     i++) {
		if (rungs[i] == rungs[i - 1])
			continue;
		result = add_turn(turns, demand, rungs[i], cpu);
		turns->next_rung = rungs[i - 1] & ~rungs[i];
		turns->reduced = true;
	}
	return result;
}

static bool has_group(const struct turns *turns, const struct event_group *group)
{
	vec_each(turn, &turns->list)
		if (turn->map.groups >> group->slot & 1)
			return true;
	return false;
}

int turns_open(struct turns *turns, const struct turn_demand *demand, uint32_t cpu)
{
	const uint32_t listed = events_together(demand->events) & ~demand->unread;
	const struct event_group *groups = demand->events->groups;
	const int group_count = demand->events->group_count;
	uint32_t all = listed;

	/* No turns are needed if the counters hold every wanted group at once. */
	for (int i = group_count; i--;)
		if (is_wanted(demand, &groups[i]))
			all = add_counters(demand->events, all,
					   groups[i].members & ~demand->unread);
	if (all != listed && __builtin_popcount(all) <= events_most_counters(demand->events) &&
	    !add_turn(turns, demand, all, cpu))
		return 0;
	int result = open_listed(turns, demand, listed, cpu);

	for (int i = 0; !result && i < group_count; i++) {
		if (!is_wanted(demand, &groups[i]) || has_group(turns, &groups[i]))
			continue;
		group_disable(turns_current(turns)->group);
		if (add_turn(turns, demand, groups[i].members & ~demand->unread, cpu)) {
			turns->reduced = true;
			result = group_enable(turns_current(turns)->group);
		}
	}
	if (result)
		turns_close(turns);
	return result;
}

void turns_close(struct turns *turns)
{
	if (turns->list.len)
		group_disable(turns_current(turns)->group);
	vec_each(turn, &turns->list)
		group_close(turn->group);
	vec_free(&turns->list);
	*turns = (struct turns){ 0 };
}

const struct turn *turns_current(const struct turns *turns)
{
	return turns->list.len ? &turns->list.at[turns->current] : NULL;
}

int turns_advance(struct turns *turns)
{
	group_disable(turns_current(turns)->group);
	turns->current = (turns->current + 1) % turns->list.len;
	return group_enable(turns_current(turns)->group);
}

bool turns_could_grow(const struct turns *turns, const struct events *events, uint32_t cpu)
{
	struct group *more = NULL;
	const bool fits = turns->next_rung && !group_open(events, turns->next_rung, cpu, &more);

	group_close(more);
	return fits;
}

int turn_counter_count(const struct turn *turn)
{
	return __builtin_popcount(group_mask(turn->group));
}

int turn_counter_fd(const struct turn *turn, int counter)
{
	uint32_t open = group_mask(turn->group);

	while (counter--)
		open &= open - 1;
	return group_fd(turn->group, __builtin_ctz(open));
}
