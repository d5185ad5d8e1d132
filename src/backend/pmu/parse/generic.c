/* The names that perf gives to the kernel's generic events, and the caches that they stand for. */
#include <stdio.h>

#include "backend/pmu/parse/event_parse.h"
#include "base/text.h"

#define HARDWARE(id) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##id
#define SOFTWARE(id) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##id

enum {
	SPELLING_LIMIT = 5,
	CACHE_NAME_SIZE = 48,
};

/* The first is the canonical one. */
typedef const char *const spellings[SPELLING_LIMIT];

static const struct {
	uint32_t type;
	uint64_t config;
	spellings names;
} generics[] = {
	{ HARDWARE(CPU_CYCLES), { "cycles", "cpu-cycles" } },
	{ HARDWARE(INSTRUCTIONS), { "instructions" } },
	{ HARDWARE(CACHE_REFERENCES), { "cache-references" } },
	{ HARDWARE(CACHE_MISSES), { "cache-misses" } },
	{ HARDWARE(BRANCH_INSTRUCTIONS), { "branches", "branch-instructions" } },
	{ HARDWARE(BRANCH_MISSES), { "branch-misses" } },
	{ HARDWARE(BUS_CYCLES), { "bus-cycles" } },
	{ HARDWARE(STALLED_CYCLES_FRONTEND),
	  { "stalled-cycles-frontend", "idle-cycles-frontend" } },
	{ HARDWARE(STALLED_CYCLES_BACKEND), { "stalled-cycles-backend", "idle-cycles-backend" } },
	{ HARDWARE(REF_CPU_CYCLES), { "ref-cycles" } },
	{ SOFTWARE(CPU_CLOCK), { "cpu-clock" } },
	{ SOFTWARE(TASK_CLOCK), { "task-clock" } },
	{ SOFTWARE(PAGE_FAULTS), { "page-faults", "faults" } },
	{ SOFTWARE(CONTEXT_SWITCHES), { "context-switches", "cs" } },
	{ SOFTWARE(CPU_MIGRATIONS), { "cpu-migrations", "migrations" } },
	{ SOFTWARE(PAGE_FAULTS_MIN), { "minor-faults" } },
	{ SOFTWARE(PAGE_FAULTS_MAJ), { "major-faults" } },
	{ SOFTWARE(ALIGNMENT_FAULTS), { "alignment-faults" } },
	{ SOFTWARE(EMULATION_FAULTS), { "emulation-faults" } },
	{ SOFTWARE(CGROUP_SWITCHES), { "cgroup-switches" } },
};

static spellings caches[PERF_COUNT_HW_CACHE_MAX] = {
	[PERF_COUNT_HW_CACHE_L1D] = { "L1-dcache", "l1-d", "l1d", "L1-data" },
	[PERF_COUNT_HW_CACHE_L1I] = { "L1-icache", "l1-i", "l1i", "L1-instruction" },
	[PERF_COUNT_HW_CACHE_LL] = { "LLC" },
	[PERF_COUNT_HW_CACHE_DTLB] = { "dTLB", "d-tlb", "Data-TLB" },
	[PERF_COUNT_HW_CACHE_ITLB] = { "iTLB", "i-tlb", "Instruction-TLB" },
	[PERF_COUNT_HW_CACHE_BPU] = { "branch", "bpu", "btb", "bpc" },
	[PERF_COUNT_HW_CACHE_NODE] = { "node" },
};

static spellings accesses[PERF_COUNT_HW_CACHE_OP_MAX][PERF_COUNT_HW_CACHE_RESULT_MAX] = {
	[PERF_COUNT_HW_CACHE_OP_READ] = { { "loads", "load", "read", "load-refs" },
					  { "load-misses", "load-miss", "loads-misses",
					    "read-misses", "misses" } },
	[PERF_COUNT_HW_CACHE_OP_WRITE] = { { "stores", "store", "write", "store-refs" },
					   { "store-misses", "store-miss", "stores-misses",
					     "write-misses" } },
	[PERF_COUNT_HW_CACHE_OP_PREFETCH] = { { "prefetches", "prefetch", "prefetch-refs" },
					      { "prefetch-misses", "prefetch-miss" } },
};

enum {
	CACHE_EVENTS = PERF_COUNT_HW_CACHE_MAX * PERF_COUNT_HW_CACHE_OP_MAX *
		       PERF_COUNT_HW_CACHE_RESULT_MAX
};

struct cache_event {
	const char *const *cache, *const *access;
	uint64_t config;
	char name[CACHE_NAME_SIZE];
};

static struct cache_event cache_event(unsigned int index)
{
	const unsigned int result = index % PERF_COUNT_HW_CACHE_RESULT_MAX;
	const unsigned int rest = index / PERF_COUNT_HW_CACHE_RESULT_MAX;
	const unsigned int operation = rest % PERF_COUNT_HW_CACHE_OP_MAX;
	const unsigned int cache = rest / PERF_COUNT_HW_CACHE_OP_MAX;
	struct cache_event event = { .cache = caches[cache],
				     .access = accesses[operation][result],
				     .config = cache | operation << 8 | result << 16 };

	snprintf(event.name, sizeof(event.name), "%s-%s", *event.cache, *event.access);
	return event;
}

static bool is_one_of(const char *text, const char *const *names)
{
	for (int i = 0; i < SPELLING_LIMIT && names[i]; i++)
		if (text_same_word(text, names[i]))
			return true;
	return false;
}

static bool names_cache_event(const char *text, const struct cache_event *event)
{
	for (const char *dash = strpbrk(text, "-_"); dash; dash = strpbrk(dash + 1, "-_")) {
		autofree char *head = xstrndup(text, (size_t)(dash - text));

		if (is_one_of(head, event->cache) && is_one_of(dash + 1, event->access))
			return true;
	}
	return false;
}

int event_parse_generic(struct parsed_event *event, const char *text,
			const struct core_kinds *kinds)
{
	for (size_t i = 0; i < ARRAY_SIZE(generics); i++)
		if (is_one_of(text, generics[i].names)) {
			event->spec = xstrdup(generics[i].names[0]);
			parsed_event_set_everywhere(event, kinds, generics[i].type,
						    generics[i].config);
			return 1;
		}
	for (unsigned int i = 0; i < CACHE_EVENTS; i++) {
		const struct cache_event each = cache_event(i);

		if (names_cache_event(text, &each)) {
			event->spec = xstrdup(each.name);
			parsed_event_set_everywhere(event, kinds, PERF_TYPE_HW_CACHE, each.config);
			return 1;
		}
	}
	return 0;
}

void event_hint_generic(struct hint *hint)
{
	for (size_t i = 0; i < ARRAY_SIZE(generics); i++)
		for (int j = 0; j < SPELLING_LIMIT && generics[i].names[j]; j++)
			hint_offer(hint, generics[i].names[j]);
	for (unsigned int i = 0; i < CACHE_EVENTS; i++) {
		const struct cache_event each = cache_event(i);

		hint_offer(hint, each.name);
	}
}

/* Intel's smallest chips have no L3. */
static const char *last_level(const struct topology *topology)
{
	if (topology->info.vendor != VENDOR_INTEL)
		return NULL;
	return topology_last_cache(topology) == 2 ? "L2" : "L3";
}

static const char *raw_level(const struct topology *topology, uint64_t config, bool misses)
{
	static const struct {
		enum vendor vendor;
		uint32_t first_family, last_family;
		uint64_t misses, references; /* 0 where there is none */
		const char *level;	     /* NULL for the last */
	} known[] = {
		{ VENDOR_INTEL, 0, UINT32_MAX, 0x412e, 0x4f2e, NULL },
		{ VENDOR_AMD, 0x17, UINT32_MAX, 0x0964, 0xff60,
		  "L2" },				     /* the generic events there */
		{ VENDOR_AMD, 0x17, 0x17, 0x4843, 0, "L3" }, /* fills that came from memory */
		{ VENDOR_AMD, 0x19, UINT32_MAX, 0x4844, 0, "L3" },
		{ VENDOR_AMD, 0x1a, UINT32_MAX, 0x100004865, 0, "L3" },
		{ VENDOR_ARM, 0, 0, 0x03, 0x04, "L1D" }, /* L1D_CACHE_REFILL, L1D_CACHE */
		{ VENDOR_ARM, 0, 0, 0x17, 0x16, "L2" },	 /* L2D_CACHE_REFILL, L2D_CACHE */
		{ VENDOR_ARM, 0, 0, 0x37, 0x36, "L3" },	 /* LL_CACHE_MISS_RD, LL_CACHE_RD */
	};
	const uint32_t family = topology->info.family;

	for (size_t i = 0; config && i < ARRAY_SIZE(known); i++)
		if (known[i].vendor == topology->info.vendor &&
		    config == (misses ? known[i].misses : known[i].references) &&
		    known[i].first_family <= family && family <= known[i].last_family)
			return known[i].level ?: last_level(topology);
	return NULL;
}

static const char *level_of(const struct encoding *encoding, const struct topology *topology,
			    bool misses)
{
	const uint64_t id = encoding->config[0] & PERF_HW_EVENT_MASK;

	if (encoding->type == PERF_TYPE_HARDWARE) {
		if (id != (misses ? PERF_COUNT_HW_CACHE_MISSES : PERF_COUNT_HW_CACHE_REFERENCES))
			return NULL;
		if (topology->info.vendor == VENDOR_AMD)
			return "L2";
		return topology->info.vendor == VENDOR_ARM ? "L1D" : last_level(topology);
	}
	if (encoding->type != PERF_TYPE_HW_CACHE)
		return raw_level(topology, encoding->config[0], misses);
	if ((id >> 16 == PERF_COUNT_HW_CACHE_RESULT_MISS) != misses)
		return NULL;
	if ((id & 0xff) == PERF_COUNT_HW_CACHE_L1D)
		return "L1D";
	return (id & 0xff) == PERF_COUNT_HW_CACHE_LL ? last_level(topology) : NULL;
}

const char *parsed_event_cache_level(const struct parsed_event *event,
				     const struct core_kinds *kinds, bool misses)
{
	for (int kind = 0; event->hardware && kind < kinds->count; kind++)
		if (event->on[kind].present)
			return level_of(&event->on[kind], kinds->topology, misses);
	return NULL;
}
