/*
 * A way of measuring what ran in each cgroup: one for each value of --backend. A meter that has
 * opened is counting, and its first interval has begun.
 */
#pragma once

#include "backend/cgroup/mounts/hierarchy.h"
#include "base/parse.h"
#include "sample/source.h"

struct discovery;
struct events;
struct topology;

/* Outlives the meter. */
struct meter_context {
	const hierarchy_list *mounted;
	const struct hierarchy *hierarchy;
	const struct topology *topology;
	const struct events *events; /* those that can be counted here; NULL for `files` */
	cpu_list cpus;		     /* from -C, else every possible CPU; some may be offline */
	bool cpus_chosen;	     /* -C was given */
	uint32_t max_cost_ppm;	     /* from --max-cost; 0 for no limit */
	struct discovery *discovery;
	const struct tree *tree; /* discovery's; it has every cgroup as of the last refresh */
	uint32_t unread_events;	 /* stuck ones, which a meter need not read; this changes */
	bool verbose;
};

struct meter {
	const struct meter_ops *ops;
};

struct meter_ops {
	/* It keeps the tree up to date itself. For others it is scanned before each read(). */
	bool follows_tree;
	/*
	 * Ends the interval and starts the next. Fills in interval_ns, cpu_count, absent, details,
	 * detail_root, idle, unattributed, the tables, waits and warnings; in any order.
	 */
	void (*read)(struct meter *meter, struct sample *sample);
	/* As for a source. May be NULL. */
	void (*demand)(struct meter *meter, const struct demand *demand);
	/* Lets it work between refreshes. May be NULL. */
	void (*start)(struct meter *meter, struct event_base *loop);
	void (*free)(struct meter *meter);
	/* Does that work now, for a caller that keeps the loop waiting. May be NULL. */
	void (*catch_up)(struct meter *meter);
};

/* Each returns NULL, with the reason, if it cannot work here. */
struct meter *meter_open_bpf(const struct meter_context *context, struct error *error);
struct meter *meter_open_cgroup_fd(const struct meter_context *context, struct error *error);
struct meter *meter_open_files(const struct meter_context *context, struct error *error);
