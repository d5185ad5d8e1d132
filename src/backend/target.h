/* Choosing what to count and how, and opening it: everything that a live source measures with. */
#pragma once

#include "backend/backend.h"
#include "backend/cgroup/names/names.h"
#include "backend/live.h"

/* Must not move once prepared. */
struct rig {
	const struct live_options *options;
	hierarchy_list mounted;
	struct topology *topology;
	struct events *events;
	struct names *names;
	struct meter_context context;
	enum backend backend;
	struct meter *meter;
	struct error no_counters; /* why events cannot be counted; empty if they can */
	struct error passed_over; /* why `auto` did not take a better backend; empty if it did */
};

/* Finds the hierarchies, CPUs and events. Call rig_clear() whether or not this fails. */
int rig_prepare(struct rig *rig, const struct live_options *options, struct error *error);
/* The tree that a backend would show. */
const struct hierarchy *rig_hierarchy(const struct rig *rig, enum backend backend,
				      struct error *error);
/* Opens the meter that was asked for, or the best that works. */
int rig_open(struct rig *rig, struct error *error);
void rig_clear(struct rig *rig);
/* Raises the lasting warnings. */
void rig_warn(const struct rig *rig, struct sample *sample);
