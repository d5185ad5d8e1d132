/* Packs the events of the metric table into groups that fit this host's counters. */
#include <sys/param.h>

#include "backend/pmu/probe.h"
#include "sample/metric/formula.h"
#include "sample/metric/table.h"

/* The highest one that is not in `used`, which it joins; or -1. */
static int take_slot(uint32_t *used)
{
	for (int slot = SLOT_LIMIT - 1; slot >= 0; slot--) {
		if (*used >> slot & 1)
			continue;
		*used |= 1U << slot;
		return slot;
	}
	return -1;
}

static int find_spec(const struct events *events, uint32_t mask, const char *spec)
{
	for (int slot = 0; slot < SLOT_LIMIT; slot++)
		if (mask >> slot & 1 && !strcmp(events->at[slot].spec, spec))
			return slot;
	return -1;
}

/* `typed` means that the user wrote the spec, which therefore holds for every type of core. */
static bool add_member(const struct probe *probe, int slot, const char *spec, bool typed)
{
	struct events *events = probe->events;
	struct parsed_event *member = &events->at[slot];
	struct error ignored;

	if (event_parse(member, spec, &events->kinds, &ignored))
		return false;
	/* On a hybrid Intel CPU, the table's raw codes are those of the performance cores. */
	for (int kind = 0; !typed && events->kinds.count > 1 && kind < events->kinds.count; kind++)
		if (member->on[kind].type != PERF_TYPE_HARDWARE &&
		    strcmp(events->kinds.pmus[kind]->name, "cpu_core") != 0)
			member->on[kind].present = false;
	return probe_event(probe, slot) > 0;
}

/*
 * Gives `group` the events that it lacks, unless the kernel would refuse it then. A group that is
 * being filled up leaves a counter free, since the NMI watchdog often has one.
 */
static bool extend_group(const struct probe *probe, struct event_group *group,
			 const char *const *specs, uint32_t corrections)
{
	struct events *events = probe->events;
	uint32_t used = events_listed(events), added = 0;

	for (int i = 0; i < events->group_count; i++)
		used |= events->groups[i].members | 1U << events->groups[i].slot;
	const int time_slot = group->members ? group->slot : take_slot(&used);
	bool fits = time_slot >= 0;

	for (int i = 0; fits && specs[i]; i++) {
		if (find_spec(events, group->members, specs[i]) >= 0)
			continue;
		const int slot = take_slot(&used);

		fits = slot >= 0 && add_member(probe, slot, specs[i], group->always);
		if (slot < 0)
			break;
		added |= 1U << slot;
		events->at[slot].may_stay_zero = corrections >> i & 1;
	}
	const uint32_t all = group->members | added, spare = group->members ? 1U << SPARE_SLOT : 0;

	if (added && fits)
		fits = __builtin_popcount(all) <= TURN_COUNTERS && !probe_group(probe, all | spare);
	if (!fits) {
		for (int slot = 0; slot < SLOT_LIMIT; slot++)
			if (added >> slot & 1)
				parsed_event_clear(&events->at[slot]);
		return false;
	}
	group->slot = time_slot;
	group->members = all;
	return true;
}

static void add_group(const struct probe *probe, struct event_group group, const char *const *specs,
		      uint32_t corrections)
{
	struct events *events = probe->events;

	if (extend_group(probe, &group, specs, corrections))
		events->groups[events->group_count++] = group;
}

static bool has_specs(const struct events *events, uint32_t mask, const char *const *specs)
{
	for (; *specs; specs++)
		if (find_spec(events, mask, *specs) < 0)
			return false;
	return true;
}

static void add_metric(const struct probe *probe, const struct metric *metric, const char *text)
{
	struct events *events = probe->events;
	const char *specs[FORMULA_EVENTS + 1] = { 0 };
	struct formula formula;

	formula_parse(&formula, text);
	for (int i = 0; i < formula.event_count; i++)
		specs[i] = formula.events[i];
	if (has_specs(events, events_listed(events), specs))
		return;
	for (int i = 0; i < events->group_count; i++)
		if (has_specs(events, events->groups[i].members, specs))
			return;
	for (int i = 0; i < events->group_count; i++)
		if (events->groups[i].sets == metric->sets &&
		    extend_group(probe, &events->groups[i], specs, formula.corrections))
			return;
	add_group(probe, (struct event_group){ .sets = metric->sets }, specs, formula.corrections);
}

void probe_add_groups(const struct probe *probe)
{
	int last_priority = 0;

	if (!probe->events->kinds.pmus[0] || !add_member(probe, SPARE_SLOT, EVENT_CYCLES, true))
		return;
	const struct events *events = probe->events;
	const int instructions = events_find(events, EVENT_INSTRUCTIONS);
	const int misses = events_find(events, EVENT_MISSES);

	/* Whenever the counters are too few for IPC and misses at once, this group keeps MPKI. */
	if (instructions >= 0 && misses >= 0 && events->at[misses].hardware &&
	    events->at[instructions].hardware && events_find(events, EVENT_CYCLES) >= 0) {
		const char *const specs[] = { events->at[instructions].spec,
					      events->at[misses].spec, NULL };

		add_group(probe, (struct event_group){ .always = true }, specs, 0);
	}
	for (size_t i = 0; i < metric_table_size; i++)
		last_priority = MAX(last_priority, metric_table[i].priority);
	/* Few counters make many small groups, and the slots may run out. */
	for (int priority = 0; priority <= last_priority; priority++)
		for (const struct metric *metric = metric_table;
		     metric < metric_table + metric_table_size; metric++) {
			const struct metric_formula *formula =
				metric_formula_for(metric, probe->events->family);

			if (metric->priority == priority && formula && formula->families)
				add_metric(probe, metric, formula->text);
		}
}
