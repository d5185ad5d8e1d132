/* Narrows the list of events to what this host can count, by trying one CPU of each type. */
#include <errno.h>

#include "backend/pmu/group.h"
#include "backend/pmu/probe.h"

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
	const int result = probe->ops->try_group(probe->events, mask, (uint32_t)probe->cpus[kind]);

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
	if ((result == -ENOENT || result == -EINVAL) && generic &&
	    encoding->config[0] >> PERF_PMU_TYPE_SHIFT) {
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

int probe_event(const struct probe *probe, int slot)
{
	struct parsed_event *event = &probe->events->at[slot];
	int kinds = 0;

	for (int kind = 0; kind < probe->events->kinds.count; kind++) {
		if (probe->cpus[kind] < 0 || !event->on[kind].present)
			continue;
		const int result = try_event(probe, slot, kind);

		if (is_fatal(result))
			return result;
		event->on[kind].present = !result;
		kinds += !result;
	}
	return kinds;
}

/* An event that was asked for needs one kind of core that has it; a default needs them all. */
static int check_events(const struct probe *probe, uint32_t *lacking)
{
	int wanted = 0;

	for (int kind = 0; kind < probe->events->kinds.count; kind++)
		wanted += probe->cpus[kind] >= 0;
	*lacking = 0;
	for (int i = 0; i < probe->events->count; i++) {
		const struct parsed_event *event = &probe->events->at[i];
		const int kinds = probe_event(probe, i);

		if (kinds < 0)
			return group_explain(kinds, probe->error);
		if (event->asked && !kinds && event->hardware && !probe->events->kinds.pmus[0])
			return error_set(
				probe->error,
				"cannot count %s: this host has no hardware counters; leave out "
				"-e, or use software events such as page-faults",
				event->spec);
		if (event->asked && !kinds)
			return error_set(
				probe->error,
				"cannot count %s: the CPUs to be counted do not have it; choose another "
				"event from `perf list`",
				event->spec);
		if (!event->asked && kinds < wanted)
			*lacking |= 1U << i;
	}
	return 0;
}

/* Its bit, if the event of that name is still a default. */
static uint32_t default_bit(const struct events *events, const char *name)
{
	const int index = events_find(events, name);

	return index >= 0 && !events->at[index].asked ? 1U << index : 0;
}

/* A hypervisor may filter the family's event out, and firmware may not have enabled it. */
static bool shared_cache_fails(const struct probe *probe, uint32_t lacking)
{
	const struct events *events = probe->events;
	const uint32_t misses = default_bit(events, EVENT_MISSES);

	if (!misses || !strcmp(events->at[__builtin_ctz(misses)].spec, EVENT_MISSES))
		return false;
	return lacking & (misses | default_bit(events, EVENT_REFERENCES)) ||
	       !probe->ops->counts_misses(events, __builtin_ctz(misses));
}

static const char *why_no_pmu(const struct events *events)
{
	if (events->kinds.pmus[0])
		return "no IPC: this host's PMU does not count cycles and instructions";
	if (events->kinds.topology->info.guest)
		return "no IPC: this virtual machine is given no hardware counters (PMU)";
	return "no IPC: the kernel finds no hardware counters (PMU) on this host";
}

static void count_faults_instead(struct events *events, const char *why)
{
	uint32_t defaults = 0;

	for (const char *const *name = default_events; *name; name++)
		defaults |= default_bit(events, *name);
	events->no_pmu = why;
	events_remove(events, defaults);
	if (events_find(events, "page-faults") < 0)
		events_insert_default(events, 0, "page-faults", "page-faults");
}

int probe_group(const struct probe *probe, uint32_t mask)
{
	int result = 0;

	for (int kind = 0; kind < probe->events->kinds.count && !result; kind++)
		if (probe->cpus[kind] >= 0)
			result = try_group(probe, mask, kind);
	return result;
}

/* The references go first. After that, the default events take turns. */
static int check_room(const struct probe *probe)
{
	struct events *events = probe->events;
	const uint32_t references = default_bit(events, EVENT_REFERENCES);
	const uint32_t kept = events_listed(events) & ~references;
	uint32_t mask = events_listed(events);
	int result = probe_group(probe, mask);

	/* Hardware events are left off the end until the kernel accepts the rest as one group. */
	for (int i = events->count - 1; i >= 0 && result && !is_fatal(result); i--) {
		if (!events->at[i].hardware)
			continue;
		mask &= ~(1U << i);
		result = probe_group(probe, mask);
	}
	if (result)
		return group_explain(result, probe->error);
	const int fitting = __builtin_popcount(mask);

	if (fitting == events->count)
		return 0;
	const bool enough = references && !probe_group(probe, kept);

	for (int i = 0; !enough && i < events->count; i++)
		if (events->at[i].asked && events->at[i].hardware)
			return error_set(
				probe->error,
				"%d events asked for, %d fit in this CPU's counters at once; list "
				"fewer with -e",
				events->count, fitting);
	if (!enough && probe_group(probe, kept & ~default_bit(events, EVENT_MISSES))) {
		count_faults_instead(events, "no IPC: this host's PMU has fewer than two counters");
		return 0;
	}
	events_remove(events, references);
	if (references)
		events->no_cache_events =
			"no MISS%: this host's PMU has too few counters for the cache's references";
	if (!enough)
		events->apart = default_bit(events, EVENT_MISSES);
	return 0;
}

int events_probe_with(struct events *events, const cpu_list *cpus, const struct probe_ops *ops,
		      bool with_groups, struct error *error)
{
	struct probe probe = { .events = events, .ops = ops, .error = error };
	uint32_t lacking;

	if (!choose_cpus(&probe, cpus))
		return error_set(error,
				 "every CPU to be counted is offline; choose others with -C");
	if (check_events(&probe, &lacking))
		return -1;
	if (shared_cache_fails(&probe, lacking)) {
		events_use_generic_cache(events);
		if (check_events(&probe, &lacking))
			return -1;
	}
	const uint32_t ipc =
		default_bit(events, EVENT_CYCLES) | default_bit(events, EVENT_INSTRUCTIONS);
	const uint32_t cache =
		default_bit(events, EVENT_REFERENCES) | default_bit(events, EVENT_MISSES);

	if (lacking & ipc) {
		count_faults_instead(events, why_no_pmu(events));
	} else if (lacking & cache) {
		events->no_cache_events = "no miss rates: this host's PMU has no cache events";
		events_remove(events, cache);
	}
	if (check_room(&probe))
		return -1;
	if (with_groups)
		probe_add_groups(&probe);
	return 0;
}

static const struct probe_ops kernel_ops = { group_try, group_counts_misses };

int events_probe(struct events *events, const cpu_list *cpus, struct error *error)
{
	return events_probe_with(events, cpus, &kernel_ops, false, error);
}

int events_probe_groups(struct events *events, const cpu_list *cpus, struct error *error)
{
	return events_probe_with(events, cpus, &kernel_ops, true, error);
}
