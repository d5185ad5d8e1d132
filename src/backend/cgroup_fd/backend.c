/*
 * The backend for hosts that refuse BPF: the kernel's own per-cgroup events. They count subtrees,
 * and only from when they are opened, so a new cgroup is part of its parent until the next refresh.
 */
#include <errno.h>
#include <sys/param.h>

#include "backend/cgroup_fd/watchlist.h"
#include "backend/host_time.h"
#include "backend/pmu/group.h"
#include "backend/pmu/plausible.h"

#define INERT_REMEDY "enable any controller in the root's cgroup.subtree_control"

struct cgroup_fd {
	struct backend backend;
	const struct backend_context *context;
	struct watchlist list;
	struct host_time host;
	cpu_list counted;      /* the CPUs that were read for this interval */
	bool idle_counts;      /* the idle task can cause one of the events */
	cpu_list withheld;     /* those of `counted` whose hardware counts were left out */
	bool *distrusted;      /* by index in `cpus`: its counts were false when they could last be
				  judged */
	uint32_t have_counted; /* the events that have been above zero on any CPU */
};

static bool idle_counts(const struct events *events)
{
	for (int event = 0; event < events->count; event++) {
		struct perf_event_attr attr = { 0 };

		if (!events_encode(events, event, 0, &attr))
			return true;
		const bool fault = attr.type == PERF_TYPE_SOFTWARE &&
				   (attr.config == PERF_COUNT_SW_PAGE_FAULTS ||
				    (attr.config >= PERF_COUNT_SW_PAGE_FAULTS_MIN &&
				     attr.config <= PERF_COUNT_SW_EMULATION_FAULTS));

		if (!(fault || (attr.exclude_kernel && events_hardware(events) >> event & 1)))
			return true;
	}
	return false;
}

/* The true root's time includes the idle task's, so it is sure to be only as busy as a child. */
static enum plausibility judge_staged(struct cgroup_fd *self)
{
	const struct watchlist *list = &self->list;
	enum plausibility worst = COUNTS_UNJUDGED;
	uint64_t longest_ns = 0;

	for (size_t i = list->watches.len; i--;) {
		const struct watch *watch = list->watches.at[i];
		const struct counts *counts = &watch->staged.counts;
		const uint64_t least_ns = watch->staged.partial ? 0 : longest_ns;
		const uint64_t busy_ns =
			watch->parent || !list->whole ? counts->counted_ns : least_ns;

		for (int event = 0; event < EVENT_LIMIT; event++)
			self->have_counted |= (uint32_t)(counts->events[event] > 0) << event;
		const enum plausibility verdict =
			counts_judge(self->context->events, self->have_counted & ~counts->missing,
				     counts->events, busy_ns, counts->cpu_ns);

		worst = MAX(worst, verdict);
		longest_ns = MAX(longest_ns, busy_ns);
	}
	return worst;
}

static void check_percpu(struct cgroup_fd *self, size_t percpu)
{
	const enum plausibility verdict = judge_staged(self);
	const uint32_t events = events_hardware(self->context->events);

	/* The first plausible interval may have begun with false counts. */
	if (verdict == COUNTS_FALSE || self->distrusted[percpu]) {
		vec_push(&self->withheld, self->list.cpus.at[percpu]);
		vec_each(watch, &self->list.watches) {
			struct counts *counts = &(*watch)->staged.counts;

			for (int event = 0; event < EVENT_LIMIT; event++)
				if (events >> event & 1)
					counts->events[event] = 0;
			if (counts->counted_ns)
				counts->missing |= events & MISSING_EVENTS;
		}
	}
	/* After a suspend, only opening the counters again starts them, as the next update does. */
	if (verdict == COUNTS_FALSE && !self->distrusted[percpu])
		watchlist_close_percpu(&self->list, percpu);
	if (verdict != COUNTS_UNJUDGED)
		self->distrusted[percpu] = verdict == COUNTS_FALSE;
}

/* Returns how many CPUs have been offline since the last time. */
static uint32_t read_percpus(struct cgroup_fd *self)
{
	struct watchlist *list = &self->list;
	uint32_t broken = 0;

	host_time_mark(&self->host, clock_ns(CLOCK_MONOTONIC));
	self->counted.len = self->withheld.len = 0;
	for (size_t percpu = 0; percpu < list->cpus.len; percpu++) {
		if (!list->open[percpu])
			continue;
		bool online = true;

		vec_each(watch, &list->watches)
			online = online && watch_stage(*watch, percpu);
		if (!online) {
			watchlist_close_percpu(list, percpu);
			broken++;
			continue;
		}
		check_percpu(self, percpu);
		vec_each(watch, &list->watches)
			watch_commit(*watch);
		vec_push(&self->counted, list->cpus.at[percpu]);
	}
	return broken;
}

/* Returns the true root's own counts, the idle task's among them, rather than charging them. */
static struct counts charge_watches(struct watchlist *list, struct sample *sample)
{
	static const uint64_t none[EVENT_LIMIT];
	struct counts root = { 0 };

	for (size_t i = list->watches.len; i--;) {
		struct watch *watch = list->watches.at[i];
		const struct counts own = watch_settle(watch);

		if (!watch->parent && list->whole)
			root = own;
		else if (own.cpu_ns || own.switches || memcmp(own.events, none, sizeof(none)) != 0)
			*vec_add(&sample->cgroups) =
				(struct account){ .cgroup = watch->id, .counts = own };
	}
	return root;
}

/* What the root's tasks and the idle task did together cannot be given to either. */
static void charge_root(const struct cgroup_fd *self, const struct counts *joint, uint64_t busy_ns,
			struct sample *sample)
{
	struct counts own = { .cpu_ns = busy_ns, .missing = MISSING_SWITCHES };

	sample->unattributed.switches = joint->switches;
	if (!self->idle_counts && joint->counted_ns == joint->cpu_ns) {
		own.counted_ns = busy_ns;
		own.missing |= joint->missing;
		memcpy(own.events, joint->events, sizeof(own.events));
	} else {
		sample->unattributed.missing = joint->counted_ns ? joint->missing : MISSING_EVENTS;
		memcpy(sample->unattributed.events, joint->events, sizeof(own.events));
	}
	/* It is there even if it seems not to have run, since its switches are unknown. */
	*vec_add(&sample->cgroups) =
		(struct account){ .cgroup = self->context->tree->root->id, .counts = own };
}

/* Inner cgroups without events always have a little time, from being read before their children. */
static void warn_uncounted(struct sample *sample)
{
	uint64_t busy_ns = 0, counted_ns = 0;

	vec_each(account, &sample->cgroups) {
		busy_ns += account->counts.cpu_ns;
		counted_ns += account->counts.counted_ns;
	}
	if (busy_ns - counted_ns > busy_ns / 100 + NS_PER_MS)
		sample_warn(
			sample, "counters_taken",
			"events cover %u%% of the CPU time: counters were in use, or too few to nest",
			(unsigned int)(counted_ns * 100 / busy_ns));
}

static void warn_unwatched(const struct watchlist *list, struct sample *sample)
{
	if (list->inert)
		sample_warn(sample, "cgroup_events_inert",
			    "the kernel counts nothing by cgroup here; " INERT_REMEDY);
	else if (list->blind_depth)
		sample_warn(
			sample, "depth_limited",
			"file descriptors last to depth %u; deeper cgroups count in their ancestors",
			list->blind_depth - 1);
	errno = -list->failure;
	if (list->failed)
		sample_warn(sample, "unwatched_cgroups",
			    "%u cgroups are counted in their parents: %m", list->failed);
}

static void cgroup_fd_read(struct backend *backend, struct sample *sample)
{
	struct cgroup_fd *self = container_of(backend, struct cgroup_fd, backend);
	const uint32_t broken = read_percpus(self);
	const struct counts root = charge_watches(&self->list, sample);

	warn_uncounted(sample);
	const struct host_rest rest = host_time_divide(&self->host, &self->counted, false, sample);

	sample->idle = (struct counts){ .cpu_ns = rest.idle_ns,
					.counted_ns = self->idle_counts ? 0 : rest.idle_ns,
					.missing = MISSING_SWITCHES };
	if (self->list.whole)
		charge_root(self, &root, rest.busy_ns, sample);
	else
		sample->unattributed =
			(struct counts){ .cpu_ns = rest.busy_ns,
					 .missing = MISSING_EVENTS | MISSING_SWITCHES };
	sample->blind_depth = self->list.blind_depth;
	sample->absent =
		events_listed(self->context->events) & ~events_together(self->context->events);
	if (!self->list.watches.len)
		sample->absent = MISSING_EVENTS | MISSING_SWITCHES;
	watchlist_update(&self->list);
	/* Cgroups that turn out to be beyond reach were so in the interval that has just ended. */
	if (self->list.blind_depth &&
	    (!sample->blind_depth || self->list.blind_depth < sample->blind_depth))
		sample->blind_depth = self->list.blind_depth;
	warn_unwatched(&self->list, sample);
	size_t open = 0;

	for (size_t percpu = 0; percpu < self->list.cpus.len; percpu++)
		open += self->list.open[percpu];
	if (broken || open != self->counted.len)
		sample_warn(
			sample, "cpu_hotplug",
			"CPUs went offline or came online; this interval covers only the others");
	if (self->list.added)
		sample_warn(sample, "late_cgroups",
			    "%u new cgroups were counted in their parents until now",
			    self->list.added);
	if (self->withheld.len)
		counts_warn_false(sample, (uint32_t)self->withheld.len, self->withheld.at[0]);
}

static void cgroup_fd_free(struct backend *backend)
{
	struct cgroup_fd *self = container_of(backend, struct cgroup_fd, backend);

	watchlist_clear(&self->list);
	host_time_clear(&self->host);
	vec_free(&self->counted);
	vec_free(&self->withheld);
	free(self->distrusted);
	free(self);
}

/* What was counted while the rest was being opened belongs to no interval. */
static int start_counting(struct cgroup_fd *self, struct error *error)
{
	struct watchlist *list = &self->list;

	watchlist_update(list);
	if (list->inert)
		return error_set(error, "the kernel counts nothing by cgroup here; " INERT_REMEDY
					", or use another --backend");
	if (!list->watches.len)
		return group_explain(list->failure, error);
	read_percpus(self);
	if (self->withheld.len)
		watchlist_update(list);
	vec_each(watch, &list->watches)
		(*watch)->total = (struct subtotal){ 0 };
	return 0;
}

struct backend *backend_open_cgroup_fd(const struct backend_context *context, struct error *error)
{
	static const struct backend_ops ops = { .read = cgroup_fd_read, .free = cgroup_fd_free };
	const struct hierarchy *able = hierarchy_of_perf_events(context->mounted);

	if (!able) {
		error_set(error, "per-cgroup events need cgroup v2 or the perf_event "
				 "controller; mount one, or use another --backend");
		return NULL;
	}
	if (able->id != context->hierarchy->id) {
		error_set(error, "per-cgroup events do not work on the %s tree; use --hierarchy %s",
			  context->hierarchy->name, able->name);
		return NULL;
	}
	struct cgroup_fd *self = xcalloc(1, sizeof(*self));

	self->backend.ops = &ops;
	self->context = context;
	self->host.root = context->topology->root;
	self->idle_counts = idle_counts(context->events);
	watchlist_init(&self->list, context);
	self->distrusted = xcalloc(self->list.cpus.len, sizeof(*self->distrusted));
	if (!start_counting(self, error))
		return &self->backend;
	cgroup_fd_free(&self->backend);
	return NULL;
}
