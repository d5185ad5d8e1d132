#include "backend/profile/sampling/sampler.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "backend/pmu/events.h"
#include "backend/pmu/group.h"
#include "base/clock.h"
#include "base/file.h"
#include "sample/off_cpu.h"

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

/* Each CPU has one of each. */
enum ring_role {
	ROLE_TASKS,
	ROLE_SAMPLES,
	ROLE_COUNT,
};

static const struct {
	uint32_t bytes;	      /* at the full rate; that of samples lasts a quarter of a second */
	uint32_t least_bytes; /* together within the default of kernel.perf_event_mlock_kb */
} ring_sizes[ROLE_COUNT] = {
	[ROLE_TASKS] = { 512 << 10, 128 << 10 },
	[ROLE_SAMPLES] = { 256 * STACK_COPY_BYTES, 256 << 10 },
};

struct sampler_cpu {
	uint32_t cpu;
	struct ring *rings[ROLE_COUNT]; /* NULL while one cannot be opened */
	bool missed;			/* some of its time, since the last report */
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
	bool short_of_memory; /* so the rings are small, and stacks are not copied */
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

static int open_ring(struct sampler *sampler, struct sampler_cpu *slot, enum ring_role role)
{
	struct ring_config config = {
		.cpu = slot->cpu,
		.bytes = sampler->short_of_memory ? ring_sizes[role].least_bytes
						  : ring_sizes[role].bytes,
		.clock_offset_ns = sampler->clock_offset_ns,
	};

	if (role == ROLE_TASKS) {
		config.event.type = PERF_TYPE_SOFTWARE;
		config.event.config = PERF_COUNT_SW_DUMMY;
		return ring_open(&config, &slot->rings[role]);
	}
	if (!sampler->events)
		return 0;
	if (!events_encode(sampler->events, 0, slot->cpu, &config.event))
		return -ENOENT;
	config.event.sample_period = choose_period(&config.event) * sampler->slowdown;
	config.most_rate = MOST_RATE / sampler->slowdown;
	config.tagger = sampler->tagger;
	config.copies_stack = !sampler->short_of_memory;
	for (uint32_t factor = 2; config.copies_stack && factor <= sampler->slowdown; factor *= 2)
		config.bytes /= 2;
	return ring_open(&config, &slot->rings[role]);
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
static int open_rings(struct sampler *sampler)
{
	int failure = -ENODEV;
	bool any = false;

	vec_each(slot, &sampler->slots) {
		const int result = open_ring(sampler, slot, ROLE_TASKS)
					   ?: open_ring(sampler, slot, ROLE_SAMPLES);

		if (result && result != -ENODEV && result != -ENOENT)
			return result;
		any |= !result;
		failure = result == -ENOENT ? result : failure;
	}
	return any ? 0 : failure;
}

static int open_event(struct sampler *sampler, const char *text, struct error *error)
{
	if (stack_event_is_off_cpu(text))
		sampler->name = xstrdup(text);
	else if (choose_event(sampler, text, error))
		return -1;
	int result = open_rings(sampler);

	if (result == -ENOMEM && !sampler->short_of_memory) {
		sampler_stop(sampler);
		sampler->short_of_memory = true;
		result = open_rings(sampler);
	}
	return result ? explain_failure(sampler, result, error) : 0;
}

static void note_coverage(struct sampler *sampler, const cpu_list *online)
{
	size_t rings = 0;

	vec_each(slot, &sampler->slots)
		rings += slot->rings[ROLE_TASKS] != NULL;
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
	if (!stack_event_is_off_cpu(event) && tagger_needed(context->hierarchy, "/proc/cgroups")) {
		sampler->tagger = tagger_new(context->hierarchy, context->verbose, error);
		if (!sampler->tagger)
			return -1;
	}
	if (event)
		return open_event(sampler, event, error);
	if (open_event(sampler, "cycles", error) == 0) {
		vec_each(slot, &sampler->slots)
			sampler->crowded_out |= slot->rings[ROLE_SAMPLES] &&
						ring_check(slot->rings[ROLE_SAMPLES]) == RING_OFF;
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
		for (enum ring_role role = 0; role < ROLE_COUNT; role++) {
			ring_close(slot->rings[role]);
			slot->rings[role] = NULL;
		}
	}
}

void sampler_drain(struct sampler *sampler, struct ring_sink *sink)
{
	vec_each(slot, &sampler->slots)
		for (enum ring_role role = 0; role < ROLE_COUNT; role++)
			if (slot->rings[role])
				ring_drain(slot->rings[role], sink, &sampler->losses);
}

int64_t sampler_clock_offset(const struct sampler *sampler)
{
	return sampler->clock_offset_ns;
}

bool sampler_hears_all(const struct sampler *sampler)
{
	return sampler->hears_all;
}

/* Returns whether the ring's event ran for all the time that its CPU was online. */
static bool review_ring(struct sampler *sampler, struct sampler_cpu *slot, enum ring_role role,
			bool online, struct ring_sink *sink)
{
	struct ring *ring = slot->rings[role];
	const enum ring_health health = ring ? ring_check(ring) : RING_DEAD;

	if (role == ROLE_SAMPLES && !sampler->events)
		return true;
	if (health != RING_DEAD && online)
		return health == RING_WHOLE;
	if (ring)
		ring_drain(ring, sink, &sampler->losses);
	ring_close(ring);
	slot->rings[role] = NULL;
	if (online && open_ring(sampler, slot, role) == 0 && role == ROLE_TASKS)
		vec_push(sink->records, record_gap(clock_ns(CLOCK_MONOTONIC)));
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
	if (sampler->short_of_memory && sampler->events)
		sample_warn(
			sample, "callers_missing",
			"there is too little locked memory to copy stacks, so callers come from frame pointers alone; "
			"raise `ulimit -l`, or give cgperf CAP_IPC_LOCK");
	free(sample->stack_event);
	sample->stack_event = xstrdup(sampler->name);
	sample->lost_stacks += sampler->losses.samples;
	sampler->losses = (struct ring_losses){ 0 };
}

void sampler_review(struct sampler *sampler, struct ring_sink *sink)
{
	cpu_list online = { 0 };

	topology_online(sampler->context->topology, &online);
	vec_each(slot, &sampler->slots)
		for (enum ring_role role = 0; role < ROLE_COUNT; role++)
			slot->missed |= !review_ring(sampler, slot, role,
						     cpu_list_has(&online, slot->cpu), sink);
	note_coverage(sampler, &online);
	vec_free(&online);
}
