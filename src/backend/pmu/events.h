/*
 * The events to count: the list that -e asked for, as far as this host can give it, and the groups
 * that take turns with it. Each event has a slot of struct counts; a mask has a bit for each slot.
 */
#pragma once

#include "backend/pmu/parse/event_parse.h"
#include "sample/sample.h"

enum {
	TURN_COUNTERS = 8,	 /* the most that a turn reads at once, unless more are listed */
	SPARE_SLOT = SLOT_LIMIT, /* stands for another program's counter in a trial */
};

struct event_group {
	int slot; /* of the time that it covers */
	uint32_t members;
	bool always;	   /* it is counted without being demanded */
	unsigned int sets; /* the column sets of its metrics */
};

struct events {
	struct core_kinds kinds;
	const char *family;
	bool exclude_guests;
	int count;				/* of the list */
	struct parsed_event at[SLOT_LIMIT + 1]; /* by slot; a free one has no spec */
	uint32_t apart;				/* listed, but counted only in a group */
	int group_count;
	struct event_group groups[SLOT_LIMIT / 2];
	/* Warnings; NULL where there is none. */
	const char *no_pmu, *no_cache_events;
};

/* `list` is -e's argument, or NULL for the default set. Opens nothing. `topology` outlives it. */
struct events *events_parse(const char *list, const struct topology *topology, struct error *error);
/*
 * Tries them on `cpus`, touching no other CPU. Default events that the host lacks are dropped or
 * replaced, with a warning. It fails for an event that was asked for and does not open, for more
 * events than the PMU has room for, and without privilege. Counters that are merely in use by
 * someone else are no failure.
 */
int events_probe(struct events *events, const cpu_list *cpus, struct error *error);
/* The same for the list that is counted by cgroup, which also gets its groups. */
int events_probe_groups(struct events *events, const cpu_list *cpus, struct error *error);
void events_free(struct events *events);

/* The index of the event with exactly that name, or -1. */
int events_find(const struct events *events, const char *name);
/* Puts an event at `index`, as a default. There must be room. */
void events_insert_default(struct events *events, int index, const char *name, const char *spec);
/* Gives the cache events that are still defaults the kernel's generic meaning. */
void events_use_generic_cache(struct events *events);
void events_remove(struct events *events, uint32_t mask);

uint32_t events_listed(const struct events *events);
/* Those of the list that the kernel accepts as one group. */
uint32_t events_together(const struct events *events);
/* The most counters that a CPU is ever asked to read at once. */
int events_most_counters(const struct events *events);
/* The slots that count that spec, whatever their names. */
uint32_t events_counting(const struct events *events, const char *spec);
/* The bit of the listed event that env_find_event() would find; or 0. */
uint32_t events_named(const struct events *events, const char *name);
/* The small corrections among the groups' members. */
uint32_t events_may_stay_zero(const struct events *events);
/* Sets the size, type, config and exclusions for one CPU. False if that core type lacks it. */
bool events_encode(const struct events *events, int event, uint32_t cpu,
		   struct perf_event_attr *attr);
/* A bit for each event that takes a PMU counter. */
uint32_t events_hardware(const struct events *events);
/* A bit for each event that counts only user or only kernel mode, or leaves out guests. */
uint32_t events_filtered(const struct events *events);
/* Whether the two, by index, agree in counting user mode and kernel mode. */
bool events_same_mode(const struct events *events, int one, int other);
/* Fills in the events, the groups' members, the family and the cache levels. */
void events_describe(const struct events *events, struct env *env);
/* Raises the lasting warnings: "no_pmu", "no_cache_events", "partial_events" and "mediated_pmu". */
void events_warn(const struct events *events, struct sample *sample);
