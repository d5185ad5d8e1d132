/*
 * The table of CPU families: how each is recognised, and which events count the cache that its
 * cores share. A family's name is what the metric table's formulas are chosen by.
 */
#pragma once

#include "backend/pmu/topology.h"

struct cpu_family {
	const char *name;
	/* An extended regular expression for cpuinfo.cpuid, as in perf's mapfile.csv. */
	const char *cpuid;
	const char *smt_name; /* its name while two threads share a core, if that matters */
	/* NULL where the kernel's generic events count the shared cache, or no event does. */
	const char *shared_misses, *shared_references;
};

/* NULL if the host's CPUs are not in the table, or are of several types with no codes in common. */
const struct cpu_family *cpu_family_find(const struct topology *topology);
/* The name for this host, of the result of cpu_family_find(). Never NULL. */
const char *cpu_family_name(const struct cpu_family *family, const struct topology *topology);
