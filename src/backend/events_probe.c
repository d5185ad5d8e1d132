/* Narrows the list of events to what this host can count, by trying one CPU of each type. */
#include <errno.h>

#include "backend/events_private.h"
#include "backend/group.h"

struct probe {
	struct events *events;
	group_trial *trial;
	struct error *error;
	/* An online CPU of each kind, or -1. */
	int cpus[CORE_KIND_LIMIT];
};

static bool choose_cpus(struct probe *probe, const cpu_list *cpus)
{
	const struct core_kinds *kinds = &probe->events->kinds;
	cpu_list online = { 0 };
	bool any = false;

	memset(probe->cpus, -1, sizeof(probe->cpus));
	topology_online_among(kinds->topology, cpus, &online);
	vec_each(cpu, &online) {
		const int kind = core_kinds_of(kinds, *cpu);

		if (kind >= 0 && probe->cpus[kind] < 0) {
			probe->cpus[kind] = (int)*cpu;
			any = true;
		}
	}
	vec_free(&online);
	return any;
}

static int try_group(const struct probe *probe, uint32_t mask, int kind)
{
	const int result = probe->trial(probe->events, mask, (uint32_t)probe->cpus[kind]);

	return result == -EBUSY ? 0 : result;
}

/* These say nothing about the event. */
static bool is_fatal(int result)
{
	return result == -EACCES || result == -EPERM || result == -EMFILE || result == -ENFILE ||
	       result == -ENOMEM || result == -ENOSYS;
}

static int try_event(const struct probe *probe, int index, int kind)
{
	struct encoding *encoding = &probe->events->at[index].on[kind];
	const bool generic =
		encoding->type == PERF_TYPE_HARDWARE || encoding->type == PERF_TYPE_HW_CACHE;
	int result = try_group(probe, 1U << index, kind);

	/* Older arm64 kernels take no PMU type in the config, and go by the CPU instead. */
	if (result == -ENOENT && generic && encoding->config[0] >> PERF_PMU_TYPE_SHIFT) {
		encoding->config[0] &= PERF_HW_EVENT_MASK;
		result = try_group(probe, 1U << index, kind);
	}
	/* Apple's PMU cannot count inside guests, and refuses to be asked to. */
	if (result == -EOPNOTSUPP) {
		encoding->exclude_guest = true;
		result = try_group(probe, 1U << index, kind);
	}
	return result;
}

static int refuse_event(const struct probe *probe, const struct selector *event)
{
	if (event->hardware && !probe->events->kinds.pmus[0])
		return error_set(probe->error,
				 "cannot count %s: this host has no hardware counters; leave out "
				 "-e, or use software events such as page-faults",
				 event->spec);
	return error_set(probe->error,
			 "cannot count %s: the CPUs to be counted do not have it; choose another "
			 "event from `perf list`",
			 event->spec);
}

/* An event that was asked for needs one kind of core that has it; a default needs them all. */
static int check_event(const struct probe *probe, int index, uint32_t *lacking)
{
	struct selector *event = &probe->events->at[index];
	bool somewhere = false;

	for (int kind = 0; kind < probe->events->kinds.count; kind++) {
		if (probe->cpus[kind] < 0 || !event->on[kind].present)
			continue;
		const int result = try_event(probe, index, kind);

		if (is_fatal(result))
			return group_explain(result, probe->error);
		event->on[kind].present = !result;
		somewhere |= !result;
		if (result && !event->asked)
			*lacking |= 1U << index;
	}
	return somewhere || !event->asked ? 0 : refuse_event(probe, event);
}

/* The bits of the two roles from `first`, where they are still defaults. */
static uint32_t default_pair(const struct events *events, enum role first)
{
	uint32_t mask = 0;

	for (int i = 0; i < 2; i++) {
		const int index = events_find(events, role_names[first + i]);

		if (index >= 0 && !events->at[index].asked)
			mask |= 1U << index;
	}
	return mask;
}

static const char *why_no_pmu(const struct events *events)
{
	if (events->kinds.pmus[0])
		return "no IPC: this host's PMU does not count cycles and instructions";
	if (topology_is_guest(events->kinds.topology))
		return "no IPC: this virtual machine is given no hardware counters (PMU)";
	return "no IPC: the kernel finds no hardware counters (PMU) on this host";
}

static void drop_defaults(struct events *events, uint32_t lacking)
{
	const uint32_t ipc = default_pair(events, ROLE_CYCLES);
	const uint32_t cache = default_pair(events, ROLE_REFERENCES);

	if (lacking & ipc) {
		events->no_pmu = why_no_pmu(events);
		events_remove(events, ipc | cache);
		if (events_find(events, "page-faults") < 0)
			events_insert_default(events, 0, "page-faults");
	} else if (lacking & cache) {
		events->no_cache_events = "no miss rates: this host's PMU has no cache events";
		events_remove(events, cache);
	}
}

static int try_everywhere(const struct probe *probe, uint32_t mask)
{
	int result = 0;

	for (int kind = 0; kind < probe->events->kinds.count && !result; kind++)
		if (probe->cpus[kind] >= 0)
			result = try_group(probe, mask, kind);
	return result;
}

/* How many of the events the kernel accepts as one group, leaving hardware ones off the end. */
static int count_fitting(const struct probe *probe)
{
	uint32_t mask = (1U << probe->events->count) - 1;
	int result = try_everywhere(probe, mask);

	for (int i = probe->events->count; result && !is_fatal(result) && i--;)
		if (probe->events->at[i].hardware)
			result = try_everywhere(probe, mask &= ~(1U << i));
	return result ? group_explain(result, probe->error) : __builtin_popcount(mask);
}

static bool any_asked(const struct events *events)
{
	for (int i = 0; i < events->count; i++)
		if (events->at[i].asked)
			return true;
	return false;
}

static int check_room(const struct probe *probe)
{
	struct events *events = probe->events;
	const int fitting = count_fitting(probe);

	if (fitting < 0 || fitting == events->count)
		return fitting < 0 ? -1 : 0;
	if (any_asked(events) || fitting <= ROLE_INSTRUCTIONS)
		return error_set(probe->error,
				 "%d events asked for, %d fit in this CPU's counters at once; list "
				 "fewer with -e",
				 events->count, fitting);
	events->no_cache_events = "no miss rates: this host's PMU has too few counters for them";
	events_remove(events, default_pair(events, ROLE_REFERENCES));
	return 0;
}

int events_probe_with(struct events *events, const cpu_list *cpus, group_trial *trial,
		      struct error *error)
{
	struct probe probe = { .events = events, .trial = trial, .error = error };
	uint32_t lacking = 0;

	if (!choose_cpus(&probe, cpus))
		return error_set(error,
				 "every CPU to be counted is offline; choose others with -C");
	for (int i = 0; i < events->count; i++)
		if (check_event(&probe, i, &lacking))
			return -1;
	drop_defaults(events, lacking);
	return check_room(&probe);
}

int events_probe(struct events *events, const cpu_list *cpus, struct error *error)
{
	return events_probe_with(events, cpus, group_try, error);
}
