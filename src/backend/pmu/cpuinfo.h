/* What /proc/cpuinfo says of the processor. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vec.h"

enum vendor {
	VENDOR_OTHER,
	VENDOR_INTEL,
	VENDOR_AMD,
	VENDOR_ARM, /* the architecture, whoever made the chip */
};

struct core_name {
	uint32_t cpu;
	char name[24];
};

struct cpuinfo {
	char *model; /* never NULL */
	enum vendor vendor;
	uint32_t family; /* 0 but on x86 */
	/*
	 * "VENDOR-FAMILY-MODEL" on x86, as perf has it; "IMPLEMENTER-PART-rNpN" on arm64, in
	 * hexadecimal. Empty on an arm64 host with several types of core.
	 */
	char cpuid[48];
	bool guest; /* the CPU says that it is a hypervisor's, which only x86 does */
	VEC(struct core_name) cores; /* of each online arm64 CPU; empty if all are alike */
};

void cpuinfo_read(struct cpuinfo *info, const char *path);
void cpuinfo_clear(struct cpuinfo *info);
