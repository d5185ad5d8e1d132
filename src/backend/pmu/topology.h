/* What this host's CPUs are, from sysfs and procfs. Read once, but for the online mask. */
#pragma once

#include "backend/pmu/cpuinfo.h"
#include "base/parse.h"
#include "sample/env.h"

struct pmu {
	char *name;
	char *directory; /* in sysfs */
	uint32_t type;
	bool core;     /* it has the counters of a type of core */
	bool uncore;   /* it counts for several CPUs at once */
	cpu_list cpus; /* empty if sysfs does not restrict it */
};

struct numa_node {
	int32_t id;
	cpu_list cpus;
};

/* The cores of one type under one last cache. */
struct cache_domain {
	const char *core_type;
	cpu_list cpus; /* under that cache, of any type */
};

struct topology {
	char *root;
	struct cpuinfo info;
	VEC(struct pmu) pmus; /* by name */
	VEC(struct numa_node) nodes;
	VEC(struct cache_domain) domains;
};

/* `root` is put before /sys and /proc: "" but for fixtures. */
struct topology *topology_new(const char *root);
void topology_free(struct topology *topology);
/* Replace `cpus`. */
void topology_possible(const struct topology *topology, cpu_list *cpus);
void topology_present(const struct topology *topology, cpu_list *cpus);
void topology_online(const struct topology *topology, cpu_list *cpus);
/* Fills in host, boot_id, kernel, cpu_model and, for those of `cpus` that are present, cpus. */
void topology_describe(const struct topology *topology, const cpu_list *cpus, struct env *env);
/* Replaces `cpus` with those of `among` that are online. Both are sorted. */
void topology_online_among(const struct topology *topology, const cpu_list *among, cpu_list *cpus);

bool topology_has_smt(const struct topology *topology);
/* Whether KVM lends guests the whole PMU, and so needs every event to exclude them. */
bool topology_has_mediated_pmu(const struct topology *topology);
/* The level of the last cache; 0 if unknown. */
uint32_t topology_last_cache(const struct topology *topology);
/* NULL if there is none for that CPU. */
const struct pmu *topology_core_pmu(const struct topology *topology, uint32_t cpu);
/* The CPU's cache domain, as in struct env_cpu. */
uint32_t topology_domain(const struct topology *topology, uint32_t cpu);
/* Whether a sorted list has that CPU. */
bool cpu_list_has(const cpu_list *cpus, uint32_t cpu);
