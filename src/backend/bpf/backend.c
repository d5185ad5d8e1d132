/* The BPF meter: one counter group on each CPU, split among cgroups at context switch. */
#include <errno.h>
#include <event2/event.h>
#include <inttypes.h>
#include <sys/param.h>

#include "backend/bpf/percpu.h"
#include "backend/cgroup/discovery.h"
#include "backend/pmu/plausible.h"
#include "base/clock.h"

#define SHORTEST_TURN_NS (20 * NS_PER_MS)
#define LONGEST_TURN_NS (250 * NS_PER_MS)

enum {
	ROUNDS_PER_INTERVAL = 3
};

struct bpf_meter {
	struct meter meter;
	const struct meter_context *context;
	struct programs *programs;
	struct event *wake, *turn_timer;
	uint64_t last_interval_ns;
	struct lane_context shared;
	VEC(struct lane) lanes;
	struct sample pending; /* the interval so far */
	uint32_t next_details;
	uint64_t next_root;
	struct error waits_error; /* empty unless waits are wanted and cannot be had */
	uint64_t began_ns, lost_notices;
};

static struct bpf_meter *from_meter(struct meter *meter)
{
	return container_of(meter, struct bpf_meter, meter);
}

static void on_notice(void *context, const struct notice *notice, const char *name)
{
	struct bpf_meter *self = context;
	volatile const struct ledger_cpu *cpus = programs_ledger(self->programs)->cpus;

	if (notice->kind == NOTICE_PUT) {
		discovery_put(self->context->discovery, notice->id, notice->other, name);
		return;
	}
	if (notice->kind == NOTICE_REMOVE) {
		discovery_remove(self->context->discovery, notice->id);
		return;
	}
	vec_each(lane, &self->lanes) {
		const bool stale =
			cpus[lane->cpu].pid == notice->other && cpus[lane->cpu].owner != notice->id;

		if (notice->kind == NOTICE_MOVE ? stale : lane->cpu == notice->id)
			lane_flush(lane, &self->shared);
	}
}

static void take_notices(struct bpf_meter *self)
{
	const uint64_t lost = programs_take_notices(self->programs);

	self->pending.lost_changes += lost - self->lost_notices;
	self->lost_notices = lost;
}

/* Keeps a long interval's memory to the cgroups that ran, however many pages it takes. */
static void merge_if_grown(struct bpf_meter *self, size_t capacity)
{
	if (self->pending.tables[TABLE_CGROUPS].cap != capacity)
		sample_normalize(&self->pending);
}

static void bpf_catch_up(struct meter *meter)
{
	struct bpf_meter *self = from_meter(meter);
	const size_t before = self->pending.tables[TABLE_CGROUPS].cap;

	take_notices(self);
	merge_if_grown(self, before);
}

static size_t most_turns(const struct bpf_meter *self)
{
	size_t most = 0;

	vec_each(lane, &self->lanes)
		most = MAX(most, lane->turns.list.len);
	return most;
}

/* A turn's length is random, so that no group falls in step with a periodic job. */
static void schedule_turn(struct bpf_meter *self)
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
	struct bpf_meter *self = context;
	const size_t before = self->pending.tables[TABLE_CGROUPS].cap;

	(void)fd;
	(void)what;
	vec_each(lane, &self->lanes)
		lane_take_turn(lane, &self->shared);
	merge_if_grown(self, before);
	schedule_turn(self);
}

static void change_turns(struct bpf_meter *self, uint32_t groups)
{
	struct turn_demand *demand = &self->shared.demand;

	if (groups == demand->groups && self->context->unread_events == demand->unread)
		return;
	demand->groups = groups;
	demand->unread = self->context->unread_events;
	vec_each(lane, &self->lanes)
		lane_reopen(lane, &self->shared);
	/* Whoever asked for more is about to take a short sample. */
	self->last_interval_ns = 0;
	schedule_turn(self);
}

static void begin_interval(struct bpf_meter *self)
{
	self->pending =
		(struct sample){ .details = self->next_details, .detail_root = self->next_root };
	idmap_free(&self->shared.totals.names, free);
	self->shared.totals = (struct hook_totals){ 0 };
	self->began_ns = clock_ns(CLOCK_MONOTONIC);
	vec_each(lane, &self->lanes)
		lane_begin(lane);
}

static bool took_part(const struct lane *lane)
{
	return lane->online || lane->cpu_ns;
}

/* Each CPU's interval runs between its own flushes. Their mean keeps CPUs x interval exact. */
static void measure_interval(const struct bpf_meter *self, struct sample *sample)
{
	uint64_t steady = 0, steady_ns = 0;

	sample->absent = events_listed(self->context->events);
	vec_each(lane, &self->lanes) {
		sample->cpu_count += took_part(lane);
		sample->absent &= ~(uint64_t)lane->counted;
		steady += lane->steady;
		steady_ns += lane->steady ? lane->cpu_ns : 0;
	}
	sample->interval_ns =
		steady ? steady_ns / steady : clock_ns(CLOCK_MONOTONIC) - self->began_ns;
	/* A CPU that came or went was idle for the rest, as is one that went and came back. */
	vec_each(lane, &self->lanes)
		if (took_part(lane) && !lane->steady && lane->cpu_ns < sample->interval_ns)
			sample->idle.cpu_ns += sample->interval_ns - lane->cpu_ns;
}

static void warn_of_counters(const struct bpf_meter *self, struct sample *sample)
{
	uint32_t reduced = 0, taken = 0, replugged = 0, implausible = 0, false_cpu = 0;
	struct error error;

	vec_each(lane, &self->lanes) {
		const bool contended = lane->steady && (events_hardware(self->context->events) &
							events_listed(self->context->events));

		reduced += lane->reduced;
		if (lane->implausible && !implausible++)
			false_cpu = lane->cpu;
		taken += lane->interrupted && contended;
		replugged += lane->interrupted && !contended;
		if (lane->online && lane->failure && lane->failure != -EBUSY &&
		    group_explain(lane->failure, &error))
			sample_warn(sample, "counters_failed", "CPU %u: %s", lane->cpu,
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

static void bpf_read(struct meter *meter, struct sample *sample)
{
	struct bpf_meter *self = from_meter(meter);

	take_notices(self);
	/* Before the flush, so that the next interval gets no wait from before its start. */
	if (programs_take_waits(self->programs, &self->pending))
		sample_warn(
			&self->pending, "late_waits",
			"cannot look for waits that are under way: %m; they count when they end");
	self->shared.watched = self->next_details & DETAIL_THREADS ? self->next_root : 0;
	vec_each(lane, &self->lanes)
		lane_refresh(lane, &self->shared);
	vec_each(lane, &self->lanes)
		lane_repair(lane, &self->shared);
	change_turns(self, self->shared.demand.groups);
	/* Every cgroup that was charged was announced before that. */
	take_notices(self);
	if (self->pending.lost_changes)
		discovery_scan(self->context->discovery);
	*sample = self->pending;
	measure_interval(self, sample);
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
}

static void bpf_demand(struct meter *meter, const struct demand *demand)
{
	struct bpf_meter *self = from_meter(meter);
	const bool waits = demand->details & DETAIL_WAITS;

	self->next_details = demand->details & (DETAIL_CPUS | DETAIL_THREADS | DETAIL_WAITS);
	self->next_root = demand->detail_root;
	change_turns(self, demand->groups);
	if (!waits)
		self->waits_error.message[0] = '\0';
	if (!self->waits_error.message[0])
		programs_follow_waits(self->programs, waits, &self->waits_error);
	if (!waits || self->waits_error.message[0]) {
		self->next_details &= ~DETAIL_WAITS;
		self->pending.details &= ~DETAIL_WAITS;
	}
}

static void on_wake(evutil_socket_t fd, short what, void *meter)
{
	(void)fd;
	(void)what;
	bpf_catch_up(meter);
}

static void bpf_start(struct meter *meter, struct event_base *loop)
{
	struct bpf_meter *self = from_meter(meter);

	self->wake = alloc_check(event_new(loop, programs_notice_fd(self->programs),
					   EV_READ | EV_PERSIST, on_wake, meter));
	event_add(self->wake, NULL);
	self->turn_timer = alloc_check(evtimer_new(loop, on_turn, self));
	schedule_turn(self);
}

static void bpf_free(struct meter *meter)
{
	struct bpf_meter *self = from_meter(meter);

	if (self->wake) {
		event_free(self->wake);
		event_free(self->turn_timer);
	}
	programs_free(self->programs);
	vec_each(lane, &self->lanes)
		lane_close(lane);
	vec_free(&self->lanes);
	idmap_free(&self->shared.totals.names, free);
	sample_clear(&self->pending);
	free(self);
}

static int open_lanes(struct bpf_meter *self, struct error *error)
{
	const struct topology *topology = self->context->topology;

	self->shared = (struct lane_context){ .programs = self->programs,
					      .demand.events = self->context->events,
					      .sample = &self->pending };
	vec_each(cpu, &self->context->cpus) {
		vec_push(&self->lanes, ((struct lane){ .cpu = *cpu }));
		if (topology_has_domains(topology))
			vec_last(&self->lanes)->domain = UINT64_C(1)
							 << topology_domain(topology, *cpu);
		const int result = lane_open(vec_last(&self->lanes), &self->shared);

		if (result)
			return group_explain(result, error);
	}
	/* The CPUs started one after another; the first interval starts on all of them now. */
	vec_each(lane, &self->lanes)
		lane_flush(lane, &self->shared);
	sample_clear(&self->pending);
	programs_take_cost(self->programs);
	begin_interval(self);
	return 0;
}

struct meter *meter_open_bpf(const struct meter_context *context, struct error *error)
{
	static const struct meter_ops ops = {
		.follows_tree = true,
		.read = bpf_read,
		.demand = bpf_demand,
		.start = bpf_start,
		.free = bpf_free,
		.catch_up = bpf_catch_up,
	};
	struct bpf_meter *self = xcalloc(1, sizeof(*self));

	self->meter.ops = &ops;
	self->context = context;
	self->programs = programs_load(context, on_notice, self, error);
	if (self->programs) {
		/* Hooks attach in turn, so these may tell of a mkdir but not of its rmdir. */
		take_notices(self);
		/* After attaching, so that no change falls between the walk and the notices. */
		discovery_scan_watched(context->discovery, programs_notice_fd(self->programs));
		if (!open_lanes(self, error))
			return &self->meter;
	}
	bpf_free(&self->meter);
	return NULL;
}
