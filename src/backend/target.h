/* Choosing what to count and how, and opening it: everything that a live source measures with. */
#pragma once

#include "backend/backend.h"
#include "backend/cgroup/names/names.h"
#include "backend/live.h"

/* Must not move once prepared. */
struct target {
	const struct live_options *options;
	hierarchy_list mounted;
	struct topology *topology;
	struct events *events;
	struct names *names;
	struct backend_context context;
	enum backend_id backend_id;
	struct backend *backend;
	struct error no_counters; /* why events cannot be counted; empty if they can */
	struct error passed_over; /* why `auto` did not take a better backend; empty if it did */
};

/* Finds the hierarchies, CPUs and events. Call target_clear() whether or not this fails. */
int target_prepare(struct target *target, const struct live_options *options, struct error *error);
/* The tree that a backend would show. */
const struct hierarchy *target_hierarchy(const struct target *target, enum backend_id backend_id,
					 struct error *error);
/* Opens the backend that was asked for, or the best that works. */
int target_open(struct target *target, struct error *error);
void target_clear(struct target *target);
/* Raises the lasting warnings, while those groups of events are demanded. */
void target_warn(const struct target *target, uint32_t groups, struct sample *sample);
