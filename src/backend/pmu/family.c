#include "backend/pmu/family.h"

#include <assert.h>
#include <regex.h>

/* The first that matches is the host's. */
static const struct cpu_family families[] = {
	{ "intel-skylake", "GenuineIntel-6-(4E|5E|8E|9E|A5|A6|55)",
	  .smt_name = "intel-skylake-smt" },
	{ "intel-icelake", .cpuid = "GenuineIntel-6-(7D|7E|6A|6C|8C|8D|A7)" },
	/* The performance cores of Alder, Raptor and Meteor Lake have the same events. */
	{ "intel-sapphirerapids", .cpuid = "GenuineIntel-6-(8F|CF|AD|AE|97|9A|B7|BA|BF|AA|AC)" },
	{ "intel", .cpuid = "GenuineIntel-.*" },
	/* A Zen core cannot count the references of L3, only the fills that came from beyond it. */
	{ "amd-zen2", "AuthenticAMD-23-[3-9A-F].", .shared_misses = "r4843" },
	{ "amd-zen3", "AuthenticAMD-25-[245]?.", .shared_misses = "r4844" },
	{ "amd-zen4", "AuthenticAMD-25-.*", .shared_misses = "r4844" },
	{ "amd-zen5", "AuthenticAMD-26-([12467]?.|D[0-7])", .shared_misses = "r100004865" },
	/* These count only if the firmware has told the core that there is a system-level cache. */
	{ "neoverse-n1", "41-D0C-.*", .shared_misses = "r37", .shared_references = "r36" },
	{ "neoverse-v1", "41-D40-.*", .shared_misses = "r37", .shared_references = "r36" },
	{ "neoverse-n2-early", "(41|6D)-D49-r0p[0-2]", .shared_misses = "r37",
	  .shared_references = "r36" },
	{ "neoverse-n2", "(41|6D)-D49-.*", .shared_misses = "r37", .shared_references = "r36" },
	{ "neoverse-v2", "41-D4F-.*", .shared_misses = "r37", .shared_references = "r36" },
};

const struct cpu_family *cpu_family_find(const struct topology *topology)
{
	for (size_t i = 0; i < ARRAY_SIZE(families); i++) {
		autofree char *whole = xasprintf("^(%s)$", families[i].cpuid);
		regex_t pattern;
		const int failure = regcomp(&pattern, whole, REG_EXTENDED | REG_NOSUB);

		assert(!failure);
		const bool matches = !regexec(&pattern, topology->info.cpuid, 0, NULL, 0);

		regfree(&pattern);
		if (matches)
			return &families[i];
	}
	return NULL;
}

const char *cpu_family_name(const struct cpu_family *family, const struct topology *topology)
{
	if (!family)
		return "other";
	return family->smt_name && topology_has_smt(topology) ? family->smt_name : family->name;
}
