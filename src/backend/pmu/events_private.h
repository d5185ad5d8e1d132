/* The inside of struct events, for the files that parse and probe it, and for their tests. */
#pragma once

#include "backend/pmu/events.h"
#include "backend/pmu/parse/event_parse.h"

enum {
	SPARE_SLOT = SLOT_LIMIT /* stands for another program's counter in a trial */
};

struct events {
	struct core_kinds kinds;
	const char *family;
	bool exclude_guests;
	int count;
	struct parsed_event at[SLOT_LIMIT + 1]; /* by slot; a free one has no spec */
	uint32_t apart;				/* listed, but counted only in a group */
	int group_count;
	struct event_group groups[SLOT_LIMIT / 2];
	/* Warnings; NULL where there is none. */
	const char *no_pmu, *no_cache_events;
};

/* The questions that probing puts to the kernel. */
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

/* The index of the event with exactly that name, or -1. */
int events_find(const struct events *events, const char *name);
/* Puts an event at `index`, as a default. There must be room. */
void events_insert_default(struct events *events, int index, const char *name, const char *spec);
/* Gives the cache events that are still defaults the kernel's generic meaning. */
void events_use_generic_cache(struct events *events);
void events_remove(struct events *events, uint32_t mask);
