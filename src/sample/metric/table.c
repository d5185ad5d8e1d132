/* The families are named in backend/pmu/family.c, and the grammar is in formula.h. */
#include "sample/metric/table.h"

#include <fnmatch.h>

#include "base/alloc.h"

#define PER_KI(event) "1000 * (" event " / instructions)"

/* Two threads share a Skylake core's 4 slots, except in the cycles that one has to itself. */
#define SKYLAKE_SMT_SLOTS "(4 * cycles / 2 * (1 + r23c? / r13c))"
#define SKYLAKE_RETIRING(slots) "100 * r2c2 / " slots
#define SKYLAKE_FRONTEND(slots) "100 * r19c / " slots

#define ICELAKE_FRONTEND "(r19c - r100d?)"
#define ICELAKE_BACKEND "(r2a4 + 5 * r104010d?)"
#define SAPPHIRE_FRONTEND "(r19c - r10ad?)"

/* The share of slots that were not stalled. Before r0p3, N2 counts a stall too many each cycle. */
#define V_BUSY "(1 - r3f / (8 * cycles))"
#define N2_BUSY "(1 - r3f / (5 * cycles))"
#define N2_EARLY_BUSY "(1 - (r3f - cycles) / (5 * cycles))"
#define NEOVERSE_RETIRING(busy) "100 * r3a / r3b * " busy
#define NEOVERSE_BAD_SPECULATION(busy) "100 * ((1 - r3a / r3b) * " busy " + 4 * r10 / cycles)"

const struct metric metric_table[] = {
	[METRIC_CPU_PCT] = {
		.key = "cpu_pct",
		.alias = "cpu",
		.title = "CPU%",
		.help = "CPU time, as a percentage of one CPU",
		.unit = UNIT_TENTHS,
		.sets = EVERY_SET,
		.graph = 1,
		.formulas = { { NULL, "cpu_ns / seconds / 10000000" } },
	},
	[METRIC_IPC] = {
		.key = "ipc",
		.title = "IPC",
		.help = "Instructions per cycle: work done for each tick of the CPU",
		.unit = UNIT_HUNDREDTHS,
		.sets = IN_SET(SET_COUNTERS) | IN_SET(SET_CACHES) | IN_SET(SET_PIPELINE),
		.priority = 1,
		.graph = 2,
		.formulas = { { NULL, "instructions / cycles" } },
	},
	[METRIC_MISS_PCT] = {
		.key = "miss_pct",
		.alias = "miss",
		.title = "MISS%",
		.help = "Cache misses, as a percentage of cache references",
		.unit = UNIT_TENTHS,
		.sets = IN_SET(SET_COUNTERS),
		.priority = 2,
		.graph = 4,
		.formulas = { { NULL, "100 * (cache-misses / cache-references)" } },
	},
	[METRIC_MPKI] = {
		.key = "mpki",
		.title = "MPKI",
		.help = "Cache misses per thousand instructions",
		.unit = UNIT_TENTHS,
		.sets = IN_SET(SET_COUNTERS),
		.priority = 2,
		.graph = 3,
		.formulas = { { NULL, PER_KI("cache-misses") } },
	},
	[METRIC_GHZ] = {
		.key = "ghz",
		.title = "GHz",
		.help = "Cycles per nanosecond of CPU time: the clock speed it got",
		.unit = UNIT_HUNDREDTHS,
		.sets = IN_SET(SET_COUNTERS),
		.priority = 6,
		.formulas = { { NULL, "cycles / counted_ns" } },
	},
	[METRIC_SWITCHES_PER_S] = {
		.key = "switches_per_s",
		.alias = "switches",
		.title = "SWITCH/s",
		.help = "Context switches a second: times that a task left a CPU",
		.unit = UNIT_COUNT,
		.sets = IN_SET(SET_COUNTERS) | IN_SET(SET_SCHEDULING),
		.priority = 5,
		.graph = 5,
		.formulas = { { NULL, "switches / seconds" } },
	},
	[METRIC_MISSES_PER_S] = {
		.formulas = { { NULL, "cache-misses / seconds" } },
	},
	{
		.key = "l1d_mpki",
		.title = "L1D/KI",
		.help = "Misses of the level 1 data cache, per thousand instructions",
		.unit = UNIT_TENTHS,
		.sets = IN_SET(SET_CACHES),
		.priority = 4,
		.formulas = {
			{ "intel-*", PER_KI("r151") },
			{ "amd-zen2", PER_KI("r5b43") },
			{ "amd-zen[345]", PER_KI("rff44") },
			{ "neoverse-*", PER_KI("r3") },
		},
	},
	{
		.key = "l2_mpki",
		.title = "L2/KI",
		.help = "Misses of the level 2 cache, per thousand instructions",
		.unit = UNIT_TENTHS,
		.sets = IN_SET(SET_CACHES),
		.priority = 2,
		.formulas = {
			{ "intel-sapphirerapids", PER_KI("r1f25") },
			{ "intel-*", PER_KI("r1ff1") },
			{ "amd-zen*", PER_KI("r964") },
			{ "neoverse-*", PER_KI("r17") },
		},
	},
	{
		.key = "llc_mpki",
		.title = "LLC/KI",
		.help = "Misses of the last, shared cache, per thousand instructions",
		.unit = UNIT_TENTHS,
		.sets = IN_SET(SET_CACHES),
		.priority = 1,
		.formulas = {
			{ "intel*", PER_KI("cache-misses") },
			{ "amd-zen2", PER_KI("r4843") },
			{ "amd-zen[34]", PER_KI("r4844") },
			{ "amd-zen5", PER_KI("r100004865") },
			{ "neoverse-*", PER_KI("r37") },
		},
	},
	{
		.key = "dtlb_mpki",
		.title = "DTLB/KI",
		.help = "Data TLB misses that walked the page tables, per thousand instructions",
		.unit = UNIT_HUNDREDTHS,
		.sets = IN_SET(SET_CACHES),
		.priority = 5,
		.formulas = {
			{ "intel-sapphirerapids", PER_KI("re12") },
			{ "intel-*", PER_KI("re08") },
			{ "amd-zen*", PER_KI("rf045") },
			{ "neoverse-*", PER_KI("r34") },
		},
	},
	{
		.key = "branch_mpki",
		.title = "BRANCH/KI",
		.help = "Mispredicted branches, per thousand instructions",
		.unit = UNIT_TENTHS,
		.sets = IN_SET(SET_CACHES),
		.priority = 6,
		.formulas = {
			{ "neoverse-*", PER_KI("r22") },
			{ "*", PER_KI("branch-misses") },
		},
	},
	{
		.key = "memory_read_bytes_per_s",
		.title = "MEMREAD/s",
		.help = "Bytes filled from memory a second, as far as the core's counters see them",
		.unit = UNIT_BYTES,
		.sets = IN_SET(SET_CACHES),
		.priority = 3,
		.formulas = {
			{ "intel*", "64 * cache-misses / seconds" },
			{ "amd-zen2", "64 * r4843 / seconds" },
			{ "amd-zen[34]", "64 * (r4844 + rff72?) / seconds" },
			{ "amd-zen5", "64 * r100004865 / seconds" },
			{ "neoverse-*", "64 * r37 / seconds" },
		},
	},
	{
		.key = "retiring_pct",
		.title = "RETIRE%",
		.help = "Pipeline slots that did useful work",
		.unit = UNIT_TENTHS,
		.sets = IN_SET(SET_PIPELINE),
		.priority = 3,
		.is_share = true,
		.formulas = {
			{ "intel-skylake", SKYLAKE_RETIRING("(4 * cycles)") },
			{ "intel-skylake-smt", SKYLAKE_RETIRING(SKYLAKE_SMT_SLOTS) },
			{ "intel-*", "100 * r2c2 / r400" },
			{ "amd-zen4", "100 * rc1 / (6 * cycles)" },
			{ "amd-zen5", "100 * rc1 / (8 * cycles)" },
			{ "neoverse-v[12]", NEOVERSE_RETIRING(V_BUSY) },
			{ "neoverse-n2", NEOVERSE_RETIRING(N2_BUSY) },
			{ "neoverse-n2-early", NEOVERSE_RETIRING(N2_EARLY_BUSY) },
		},
	},
	{
		.key = "bad_speculation_pct",
		.title = "BADSPEC%",
		.help = "Pipeline slots wasted on work that was thrown away, as after a wrong branch",
		.unit = UNIT_TENTHS,
		.sets = IN_SET(SET_PIPELINE),
		.priority = 4,
		.is_share = true,
		.formulas = {
			{ "intel-skylake", "100 * (r10e - r2c2 + 4 * r10d) / (4 * cycles)" },
			{ "intel-icelake",
			  "100 * (1 - (r2c2 + " ICELAKE_FRONTEND " + " ICELAKE_BACKEND ") / r400)" },
			{ "intel-sapphirerapids",
			  "100 * (1 - (r2c2 + " SAPPHIRE_FRONTEND " + r2a4) / r400)" },
			{ "amd-zen4", "100 * (r7aa - rc1) / (6 * cycles)" },
			{ "amd-zen5", "100 * (r7aa - rc1) / (8 * cycles)" },
			{ "neoverse-v[12]", NEOVERSE_BAD_SPECULATION(V_BUSY) },
			{ "neoverse-n2", NEOVERSE_BAD_SPECULATION(N2_BUSY) },
			{ "neoverse-n2-early", NEOVERSE_BAD_SPECULATION(N2_EARLY_BUSY) },
		},
	},
	{
		.key = "frontend_bound_pct",
		.title = "FRONT%",
		.help = "Pipeline slots left empty while instructions were fetched and decoded",
		.unit = UNIT_TENTHS,
		.sets = IN_SET(SET_PIPELINE),
		.priority = 2,
		.is_share = true,
		.formulas = {
			{ "intel-skylake", SKYLAKE_FRONTEND("(4 * cycles)") },
			{ "intel-skylake-smt", SKYLAKE_FRONTEND(SKYLAKE_SMT_SLOTS) },
			{ "intel-icelake", "100 * " ICELAKE_FRONTEND " / r400" },
			{ "intel-sapphirerapids", "100 * " SAPPHIRE_FRONTEND " / r400" },
			{ "amd-zen4", "100 * r1000001a0 / (6 * cycles)" },
			{ "amd-zen5", "100 * r1000001a0 / (8 * cycles)" },
			{ "neoverse-n1", "100 * r23 / cycles" },
			{ "neoverse-v1", "100 * (r3e / (8 * cycles) - 4 * r10 / cycles)" },
			{ "neoverse-v2", "100 * (r3e / (8 * cycles) - r10 / cycles)" },
			{ "neoverse-n2", "100 * (r3e / (5 * cycles) - r10 / cycles)" },
			{ "neoverse-n2-early", "100 * ((r3e - cycles) / (5 * cycles) - r10 / cycles)" },
		},
	},
	{
		.key = "backend_bound_pct",
		.title = "BACK%",
		.help = "Pipeline slots stalled for data or for an execution unit",
		.unit = UNIT_TENTHS,
		.sets = IN_SET(SET_PIPELINE),
		.priority = 1,
		.is_share = true,
		.formulas = {
			{ "intel-skylake", "100 * (1 - (r19c + r10e + 4 * r10d) / (4 * cycles))" },
			{ "intel-icelake", "100 * " ICELAKE_BACKEND " / r400" },
			{ "intel-sapphirerapids", "100 * r2a4 / r400" },
			{ "amd-zen4", "100 * r100001ea0 / (6 * cycles)" },
			{ "amd-zen5", "100 * r100001ea0 / (8 * cycles)" },
			{ "neoverse-n1", "100 * r24 / cycles" },
			{ "neoverse-v1", "100 * r3d / (8 * cycles)" },
			{ "neoverse-v2", "100 * (r3d / (8 * cycles) - 3 * r10 / cycles)" },
			{ "neoverse-n2*", "100 * (r3d / (5 * cycles) - 3 * r10 / cycles)" },
		},
	},
	{
		.key = "memory_bound_pct",
		.title = "MEMORY%",
		.help = "Pipeline slots stalled for the caches or memory: a part of backend_bound_pct",
		.unit = UNIT_TENTHS,
		.sets = IN_SET(SET_PIPELINE),
		.priority = 2,
		.is_share = true,
		.formulas = {
			{ "intel-sapphirerapids", "100 * r10a4 / r400" },
			{ "amd-zen4", "100 * r100001ea0 / (6 * cycles) * ra2d6 / r2d6" },
			{ "amd-zen5", "100 * r100001ea0 / (8 * cycles) * ra2d6 / r2d6" },
			{ "neoverse-@(v1|v2|n2*)", "100 * r4005 / cycles" },
		},
	},
};

const size_t metric_table_size = ARRAY_SIZE(metric_table);

const struct metric_formula *metric_formula_for(const struct metric *metric, const char *family)
{
	for (size_t i = 0; i < METRIC_FORMULAS && metric->formulas[i].text; i++) {
		const struct metric_formula *formula = &metric->formulas[i];

		if (!formula->families ||
		    (family && !fnmatch(formula->families, family, FNM_EXTMATCH)))
			return formula;
	}
	return NULL;
}
