/* The BPF meter: one counter group on each CPU, split among cgroups at context switch. */
#include <errno.h>
#include <event2/event.h>
#include <inttypes.h>

#include "backend/bpf/lane.h"
#include "backend/discovery.h"
#include "base/clock.h"

struct bpf_meter {
	struct meter meter;
	const struct meter_context *context;
	struct programs *programs;
	struct event *wake;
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

static void on_wake(evutil_socket_t fd, short what, void *context)
{
	struct bpf_meter *self = context;
	const size_t before = self->pending.tables[TABLE_CGROUPS].cap;

	(void)fd;
	(void)what;
	take_notices(self);
	/* Keeps a long interval's memory to the cgroups that ran, however often pages fill. */
	if (self->pending.tables[TABLE_CGROUPS].cap != before)
		sample_normalize(&self->pending);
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

	sample->absent = self->shared.all_events;
	vec_each(lane, &self->lanes) {
		sample->cpu_count += took_part(lane);
		sample->absent &= ~lane->counted;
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
	uint32_t reduced = 0, taken = 0, replugged = 0;
	struct error error;

	vec_each(lane, &self->lanes) {
		const bool contended = lane->steady && events_hardware(self->context->events);

		reduced += lane->reduced;
		taken += lane->interrupted && contended;
		replugged += lane->interrupted && !contended;
		if (lane->online && lane->failure && lane->failure != -EBUSY &&
		    group_explain(lane->failure, &error))
			sample_warn(sample, "counters_failed", "CPU %u: %s", lane->cpu,
				    error.message);
	}
	if (taken)
		sample_warn(
			sample, "counters_taken",
			"counters were off on %u of %u CPUs (in use elsewhere, or hotplug); retrying",
			taken, sample->cpu_count);
	if (reduced)
		sample_warn(sample, "counters_reduced",
			    "IPC alone on %u of %u CPUs: their other counters are in use; retrying",
			    reduced, sample->cpu_count);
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
	/* Every cgroup that was charged was announced before that. */
	take_notices(self);
	if (self->pending.lost_changes)
		discovery_scan(self->context->discovery);
	*sample = self->pending;
	measure_interval(self, sample);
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
			"too many cgroups ran while cgperf was held up; the excess is unattributed");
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
	if (!waits)
		self->waits_error.message[0] = '\0';
	if (!self->waits_error.message[0])
		programs_follow_waits(self->programs, waits, &self->waits_error);
	if (!waits || self->waits_error.message[0]) {
		self->next_details &= ~DETAIL_WAITS;
		self->pending.details &= ~DETAIL_WAITS;
	}
}

static void bpf_start(struct meter *meter, struct event_base *loop)
{
	struct bpf_meter *self = from_meter(meter);

	self->wake = alloc_check(event_new(loop, programs_notice_fd(self->programs),
					   EV_READ | EV_PERSIST, on_wake, self));
	event_add(self->wake, NULL);
}

static void bpf_free(struct meter *meter)
{
	struct bpf_meter *self = from_meter(meter);

	if (self->wake)
		event_free(self->wake);
	programs_free(self->programs);
	vec_each(lane, &self->lanes)
		lane_close(lane);
	vec_free(&self->lanes);
	idmap_free(&self->shared.totals.names, free);
	sample_clear(&self->pending);
	free(self);
}

static uint32_t ipc_events(const struct events *events, uint32_t all)
{
	struct setup *setup = setup_new();

	events_describe(events, setup);
	const int cycles = setup_find_event(setup, role_names[ROLE_CYCLES]);
	const int instructions = setup_find_event(setup, role_names[ROLE_INSTRUCTIONS]);

	setup_unref(setup);
	if (cycles < 0 || instructions < 0)
		return all;
	return (all & ~events_hardware(events)) | 1U << cycles | 1U << instructions;
}

static int open_lanes(struct bpf_meter *self, struct error *error)
{
	const struct events *events = self->context->events;
	const uint32_t all = (1U << events_count(events)) - 1;

	self->shared = (struct lane_context){ self->programs, events, all, ipc_events(events, all),
					      .sample = &self->pending };
	vec_each(cpu, &self->context->cpus) {
		vec_push(&self->lanes, ((struct lane){ .cpu = *cpu }));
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
	static const struct meter_ops ops = { true, bpf_read, bpf_demand, bpf_start, bpf_free };
	struct bpf_meter *self = xcalloc(1, sizeof(*self));

	self->meter.ops = &ops;
	self->context = context;
	self->programs = programs_load(context, on_notice, self, error);
	if (self->programs) {
		/* Hooks attach in turn, so these may tell of a mkdir but not of its rmdir. */
		take_notices(self);
		/* After attaching, so that no change falls between the walk and the notices. */
		discovery_scan(context->discovery);
		if (!open_lanes(self, error))
			return &self->meter;
	}
	bpf_free(&self->meter);
	return NULL;
}
