/* The inside of struct events, for the files that parse and probe it, and for their tests. */
#pragma once

#include "backend/events.h"
#include "backend/selector.h"

struct events {
	struct core_kinds kinds;
	int count;
	struct selector at[EVENT_LIMIT];
	/* Warnings; NULL where there is none. */
	const char *no_pmu, *no_cache_events;
};

/* Asks the kernel whether it accepts a group, as group_try() does. */
typedef int group_trial(const struct events *events, uint32_t mask, uint32_t cpu);

int events_probe_with(struct events *events, const cpu_list *cpus, group_trial *trial,
		      struct error *error);
/* The index of the event with exactly that name, or -1. */
int events_find(const struct events *events, const char *name);
/* Puts a generic event at `index`, as a default. There must be room. */
void events_insert_default(struct events *events, int index, const char *name);
void events_remove(struct events *events, uint32_t mask);
