/* The grammar of -e, and default sets, on synthetic hosts. Codes are from perf_event_open(2). */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include <errno.h>

#include "../support/fake_host.h"
#include "backend/pmu/probe.h"

#define assert_has(text, part)                                   \
	do {                                                     \
		if (!strstr(text, part))                         \
			fail_msg("'%s' lacks '%s'", text, part); \
	} while (0)

struct bench {
	char *root;
	struct topology *topology;
	struct events *events;
	struct error error;
	char text[512];
};

static int tear_down(void **state)
{
	struct bench *bench = *state;

	if (bench) {
		events_free(bench->events);
		topology_free(bench->topology);
		fake_host_free(bench->root);
	}
	free(bench);
	*state = NULL;
	return 0;
}

static struct bench *parse(void **state, enum fake_cpu cpu, const char *list)
{
	tear_down(state);
	struct bench *bench = *state = xcalloc(1, sizeof(*bench));

	bench->root = fake_host_new(cpu);
	bench->topology = topology_new(bench->root);
	bench->events = events_parse(list, bench->topology, &bench->error);
	return bench;
}

/* "NAME" or "NAME=SPEC" for each event, then any cache level; or else the error. */
static const char *listing(struct bench *bench)
{
	if (!bench->events)
		return bench->error.message;
	FILE *out = fmemopen(bench->text, sizeof(bench->text), "w");
	struct env *env = env_new();

	events_describe(bench->events, env);
	for (int i = 0; i < env->event_count; i++) {
		fprintf(out, "%s%s", i ? " " : "", env->events[i].name);
		if (strcmp(env->events[i].name, env->events[i].spec) != 0)
			fprintf(out, "=%s", env->events[i].spec);
	}
	if (env->cache_level)
		fprintf(out, " [%s]", env->cache_level);
	fclose(out);
	env_unref(env);
	return bench->text;
}

static struct perf_event_attr expect_code(const struct bench *bench, uint32_t cpu, uint32_t type,
					  uint64_t config)
{
	struct perf_event_attr attr = { 0 };

	if (!bench->events)
		fail_msg("%s", bench->error.message);
	assert_true(events_encode(bench->events, 0, cpu, &attr));
	assert_int_equal(attr.type, type);
	assert_int_equal(attr.config, config);
	return attr;
}

static void any_spelling_gives_the_canonical_names(void **state)
{
	static const char *const cases[][2] = {
		{ "cpu-cycles,faults,cs", "cycles page-faults context-switches" },
		{ " CPU_Cycles ,, Instructions : U ", "cycles instructions:u" },
		{ "cycles instructions:k\n", "cycles instructions:k" },
		{ "{cycles,instructions:uk}", "cycles instructions" },
		{ "cycles,cpu-cycles", "cycles" },
		{ "l1d-read-misses,llc_loads", "L1-dcache-load-misses LLC-loads" },
		{ "R01C4,r0x3c:u", "r1c4 r3c:u" },
		{ "CPU/ Event = 0x3C , inv /u cs", "cpu/event=0x3c,inv/:u context-switches" },
		{ "cpu/event=1,name=Mine/", "Mine=cpu/event=1/" },
		{ "Cache_Misses = faults:u", "cache-misses=page-faults:u" },
		{ "+cache-misses=r1, cs",
		  "cycles instructions cache-references cache-misses=r1 context-switches" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_string_equal(listing(parse(state, FAKE_INTEL, cases[i][0])), cases[i][1]);
}

static void each_form_has_the_kernels_code(void **state)
{
	expect_code(parse(state, FAKE_INTEL, "branch-misses"), 0, 0, 5);
	expect_code(parse(state, FAKE_INTEL, "major-faults"), 0, 1, 6);
	expect_code(parse(state, FAKE_INTEL, "dTLB-store-misses"), 0, 3, 0x10103);
	expect_code(parse(state, FAKE_INTEL, "r4844"), 0, 4, 0x4844);
	expect_code(parse(state, FAKE_INTEL, "cpu/event=46,umask=0x41,inv/"), 0, 4, 0x80412e);
	expect_code(parse(state, FAKE_INTEL, "software/config=2/"), 0, 1, 2);
	expect_code(parse(state, FAKE_AMD, "cpu/event=0x28f,umask=3/"), 0, 4, 0x20000038f);
	assert_int_equal(expect_code(parse(state, FAKE_INTEL, "mem-loads"), 0, 4, 0x1cd).config1,
			 3);
	assert_int_equal(
		expect_code(parse(state, FAKE_INTEL, "cpu/mem-loads,ldlat=8/"), 0, 4, 0x1cd)
			.config1,
		8);
}

static void modifiers_exclude_the_other_mode(void **state)
{
	const struct bench *bench = parse(state, FAKE_INTEL, "cycles:u,cs,r1:k");
	struct perf_event_attr attr = expect_code(bench, 0, 0, 0);

	assert_true(attr.exclude_kernel && !attr.exclude_user);
	assert_true(events_encode(bench->events, 2, 0, &attr));
	assert_true(attr.exclude_user && !attr.exclude_kernel);
	assert_int_equal(events_filtered(bench->events), 5);
	assert_int_equal(events_hardware(bench->events), 5);
}

/* main() has libpfm4 take this for a Skylake server, where that event is 0xd1 with umask 0x20. */
static void vendor_names_go_through_libpfm(void **state)
{
#ifndef __x86_64__
	skip();
#endif
	const struct bench *bench = parse(state, FAKE_INTEL, "MEM_LOAD_RETIRED.L3_MISS:u");
	struct perf_event_attr attr = { 0 };

	assert_string_equal(listing(*state), "mem_load_retired.l3_miss:u");
	assert_true(events_encode(bench->events, 0, 0, &attr));
	assert_int_equal(attr.config & 0xffff, 0x20d1);
	assert_true(attr.exclude_kernel);
	assert_has(listing(parse(state, FAKE_INTEL, "mem_load_retired.l9")), "cannot encode");
	assert_has(listing(parse(state, FAKE_INTEL, "mem_lod_retired")), "MEM_LOAD_RETIRED?");
}

static void bad_lists_are_usage_errors_that_name_the_cause(void **state)
{
	static const char *const cases[][2] = {
		{ "cylces", "did you mean cycles?" },
		{ "LLC-load-mises", "did you mean LLC-load-misses?" },
		{ "qqqqqqqq", "unknown event 'qqqqqqqq'" },
		{ "r12345678123456789", "unknown event" },
		{ " , ", "no event is given" },
		{ "+", "no event is given" },
		{ "x=", "names no event" },
		{ "{cycles,cs}:u", "names no event" },
		{ "=cycles", "cannot name" },
		{ "a\"b=cycles", "cannot name" },
		{ "cycles:p", "unknown modifier ':p'" },
		{ "x=cycles,x=cs", "two events are named 'x'" },
		{ "cpu/event=1", "cannot read" },
		{ "cpu//", "cannot read" },
		{ "cpu/event=-1/", "give a number" },
		{ "cpu/event=256/", "8 bits" },
		{ "cpu/umsk=1/", "did you mean umask?" },
		{ "cpx/event=1/", "did you mean cpu?" },
		{ "uncore_imc_0/config=1/", "cannot be split by cgroup" },
		{ "+r1,r2,r3,r4,r5,r6,r7,r8,r9", "more than 12 events" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct bench *bench = parse(state, FAKE_INTEL, cases[i][0]);

		assert_null(bench->events);
		assert_has(bench->error.message, cases[i][1]);
		assert_int_equal(bench->error.status, STATUS_USAGE);
	}
}

static void random_lists_are_taken_or_refused_cleanly(void **state)
{
	static const char *const parts[] = { "cpu", "/", "/",  "=",	",", ":",  " ",	   "u",
					     "+",   "{", "r1", "event", "1", "cs", "name", "\xff" };
	struct bench *bench = parse(state, FAKE_HYBRID, NULL);
	unsigned int seed = 1;

	for (int round = 0; round < 1000; round++) {
		char list[128] = "", *end = list;

		for (int count = rand_r(&seed) % 9; count--;)
			end = stpcpy(end, parts[rand_r(&seed) % ARRAY_SIZE(parts)]);
		events_free(bench->events);
		bench->error = (struct error){ 0 };
		bench->events = events_parse(list, bench->topology, &bench->error);
		assert_true(bench->events ? bench->events->count > 0
					  : bench->error.status == STATUS_USAGE);
	}
}

static void each_core_type_is_addressed_by_its_own_pmu(void **state)
{
	struct perf_event_attr attr;

	expect_code(parse(state, FAKE_HYBRID, "instructions"), 1, 0, 0x400000001);
	expect_code(*state, 2, 0, 0xa00000001);
	expect_code(parse(state, FAKE_HYBRID, "r3c"), 3, 10, 0x3c);
	expect_code(parse(state, FAKE_HYBRID, "cpu/event=5/"), 3, 10, 5);
	expect_code(parse(state, FAKE_HYBRID, "faults"), 3, 1, 2);
	expect_code(parse(state, FAKE_BIG_LITTLE, "L2D_CACHE_REFILL"), 0, 8, 0x17);
	expect_code(*state, 2, 9, 0x17);
	const struct bench *bench = parse(state, FAKE_HYBRID, "cpu_core/event=5/");

	expect_code(bench, 0, 4, 5);
	assert_false(events_encode(bench->events, 0, 2, &attr));
}

static void the_cache_level_is_the_one_that_this_cpu_counts(void **state)
{
	assert_has(listing(parse(state, FAKE_INTEL, NULL)), "[L3]");
	assert_has(listing(parse(state, FAKE_HYBRID, NULL)), "[L3]");
	assert_has(listing(parse(state, FAKE_AMD, "cache-misses:u")), "[L2]");
	assert_has(listing(parse(state, FAKE_AMD, "+cache-misses=r4844")), "[L3]");
	assert_has(listing(parse(state, FAKE_BIG_LITTLE, NULL)), "[L1D]");
	assert_has(listing(parse(state, FAKE_BIG_LITTLE, "cache-misses=l2d_cache_refill")), "[L2]");
	assert_null(strchr(listing(parse(state, FAKE_INTEL, "+cache-misses=r4844")), '['));
	assert_null(strchr(listing(parse(state, FAKE_INTEL, "+cache-misses=faults")), '['));
}

/* Stand-ins for kernels. */

static int without_pmu(const struct events *events, uint32_t mask, uint32_t cpu)
{
	(void)cpu;
	return mask & events_hardware(events) ? -ENOENT : 0;
}

static int one_counter(const struct events *events, uint32_t mask, uint32_t cpu)
{
	(void)cpu;
	return __builtin_popcount(mask & events_hardware(events)) > 1 ? -EINVAL : 0;
}

static int two_counters(const struct events *events, uint32_t mask, uint32_t cpu)
{
	(void)cpu;
	return __builtin_popcount(mask & events_hardware(events)) > 2 ? -EINVAL : 0;
}

static int three_counters(const struct events *events, uint32_t mask, uint32_t cpu)
{
	(void)cpu;
	return __builtin_popcount(mask & events_hardware(events)) > 3 ? -EINVAL : 0;
}

/* It takes no PMU type in the config, wants guests excluded, and has no cache events. */
static int fussy(const struct events *events, uint32_t mask, uint32_t cpu)
{
	for (int i = 0; i < events->count; i++) {
		struct perf_event_attr attr = { 0 };

		if (!(mask >> i & 1) || !events_encode(events, i, cpu, &attr))
			continue;
		if (attr.config > PERF_COUNT_HW_INSTRUCTIONS)
			return -ENOENT;
		if (!attr.exclude_guest)
			return -EOPNOTSUPP;
	}
	return 0;
}

static int as_told(const struct events *events, uint32_t mask, uint32_t cpu)
{
	(void)events, (void)mask;
	check_expected(cpu);
	return mock_type(int);
}

static bool misses_move(const struct events *events, int event)
{
	(void)events, (void)event;
	return true;
}

static const char *probe(struct bench *bench, const char *cpus,
			 int (*trial)(const struct events *events, uint32_t mask, uint32_t cpu))
{
	const struct probe_ops ops = { trial, misses_move };
	cpu_list list = { 0 };

	assert_int_equal(parse_cpus("", cpus, &list, &bench->error), 0);
	const int result = events_probe_with(bench->events, &list, &ops, false, &bench->error);

	vec_free(&list);
	return result ? bench->error.message : listing(bench);
}

static void expect_warning(const struct bench *bench, const char *code)
{
	struct sample sample = { 0 };

	events_warn(bench->events, &sample);
	assert_int_equal(sample.warnings.len, 1);
	assert_string_equal(sample.warnings.at->code, code);
	assert_in_range(strlen(sample.warnings.at->message), 1, 78);
	sample_clear(&sample);
}

static void without_a_pmu_the_default_is_page_faults(void **state)
{
	assert_string_equal(probe(parse(state, FAKE_NO_PMU, NULL), "0-1", without_pmu),
			    "page-faults");
	expect_warning(*state, "no_pmu");
	assert_string_equal(probe(parse(state, FAKE_NO_PMU, "+faults,cs"), "0", without_pmu),
			    "page-faults context-switches");
	assert_string_equal(probe(parse(state, FAKE_NO_PMU, "+cache-misses=cs"), "0", without_pmu),
			    "page-faults cache-misses=context-switches");
	assert_has(probe(parse(state, FAKE_NO_PMU, "cycles"), "0", without_pmu),
		   "no hardware counters");
}

static void a_partial_pmu_keeps_ipc(void **state)
{
	assert_string_equal(probe(parse(state, FAKE_BIG_LITTLE, NULL), "0-3", fussy),
			    "cycles instructions");
	expect_warning(*state, "no_cache_events");
	assert_true(expect_code(*state, 3, 0, 0).exclude_guest);
	assert_string_equal(probe(parse(state, FAKE_AMD, NULL), "0", three_counters),
			    "cycles instructions cache-misses=r4844 [L3]");
	assert_string_equal(probe(parse(state, FAKE_INTEL, NULL), "0", three_counters),
			    "cycles instructions cache-misses [L3]");
	expect_warning(*state, "no_cache_events");
}

static void too_few_counters_fail_only_hardware_events_that_were_asked_for(void **state)
{
	assert_string_equal(probe(parse(state, FAKE_INTEL, "+faults"), "0", two_counters),
			    "cycles instructions cache-misses page-faults [L3]");
	assert_int_equal(events_together(((struct bench *)*state)->events), 0xb);
	assert_string_equal(probe(parse(state, FAKE_INTEL, NULL), "0", one_counter), "page-faults");
	expect_warning(*state, "no_pmu");
	assert_string_equal(probe(parse(state, FAKE_AMD, "+cs"), "0", one_counter),
			    "page-faults context-switches");
	assert_has(probe(parse(state, FAKE_INTEL, "+branches"), "0", two_counters), "2 fit");
	assert_has(probe(parse(state, FAKE_INTEL, "cycles,instructions"), "0", one_counter),
		   "1 fit");
}

static void too_many_events_says_how_many_fit(void **state)
{
	assert_has(probe(parse(state, FAKE_AMD, "r1,r2,r3,r4,r5"), "0", three_counters),
		   "5 events asked for, 3 fit");
	assert_has(probe(parse(state, FAKE_AMD, "r1,r2,r3,r4,cs"), "0", three_counters),
		   "5 events asked for, 4 fit");
}

static void only_a_chosen_cpu_is_tried_and_busy_counters_pass(void **state)
{
	expect_value_count(as_told, cpu, 2, -1);
	will_return_always(as_told, -EBUSY);
	assert_string_equal(probe(parse(state, FAKE_HYBRID, "cycles"), "2-3", as_told), "cycles");
	assert_has(probe(parse(state, FAKE_INTEL, NULL), "6", as_told), "offline");
}

static void too_few_descriptors_is_not_taken_for_a_missing_pmu(void **state)
{
	expect_any(as_told, cpu);
	will_return(as_told, -EMFILE);
	assert_has(probe(parse(state, FAKE_AMD, NULL), "0", as_told), "too few file descriptors");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(any_spelling_gives_the_canonical_names, tear_down),
		cmocka_unit_test_teardown(each_form_has_the_kernels_code, tear_down),
		cmocka_unit_test_teardown(modifiers_exclude_the_other_mode, tear_down),
		cmocka_unit_test_teardown(vendor_names_go_through_libpfm, tear_down),
		cmocka_unit_test_teardown(bad_lists_are_usage_errors_that_name_the_cause,
					  tear_down),
		cmocka_unit_test_teardown(random_lists_are_taken_or_refused_cleanly, tear_down),
		cmocka_unit_test_teardown(each_core_type_is_addressed_by_its_own_pmu, tear_down),
		cmocka_unit_test_teardown(the_cache_level_is_the_one_that_this_cpu_counts,
					  tear_down),
		cmocka_unit_test_teardown(without_a_pmu_the_default_is_page_faults, tear_down),
		cmocka_unit_test_teardown(a_partial_pmu_keeps_ipc, tear_down),
		cmocka_unit_test_teardown(
			too_few_counters_fail_only_hardware_events_that_were_asked_for, tear_down),
		cmocka_unit_test_teardown(too_many_events_says_how_many_fit, tear_down),
		cmocka_unit_test_teardown(only_a_chosen_cpu_is_tried_and_busy_counters_pass,
					  tear_down),
		cmocka_unit_test_teardown(too_few_descriptors_is_not_taken_for_a_missing_pmu,
					  tear_down),
	};

	setenv("LIBPFM_FORCE_PMU", "skx", 1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
