#include "backend/fallback/host_time.h"

#include <sys/param.h>

#include "backend/fallback/balance.h"
#include "backend/topology.h"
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

static uint64_t growth(uint64_t before, uint64_t after)
{
	return after > before ? after - before : 0;
}

static struct host_rest measure(const struct host_time *host, const cpu_list *cpus, uint32_t *count)
{
	struct host_rest sum = { 0 };
	size_t i = 0;

	*count = 0;
	vec_each(after, &host->after) {
		while (i < host->before.len && host->before.at[i].cpu < after->cpu)
			i++;
		if (i == host->before.len || host->before.at[i].cpu != after->cpu ||
		    !cpu_list_has(cpus, after->cpu))
			continue;
		sum.idle_ns += growth(host->before.at[i].idle_ns, after->idle_ns);
		sum.steal_ns += growth(host->before.at[i].steal_ns, after->steal_ns);
		++*count;
	}
	return sum;
}

struct host_rest host_time_divide(struct host_time *host, const cpu_list *cpus, bool stolen_apart,
				  struct sample *sample)
{
	const struct host_rest measured = measure(host, cpus, &sample->cpu_count);
	const uint64_t steal_ns = stolen_apart ? measured.steal_ns : 0;
	struct host_rest rest;
	uint64_t used = 0;

	sample->interval_ns = host->after_ns - host->before_ns;
	vec_each(account, &sample->tables[TABLE_CGROUPS])
		used += account->counts.cpu_ns;
	const uint64_t capacity = sample->interval_ns * sample->cpu_count;
	const uint64_t left = growth(used, capacity);

	rest.busy_ns = balance_draw(&host->balance, capacity, used + measured.idle_ns + steal_ns);
	rest.steal_ns = MIN(steal_ns, left - rest.busy_ns);
	rest.idle_ns = left - rest.busy_ns - rest.steal_ns;
	host->balance = MAX(host->balance, -(int64_t)(MOST_DEBT_NS_PER_CPU * sample->cpu_count));
	return rest;
}
