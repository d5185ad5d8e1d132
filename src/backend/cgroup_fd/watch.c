#include "backend/cgroup_fd/watch.h"

#include <sys/param.h>

#include "backend/balance.h"
#include "base/clock.h"

#define SWITCH_LAG_NS (20 * NS_PER_US)

struct watch *watch_new(uint64_t id, struct watch *parent, size_t percpu_count)
{
	struct watch *watch = xcalloc(1, sizeof(*watch) + percpu_count * sizeof(watch->percpus[0]));

	watch->id = id;
	watch->parent = parent;
	watch->percpu_count = percpu_count;
	return watch;
}

void watch_close_percpu(struct watch *watch, size_t percpu)
{
	cgroup_counter_close(&watch->percpus[percpu].clock);
	cgroup_counter_close(&watch->percpus[percpu].events);
}

void watch_free(struct watch *watch)
{
	for (size_t percpu = 0; percpu < watch->percpu_count; percpu++)
		watch_close_percpu(watch, percpu);
	free(watch);
}

void watch_stop_counting(struct watch *watch)
{
	for (size_t percpu = 0; watch->counting && percpu < watch->percpu_count; percpu++)
		cgroup_counter_close(&watch->percpus[percpu].events);
	watch->counting = false;
}

bool watch_stage(struct watch *watch, size_t percpu)
{
	struct watch_percpu *counters = &watch->percpus[percpu];
	struct counts *counts = &watch->staged.counts;
	struct cgroup_counter_values clock, events;

	if (!cgroup_counter_read(&counters->clock, &clock) ||
	    !cgroup_counter_read(&counters->events, &events))
		return false;
	/* Before Linux 6.2, a cgroup's time starts just ahead of its counters at each switch. */
	const uint64_t slack_ns = MIN((clock.counts[CGROUP_COUNTER_SWITCHES] + 1) * SWITCH_LAG_NS,
				      events.enabled_ns / 100);
	const bool counted =
		counters->events.size && events.running_ns + slack_ns >= events.enabled_ns;

	*counts = (struct counts){ .cpu_ns = clock.counts[CGROUP_COUNTER_CPU_NS],
				   .switches = clock.counts[CGROUP_COUNTER_SWITCHES] };
	counts->counted_ns = counted ? counts->cpu_ns : MIN(counts->cpu_ns, events.running_ns);
	memcpy(counts->events, events.counts, sizeof(events.counts));
	counts->missing = counts->counted_ns ? MISSING_EVENTS : 0;
	for (int i = 0; i < counters->events.size; i++)
		counts->missing &= ~(1ULL << counters->events.events[i]);
	watch->staged.partial = counts->counted_ns < counts->cpu_ns;
	return true;
}

static void subtotal_add(struct subtotal *sum, const struct subtotal *more)
{
	counts_add(&sum->counts, &more->counts);
	sum->partial |= more->partial;
}

void watch_commit(struct watch *watch)
{
	subtotal_add(&watch->total, &watch->staged);
}

struct counts watch_settle(struct watch *watch)
{
	const struct counts *total = &watch->total.counts, *children = &watch->children.counts;
	struct counts own = {
		.cpu_ns = balance_draw(&watch->cpu_balance, total->cpu_ns, children->cpu_ns),
		.switches =
			balance_draw(&watch->switch_balance, total->switches, children->switches),
	};

	if (!children->cpu_ns || !(watch->total.partial || watch->children.partial)) {
		own.counted_ns = MIN(own.cpu_ns, total->counted_ns);
		own.missing = total->missing;
		for (int i = 0; i < EVENT_LIMIT; i++)
			own.events[i] = balance_draw(&watch->event_balances[i], total->events[i],
						     children->events[i]);
	}
	if (watch->parent)
		subtotal_add(&watch->parent->children, &watch->total);
	watch->total = watch->children = (struct subtotal){ 0 };
	return own;
}
