#include "backend/profile/sampling/sampler.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "backend/pmu/events.h"
#include "backend/pmu/group.h"
#include "backend/profile/sampling/ring.h"
#include "base/clock.h"
#include "base/file.h"

/* Odd periods, so as not to keep step with a loop or a timer. */
enum {
	CLOCK_PERIOD = 1003001,
	CYCLES_PERIOD = 3000017,
	HARDWARE_PERIOD = 50021,
	SOFTWARE_PERIOD = 31,
};

enum {
	MOST_RATE = 4000,	/* samples a second on one CPU */
	CPUS_AT_FULL_RATE = 16, /* one thread reads them all, so larger hosts sample more slowly */
	SLOWDOWN_LIMIT = 10,
};

struct sampler_cpu {
	uint32_t cpu;
	struct ring *ring; /* NULL while it cannot sample */
	bool missed;	   /* some of its time, since the last report */
};

struct sampler {
	const struct backend_context *context;
	struct tagger_bpf *tagger;
	struct events *events;
	char *name;
	VEC(struct sampler_cpu) slots;
	struct ring_losses losses;
	uint32_t slowdown;
	int64_t clock_offset_ns;
	bool hears_all, crowded_out;
};

static uint64_t choose_period(const struct perf_event_attr *attr)
{
	/* On hybrid CPUs the upper half names the PMU. */
	const uint32_t config = (uint32_t)attr->config;

	if (attr->type == PERF_TYPE_SOFTWARE)
		return config == PERF_COUNT_SW_CPU_CLOCK || config == PERF_COUNT_SW_TASK_CLOCK
			       ? CLOCK_PERIOD
			       : SOFTWARE_PERIOD;
	if (attr->type == PERF_TYPE_HARDWARE && config != PERF_COUNT_HW_CACHE_MISSES &&
	    config != PERF_COUNT_HW_CACHE_REFERENCES && config != PERF_COUNT_HW_BRANCH_MISSES)
		return CYCLES_PERIOD;
	return HARDWARE_PERIOD;
}

static int open_slot(struct sampler *sampler, struct sampler_cpu *slot)
{
	struct perf_event_attr attr = { 0 };

	if (!events_encode(sampler->events, 0, slot->cpu, &attr))
		return -ENOENT;
	attr.sample_period = choose_period(&attr) * sampler->slowdown;
	return ring_open(&attr, slot->cpu, MOST_RATE / sampler->slowdown, sampler->clock_offset_ns,
			 sampler->tagger, &slot->ring);
}

static void close_event(struct sampler *sampler)
{
	sampler_stop(sampler);
	events_free(sampler->events);
	free(sampler->name);
	sampler->events = NULL;
	sampler->name = NULL;
}

static int choose_event(struct sampler *sampler, const char *text, struct error *error)
{
	sampler->events = events_parse(text, sampler->context->topology, error);
	if (!sampler->events)
		return -1;
	if (sampler->events->count != 1)
		return error_usage(error,
				   "a profile samples one event, and '%s' gives %d; name one", text,
				   sampler->events->count);
	/* This finds the encoding that each type of core accepts. */
	if (events_probe(sampler->events, &sampler->context->cpus, error))
		return -1;
	struct env *env = env_new();

	events_describe(sampler->events, env);
	/* Under NAME=EVENT, the name alone would hide what was sampled. */
	sampler->name = xstrdup(env->events[0].spec);
	env_unref(env);
	return 0;
}

static int explain_failure(const struct sampler *sampler, int result, struct error *error)
{
	if (result == -ENOENT || result == -EOPNOTSUPP || result == -EINVAL)
		return error_set(error, "this host cannot sample %s; choose another event with -e",
				 sampler->name);
	if (result == -ENOMEM)
		return error_set(error, "cannot lock memory for the profile's buffers; raise "
					"`ulimit -l` or kernel.perf_event_mlock_kb");
	return group_explain(result, error);
}

/* It does without the CPUs that are offline, or of a type that lacks the event. */
static int open_event(struct sampler *sampler, const char *text, struct error *error)
{
	int failure = -ENODEV;
	bool any = false;

	if (choose_event(sampler, text, error))
		return -1;
	vec_each(slot, &sampler->slots) {
		const int result = open_slot(sampler, slot);

		if (result && result != -ENODEV && result != -ENOENT)
			return explain_failure(sampler, result, error);
		any |= !result;
		failure = result == -ENOENT ? result : failure;
	}
	return any ? 0 : explain_failure(sampler, failure, error);
}

static void note_coverage(struct sampler *sampler, const cpu_list *online)
{
	size_t rings = 0;

	vec_each(slot, &sampler->slots)
		rings += slot->ring != NULL;
	sampler->hears_all = rings >= online->len;
}

/* A time namespace shifts the clocks that we and our helpers read, but not perf's records. */
static int read_clock_offset(int64_t *offset_ns, struct error *error)
{
	struct stat own, children;
	int64_t seconds, nanoseconds;
	char text[256];

	/* Older kernels leave a process that unshares it outside it, even after an exec. */
	if (stat("/proc/self/ns/time", &own) == 0 &&
	    stat("/proc/self/ns/time_for_children", &children) == 0 &&
	    own.st_ino != children.st_ino)
		return error_set(error,
				 "cannot profile: cgperf's children would be in another time "
				 "namespace than its own; start it with `unshare --fork`");
	/* A kernel without time namespaces has no such file. */
	if (file_read(AT_FDCWD, "/proc/self/timens_offsets", text, sizeof(text)) == 0 &&
	    sscanf(text, "%*s %" SCNd64 " %" SCNd64, &seconds, &nanoseconds) == 2)
		*offset_ns = seconds * (int64_t)NS_PER_S + nanoseconds;
	return 0;
}

static int start_sampling(struct sampler *sampler, const char *event, struct error *error)
{
	const struct backend_context *context = sampler->context;

	if (read_clock_offset(&sampler->clock_offset_ns, error))
		return -1;
	if (tagger_needed(context->hierarchy, "/proc/cgroups")) {
		sampler->tagger = tagger_new(context->hierarchy, context->verbose, error);
		if (!sampler->tagger)
			return -1;
	}
	if (event)
		return open_event(sampler, event, error);
	if (open_event(sampler, "cycles", error) == 0) {
		vec_each(slot, &sampler->slots)
			sampler->crowded_out |= slot->ring && ring_check(slot->ring) == RING_OFF;
		if (!sampler->crowded_out)
			return 0;
	}
	close_event(sampler);
	return open_event(sampler, "cpu-clock", error);
}

struct sampler *sampler_open(const struct backend_context *context, const char *event,
			     struct error *error)
{
	struct sampler *sampler = xcalloc(1, sizeof(*sampler));
	/* A failure that the fallback made good is not the caller's business. */
	struct error failure;
	cpu_list online = { 0 };
	uint32_t sampled = 0;

	sampler->context = context;
	topology_online(context->topology, &online);
	vec_each(cpu, &context->cpus) {
		vec_add(&sampler->slots)->cpu = *cpu;
		sampled += cpu_list_has(&online, *cpu);
	}
	sampler->slowdown = MIN(howmany(MAX(sampled, 1), CPUS_AT_FULL_RATE), SLOWDOWN_LIMIT);
	const int result = start_sampling(sampler, event, &failure);

	note_coverage(sampler, &online);
	vec_free(&online);
	if (result == 0)
		return sampler;
	*error = failure;
	sampler_close(sampler);
	return NULL;
}

void sampler_close(struct sampler *sampler)
{
	close_event(sampler);
	tagger_free(sampler->tagger);
	vec_free(&sampler->slots);
	free(sampler);
}

void sampler_stop(struct sampler *sampler)
{
	vec_each(slot, &sampler->slots) {
		ring_close(slot->ring);
		slot->ring = NULL;
	}
}

void sampler_drain(struct sampler *sampler, record_list *records)
{
	vec_each(slot, &sampler->slots)
		if (slot->ring)
			ring_drain(slot->ring, records, &sampler->losses);
}

bool sampler_hears_all(const struct sampler *sampler)
{
	return sampler->hears_all;
}

/* Returns whether the CPU was sampled for all the time that it was online. */
static bool review_slot(struct sampler *sampler, struct sampler_cpu *slot, bool online,
			record_list *records)
{
	const enum ring_health health = slot->ring ? ring_check(slot->ring) : RING_DEAD;

	if (health != RING_DEAD && online)
		return health == RING_WHOLE;
	if (slot->ring)
		ring_drain(slot->ring, records, &sampler->losses);
	ring_close(slot->ring);
	slot->ring = NULL;
	if (online && open_slot(sampler, slot) == 0)
		vec_push(records, record_gap(clock_ns(CLOCK_MONOTONIC)));
	return !online;
}

void sampler_report(struct sampler *sampler, struct sample *sample)
{
	uint32_t partial = 0;

	vec_each(slot, &sampler->slots) {
		partial += slot->missed;
		slot->missed = false;
	}
	if (sampler->crowded_out)
		sample_warn(sample, "profile_fallback",
			    "no hardware counter is free for cycles, so the profile samples "
			    "cpu-clock");
	if (partial)
		sample_warn(
			sample, "profile_partial",
			"%s was not sampled all the time on %" PRIu32
			" CPU%s: no counter was free, or the CPU was offline or lacks the event",
			sampler->name, partial, partial == 1 ? "" : "s");
	if (sampler->losses.throttles)
		sample_warn(sample, "profile_throttled",
			    "the kernel paused sampling %" PRIu64 " times, so the busiest code is "
			    "under-counted; raise kernel.perf_event_max_sample_rate",
			    sampler->losses.throttles);
	free(sample->stack_event);
	sample->stack_event = xstrdup(sampler->name);
	sample->lost_stacks += sampler->losses.records;
	sampler->losses = (struct ring_losses){ 0 };
}

void sampler_review(struct sampler *sampler, record_list *records)
{
	cpu_list online = { 0 };

	topology_online(sampler->context->topology, &online);
	vec_each(slot, &sampler->slots)
		slot->missed |=
			!review_slot(sampler, slot, cpu_list_has(&online, slot->cpu), records);
	note_coverage(sampler, &online);
	vec_free(&online);
}
