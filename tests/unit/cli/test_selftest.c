/* How the doctor judges synthetic loops, as a host with a PMU would give them. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/doctor/doctor.h"

#include <cmocka.h>

/* A 3 GHz core that runs four instructions for each load. */
static struct loop_result loop_of(int level, double load_ns, double misses)
{
	return (struct loop_result){ .level = level,
				     .load_ns = load_ns,
				     .clock_ns = 250e6,
				     .cpu_ns = 251e6,
				     .ipc = 4 / (3 * load_ns),
				     .mpki = 250 * misses,
				     .ghz = 3,
				     .instructions = 4,
				     .misses = misses };
}

static struct loop_results right_loops(void)
{
	return (struct loop_results){ .resident = loop_of(1, 1.5, 0),
				      .chased = loop_of(0, 90, 0.96),
				      .resident_beside = loop_of(1, 1.5, 0),
				      .chased_beside = loop_of(0, 90, 0.96),
				      .levels = { loop_of(2, 5, 0), loop_of(3, 20, 0.03) },
				      .level_count = 2,
				      .label = "L3",
				      .why_not = "no such event" };
}

/* That so many checks fail, and that one has this answer. */
static void expect(const struct loop_results *loops, int failures, const char *subject,
		   const char *answer)
{
	autofree char *text = NULL, *line = xasprintf("  %-19s %s", subject, answer);
	size_t size = 0;
	struct findings findings = { .stream = open_memstream(&text, &size) };

	doctor_check_loops(&findings, loops);
	fclose(findings.stream);
	if (findings.failures != failures || !strstr(text, line))
		fail_msg("wanted %d failures and '%s' in:\n%s", failures, line, text);
}

#define EXPECT_WITH(field, value, ...)                   \
	do {                                             \
		struct loop_results one = right_loops(); \
		one.field = (value);                     \
		expect(&one, __VA_ARGS__);               \
	} while (0)

static void real_memory_passes(void **state)
{
	(void)state;
	const struct loop_results loops = right_loops();

	expect(&loops, 0, "IPC falls", "passed  from 0.89 to 0.01");
	expect(&loops, 0, "MPKI rises", "passed  from 0.0 to 240.0");
	expect(&loops, 0, "a miss a load", "passed  0.96");
	expect(&loops, 0, "plausible clock", "passed  3.00 GHz");
	expect(&loops, 0, "cache's label", "passed  L3");
	expect(&loops, 0, "two tasks apart", "passed");
}

static void each_figure_that_does_not_follow_the_work_fails(void **state)
{
	(void)state;
	EXPECT_WITH(chased.ipc, 0.7, 1, "IPC falls", "FAILED");
	EXPECT_WITH(chased.mpki, 0.3, 1, "MPKI rises", "FAILED");
	EXPECT_WITH(chased.cpu_ns, 100e6, 1, "CPU time agrees", "FAILED");
	EXPECT_WITH(chased.cpu_ns, 400e6, 1, "CPU time agrees", "FAILED");
	EXPECT_WITH(chased.ghz, 0.001, 1, "plausible clock", "FAILED");
	EXPECT_WITH(resident.ghz, 12, 1, "plausible clock", "FAILED");
	EXPECT_WITH(chased.misses, 0.1, 1, "a miss a load", "FAILED");
	EXPECT_WITH(chased.misses, 8, 1, "a miss a load", "FAILED");
	EXPECT_WITH(resident.misses, 1, 1, "a miss a load", "FAILED");
}

static void cycles_do_not_pass_for_misses(void **state)
{
	(void)state;
	struct loop_results loops = right_loops();

	loops.resident = loop_of(1, 1.5, 4.5);
	loops.chased = loop_of(0, 90, 270);
	loops.label = NULL;
	expect(&loops, 1, "MPKI rises", "passed");
	expect(&loops, 1, "a miss a load", "FAILED");
}

static void only_the_label_of_the_cache_that_misses_passes(void **state)
{
	(void)state;
	static const char *const labels[] = { "L1D", "L2", "L3" };

	for (int counted = 1; counted <= 3; counted++) {
		for (int labelled = 1; labelled <= 3; labelled++) {
			struct loop_results loops = right_loops();

			for (int i = 0; i < loops.level_count; i++)
				loops.levels[i].misses =
					loops.levels[i].level > counted ? 0.9 : 0.02;
			loops.label = labels[labelled - 1];
			expect(&loops, counted != labelled, "cache's label",
			       counted == labelled ? "passed" : "FAILED");
		}
	}
	EXPECT_WITH(label, "LLC", 0, "cache's label", "passed");
}

static void a_label_is_not_judged_without_evidence(void **state)
{
	(void)state;
	EXPECT_WITH(levels[1], loop_of(3, 80, 0.9), 0, "cache's label", "skipped");
	EXPECT_WITH(levels[1].misses, NAN, 0, "cache's label", "skipped");
	EXPECT_WITH(level_count, 0, 0, "cache's label", "skipped");
	EXPECT_WITH(label, NULL, 0, "cache's label", "skipped");
}

static void a_task_with_the_others_time_or_counts_fails(void **state)
{
	(void)state;
	EXPECT_WITH(chased_beside.instructions, 16, 1, "two tasks apart", "FAILED");
	EXPECT_WITH(resident_beside.instructions, 1, 1, "two tasks apart", "FAILED");
	EXPECT_WITH(chased_beside.cpu_ns, 0, 1, "two tasks apart", "FAILED");
	EXPECT_WITH(resident_beside.cpu_ns, 500e6, 1, "two tasks apart", "FAILED");
}

static void time_that_a_hypervisor_took_is_no_failure(void **state)
{
	(void)state;
	struct loop_results loops = right_loops();

	loops.chased.cpu_ns = 400e6;
	loops.chased.steal_ns = 150e6;
	expect(&loops, 0, "CPU time agrees", "passed");
}

static void without_cache_events_ipc_is_still_checked(void **state)
{
	(void)state;
	EXPECT_WITH(chased, loop_of(0, 90, NAN), 0, "IPC falls", "passed");
	EXPECT_WITH(chased, loop_of(0, 90, NAN), 0, "MPKI rises", "skipped not checked: no such");
}

static void memory_without_latency_proves_nothing(void **state)
{
	(void)state;
	static const char *const subjects[] = { "IPC falls", "MPKI rises", "a miss a load",
						"cache's label" };

	for (size_t i = 0; i < ARRAY_SIZE(subjects); i++)
		EXPECT_WITH(chased, loop_of(0, 1.5, 0), 0, subjects[i], "skipped");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(real_memory_passes),
		cmocka_unit_test(each_figure_that_does_not_follow_the_work_fails),
		cmocka_unit_test(cycles_do_not_pass_for_misses),
		cmocka_unit_test(only_the_label_of_the_cache_that_misses_passes),
		cmocka_unit_test(a_label_is_not_judged_without_evidence),
		cmocka_unit_test(a_task_with_the_others_time_or_counts_fails),
		cmocka_unit_test(time_that_a_hypervisor_took_is_no_failure),
		cmocka_unit_test(without_cache_events_ipc_is_still_checked),
		cmocka_unit_test(memory_without_latency_proves_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
