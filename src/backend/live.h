/* This host as a source of samples: a backend, the tree, names, cgroup files and the profiler. */
#pragma once

#include "base/parse.h"
#include "sample/source/source.h"

enum backend_id {
	BACKEND_AUTO,
	BACKEND_BPF,
	BACKEND_CGROUP_FD,
	BACKEND_FILES
};

/* By enum backend_id, then NULL. */
extern const char *const backend_names[];

/* Outlives the source. A NULL string or an empty list means that it was not given. */
struct live_options {
	enum backend_id backend;
	const char *events, *hierarchy, *host_root;
	const char *cgroup; /* as typed; it can decide the hierarchy */
	cpu_list cpus;
	uint32_t max_cost_ppm; /* of a CPU; 0 for no limit */
	bool max_cost_given;
	bool verbose;
};

struct source *live_open(const struct live_options *options, struct error *error);
/*
 * What live_open() would count, for comparing with a collector's env, without starting to count.
 * Where anything will do, `backend` and `hierarchy` are NULL and there are no events: that is so
 * for what was not given and, without privilege, cannot be found out.
 */
struct env *live_wanted_env(const struct live_options *options, struct error *error);
/* The directory, allocated, of the cgroup that holds a process, in the tree that would be shown. */
char *live_cgroup_of(const struct live_options *options, uint32_t pid, struct error *error);
