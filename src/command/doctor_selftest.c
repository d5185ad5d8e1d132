/*
 * One loop, run over a ring that fits in the first cache and then over one far larger than the
 * last. The instructions are the same, so only the cache can tell the two apart.
 */
#include <math.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "command/doctor.h"
#include "sample/metric/metrics.h"

#define LAP_NS (250 * NS_PER_MS)
#define MIB (UINT64_C(1) << 20)
#define RESIDENT_BYTES 8192
#define LEAST_CHASE_BYTES (64 * MIB)
#define USUAL_CACHE_BYTES (32 * MIB)
#define TIMES_THE_CACHE 4
/* What real memory does to the time of a load, to IPC and to MPKI, at the very least. */
#define LEAST_FACTOR 2.0
#define LEAST_MPKI_RISE 1.0
#define CLOCK_TOLERANCE 0.1

enum {
	LOADS_PER_LOOK = 1 << 16, /* at the clock, which is a system call */
	CACHE_LINE = 64
};

struct link {
	const struct link *volatile next;
} __attribute__((aligned(CACHE_LINE)));

struct bench {
	struct trial trial;
	char comm[COMM_SIZE]; /* in a PID namespace, the only way to know our own account */
};

/* The count is a power of two, for which this generator visits every link in one cycle. */
static void link_ring(struct link *links, size_t count)
{
	for (uint64_t i = 0; i < count; i++)
		links[i].next =
			&links[(i * 6364136223846793005U + 1442695040888963407U) & (count - 1)];
}

static void chase(const struct link *link, struct lap *lap)
{
	const uint64_t began = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	uint64_t loads = 0, spent = 0;

	for (; spent < LAP_NS; spent = clock_ns(CLOCK_THREAD_CPUTIME_ID) - began) {
		for (int i = 0; i < LOADS_PER_LOOK; i++)
			link = link->next;
		loads += LOADS_PER_LOOK;
	}
	lap->clock_ns = (double)spent;
	lap->load_ns = (double)spent / (double)loads;
}

static void read_lap(const struct bench *bench, struct lap *lap)
{
	const struct sample *sample = &bench->trial.sample;
	struct counts counts = { 0 };
	struct metrics *metrics = metrics_new(sample->setup);
	const struct figures figures = { &counts, sample->interval_ns, sample->absent, metrics };

	vec_each(account, &sample->tables[TABLE_THREADS])
		if (!strcmp(account->comm, bench->comm))
			counts_add(&counts, &account->counts);
	lap->cpu_ns = (double)counts.cpu_ns;
	lap->steal_ns = (double)sample->steal_ns;
	lap->ipc = metric_value(&figures, METRIC_IPC);
	lap->mpki = metric_value(&figures, METRIC_MPKI);
	metrics_free(metrics);
}

/* False if there is not the memory for it. */
static bool run_lap(struct bench *bench, size_t bytes, struct lap *lap)
{
	struct link *links =
		mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (links == MAP_FAILED)
		return false;
	madvise(links, bytes, MADV_HUGEPAGE);
	link_ring(links, bytes / sizeof(*links));
	/* Twice, so that the lap is not charged for reading the time that linking took. */
	trial_next(&bench->trial, DETAIL_THREADS);
	trial_next(&bench->trial, DETAIL_THREADS);
	chase(links, lap);
	trial_next(&bench->trial, DETAIL_THREADS);
	read_lap(bench, lap);
	munmap(links, bytes);
	return true;
}

static size_t chase_bytes(int cpu)
{
	uint64_t cache = 0, kilobytes = 0;
	size_t bytes = LEAST_CHASE_BYTES;

	for (int index = 0;; index++) {
		autofree char *path =
			xasprintf("/sys/devices/system/cpu/cpu%d/cache/index%d/size", cpu, index);

		if (file_read_number(AT_FDCWD, path, &kilobytes))
			break;
		cache = MAX(cache, 1024 * kilobytes);
	}
	while (bytes < TIMES_THE_CACHE * (cache ?: USUAL_CACHE_BYTES))
		bytes *= 2;
	return bytes;
}

/* A test must not be what pushes a production host out of memory. */
static bool can_spare(size_t bytes)
{
	char text[1024];

	file_read(AT_FDCWD, "/proc/meminfo", text, sizeof(text));
	const char *line = strstr(text, "MemAvailable:");

	return line && 1024 * strtoull(line + strlen("MemAvailable:"), NULL, 10) >= 2 * bytes;
}

/* To one CPU that is counted, so that both laps have the same core and caches. */
static bool pin(const cpu_list *chosen)
{
	cpu_set_t set[CPU_LIMIT / CPU_SETSIZE];

	for (size_t i = 0; i < MAX(chosen->len, 1); i++) {
		CPU_ZERO_S(sizeof(set), set);
		CPU_SET_S(chosen->len ? chosen->at[i] : (uint32_t)sched_getcpu(), sizeof(set), set);
		if (!sched_setaffinity(0, sizeof(set), set))
			return true;
	}
	return false;
}

static void judge_time(struct chart *chart, const struct lap *resident, const struct lap *chased)
{
	const double clock = resident->clock_ns + chased->clock_ns;
	const double measured = resident->cpu_ns + chased->cpu_ns;
	const double most = (1 + CLOCK_TOLERANCE) * clock + resident->steal_ns + chased->steal_ns;
	const bool agrees = measured >= (1 - CLOCK_TOLERANCE) * clock && measured <= most;

	chart_add(chart, "CPU time agrees", agrees ? ANSWER_PASSED : ANSWER_FAILED,
		  "%.0f ms, and %.0f ms by the thread's clock", measured / 1e6, clock / 1e6);
}

void doctor_judge(struct chart *chart, const struct lap *resident, const struct lap *chased,
		  const char *why_not)
{
	const char *unfit = chased->load_ns >= LEAST_FACTOR * resident->load_ns
				    ? NULL
				    : "not checked: memory is as fast as the cache here, as it is "
				      "under an emulator; run it on real hardware";
	const bool falls = LEAST_FACTOR * chased->ipc <= resident->ipc;
	const bool rises = chased->mpki >= LEAST_FACTOR * resident->mpki + LEAST_MPKI_RISE;

	judge_time(chart, resident, chased);
	if (isnan(resident->ipc + chased->ipc))
		chart_add(chart, "IPC falls", ANSWER_UNCHECKED, "not checked: %s", why_not);
	else if (unfit)
		chart_add(chart, "IPC falls", ANSWER_UNCHECKED, "%s", unfit);
	else
		chart_add(chart, "IPC falls", falls ? ANSWER_PASSED : ANSWER_FAILED,
			  "from %.2f to %.2f", resident->ipc, chased->ipc);
	if (isnan(resident->mpki + chased->mpki))
		chart_add(chart, "MPKI rises", ANSWER_UNCHECKED, "not checked: %s", why_not);
	else if (unfit)
		chart_add(chart, "MPKI rises", ANSWER_UNCHECKED, "%s", unfit);
	else
		chart_add(chart, "MPKI rises", rises ? ANSWER_PASSED : ANSWER_FAILED,
			  "from %.1f to %.1f", resident->mpki, chased->mpki);
}

static const char *why_unmeasured(const struct trial *trial)
{
	static const char *const causes[] = { "no_pmu", "counter_stuck", "counters_taken",
					      "counters_reduced", "no_cache_events" };

	for (size_t i = 0; i < ARRAY_SIZE(causes); i++) {
		const char *message = sample_warning(&trial->sample, causes[i]);

		/* Past the name of the figure that it lacks. */
		if (message)
			return strstr(message, ": ") ? strstr(message, ": ") + 2 : message;
	}
	return "its events are not counted; leave out -e";
}

static void describe_lap(struct chart *chart, const char *subject, size_t bytes,
			 const struct lap *lap)
{
	autofree char *ipc = isnan(lap->ipc) ? xstrdup("-") : xasprintf("%.2f", lap->ipc);
	autofree char *mpki = isnan(lap->mpki) ? xstrdup("-") : xasprintf("%.1f", lap->mpki);

	chart_add(chart, subject, ANSWER_FACT, "%zu %s: %.1f ns a load, IPC %s, MPKI %s",
		  bytes < MIB ? bytes >> 10 : bytes >> 20, bytes < MIB ? "KiB" : "MiB",
		  lap->load_ns, ipc, mpki);
}

static int run_laps(struct chart *chart, struct bench *bench, struct error *error)
{
	const size_t bytes = chase_bytes(sched_getcpu());
	struct lap resident, chased;

	if (!can_spare(bytes) || !run_lap(bench, RESIDENT_BYTES, &resident) ||
	    !run_lap(bench, bytes, &chased))
		return error_set(error, "the chase takes %zu MiB of memory; free twice that",
				 bytes >> 20);
	describe_lap(chart, "resident loop", RESIDENT_BYTES, &resident);
	describe_lap(chart, "pointer chase", bytes, &chased);
	doctor_judge(chart, &resident, &chased, why_unmeasured(&bench->trial));
	return 0;
}

static int run(struct chart *chart, struct bench *bench, const struct live_options *asked,
	       struct error *error)
{
	struct live_options options = *asked;

	if (options.backend != BACKEND_AUTO && options.backend != BACKEND_BPF)
		return error_set(error, "only bpf tells threads apart; drop --backend");
	options.backend = BACKEND_BPF;
	if (!pin(&options.cpus))
		return error_set(error, "it may not run on a counted CPU; choose others with -C");
	return trial_open(&bench->trial, &options, DETAIL_THREADS, error)
		       ?: run_laps(chart, bench, error);
}

void doctor_selftest(struct chart *chart, const struct live_options *options)
{
	struct bench bench = { 0 };
	struct error error;

	chart_section(chart, "Selftest");
	fflush(chart->stream);
	snprintf(bench.comm, sizeof(bench.comm), "cgperf-%08x",
		 (uint32_t)clock_ns(CLOCK_MONOTONIC));
	prctl(PR_SET_NAME, bench.comm);
	if (run(chart, &bench, options, &error))
		chart_add(chart, "IPC and MPKI", ANSWER_UNCHECKED, "not checked: %s",
			  error.message);
	trial_close(&bench.trial);
}
