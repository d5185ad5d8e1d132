#include "backend/cpu_times.h"

#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#include "backend/pmu/topology.h"
#include "base/clock.h"

enum {
	FIELD_IDLE = 3,
	FIELD_IOWAIT = 4,
	FIELD_STEAL = 7,
	FIELD_COUNT
};

void cpu_times_read(const char *root, cpu_time_list *times)
{
	const uint64_t tick_ns = NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK);
	autofree char *path = xasprintf("%s/proc/stat", root);
	FILE *file = fopen(path, "re");
	char line[512];

	times->len = 0;
	if (!file)
		return;
	while (fgets(line, sizeof(line), file) && !strncmp(line, "cpu", 3)) {
		char *text = line + 3;

		if (*text == ' ')
			continue;
		const uint32_t cpu = (uint32_t)strtoul(text, &text, 10);
		uint64_t ns[FIELD_COUNT];

		for (int i = 0; i < FIELD_COUNT; i++)
			ns[i] = strtoull(text, &text, 10) * tick_ns;
		*vec_add(times) = (struct cpu_time){ cpu, ns[FIELD_IDLE] + ns[FIELD_IOWAIT],
						     ns[FIELD_STEAL] };
	}
	fclose(file);
}

struct cpu_time cpu_times_growth(const cpu_time_list *before, const cpu_time_list *after,
				 const cpu_list *cpus)
{
	struct cpu_time sum = { 0 };
	size_t i = 0;

	vec_each(now, after) {
		while (i < before->len && before->at[i].cpu < now->cpu)
			i++;
		if (i == before->len || before->at[i].cpu != now->cpu ||
		    !cpu_list_has(cpus, now->cpu))
			continue;
		sum.idle_ns += now->idle_ns - MIN(before->at[i].idle_ns, now->idle_ns);
		sum.steal_ns += now->steal_ns - MIN(before->at[i].steal_ns, now->steal_ns);
		sum.cpu++;
	}
	return sum;
}

uint64_t cpu_times_steal_since(const char *root, const cpu_list *cpus, cpu_time_list *last)
{
	cpu_time_list before = *last;

	*last = (cpu_time_list){ 0 };
	cpu_times_read(root, last);
	const uint64_t steal_ns = cpu_times_growth(&before, last, cpus).steal_ns;

	vec_free(&before);
	return steal_ns;
}
