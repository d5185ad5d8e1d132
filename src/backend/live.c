#include "backend/live.h"

#include <event2/event.h>
#include <unistd.h>

#include "backend/cgroup/discovery.h"
#include "backend/cgroup/stat/cgroup_stats.h"
#include "backend/pmu/events.h"
#include "backend/profile/profiler.h"
#include "backend/target.h"
#include "backend/validate.h"
#include "base/clock.h"
#include "sample/demand.h"

#define SYMBOLS_POLL_NS (2 * NS_PER_MS)

struct live {
	struct source source;
	struct rig rig;
	struct setup *setup;
	struct vet vet;
	struct gauges *gauges;
	struct sink *sink;
	struct event *due;
	bool introduced, measured;
	uint32_t requests;
	/* At the last sample: */
	cpu_time_list cpu_times;
	uint64_t own_ns;
	int64_t suspended_ns; /* CLOCK_BOOTTIME less CLOCK_MONOTONIC, at most */
	/* The profile: what is wanted, and what has run since the last sample. */
	struct demand wanted;
	bool profile_changed;
	struct profiler *profiler;
	uint64_t profiled_root;
	struct error profile_error;
	bool last;
	struct sample held; /* measured, and waiting for its symbols if it has a setup */
};

static struct live *from_source(struct source *source)
{
	return container_of(source, struct live, source);
}

/* `own_ns` is this process's CPU time when the interval ended. */
static void measure_overheads(struct live *live, uint64_t own_ns, struct sample *sample)
{
	const struct meter_context *context = &live->rig.context;

	sample->steal_ns =
		topology_steal_since(context->topology, &context->cpus, &live->cpu_times);
	sample->cost_ns += own_ns - live->own_ns;
	live->own_ns = own_ns;
}

/* Too small by the time between the two readings, never too great. */
static int64_t subtract_clocks(clockid_t first, clockid_t second)
{
	const uint64_t first_ns = clock_ns(first);

	return (int64_t)(first_ns - clock_ns(second));
}

/* Only CLOCK_BOOTTIME runs during a suspend. Comparing bounds needs no tolerance for preemption. */
static void detect_suspend(struct live *live, struct sample *sample)
{
	sample->gap |= subtract_clocks(CLOCK_BOOTTIME, CLOCK_MONOTONIC) > live->suspended_ns;
	live->suspended_ns = -subtract_clocks(CLOCK_MONOTONIC, CLOCK_BOOTTIME);
}

static void restart_profiler(struct live *live)
{
	if (live->profiler)
		profiler_close(live->profiler);
	live->profiler = NULL;
	live->profile_error.message[0] = '\0';
	live->profile_changed = false;
	live->profiled_root = live->wanted.detail_root;
	if (live->wanted.details & DETAIL_STACKS)
		live->profiler = profiler_open(&live->rig.context, &live->wanted,
					       event_get_base(live->due), &live->profile_error);
}

static void read_profile(struct live *live, struct sample *sample)
{
	if (live->profiler) {
		profiler_read(live->profiler, sample);
		sample->details |= DETAIL_STACKS;
		sample->detail_root = live->profiled_root;
	}
	if (live->profile_changed)
		restart_profiler(live);
	if (live->profile_error.message[0])
		sample_warn(sample, "no_profile", "%s", live->profile_error.message);
}

static void measure(struct live *live, struct sample *sample)
{
	struct meter *meter = live->rig.meter;

	if (!meter->ops->follows_tree)
		discovery_scan(live->rig.context.discovery);
	const uint64_t own_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);

	meter->ops->read(meter, sample);
	measure_overheads(live, own_ns, sample);
	live->measured = true;
	sample->setup = setup_ref(live->setup);
	sample->time_ns = clock_ns(CLOCK_REALTIME);
	detect_suspend(live, sample);
	gauges_read(live->gauges, sample);
	vet_sample(&live->vet, &live->rig.context, sample);
	live->rig.context.unread_events = live->vet.unread;
}

static void deliver(struct live *live, struct sample *sample)
{
	discovery_collect(live->rig.context.discovery, sample);
	rig_warn(&live->rig, sample);
	live->sink->sample(live->sink, sample);
	sample_clear(sample);
}

static void introduce(struct live *live)
{
	struct sample sample = { .setup = setup_ref(live->setup),
				 .time_ns = clock_ns(CLOCK_REALTIME) };

	live->introduced = true;
	deliver(live, &sample);
	/* Starting up is no part of the cost of running. */
	measure_overheads(live, clock_ns(CLOCK_PROCESS_CPUTIME_ID), &sample);
	detect_suspend(live, &sample);
	live->sink->ready(live->sink);
}

static void answer_request(struct live *live)
{
	const bool waits = live->last && live->requests == 1 && live->profiler;
	const struct timeval poll = clock_timeval(SYMBOLS_POLL_NS);

	if (!live->held.setup) {
		if (waits)
			profiler_stop(live->profiler);
		measure(live, &live->held);
	}
	if (waits && !profiler_done(live->profiler)) {
		event_add(live->due, &poll);
		return;
	}
	live->requests--;
	read_profile(live, &live->held);
	sample_normalize(&live->held);
	deliver(live, &live->held);
}

static void on_due(evutil_socket_t fd, short what, void *context)
{
	struct live *live = context;

	(void)fd;
	(void)what;
	if (!live->introduced)
		introduce(live);
	else if (live->requests)
		answer_request(live);
	if (live->requests && !live->held.setup)
		event_active(live->due, 0, 0);
}

static void live_start(struct source *source, struct event_base *loop, struct sink *sink)
{
	struct live *live = from_source(source);
	struct meter *meter = live->rig.meter;

	live->sink = sink;
	live->due = alloc_check(event_new(loop, -1, 0, on_due, live));
	if (meter->ops->start)
		meter->ops->start(meter, loop);
	event_active(live->due, 0, 0);
}

static void live_request(struct source *source)
{
	struct live *live = from_source(source);

	live->requests++;
	event_active(live->due, 0, 0);
}

static void want_profile(struct live *live, const struct demand *demand)
{
	struct demand stacks = *demand;

	stacks.details &= DETAIL_STACKS;
	if ((!stacks.details && !live->wanted.details) ||
	    demand_same_details(&stacks, &live->wanted))
		return;
	demand_copy_details(&live->wanted, &stacks);
	live->profile_changed = true;
}

static void live_demand(struct source *source, const struct demand *demand)
{
	struct live *live = from_source(source);
	struct meter *meter = live->rig.meter;
	const uint64_t before_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);

	if (meter->ops->demand)
		meter->ops->demand(meter, demand);
	/* Loading a program for the first sample is starting up too. */
	if (!live->measured)
		live->own_ns += clock_ns(CLOCK_PROCESS_CPUTIME_ID) - before_ns;
	gauges_demand(live->gauges, demand);
	want_profile(live, demand);
	live->last = demand->last;
}

static struct gauge_reader *live_open_gauges(struct source *source)
{
	const struct meter_context *context = &from_source(source)->rig.context;

	return gauges_reader(gauges_new(context->mounted, context->hierarchy, context->tree,
					topology_root(context->topology)));
}

static void live_free(struct source *source)
{
	struct live *live = from_source(source);

	if (live->profiler)
		profiler_close(live->profiler);
	if (live->gauges)
		gauges_free(live->gauges);
	if (live->due)
		event_free(live->due);
	sample_clear(&live->held);
	demand_clear(&live->wanted);
	vec_free(&live->cpu_times);
	setup_unref(live->setup);
	rig_clear(&live->rig);
	free(live);
}

static struct setup *describe(const struct rig *rig, const struct hierarchy *hierarchy,
			      bool with_events)
{
	struct setup *setup = setup_new();

	topology_describe(rig->topology, &rig->context.cpus, setup);
	if (with_events)
		events_describe(rig->events, setup);
	if (hierarchy) {
		setup->hierarchy = xstrdup(hierarchy->name);
		setup->mount = xstrdup(hierarchy->mount);
	}
	return setup;
}

struct source *live_open(const struct live_options *options, struct error *error)
{
	static const struct source_ops ops = {
		.start = live_start,
		.request = live_request,
		.demand = live_demand,
		.open_gauges = live_open_gauges,
		.free = live_free,
	};
	struct live *live = xcalloc(1, sizeof(*live));
	const struct meter_context *context = &live->rig.context;

	live->source = (struct source){ .ops = &ops, .kind = SOURCE_LIVE };
	if (rig_prepare(&live->rig, options, error) || rig_open(&live->rig, error)) {
		live_free(&live->source);
		return NULL;
	}
	live->setup = describe(&live->rig, context->hierarchy, context->events);
	live->setup->backend = xstrdup(backend_names[live->rig.backend]);
	live->gauges = gauges_new(context->mounted, context->hierarchy, context->tree,
				  topology_root(context->topology));
	gauges_yield_to(live->gauges, live->rig.meter);
	return &live->source;
}

/* Without privilege it is not known which defaults the host has, so they are left out. */
static void wish_named_events(const struct rig *rig, struct setup *wish)
{
	const char *list = rig->options->events;
	struct error ignored;
	struct events *named =
		events_parse(list + strspn(list, "+ \t\r\n"), rig->topology, &ignored);

	events_describe(named ?: rig->events, wish);
	events_free(named);
}

static int check_host_root(const struct live_options *options, struct error *error)
{
	struct names *names = names_new(options->host_root, error);
	const int result = names ? 0 : -1;

	names_free(names);
	return result;
}

static struct setup *make_wish(const struct rig *rig, struct error *error)
{
	const struct live_options *options = rig->options;
	const bool counts = !rig->no_counters.message[0] && options->backend != BACKEND_FILES;
	const struct hierarchy *hierarchy = NULL;

	if (options->hierarchy || !geteuid()) {
		hierarchy = rig_hierarchy(rig, options->backend, error);
		if (!hierarchy)
			return NULL;
	}
	struct setup *wish = describe(rig, hierarchy, counts);

	if (!counts && options->events)
		wish_named_events(rig, wish);
	if (options->backend != BACKEND_AUTO)
		wish->backend = xstrdup(backend_names[options->backend]);
	return wish;
}

struct setup *live_wish(const struct live_options *options, struct error *error)
{
	struct rig rig;
	struct setup *wish = rig_prepare(&rig, options, error) || check_host_root(options, error)
				     ? NULL
				     : make_wish(&rig, error);

	rig_clear(&rig);
	return wish;
}

char *live_cgroup_of(const struct live_options *options, uint32_t pid, struct error *error)
{
	struct rig rig;
	const struct hierarchy *hierarchy = NULL;

	if (!rig_prepare(&rig, options, error))
		hierarchy = rig_hierarchy(
			&rig, rig.no_counters.message[0] ? BACKEND_FILES : options->backend, error);
	autofree char *path = hierarchy ? hierarchy_path_of(hierarchy, (pid_t)pid, error) : NULL;
	/* Under its mount, so that it selects the same tree again. */
	char *whole = path ? xasprintf("%s%s", hierarchy->mount, path) : NULL;

	rig_clear(&rig);
	return whole;
}
