/* What cgperf's hardware counters cost on one CPU: the time of a read, and the room left to others.
 */
#include <sched.h>
#include <sys/param.h>
#include <unistd.h>

#include "backend/pmu/turns.h"
#include "backend/target.h"
#include "base/clock.h"
#include "cli/doctor/doctor.h"

/* No core has a fixed counter for it, so it takes one that any event could use. */
#define PROGRAMMABLE_EVENT "branch-misses"
/* Reading it is the same system call, with no counter behind it. */
#define SOFTWARE_EVENT "page-faults"

enum {
	BATCHES = 16,
	READS_PER_BATCH = 32,
	MOST_COUNTERS = 64
};

/* NULL if the CPUs lack it. */
static struct events *find_event(const struct target *target, const char *spec)
{
	struct error ignored;
	struct events *events = events_parse(spec, target->topology, &ignored);

	if (events && !events_probe(events, &target->context.cpus, &ignored))
		return events;
	events_free(events);
	return NULL;
}

/* Of the quickest batch, which nothing interrupted. Negative if the leader cannot be read. */
static double time_read(const struct group *group)
{
	const int fd = group_fd(group, group_leader(group));
	uint64_t least = UINT64_MAX, count;

	for (int batch = 0; batch < BATCHES; batch++) {
		const uint64_t began = clock_ns(CLOCK_MONOTONIC);

		for (int i = 0; i < READS_PER_BATCH; i++)
			if (read(fd, &count, sizeof(count)) <= 0)
				return -1;
		const uint64_t spent = clock_ns(CLOCK_MONOTONIC) - began;

		least = MIN(least, spent);
	}
	return (double)least / READS_PER_BATCH;
}

static void show_room(struct findings *findings, const struct target *target, uint32_t cpu)
{
	struct events *events = find_event(target, PROGRAMMABLE_EVENT);

	if (!events) {
		findings_add(findings, "counters left", ANSWER_UNCHECKED,
			     "this PMU lacks " PROGRAMMABLE_EVENT ", with which they are tried");
		return;
	}
	struct group *taken[MOST_COUNTERS];
	int left = 0;

	while (left < MOST_COUNTERS &&
	       !group_open(events, events_listed(events), cpu, &taken[left]))
		left++;
	for (int i = 0; i < left; i++)
		group_close(taken[i]);
	findings_add(
		findings, "counters left", ANSWER_FACT, "%d on CPU %u, for perf and for guests%s",
		left, cpu,
		left < 2 ? ". A ratio takes two, and a guest's counters stand still when there is "
			   "no room. Fewer events in -e leave more"
			 : "");
	events_free(events);
}

static void try_counters(struct findings *findings, const struct target *target, uint32_t cpu)
{
	struct turns turns = { 0 };

	/* Why there are none is said under Events. */
	if (turns_open(&turns, &(struct turn_demand){ .events = target->events }, cpu))
		return;
	const struct group *held = turns_current(&turns)->group;

	if (group_mask(held) & events_hardware(target->events)) {
		findings_section(findings, "Counters");
		const int reads =
			__builtin_popcount(group_mask(held) & events_hardware(target->events));
		struct events *events = find_event(target, SOFTWARE_EVENT);
		struct group *software = NULL;
		const double call_ns =
			events && !group_open(events, events_listed(events), cpu, &software)
				? time_read(software)
				: -1;
		const double whole_ns = time_read(held), read_ns = MAX(whole_ns - call_ns, 0);

		if (call_ns < 0 || whole_ns < 0)
			findings_add(findings, "price of a read", ANSWER_UNCHECKED,
				     "the counters gave no reading");
		else
			findings_add(findings, "price of a read", ANSWER_FACT,
				     "%.0f ns, so %.0f ns for the %d of a switch between cgroups",
				     read_ns, reads * read_ns, reads);
		group_close(software);
		events_free(events);
		show_room(findings, target, cpu);
	}
	turns_close(&turns);
}

void doctor_counters(struct findings *findings, const struct live_options *options)
{
	cpu_set_t allowed[CPU_LIMIT / CPU_SETSIZE];
	struct target target;
	struct error ignored;

	if (options->backend == BACKEND_FILES || sched_getaffinity(0, sizeof(allowed), allowed))
		return;
	/* From another CPU, a read would be an interrupt as well. */
	if (!target_prepare(&target, options, &ignored) && !target.no_counters.message[0] &&
	    trial_pin(&options->cpus))
		try_counters(findings, &target, (uint32_t)sched_getcpu());
	target_clear(&target);
	sched_setaffinity(0, sizeof(allowed), allowed);
}
