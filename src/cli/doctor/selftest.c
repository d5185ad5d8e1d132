/*
 * One loop, run over a ring that fits in the first cache and then over one far larger than the
 * last. The instructions are the same, so only the cache can tell the two apart. Rings between
 * those sizes show which cache it is.
 */
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "cli/doctor/doctor.h"
#include "sample/metric/metrics.h"

#define LOOP_NS (250 * NS_PER_MS)
#define SHORT_LOOP_NS (100 * NS_PER_MS)
#define MIB (UINT64_C(1) << 20)
#define RESIDENT_BYTES 8192
#define LEAST_CHASE_BYTES (64 * MIB)
#define USUAL_CACHE_BYTES (32 * MIB)
#define TIMES_THE_CACHE 4
#define LEAST_COUNTED_SHARE 0.9
#define TIMES_THE_EARLIER_CACHE 3

enum {
	LOADS_PER_LOOK = 1 << 16, /* at the clock, which is a system call */
	CACHE_LINE = 64
};

struct link {
	const struct link *volatile next;
} __attribute__((aligned(CACHE_LINE)));

/* A thread that follows a ring. */
struct chaser {
	char comm[COMM_SIZE]; /* in a PID namespace, the only way to know its account */
	const struct link *ring;
	uint64_t wanted_ns, spent_ns, loads;
};

struct selftest {
	struct trial trial;
	struct chaser self, other;
	struct link *links;	       /* room for the largest ring */
	uint64_t caches[CACHE_LEVELS]; /* the bytes of data that each holds; 0 if not known */
};

/* The size is a power of two, for which this generator visits every link in one cycle. */
static void link_ring(struct link *links, size_t bytes)
{
	const size_t count = bytes / sizeof(*links);

	for (uint64_t i = 0; i < count; i++)
		links[i].next =
			&links[(i * 6364136223846793005U + 1442695040888963407U) & (count - 1)];
}

static void *chase_ring(void *argument)
{
	struct chaser *chaser = argument;
	const struct link *link = chaser->ring;
	const uint64_t began = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	prctl(PR_SET_NAME, chaser->comm);
	chaser->loads = 0;
	do {
		for (int i = 0; i < LOADS_PER_LOOK; i++)
			link = link->next;
		chaser->loads += LOADS_PER_LOOK;
		chaser->spent_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - began;
	} while (chaser->spent_ns < chaser->wanted_ns);
	return NULL;
}

/* NaN unless the event was counted for nearly all of them, unlike one that takes turns. */
static double count_per_load(const struct metric_input *input, int event, uint64_t loads)
{
	if (event < 0)
		return NAN;
	const struct event_count counted = metric_listed_count(input, event);

	return counted.measured && (double)counted.counted_ns >=
					   LEAST_COUNTED_SHARE * (double)input->counts->cpu_ns
		       ? (double)counted.count / (double)loads
		       : NAN;
}

static struct loop_result read_loop(const struct sample *sample, const struct chaser *chaser)
{
	const struct env *env = sample->env;
	struct counts counts = { 0 };
	struct metrics *metrics = metrics_new(env);
	const struct metric_input input = { &counts, sample->interval_ns, sample->absent, metrics };

	vec_each(account, &sample->threads)
		if (!strcmp(account->comm, chaser->comm))
			counts_add(&counts, &account->counts);
	const struct loop_result loop = {
		.load_ns = (double)chaser->spent_ns / (double)chaser->loads,
		.clock_ns = (double)chaser->spent_ns,
		.cpu_ns = (double)counts.cpu_ns,
		.steal_ns = (double)sample->steal_ns,
		.ipc = metric_value(&input, METRIC_IPC),
		.mpki = metric_value(&input, METRIC_MPKI),
		.ghz = metric_value(&input, METRIC_GHZ),
		.instructions = count_per_load(&input, env_find_event(env, EVENT_INSTRUCTIONS),
					       chaser->loads),
		.misses = count_per_load(&input, env_find_event(env, EVENT_MISSES), chaser->loads),
	};

	metrics_free(metrics);
	return loop;
}

static struct loop_result run_alone(struct selftest *selftest, size_t bytes, uint64_t wanted_ns)
{
	link_ring(selftest->links, bytes);
	selftest->self.ring = selftest->links;
	selftest->self.wanted_ns = wanted_ns;
	/* Twice, so that the loop is not charged for reading the time that linking took. */
	trial_next(&selftest->trial, DETAIL_THREADS);
	trial_next(&selftest->trial, DETAIL_THREADS);
	chase_ring(&selftest->self);
	trial_next(&selftest->trial, DETAIL_THREADS);
	return read_loop(&selftest->trial.sample, &selftest->self);
}

/* Repeats the last loop, beside a resident loop of another length so that a swap would show. */
static int run_beside(struct selftest *selftest, struct loop_results *loops, struct error *error)
{
	struct link ring[RESIDENT_BYTES / sizeof(struct link)];
	pthread_t thread;

	link_ring(ring, sizeof(ring));
	selftest->other.ring = ring;
	selftest->other.wanted_ns = SHORT_LOOP_NS;
	trial_next(&selftest->trial, DETAIL_THREADS);
	const int failure = pthread_create(&thread, NULL, chase_ring, &selftest->other);

	if (!failure) {
		chase_ring(&selftest->self);
		pthread_join(thread, NULL);
	}
	selftest->other.ring = NULL;
	if (failure)
		return error_set(error, "it cannot start a second thread: %s", strerror(failure));
	trial_next(&selftest->trial, DETAIL_THREADS);
	loops->chased_beside = read_loop(&selftest->trial.sample, &selftest->self);
	loops->resident_beside = read_loop(&selftest->trial.sample, &selftest->other);
	return 0;
}

static void read_caches(int cpu, uint64_t caches[CACHE_LEVELS])
{
	for (int index = 0;; index++) {
		autofree char *directory =
			xasprintf("/sys/devices/system/cpu/cpu%d/cache/index%d", cpu, index);
		autofree char *size_file = xasprintf("%s/size", directory);
		autofree char *level_file = xasprintf("%s/level", directory);
		uint64_t kilobytes, level;

		if (file_read_number(AT_FDCWD, size_file, &kilobytes) ||
		    file_read_number(AT_FDCWD, level_file, &level))
			return;
		/* A level's data cache is listed before its instruction cache. */
		if (level >= 1 && level <= CACHE_LEVELS && !caches[level - 1])
			caches[level - 1] = 1024 * kilobytes;
	}
}

static size_t ring_bytes(uint64_t least)
{
	size_t bytes = RESIDENT_BYTES;

	while (bytes < least)
		bytes *= 2;
	return bytes;
}

static const char *why_unmeasured(const struct trial *trial)
{
	static const char *const causes[] = { "no_pmu",		  "counter_stuck",
					      "counters_taken",	  "counters_implausible",
					      "counters_reduced", "no_cache_events" };

	for (size_t i = 0; i < ARRAY_SIZE(causes); i++) {
		const char *message = sample_warning(&trial->sample, causes[i]);

		/* Past the name of the figure that it lacks. */
		if (message)
			return strstr(message, ": ") ? strstr(message, ": ") + 2 : message;
	}
	return "its events are not counted; leave out -e";
}

static void describe_loop(struct findings *findings, const char *subject, size_t bytes,
			  const struct loop_result *loop)
{
	autofree char *ipc = isnan(loop->ipc) ? xstrdup("-") : xasprintf("%.2f", loop->ipc);
	autofree char *mpki = isnan(loop->mpki) ? xstrdup("-") : xasprintf("%.1f", loop->mpki);

	findings_add(findings, subject, ANSWER_FACT, "%zu %s: %.1f ns a load, IPC %s, MPKI %s",
		     bytes < MIB ? bytes >> 10 : bytes >> 20, bytes < MIB ? "KiB" : "MiB",
		     loop->load_ns, ipc, mpki);
}

static int run_loops(struct findings *findings, struct selftest *selftest, size_t bytes,
		     struct error *error)
{
	struct loop_results loops = { .resident = run_alone(selftest, RESIDENT_BYTES, LOOP_NS) };

	/* One for each cache that can hold, with room to spare, a ring that the one before cannot.
	 */
	if (selftest->trial.sample.env->cache_level) {
		for (int i = 1; i < CACHE_LEVELS && selftest->caches[i - 1]; i++) {
			const size_t ring =
				ring_bytes(TIMES_THE_EARLIER_CACHE * selftest->caches[i - 1]);

			if (2 * ring > selftest->caches[i])
				continue;
			loops.levels[loops.level_count] = run_alone(selftest, ring, SHORT_LOOP_NS);
			loops.levels[loops.level_count++].level = i + 1;
		}
	}
	loops.chased = run_alone(selftest, bytes, LOOP_NS);
	if (run_beside(selftest, &loops, error))
		return -1;
	loops.label = selftest->trial.sample.env->cache_level;
	loops.why_not = why_unmeasured(&selftest->trial);
	describe_loop(findings, "resident loop", RESIDENT_BYTES, &loops.resident);
	describe_loop(findings, "pointer chase", bytes, &loops.chased);
	doctor_check_loops(findings, &loops);
	return 0;
}

static int run_in_spare_memory(struct findings *findings, struct selftest *selftest,
			       struct error *error)
{
	const struct memory_room room = doctor_memory_room();
	uint64_t largest = 0;

	for (int i = 0; i < CACHE_LEVELS; i++)
		largest = MAX(largest, selftest->caches[i]);
	const size_t bytes = ring_bytes(
		MAX(LEAST_CHASE_BYTES, TIMES_THE_CACHE * (largest ?: USUAL_CACHE_BYTES)));

	if (room.bytes < 2 * bytes)
		return error_set(error,
				 "the chase takes %zu MiB of memory, and %s leaves %zu MiB; run it "
				 "where twice as much is free",
				 bytes >> 20, room.limit, (size_t)(room.bytes >> 20));
	selftest->links =
		mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (selftest->links == MAP_FAILED)
		return error_set(error, "the chase cannot map its %zu MiB: %m; raise `ulimit -v`",
				 bytes >> 20);
	madvise(selftest->links, bytes, MADV_HUGEPAGE);
	const int result = run_loops(findings, selftest, bytes, error);

	munmap(selftest->links, bytes);
	return result;
}

static int run_selftest(struct findings *findings, struct selftest *selftest,
			const struct live_options *asked, struct error *error)
{
	struct live_options options = *asked;

	if (options.backend != BACKEND_AUTO && options.backend != BACKEND_BPF)
		return error_set(error, "only bpf tells threads apart; drop --backend");
	options.backend = BACKEND_BPF;
	options.max_cost_ppm = 0;
	/* So that every loop has the same core and caches. */
	if (!trial_pin(&options.cpus))
		return error_set(error, "it may not run on a counted CPU; choose others with -C");
	read_caches(sched_getcpu(), selftest->caches);
	return trial_open(&selftest->trial, &options, DETAIL_THREADS, error)
		       ?: run_in_spare_memory(findings, selftest, error);
}

void doctor_selftest(struct findings *findings, const struct live_options *options)
{
	const uint32_t unique = (uint32_t)clock_ns(CLOCK_MONOTONIC);
	struct selftest selftest = { 0 };
	struct error error;

	findings_section(findings, "Selftest");
	fflush(findings->stream);
	snprintf(selftest.self.comm, COMM_SIZE, "cgperf-%08x", unique);
	snprintf(selftest.other.comm, COMM_SIZE, "cgperf-%08x", ~unique);
	prctl(PR_SET_NAME, selftest.self.comm);
	if (run_selftest(findings, &selftest, options, &error))
		findings_add(findings, "IPC and MPKI", ANSWER_UNCHECKED, "not checked: %s",
			     error.message);
	trial_close(&selftest.trial);
}
