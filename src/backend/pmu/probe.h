/* Finding out what this host can count, by putting questions to the kernel. */
#pragma once

#include "backend/pmu/events.h"

struct probe_ops {
	/* As group_try() and group_counts_misses(). */
	int (*try_group)(const struct events *events, uint32_t mask, uint32_t cpu);
	bool (*counts_misses)(const struct events *events, int event);
};

struct probe {
	struct events *events;
	const struct probe_ops *ops;
	struct error *error;
	int cpus[CORE_KIND_LIMIT]; /* an online CPU of each kind, or -1 */
};

int events_probe_with(struct events *events, const cpu_list *cpus, const struct probe_ops *ops,
		      bool with_groups, struct error *error);
/* Finds which kinds of core have an event. Returns how many do, or -errno if none can be tried. */
int probe_event(const struct probe *probe, int slot);
/* Whether every kind of core accepts these as one group: 0 or -errno. */
int probe_group(const struct probe *probe, uint32_t mask);
void probe_add_groups(const struct probe *probe);
