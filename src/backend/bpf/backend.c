/* The BPF backend: one counter group on each CPU, split among cgroups at context switch. */
#include <errno.h>
#include <event2/event.h>
#include <inttypes.h>
#include <sys/param.h>

#include "backend/bpf/budget/program.h"
#include "backend/bpf/budget/trim.h"
#include "backend/bpf/percpu.h"
#include "backend/cgroup/discovery.h"
#include "backend/pmu/plausible.h"
#include "base/clock.h"

#define SHORTEST_TURN_NS (20 * NS_PER_MS)
#define LONGEST_TURN_NS (250 * NS_PER_MS)

enum {
	ROUNDS_PER_INTERVAL = 3
};

struct bpf_backend {
	struct backend backend;
	const struct backend_context *context;
	struct programs *programs;
	struct budget_program *budget; /* while budgets or waits are wanted */
	struct event *wake, *turn_timer;
	uint64_t last_interval_ns;
	struct percpu_context shared;
	VEC(struct percpu) percpus;
	struct sample pending; /* the interval so far */
	uint32_t next_details;
	uint64_t next_root;
	bool all_holders, next_all_holders; /* waits were demanded for themselves */
	struct error waits_error;	    /* empty unless waits are wanted and cannot be had */
	uint64_t began_ns, lost_ring_events;
};

static struct bpf_backend *from_backend(struct backend *backend)
{
	return container_of(backend, struct bpf_backend, backend);
}

static void on_ring_event(void *context, const struct ring_event *ring_event, const char *name)
{
	struct bpf_backend *self = context;
	volatile const struct accounts_cpu *cpus = programs_accounts(self->programs)->cpus;

	if (ring_event->kind == RING_EVENT_PUT) {
		discovery_put(self->context->discovery, ring_event->id, ring_event->other, name);
		return;
	}
	if (ring_event->kind == RING_EVENT_REMOVE) {
		discovery_remove(self->context->discovery, ring_event->id);
		return;
	}
	if (ring_event->kind == RING_EVENT_THREADS) {
		if (self->budget && ring_event->id)
			budget_program_follow_move(self->budget, (uint32_t)ring_event->id,
						   &self->pending);
		else if (self->budget)
			budget_program_take_events(self->budget, &self->pending);
		return;
	}
	vec_each(percpu, &self->percpus) {
		const bool stale = cpus[percpu->cpu].pid == ring_event->other &&
				   cpus[percpu->cpu].owner != ring_event->id;

		if (ring_event->kind == RING_EVENT_MOVE ? stale : percpu->cpu == ring_event->id)
			percpu_flush(percpu, &self->shared);
	}
}

static void take_ring_events(struct bpf_backend *self)
{
	const uint64_t lost = programs_take_ring_events(self->programs);

	self->pending.lost_changes += lost - self->lost_ring_events;
	self->lost_ring_events = lost;
}

/* Keeps a long interval's memory to the cgroups that ran, however many pages it takes. */
static void merge_if_grown(struct bpf_backend *self, size_t bytes)
{
	if (sample_bytes(&self->pending) != bytes)
		sample_normalize(&self->pending);
}

static void bpf_catch_up(struct backend *backend)
{
	struct bpf_backend *self = from_backend(backend);
	const size_t before = sample_bytes(&self->pending);

	take_ring_events(self);
	merge_if_grown(self, before);
}

static size_t most_turns(const struct bpf_backend *self)
{
	size_t most = 0;

	vec_each(percpu, &self->percpus)
		most = MAX(most, percpu->turns.list.len);
	return most;
}

/* A turn's length is random, so that no group falls in step with a periodic job. */
static void schedule_turn(struct bpf_backend *self)
{
	const size_t turns = most_turns(self);

	if (turns < 2 || !self->turn_timer || evtimer_pending(self->turn_timer, NULL))
		return;
	const uint64_t share_ns = self->last_interval_ns / ROUNDS_PER_INTERVAL / turns;
	const uint64_t mean_ns = MIN(MAX(share_ns, SHORTEST_TURN_NS), LONGEST_TURN_NS);
	const struct timeval wait = clock_timeval(mean_ns / 2 + (uint64_t)random() % mean_ns);

	evtimer_add(self->turn_timer, &wait);
}

static void on_turn(evutil_socket_t fd, short what, void *context)
{
	struct bpf_backend *self = context;
	const size_t before = sample_bytes(&self->pending);

	(void)fd;
	(void)what;
	vec_each(percpu, &self->percpus)
		percpu_take_turn(percpu, &self->shared);
	merge_if_grown(self, before);
	schedule_turn(self);
}

static void change_turns(struct bpf_backend *self, uint32_t groups)
{
	struct turn_demand *demand = &self->shared.demand;

	if (groups == demand->groups && self->context->unread_events == demand->unread)
		return;
	demand->groups = groups;
	demand->unread = self->context->unread_events;
	vec_each(percpu, &self->percpus)
		percpu_reopen(percpu, &self->shared);
	/* Whoever asked for more is about to take a short sample. */
	self->last_interval_ns = 0;
	schedule_turn(self);
}

static void begin_interval(struct bpf_backend *self)
{
	self->pending =
		(struct sample){ .details = self->next_details, .detail_root = self->next_root };
	self->all_holders = self->next_all_holders;
	idmap_free(&self->shared.totals.names, free);
	self->shared.totals = (struct hook_totals){ 0 };
	self->began_ns = clock_ns(CLOCK_MONOTONIC);
	vec_each(percpu, &self->percpus)
		percpu_begin(percpu);
}

static bool took_part(const struct percpu *percpu)
{
	return percpu->online || percpu->cpu_ns;
}

/* Each CPU's interval runs between its own flushes. Their mean keeps CPUs x interval exact. */
static void measure_interval(const struct bpf_backend *self, struct sample *sample)
{
	uint64_t steady = 0, steady_ns = 0;

	sample->absent = events_listed(self->context->events);
	vec_each(percpu, &self->percpus) {
		sample->cpu_count += took_part(percpu);
		sample->absent &= ~(uint64_t)percpu->counted;
		steady += percpu->steady;
		steady_ns += percpu->steady ? percpu->cpu_ns : 0;
	}
	sample->interval_ns =
		steady ? steady_ns / steady : clock_ns(CLOCK_MONOTONIC) - self->began_ns;
	/* A CPU that came or went was idle for the rest, as is one that went and came back. */
	vec_each(percpu, &self->percpus)
		if (took_part(percpu) && !percpu->steady && percpu->cpu_ns < sample->interval_ns)
			sample->idle.cpu_ns += sample->interval_ns - percpu->cpu_ns;
}

static void warn_of_counters(const struct bpf_backend *self, struct sample *sample)
{
	uint32_t reduced = 0, taken = 0, replugged = 0, implausible = 0, false_cpu = 0;
	struct error error;

	vec_each(percpu, &self->percpus) {
		const bool contended = percpu->steady && (events_hardware(self->context->events) &
							  events_listed(self->context->events));

		reduced += percpu->reduced;
		if (percpu->implausible && !implausible++)
			false_cpu = percpu->cpu;
		taken += percpu->interrupted && contended;
		replugged += percpu->interrupted && !contended;
		if (percpu->online && percpu->failure && percpu->failure != -EBUSY &&
		    group_explain(percpu->failure, &error))
			sample_warn(sample, "counters_failed", "CPU %u: %s", percpu->cpu,
				    error.message);
	}
	if (implausible)
		counts_warn_false(sample, implausible, false_cpu);
	if (taken)
		sample_warn(
			sample, "counters_taken",
			"counters were off on %u of %u CPUs (in use elsewhere, or hotplug); retrying",
			taken, sample->cpu_count);
	if (reduced)
		sample_warn(
			sample, "counters_reduced",
			"fewer events at once on %u of %u CPUs: other counters are in use; retrying",
			reduced, sample->cpu_count);
	if (most_turns(self) > 1)
		sample_warn(sample, "event_turns",
			    "events take turns on the counters, so each covers part of the time");
	if (replugged)
		sample_warn(sample, "cpu_hotplug",
			    "%u of %u CPUs went offline or came online, and lack some counts",
			    replugged, sample->cpu_count);
}

static void choose_switch_hook(struct bpf_backend *self, uint16_t hook)
{
	self->shared.switch_hook = hook;
	vec_each(percpu, &self->percpus)
		percpu_flush(percpu, &self->shared);
}

/* Loads or unloads the program that measures budgets and waits. */
static void follow_threads(struct bpf_backend *self, bool follow)
{
	if (follow && !self->budget && !self->waits_error.message[0]) {
		self->budget = budget_program_load(self->programs, self->context->tree,
						   &self->waits_error);
		if (!self->budget)
			return;
		choose_switch_hook(self, BUDGET_SWITCH_HOOK);
		programs_hook_switch(self->programs, false);
	} else if (!follow && self->budget && !programs_hook_switch(self->programs, true)) {
		choose_switch_hook(self, 0);
		budget_program_free(self->budget);
		self->budget = NULL;
	}
}

static void drop_unmeasured_details(struct bpf_backend *self)
{
	if (self->budget)
		return;
	self->next_details &= ~(DETAIL_WAITS | DETAIL_BUDGET);
	self->pending.details &= ~(DETAIL_WAITS | DETAIL_BUDGET);
}

static void make_room_for_threads(struct bpf_backend *self)
{
	follow_threads(self, false);
	follow_threads(self, true);
	drop_unmeasured_details(self);
	sample_warn(&self->pending, "budget_incomplete",
		    "budgets and waits lack a moment in which room was made for more threads");
}

static void bpf_read(struct backend *backend, struct sample *sample)
{
	struct bpf_backend *self = from_backend(backend);

	take_ring_events(self);
	/* Before the flush, so that the next interval gets no wait from before its start. */
	if (self->budget)
		budget_program_read(self->budget, &self->pending);
	self->shared.watched = self->next_details & DETAIL_THREADS ? self->next_root : 0;
	vec_each(percpu, &self->percpus)
		percpu_refresh(percpu, &self->shared);
	vec_each(percpu, &self->percpus)
		percpu_repair(percpu, &self->shared);
	change_turns(self, self->shared.demand.groups);
	/* Every cgroup that was charged was announced before that. */
	take_ring_events(self);
	if (self->pending.lost_changes)
		discovery_scan(self->context->discovery);
	*sample = self->pending;
	measure_interval(self, sample);
	sample_keep_details(sample, sample->details);
	if (sample->details & DETAIL_BUDGET)
		trim_budget_lists(sample, self->all_holders);
	self->last_interval_ns = sample->interval_ns;
	schedule_turn(self);
	warn_of_counters(self, sample);
	sample->cost_ns += programs_take_cost(self->programs);
	if (self->shared.totals.skipped)
		sample_warn(
			sample, "cost_limited",
			"counters are read part of the time, to cost under %g%% of a CPU; see --max-cost",
			self->context->max_cost_ppm / 1e4);
	if (self->shared.totals.overflows)
		sample_warn(
			sample, "table_full",
			"too many cgroups ran while cgperf was held up; the excess is unattributed, or lacks its waits");
	if (self->shared.totals.unsplit)
		sample_warn(
			sample, "unseen_switches",
			"the kernel hid some switches; the counts around them are unattributed");
	if (self->waits_error.message[0])
		sample_warn(sample, "no_waits", "%s", self->waits_error.message);
	begin_interval(self);
	if (self->budget && budget_program_is_crowded(self->budget))
		make_room_for_threads(self);
}

static void bpf_demand(struct backend *backend, const struct demand *demand)
{
	struct bpf_backend *self = from_backend(backend);

	self->next_details = demand->details & (DETAIL_CPUS | DETAIL_THREADS | DETAIL_WAITS);
	self->next_all_holders = demand->details & DETAIL_WAITS;
	/* A thread's time is not that of some CPUs. */
	if (demand->details & DETAIL_BUDGET && !self->context->cpus_chosen)
		self->next_details |= DETAIL_BUDGET | DETAIL_WAITS;
	self->next_root = demand->detail_root;
	change_turns(self, demand->groups);
	if (!(self->next_details & DETAIL_WAITS))
		self->waits_error.message[0] = '\0';
	follow_threads(self, self->next_details & DETAIL_WAITS);
	drop_unmeasured_details(self);
}

static void on_wake(evutil_socket_t fd, short what, void *backend)
{
	(void)fd;
	(void)what;
	bpf_catch_up(backend);
}

static void bpf_start(struct backend *backend, struct event_base *loop)
{
	struct bpf_backend *self = from_backend(backend);

	self->wake = alloc_check(event_new(loop, programs_ring_event_fd(self->programs),
					   EV_READ | EV_PERSIST, on_wake, backend));
	event_add(self->wake, NULL);
	self->turn_timer = alloc_check(evtimer_new(loop, on_turn, self));
	schedule_turn(self);
}

static void bpf_free(struct backend *backend)
{
	struct bpf_backend *self = from_backend(backend);

	if (self->wake) {
		event_free(self->wake);
		event_free(self->turn_timer);
	}
	budget_program_free(self->budget);
	programs_free(self->programs);
	vec_each(percpu, &self->percpus)
		percpu_close(percpu);
	vec_free(&self->percpus);
	idmap_free(&self->shared.totals.names, free);
	sample_clear(&self->pending);
	free(self);
}

static int open_percpus(struct bpf_backend *self, struct error *error)
{
	const struct topology *topology = self->context->topology;

	self->shared = (struct percpu_context){ .programs = self->programs,
						.demand.events = self->context->events,
						.sample = &self->pending };
	vec_each(cpu, &self->context->cpus) {
		vec_push(&self->percpus, ((struct percpu){ .cpu = *cpu }));
		if (topology->domains.len > 1)
			vec_last(&self->percpus)->domain = UINT64_C(1)
							   << topology_domain(topology, *cpu);
		const int result = percpu_open(vec_last(&self->percpus), &self->shared);

		if (result)
			return group_explain(result, error);
	}
	/* The CPUs started one after another; the first interval starts on all of them now. */
	vec_each(percpu, &self->percpus)
		percpu_flush(percpu, &self->shared);
	sample_clear(&self->pending);
	programs_take_cost(self->programs);
	begin_interval(self);
	return 0;
}

struct backend *backend_open_bpf(const struct backend_context *context, struct error *error)
{
	static const struct backend_ops ops = {
		.follows_tree = true,
		.read = bpf_read,
		.demand = bpf_demand,
		.start = bpf_start,
		.free = bpf_free,
		.catch_up = bpf_catch_up,
	};
	struct bpf_backend *self = xcalloc(1, sizeof(*self));

	self->backend.ops = &ops;
	self->context = context;
	self->programs = programs_load(context, on_ring_event, self, error);
	if (self->programs) {
		/* Hooks attach in turn, so these may tell of a mkdir but not of its rmdir. */
		take_ring_events(self);
		/* After attaching, so that no change falls between the walk and the notices. */
		discovery_scan_watched(context->discovery, programs_ring_event_fd(self->programs));
		if (!open_percpus(self, error))
			return &self->backend;
	}
	bpf_free(&self->backend);
	return NULL;
}
