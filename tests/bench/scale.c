/*
 * `scale CPUS EXISTING RUNNING`: the CPU time and memory of the path from the kernel's pages to a
 * JSON report, for a synthetic host. Only the filling of the pages is made up, and it is not timed.
 */
#include <malloc.h>
#include <sys/param.h>

#include "../unit/support/synthetic.h"
#include "backend/bpf/drain.h"
#include "base/clock.h"
#include "report/report.h"
#include "workload.h"

enum {
	CPUS_PER_CGROUP = 4,
	PAGE_ENTRIES = 512,
	REFRESHES = 15
};

enum stage {
	STAGE_DRAIN,
	STAGE_NORMALIZE,
	STAGE_MODEL,
	STAGE_JSON,
	STAGE_COUNT
};

static const char *const stage_names[STAGE_COUNT] = { "drain", "normalize", "model", "json" };

struct trial {
	struct synthetic_plan plan;
	struct accounts accounts;
	struct model model;
	struct display display;
	FILE *sink;
	uint64_t stamp_ns, least_ns[STAGE_COUNT];
	size_t most_bytes;
};

static size_t heap_bytes(void)
{
	const struct mallinfo2 heap = mallinfo2();

	return heap.uordblks + heap.hblkhd;
}

static void lap(struct trial *trial, enum stage stage)
{
	const uint64_t ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID) - trial->stamp_ns;

	trial->least_ns[stage] = MIN(trial->least_ns[stage] ?: ns, ns);
	trial->most_bytes = MAX(trial->most_bytes, heap_bytes());
	trial->stamp_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
}

static uint64_t charge(const struct accounts *accounts, uint32_t cpu, const struct account *account)
{
	const uint32_t index = accounts->cpus[cpu].pages[0].used++;
	struct accounts_entry *entry = &accounts->entries[(size_t)2 * cpu * PAGE_ENTRIES + index];

	require(index < PAGE_ENTRIES, "too many running cgroups for so few CPUs");
	entry->cgroup = account->cgroup;
	entry->raw.cpu_ns = entry->raw.counted_ns = account->counts.cpu_ns / CPUS_PER_CGROUP;
	entry->raw.switches = account->counts.switches;
	for (int i = 0; i < EVENT_LIMIT; i++)
		entry->raw.events[i] = account->counts.events[i] / CPUS_PER_CGROUP;
	return entry->raw.cpu_ns;
}

/* Moves the sample's accounts into the pages, scattered over the CPUs. Returns their CPU time. */
static uint64_t fill_pages(struct trial *trial, struct sample *sample)
{
	uint64_t cpu_ns = 0;

	vec_each(account, &sample->cgroups) {
		const uint64_t first = synthetic_random(&trial->plan.seed) >> 1;

		for (int i = 0; i < CPUS_PER_CGROUP; i++)
			cpu_ns += charge(&trial->accounts, (first + i) % trial->plan.cpus, account);
	}
	vec_free(&sample->cgroups);
	return cpu_ns;
}

static struct rollup *add_to_model(struct trial *trial, const struct sample *sample)
{
	struct error error;

	model_add(&trial->model, sample);
	if (display_update(&trial->display, &trial->model,
			   &(struct display_options){ .depth = DEPTH_UNLIMITED }, &error))
		exit(error_print(&error));
	return rollup_latest(&trial->model);
}

static void refresh(struct trial *trial, struct sample *sample)
{
	const uint64_t cpu_ns = fill_pages(trial, sample);
	struct hook_totals totals = { 0 };
	struct drain drain = {
		.sample = sample,
		.totals = &totals,
		.map = { .slots = 0xf, .counters = { 0, 1, 2, 3 }, .listed = true },
	};

	trial->stamp_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	for (; drain.cpu < trial->plan.cpus; drain.cpu++)
		drain_page(&trial->accounts, 0, &drain);
	lap(trial, STAGE_DRAIN);
	sample_normalize(sample);
	lap(trial, STAGE_NORMALIZE);
	struct rollup *rollup = add_to_model(trial, sample);

	lap(trial, STAGE_MODEL);
	report_json(trial->sink, &(struct report){ .rollup = rollup, .display = &trial->display });
	fflush(trial->sink);
	lap(trial, STAGE_JSON);
	require(rollup_total(rollup, trial->model.tree.root)->counts.cpu_ns == cpu_ns,
		"the root's CPU time is not what the pages held");
	rollup_free(rollup);
}

static void run(struct trial *trial)
{
	struct synthetic *host = synthetic_new(&trial->plan);
	const size_t before = heap_bytes();
	struct sample sample = { 0 };

	synthetic_next(host, &sample);
	const uint64_t start_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);

	rollup_free(add_to_model(trial, &sample));
	printf("tree_ms %.3f\n",
	       (double)(clock_ns(CLOCK_PROCESS_CPUTIME_ID) - start_ns) / NS_PER_MS);
	for (int i = 0; i < REFRESHES; i++) {
		synthetic_next(host, &sample);
		refresh(trial, &sample);
	}
	for (int stage = 0; stage < STAGE_COUNT; stage++)
		printf("%s_ms %.4f\n", stage_names[stage],
		       (double)trial->least_ns[stage] / NS_PER_MS);
	printf("heap_bytes %zu\n", trial->most_bytes - before);
	sample_clear(&sample);
	synthetic_free(host);
}

int main(int argc, char **argv)
{
	require(argc == 4 && number(argv[1]) > 0, "usage: scale CPUS EXISTING RUNNING");
	struct trial trial = { .plan = { .seed = 1,
					 .cpus = (uint32_t)number(argv[1]),
					 .existing = (uint32_t)number(argv[2]),
					 .running = (uint32_t)number(argv[3]),
					 .events = 4 },
			       .sink = fopen("/dev/null", "we") };
	struct accounts_cpu *cpus = alloc_check(
		aligned_alloc(_Alignof(struct accounts_cpu), trial.plan.cpus * sizeof(*cpus)));

	require(trial.sink, "/dev/null");
	memset(cpus, 0, trial.plan.cpus * sizeof(*cpus));
	for (uint32_t cpu = 0; cpu < trial.plan.cpus; cpu++) {
		cpus[cpu].first_entry = 2 * cpu * PAGE_ENTRIES;
		cpus[cpu].page_entries = PAGE_ENTRIES;
	}
	trial.accounts =
		(struct accounts){ cpus, xcalloc((size_t)2 * trial.plan.cpus * PAGE_ENTRIES,
						 sizeof(struct accounts_entry)) };
	run(&trial);
	display_clear(&trial.display);
	model_clear(&trial.model);
	free(trial.accounts.entries);
	free(cpus);
	return fclose(trial.sink) != 0;
}
