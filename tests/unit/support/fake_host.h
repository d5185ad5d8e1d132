/* Synthetic /proc and /sys trees, in a temporary directory. */
#pragma once

enum fake_cpu {
	FAKE_NO_PMU,	 /* an x86 guest with CPUs 0-1 */
	FAKE_INTEL,	 /* 0-3 on two NUMA nodes; 4-7 are possible but not present */
	FAKE_AMD,	 /* Zen 3, 0-1 */
	FAKE_HYBRID,	 /* P-cores 0-1 with PMU type 4, E-cores 2-3 with type 10 */
	FAKE_BIG_LITTLE, /* Cortex-A55 0-1 with PMU type 8, Cortex-A76 2-3 with type 9 */
};

/* Returns the directory. */
char *fake_host_new(enum fake_cpu cpu);
/* Removes it. */
void fake_host_free(char *root);
/* Writes a file, and makes the directories on the way. A path that ends in '/' is a directory. */
__attribute__((format(printf, 3, 4))) void fake_host_put(const char *root, const char *path,
							 const char *format, ...);
void fake_host_remove(const char *root, const char *path);
