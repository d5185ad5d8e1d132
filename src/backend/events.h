/* The list of events to count: what -e asked for, and what this host can give of it. */
#pragma once

#include <linux/perf_event.h>

#include "backend/topology.h"
#include "sample/sample.h"

struct events;

/* `list` is -e's argument, or NULL for the default set. Opens nothing. `topology` outlives it. */
struct events *events_parse(const char *list, const struct topology *topology, struct error *error);
/*
 * Tries them on `cpus`, touching no other CPU. Default events that the host lacks are dropped or
 * replaced, with a warning. It fails for an event that was asked for and does not open, for more
 * events than the PMU has room for, and without privilege. Counters that are merely in use by
 * someone else are no failure.
 */
int events_probe(struct events *events, const cpu_list *cpus, struct error *error);
void events_free(struct events *events);

int events_count(const struct events *events);
/* Sets the size, type, config and exclusions for one CPU. False if that core type lacks it. */
bool events_encode(const struct events *events, int event, uint32_t cpu,
		   struct perf_event_attr *attr);
/* A bit for each event that takes a PMU counter. */
uint32_t events_hardware(const struct events *events);
/* A bit for each event that counts only user or only kernel mode. */
uint32_t events_filtered(const struct events *events);
/* Whether the two, by index, agree in counting user mode and kernel mode. */
bool events_same_mode(const struct events *events, int one, int other);
/* Fills in the events and cache_level. */
void events_describe(const struct events *events, struct setup *setup);
/* Raises the lasting warnings: "no_pmu", "no_cache_events", "partial_events". */
void events_warn(const struct events *events, struct sample *sample);
