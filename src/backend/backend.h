/*
 * A way of measuring what ran in each cgroup: one for each value of --backend. A backend that has
 * opened is counting, and its first interval has begun.
 */
#pragma once

#include "backend/cgroup/mounts/hierarchy.h"
#include "base/parse.h"
#include "sample/source/source.h"

struct discovery;
struct events;
struct topology;

/* Outlives the backend. */
struct backend_context {
	const hierarchy_list *mounted;
	const struct hierarchy *hierarchy;
	const struct topology *topology;
	const struct events *events; /* those that can be counted here; NULL for `files` */
	cpu_list cpus;		     /* from -C, else every possible CPU; some may be offline */
	bool cpus_chosen;	     /* -C was given */
	uint32_t max_cost_ppm;	     /* from --max-cost; 0 for no limit */
	struct discovery *discovery;
	const struct tree *tree; /* discovery's; it has every cgroup as of the last refresh */
	uint32_t unread_events;	 /* stuck ones, which a backend need not read; this changes */
	bool verbose;
};

struct backend {
	const struct backend_ops *ops;
};

struct backend_ops {
	/* It keeps the tree up to date itself. For others it is scanned before each read(). */
	bool follows_tree;
	/*
	 * Ends the interval and starts the next. Fills in interval_ns, cpu_count, absent, details,
	 * detail_root, idle, unattributed, the tables, waits and warnings; in any order.
	 */
	void (*read)(struct backend *backend, struct sample *sample);
	/* As for a source. May be NULL. */
	void (*demand)(struct backend *backend, const struct demand *demand);
	/* Lets it work between refreshes. May be NULL. */
	void (*start)(struct backend *backend, struct event_base *loop);
	void (*free)(struct backend *backend);
	/* Does that work now, for a caller that keeps the loop waiting. May be NULL. */
	void (*catch_up)(struct backend *backend);
};

/* Each returns NULL, with the reason, if it cannot work here. */
struct backend *backend_open_bpf(const struct backend_context *context, struct error *error);
struct backend *backend_open_cgroup_fd(const struct backend_context *context, struct error *error);
struct backend *backend_open_files(const struct backend_context *context, struct error *error);
