#include "backend/host_time.h"

#include <sys/param.h>

#include "backend/balance.h"
#include "base/clock.h"

/*
 * Rounding explains a debt of a tick for idle and one for steal. More comes from time that the
 * kernel books twice, as around a wake-up; carrying that would hide the root's later work.
 */
#define MOST_DEBT_NS_PER_CPU (20 * NS_PER_MS)

void host_time_mark(struct host_time *host, uint64_t now_ns)
{
	const cpu_time_list spare = host->before;

	host->before = host->after;
	host->before_ns = host->after_ns;
	host->after = spare;
	host->after_ns = now_ns;
	cpu_times_read(host->root, &host->after);
}

void host_time_clear(struct host_time *host)
{
	vec_free(&host->before);
	vec_free(&host->after);
}

struct host_rest host_time_divide(struct host_time *host, const cpu_list *cpus, bool stolen_apart,
				  struct sample *sample)
{
	const struct cpu_time measured = cpu_times_growth(&host->before, &host->after, cpus);
	const uint64_t steal_ns = stolen_apart ? measured.steal_ns : 0;

	sample->cpu_count = measured.cpu;
	struct host_rest rest;
	uint64_t used = 0;

	sample->interval_ns = host->after_ns - host->before_ns;
	vec_each(account, &sample->cgroups)
		used += account->counts.cpu_ns;
	const uint64_t capacity = sample->interval_ns * sample->cpu_count;
	const uint64_t left = capacity - MIN(used, capacity);

	rest.busy_ns = balance_draw(&host->balance, capacity, used + measured.idle_ns + steal_ns);
	rest.steal_ns = MIN(steal_ns, left - rest.busy_ns);
	rest.idle_ns = left - rest.busy_ns - rest.steal_ns;
	host->balance = MAX(host->balance, -(int64_t)(MOST_DEBT_NS_PER_CPU * sample->cpu_count));
	return rest;
}
