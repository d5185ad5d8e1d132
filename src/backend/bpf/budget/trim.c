#include "backend/bpf/budget/trim.h"

#include <sys/param.h>

#include "base/clock.h"
#include "threads.h"

enum {
	MOST_HOLDERS = 16,
	MOST_PROCESSES = 3,
	/* A process is left out, or holders unnamed, for less than an interval divided by this, */
	SLIGHT_IN_INTERVAL = 1000,
	/* or, of holders, the victim's whole wait divided by this. */
	SLIGHT_IN_WAIT = 50,
};

static int compare_waits(const void *left, const void *right)
{
	const struct wait *a = left, *b = right;

	return COMPARE(a->wait_ns, b->wait_ns) ?: COMPARE(a->holder, b->holder);
}

/* Takes the names off one victim's slightest holders. Its whole wait stays the same. */
static void unname_holders(struct wait *waits, size_t count, uint64_t interval_ns)
{
	uint64_t whole_ns = 0, unnamed_ns = 0;

	for (size_t i = 0; i < count; i++)
		whole_ns += waits[i].wait_ns;
	const uint64_t slight_ns = MAX(interval_ns / SLIGHT_IN_INTERVAL, whole_ns / SLIGHT_IN_WAIT);

	qsort(waits, count, sizeof(*waits), compare_waits);
	for (size_t i = 0; i < count; i++) {
		if (!waits[i].holder || waits[i].holder == waits[i].cgroup)
			continue;
		unnamed_ns += waits[i].wait_ns;
		if (unnamed_ns <= slight_ns || count - i > MOST_HOLDERS)
			waits[i].holder = 0;
	}
}

static void trim_waits(struct sample *sample)
{
	struct wait *waits = sample->waits.at;

	for (size_t first = 0, end = 0; first < sample->waits.len; first = end) {
		while (end < sample->waits.len && waits[end].cgroup == waits[first].cgroup)
			end++;
		unname_holders(waits + first, end - first, sample->interval_ns);
	}
}

/* A cgroup keeps a stall for each second of the interval, and its long ones. */
static void trim_stalls(struct sample *sample)
{
	const uint64_t most = MAX(1, (sample->interval_ns + NS_PER_S / 2) / NS_PER_S);
	__typeof__(sample->stalls) kept = { 0 };

	vec_each(stall, &sample->stalls) {
		uint64_t longer = 0;

		for (size_t i = sample_seek(&sample->stalls, stall->cgroup);
		     i < sample->stalls.len && sample->stalls.at[i].cgroup == stall->cgroup; i++)
			longer += sample->stalls.at[i].duration_ns > stall->duration_ns;
		if (longer < most || stall->duration_ns >= LONG_STALL_NS)
			vec_push(&kept, *stall);
	}
	vec_free(&sample->stalls);
	sample->stalls = kept;
}

static void trim_processes(struct sample *sample)
{
	const struct busy_process *all = sample->processes.at;
	__typeof__(sample->processes) kept = { 0 };

	vec_each(process, &sample->processes) {
		int busier = 0;

		for (size_t i = sample_seek(&sample->processes, process->cgroup);
		     i < sample->processes.len && all[i].cgroup == process->cgroup; i++)
			busier += all[i].cpu_ns > process->cpu_ns;
		if (busier >= MOST_PROCESSES ||
		    process->cpu_ns < sample->interval_ns / SLIGHT_IN_INTERVAL)
			continue;
		vec_push(&kept, *process);
		vec_last(&kept)->cpu_ns = round_to(process->cpu_ns, NS_PER_US);
	}
	vec_free(&sample->processes);
	sample->processes = kept;
}

void trim_budget_lists(struct sample *sample, bool all_holders)
{
	sample_normalize(sample);
	trim_stalls(sample);
	trim_processes(sample);
	if (all_holders)
		return;
	trim_waits(sample);
	sample_normalize(sample);
	vec_each(wait, &sample->waits)
		wait->wait_ns = round_to(wait->wait_ns, NS_PER_US);
}
