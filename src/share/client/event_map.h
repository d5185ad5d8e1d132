/*
 * Whether a collector counts what a viewer would, and its samples as that viewer would have them.
 * An error continues the words "the collector".
 */
#pragma once

#include "base/error.h"
#include "sample/sample.h"

/* All zeros is an empty one. */
struct event_map {
	struct env *theirs, *ours;
	int count; /* of our events */
	int wanted_events[EVENT_LIMIT],
		events[EVENT_LIMIT]; /* each one's index in the wanted env, and in theirs */
};

void event_map_clear(struct event_map *event_map);
/* Fails unless a collector with this wanted env could take the other one as its viewer. */
int event_map_check_successor(const struct env *wanted_env, const struct env *theirs,
			      struct error *error);
/* Adds to a wanted env those of the collector's events that it lacks, as far as there is room. */
void event_map_add_events(struct env *wanted_env, const struct env *theirs);
/* Gives the sample the wanted env's events, in its order and under its names; or fails. */
int event_map_project(struct event_map *event_map, const struct env *wanted_env,
		      struct sample *sample, struct error *error);
