/* What /proc/cpuinfo says of the processor. Only the topology uses this. */
#pragma once

#include "backend/pmu/topology.h"

struct core_name {
	uint32_t cpu;
	char name[24];
};

struct cpuinfo {
	char *model; /* never NULL */
	enum vendor vendor;
	uint32_t family;
	char cpuid[48]; /* see topology_cpuid() */
	bool guest;
	VEC(struct core_name) cores; /* of each online arm64 CPU; empty if all are alike */
};

void cpuinfo_read(struct cpuinfo *info, const char *path);
void cpuinfo_clear(struct cpuinfo *info);
