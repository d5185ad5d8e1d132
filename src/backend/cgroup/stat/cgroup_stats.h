/* Reads the cgroup files that a demand lists, and no others. It holds no fd for any cgroup. */
#pragma once

#include "backend/cgroup/mounts/hierarchy.h"
#include "sample/source.h"

struct gauges;
struct meter;

/* The arguments outlive it. `shown` is the hierarchy of `tree`. `root` is put before /sys. */
struct gauges *gauges_new(const hierarchy_list *mounted, const struct hierarchy *shown,
			  const struct tree *tree, const char *root);
void gauges_free(struct gauges *gauges);
/* Lets `meter` catch up every few milliseconds during the next two, which may change the tree. */
void gauges_yield_to(struct gauges *gauges, struct meter *meter);
/* Takes a first reading of the flows that are newly asked for, and forgets those that are not. */
void gauges_demand(struct gauges *gauges, const struct demand *demand);
/* Appends the readings. */
void gauges_read(struct gauges *gauges, struct sample *sample);
/* The same, a slice at a time. Freeing the reader frees `gauges`. */
struct gauge_reader *gauges_reader(struct gauges *gauges);
