#include "backend/live.h"

#include <event2/event.h>
#include <unistd.h>

#include "backend/cgroup/discovery.h"
#include "backend/cgroup/stat/budget_stats.h"
#include "backend/cgroup/stat/cgroup_stats.h"
#include "backend/cgroup/stat/pressure_budget.h"
#include "backend/cpu_times.h"
#include "backend/pmu/events.h"
#include "backend/proc/processes.h"
#include "backend/proc/tasks.h"
#include "backend/proc/threads.h"
#include "backend/profile/profiler.h"
#include "backend/target.h"
#include "backend/validate.h"
#include "sample/source/demand.h"

#define SYMBOLS_POLL_NS (2 * NS_PER_MS)

struct live {
	struct source source;
	struct target target;
	struct env *env;
	struct validator validator;
	struct cgroup_stats *stats;
	struct budget_stats *budget_stats;
	/* What is demanded, and what reads the details that only BPF would measure itself. */
	uint32_t details;
	uint64_t detail_root;
	struct pressure_budget *pressure_budget; /* or NULL */
	struct proc_threads proc_threads;
	struct idmap processes;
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
	struct sample held; /* measured, and waiting for its symbols if it has an env */
	uint32_t groups;    /* that are demanded */
};

static struct live *from_source(struct source *source)
{
	return container_of(source, struct live, source);
}

/* `own_ns` is this process's CPU time when the interval ended. */
static void measure_overheads(struct live *live, uint64_t own_ns, struct sample *sample)
{
	const struct backend_context *context = &live->target.context;

	sample->steal_ns =
		cpu_times_steal_since(context->topology->root, &context->cpus, &live->cpu_times);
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

static void read_profile(struct live *live, struct sample *sample)
{
	if (live->profiler) {
		profiler_read(live->profiler, sample);
		if (!(sample->details & DETAIL_THREADS))
			vec_each(stack, &sample->stacks)
				stack->pid = stack->tid = 0;
		sample->detail_root = live->profiled_root;
	}
	if (live->profile_changed) {
		if (live->profiler)
			profiler_close(live->profiler);
		live->profiler = NULL;
		live->profile_error.message[0] = '\0';
		live->profile_changed = false;
		live->profiled_root = live->wanted.detail_root;
		if (live->wanted.details & DETAIL_STACKS)
			live->profiler =
				profiler_open(&live->target.context, &live->wanted,
					      event_get_base(live->due), &live->profile_error);
	}
	if (live->profile_error.message[0])
		sample_warn(sample, "no_profile", "%s", live->profile_error.message);
}

/* Neither cgroup files nor /proc tell CPUs apart. */
static void read_task_details(struct live *live, struct sample *sample)
{
	const struct backend_context *context = &live->target.context;
	const bool bpf = live->target.backend_id == BACKEND_BPF;

	if (!bpf && !context->cpus_chosen) {
		if (!live->pressure_budget)
			live->pressure_budget = pressure_budget_new(context);
		pressure_budget_read(live->pressure_budget, live->details & DETAIL_BUDGET, sample);
		proc_threads_read(&live->proc_threads, context,
				  live->details & DETAIL_THREADS ? live->detail_root : 0, sample);
	}
	if ((sample->details & DETAIL_THREADS) && (!bpf || tasks_have_host_ids()))
		proc_processes_read(&live->processes, context, live->target.names, live->details,
				    sample);
	else
		proc_processes_clear(&live->processes);
}

static void read_counters(struct live *live, struct sample *sample)
{
	struct backend *backend = live->target.backend;

	if (!backend->ops->follows_tree)
		discovery_scan(live->target.context.discovery);
	const uint64_t own_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);

	backend->ops->read(backend, sample);
	measure_overheads(live, own_ns, sample);
	live->measured = true;
	sample->env = env_ref(live->env);
	sample->time_ns = clock_ns(CLOCK_REALTIME);
	detect_suspend(live, sample);
	read_task_details(live, sample);
	budget_stats_read(live->budget_stats, live->details & DETAIL_BUDGET, sample);
	cgroup_stats_read(live->stats, sample);
	if (live->profiler)
		sample->details |= DETAIL_STACKS;
	validate_sample(&live->validator, &live->target.context, sample);
	live->target.context.unread_events = live->validator.unread;
}

static void deliver_sample(struct live *live, struct sample *sample)
{
	discovery_collect(live->target.context.discovery, sample);
	target_warn(&live->target, live->groups, sample);
	live->sink->sample(live->sink, sample);
	sample_clear(sample);
}

static void answer_request(struct live *live)
{
	const bool waits = live->last && live->requests == 1 && live->profiler;
	const struct timeval poll = clock_timeval(SYMBOLS_POLL_NS);

	if (!live->held.env) {
		if (waits)
			profiler_stop(live->profiler);
		read_counters(live, &live->held);
	}
	if (waits && !profiler_done(live->profiler)) {
		event_add(live->due, &poll);
		return;
	}
	live->requests--;
	read_profile(live, &live->held);
	sample_normalize(&live->held);
	deliver_sample(live, &live->held);
}

static void on_due(evutil_socket_t fd, short what, void *context)
{
	struct live *live = context;

	(void)fd;
	(void)what;
	if (!live->introduced) {
		struct sample sample = { .env = env_ref(live->env),
					 .time_ns = clock_ns(CLOCK_REALTIME) };

		live->introduced = true;
		deliver_sample(live, &sample);
		/* Starting up is no part of the cost of running. */
		measure_overheads(live, clock_ns(CLOCK_PROCESS_CPUTIME_ID), &sample);
		detect_suspend(live, &sample);
		live->sink->ready(live->sink);
	} else if (live->requests) {
		answer_request(live);
	}
	if (live->requests && !live->held.env)
		event_active(live->due, 0, 0);
}

static void live_start(struct source *source, struct event_base *loop, struct sink *sink)
{
	struct live *live = from_source(source);
	struct backend *backend = live->target.backend;

	live->sink = sink;
	live->due = alloc_check(event_new(loop, -1, 0, on_due, live));
	if (backend->ops->start)
		backend->ops->start(backend, loop);
	event_active(live->due, 0, 0);
}

static void live_request(struct source *source)
{
	struct live *live = from_source(source);

	live->requests++;
	event_active(live->due, 0, 0);
}

static void live_demand(struct source *source, const struct demand *demand)
{
	struct live *live = from_source(source);
	struct backend *backend = live->target.backend;
	const uint64_t before_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);

	if (backend->ops->demand)
		backend->ops->demand(backend, demand);
	/* Loading a program for the first sample is starting up too. */
	if (!live->measured)
		live->own_ns += clock_ns(CLOCK_PROCESS_CPUTIME_ID) - before_ns;
	live->details = demand->details;
	live->detail_root = demand->detail_root;
	cgroup_stats_demand(live->stats, demand);
	struct demand stacks = *demand;

	stacks.details &= DETAIL_STACKS;
	if ((stacks.details || live->wanted.details) &&
	    !demand_same_details(&stacks, &live->wanted)) {
		demand_copy_details(&live->wanted, &stacks);
		live->profile_changed = true;
	}
	live->groups = demand->groups;
	live->last = demand->last;
}

static struct stat_reader *live_open_stats(struct source *source)
{
	const struct backend_context *context = &from_source(source)->target.context;

	return cgroup_stats_reader(cgroup_stats_new(context->mounted, context->hierarchy,
						    context->tree, context->topology->root));
}

static void live_free(struct source *source)
{
	struct live *live = from_source(source);

	if (live->profiler)
		profiler_close(live->profiler);
	pressure_budget_free(live->pressure_budget);
	proc_threads_clear(&live->proc_threads);
	proc_processes_clear(&live->processes);
	budget_stats_free(live->budget_stats);
	cgroup_stats_free(live->stats);
	if (live->due)
		event_free(live->due);
	sample_clear(&live->held);
	demand_clear(&live->wanted);
	vec_free(&live->cpu_times);
	env_unref(live->env);
	target_clear(&live->target);
	free(live);
}

static struct env *make_env(const struct target *target, const struct hierarchy *hierarchy,
			    bool with_events)
{
	struct env *env = env_new();

	topology_describe(target->topology, &target->context.cpus, env);
	if (with_events)
		events_describe(target->events, env);
	if (hierarchy) {
		env->hierarchy = xstrdup(hierarchy->name);
		env->mount = xstrdup(hierarchy->mount);
	}
	return env;
}

struct source *live_open(const struct live_options *options, struct error *error)
{
	static const struct source_ops ops = {
		.start = live_start,
		.request = live_request,
		.demand = live_demand,
		.open_stats = live_open_stats,
		.free = live_free,
	};
	struct live *live = xcalloc(1, sizeof(*live));
	const struct backend_context *context = &live->target.context;

	live->source = (struct source){ .ops = &ops, .kind = SOURCE_LIVE };
	if (target_prepare(&live->target, options, error) || target_open(&live->target, error)) {
		live_free(&live->source);
		return NULL;
	}
	live->env = make_env(&live->target, context->hierarchy, context->events);
	live->env->backend = xstrdup(backend_names[live->target.backend_id]);
	if (live->target.backend_id == BACKEND_BPF)
		live->env->added_numbers = NUMBER_COUNT - FIRST_ADDED_NUMBER;
	live->stats = cgroup_stats_new(context->mounted, context->hierarchy, context->tree,
				       context->topology->root);
	live->budget_stats = budget_stats_new(context->mounted, context->hierarchy, context->tree,
					      context->topology->root);
	cgroup_stats_yield_to(live->stats, live->target.backend);
	return &live->source;
}

static struct env *make_wanted_env(const struct target *target, struct error *error)
{
	const struct live_options *options = target->options;
	const bool counts = !target->no_counters.message[0] && options->backend != BACKEND_FILES;
	const struct hierarchy *hierarchy = NULL;

	if (options->hierarchy || !geteuid()) {
		hierarchy = target_hierarchy(target, options->backend, error);
		if (!hierarchy)
			return NULL;
	}
	struct env *wanted_env = make_env(target, hierarchy, counts);

	/* Without privilege it is not known which defaults the host has, so they are left out. */
	if (!counts && options->events) {
		const char *list = options->events + strspn(options->events, "+ \t\r\n");
		struct error ignored;
		struct events *named = events_parse(list, target->topology, &ignored);

		events_describe(named ?: target->events, wanted_env);
		events_free(named);
	}
	if (options->backend != BACKEND_AUTO)
		wanted_env->backend = xstrdup(backend_names[options->backend]);
	return wanted_env;
}

struct env *live_wanted_env(const struct live_options *options, struct error *error)
{
	struct target target;
	struct env *wanted_env = NULL;

	if (!target_prepare(&target, options, error))
		target.names = names_new(options->host_root, error);
	if (target.names)
		wanted_env = make_wanted_env(&target, error);
	target_clear(&target);
	return wanted_env;
}

char *live_cgroup_of(const struct live_options *options, uint32_t pid, struct error *error)
{
	struct target target;
	const struct hierarchy *hierarchy = NULL;

	if (!target_prepare(&target, options, error))
		hierarchy = target_hierarchy(
			&target, target.no_counters.message[0] ? BACKEND_FILES : options->backend,
			error);
	autofree char *path = hierarchy ? hierarchy_path_of(hierarchy, (pid_t)pid, error) : NULL;
	/* Under its mount, so that it selects the same tree again. */
	char *whole = path ? xasprintf("%s%s", hierarchy->mount, path) : NULL;

	target_clear(&target);
	return whole;
}
