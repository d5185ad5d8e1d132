/* What this host's CPUs are, from sysfs and procfs. Read once, but for the online mask. */
#pragma once

#include "backend/cpu_times.h"
#include "base/parse.h"
#include "sample/env.h"

struct topology;

enum vendor {
	VENDOR_OTHER,
	VENDOR_INTEL,
	VENDOR_AMD,
	VENDOR_ARM, /* the architecture, whoever made the chip */
};

struct pmu {
	char *name;
	char *directory; /* in sysfs */
	uint32_t type;
	bool core;     /* it has the counters of a type of core */
	bool uncore;   /* it counts for several CPUs at once */
	cpu_list cpus; /* empty if sysfs does not restrict it */
};

typedef VEC(struct pmu) pmu_list;

/* `root` is put before /sys and /proc: "" but for fixtures. */
struct topology *topology_new(const char *root);
void topology_free(struct topology *topology);
const char *topology_root(const struct topology *topology);
/* Replace `cpus`. */
void topology_possible(const struct topology *topology, cpu_list *cpus);
void topology_present(const struct topology *topology, cpu_list *cpus);
void topology_online(const struct topology *topology, cpu_list *cpus);
/* Fills in host, boot_id, kernel, cpu_model and, for those of `cpus` that are present, cpus. */
void topology_describe(const struct topology *topology, const cpu_list *cpus, struct env *env);
/*
 * What a hypervisor took, in whole ticks, from those of `cpus` that are online both now and in
 * `last`, which is then replaced by this reading.
 */
uint64_t topology_steal_since(const struct topology *topology, const cpu_list *cpus,
			      cpu_time_list *last);
/* Replaces `cpus` with those of `among` that are online. Both are sorted. */
void topology_online_among(const struct topology *topology, const cpu_list *among, cpu_list *cpus);

enum vendor topology_vendor(const struct topology *topology);
/* The x86 family; 0 elsewhere. */
uint32_t topology_family(const struct topology *topology);
/*
 * "VENDOR-FAMILY-MODEL" on x86, as perf has it; "IMPLEMENTER-PART-rNpN" on arm64, in hexadecimal.
 * Empty on an arm64 host with several types of core.
 */
const char *topology_cpuid(const struct topology *topology);
bool topology_has_smt(const struct topology *topology);
/* Whether KVM lends guests the whole PMU, and so needs every event to exclude them. */
bool topology_has_mediated_pmu(const struct topology *topology);
/* Whether the CPU says that it is a hypervisor's. Only x86 does. */
bool topology_is_guest(const struct topology *topology);
/* The level of the last cache; 0 if unknown. */
uint32_t topology_last_cache(const struct topology *topology);
/* By name. */
const pmu_list *topology_pmus(const struct topology *topology);
/* NULL if there is none for that CPU. */
const struct pmu *topology_core_pmu(const struct topology *topology, uint32_t cpu);
/* The CPU's cache domain, as in struct env_cpu. */
uint32_t topology_domain(const struct topology *topology, uint32_t cpu);
/* Whether the host has more than one. */
bool topology_has_domains(const struct topology *topology);
/* Whether a sorted list has that CPU. */
bool cpu_list_has(const cpu_list *cpus, uint32_t cpu);
