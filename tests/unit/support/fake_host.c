#include "fake_host.h"

#include <assert.h>
#include <ftw.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"

void fake_host_put(const char *root, const char *path, const char *format, ...)
{
	autofree char *full = xasprintf("%s/%s", root, path);
	va_list arguments;

	for (char *slash = full + strlen(root); (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(full, 0755);
		*slash = '/';
	}
	if (full[strlen(full) - 1] == '/')
		return;
	FILE *file = fopen(full, "we");

	assert(file);
	va_start(arguments, format);
	vfprintf(file, format, arguments);
	va_end(arguments);
	fputc('\n', file);
	fclose(file);
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
	(void)status, (void)kind, (void)walk;
	return remove(path);
}

void fake_host_remove(const char *root, const char *path)
{
	autofree char *full = xasprintf("%s/%s", root, path);

	nftw(full, remove_one, 16, FTW_DEPTH | FTW_PHYS);
}

void fake_host_free(char *root)
{
	fake_host_remove(root, "");
	free(root);
}

static void put_pmu(const char *root, const char *pmu, const char *file, const char *text)
{
	autofree char *path = xasprintf("sys/bus/event_source/devices/%s/%s", pmu, file);

	fake_host_put(root, path, "%s", text);
}

static void put_core_pmu(const char *root, const char *pmu, const char *type, const char *cpus)
{
	put_pmu(root, pmu, "type", type);
	put_pmu(root, pmu, "format/event", "config:0-7");
	put_pmu(root, pmu, "format/umask", "config:8-15");
	if (cpus)
		put_pmu(root, pmu, "cpus", cpus);
}

static void put_cpus(const char *root, const char *present, const char *possible)
{
	fake_host_put(root, "sys/devices/system/cpu/online", "%s", present);
	fake_host_put(root, "sys/devices/system/cpu/present", "%s", present);
	fake_host_put(root, "sys/devices/system/cpu/possible", "%s", possible);
}

static void put_x86(const char *root, const char *vendor, int family, const char *model,
		    const char *flags)
{
	fake_host_put(root, "proc/cpuinfo",
		      "processor\t: 0\nvendor_id\t: %s\ncpu family\t: %d\nmodel\t\t: 1\n"
		      "model name\t: %s\nflags\t\t: fpu %s\n",
		      vendor, family, model, flags);
}

static void put_guest(const char *root)
{
	put_x86(root, "GenuineIntel", 6, "Synthetic guest", "hypervisor");
	put_cpus(root, "0-1", "0-1");
}

static void put_intel(const char *root)
{
	put_x86(root, "GenuineIntel", 6, "Synthetic Xeon", "sse");
	put_cpus(root, "0-3", "0-7");
	fake_host_put(root, "sys/devices/system/node/node0/cpulist", "0,2");
	fake_host_put(root, "sys/devices/system/node/node1/cpulist", "1,3");
	put_core_pmu(root, "cpu", "4", NULL);
	put_pmu(root, "cpu", "format/inv", "config:23");
	put_pmu(root, "cpu", "format/ldlat", "config1:0-15");
	put_pmu(root, "cpu", "events/mem-loads", "event=0xcd,umask=0x1,ldlat=3");
	put_pmu(root, "uncore_imc_0", "type", "20");
	put_pmu(root, "uncore_imc_0", "cpumask", "0");
}

static void put_amd(const char *root)
{
	put_x86(root, "AuthenticAMD", 25, "Synthetic EPYC", "sse");
	put_cpus(root, "0-1", "0-1");
	put_core_pmu(root, "cpu", "4", NULL);
	put_pmu(root, "cpu", "format/event", "config:0-7,32-35");
}

static void put_hybrid(const char *root)
{
	put_x86(root, "GenuineIntel", 6, "Synthetic Core", "sse");
	put_cpus(root, "0-3", "0-3");
	put_core_pmu(root, "cpu_core", "4", "0-1");
	put_core_pmu(root, "cpu_atom", "10", "2-3");
}

#define ARM_CPU(number, part) \
	"processor\t: " #number "\nCPU implementer\t: 0x41\nCPU part\t: " #part "\n\n"

static void put_big_little(const char *root)
{
	fake_host_put(root, "proc/cpuinfo",
		      ARM_CPU(0, 0xd05) ARM_CPU(1, 0xd05) ARM_CPU(2, 0xd0b) ARM_CPU(3, 0xd0b));
	put_cpus(root, "0-3", "0-3");
	put_core_pmu(root, "armv8_cortex_a55", "8", "0-1");
	put_core_pmu(root, "armv8_cortex_a76", "9", "2-3");
	put_pmu(root, "armv8_cortex_a55", "events/l2d_cache_refill", "event=0x0017");
	put_pmu(root, "armv8_cortex_a76", "events/l2d_cache_refill", "event=0x0017");
}

char *fake_host_new(enum fake_cpu cpu)
{
	static void (*const builders[])(const char *root) = {
		[FAKE_NO_PMU] = put_guest,
		[FAKE_INTEL] = put_intel,
		[FAKE_AMD] = put_amd,
		[FAKE_HYBRID] = put_hybrid,
		[FAKE_BIG_LITTLE] = put_big_little,
	};
	char *root = alloc_check(mkdtemp(xstrdup(P_tmpdir "/cgperf-host-XXXXXX")));

	put_pmu(root, "software", "type", "1");
	builders[cpu](root);
	return root;
}
