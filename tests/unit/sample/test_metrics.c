/* Formulas, and their values over groups that take turns. The counts are synthetic. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/clock.h"
#include "sample/metric/formula.h"
#include "sample/metric/metrics.h"

#define MILLION UINT64_C(1000000)

/* A Zen 4 with too few counters: the list, a group for MPKI, and one for the front end. */
enum {
	CYCLES,
	INSTRUCTIONS,
	MISSES,
	FRONT_CYCLES = SLOT_LIMIT - 6,
	FRONT_STALLS,
	FRONT_TIME,
	TURN_MISSES,
	TURN_INSTRUCTIONS,
	TURN_TIME,
};

/* cmocka's own comparison passes a NaN. */
static void assert_near(double value, double expected)
{
	if (isnan(expected) ? !isnan(value) : !(fabs(value - expected) <= 1e-9 * fabs(expected)))
		fail_msg("%g is not %g", value, expected);
}

static void formulas_are_arithmetic(void **state)
{
	(void)state;
	static const struct {
		const char *text;
		double expected;
	} cases[] = {
		{ "2 + 3 * 4", 14 },
		{ "(2 + 3) * 4", 20 },
		{ "10 - 3 - 2", 5 },
		{ "24 / 4 / 2", 3 },
		{ "24 / 4 * 2", 12 },
		{ "((1 - (2 - 5)))", 4 },
		{ "cache-misses - b", 20001 },
		{ "a + b? + a", 69999 },
		{ "a / seconds", 60000 },
		{ "cpu_ns / counted_ns + switches", 11 },
		{ "3 * 10000 / a", 1 },
		{ "a / (b + 1)", 30000.0 / LEAST_DENOMINATOR },
		{ "a / b", NAN },
		{ "1 + 0 * (a / b)", NAN },
		{ "a / (b - a)", NAN },
		{ "a + b + unknown", NAN },
	};
	const double operands[OPERAND_COUNT] = {
		30000,
		LEAST_DENOMINATOR - 1,
		NAN,
		[OPERAND_COUNTED_NS] = 1e6,
		[OPERAND_NUMBERS + offsetof(struct counts, cpu_ns) / sizeof(uint64_t)] = 4e6,
		[OPERAND_NUMBERS + offsetof(struct counts, switches) / sizeof(uint64_t)] = 7,
		[OPERAND_SECONDS] = 0.5,
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct formula formula;

		formula_parse(&formula, cases[i].text);
		assert_near(formula_evaluate(&formula, operands), cases[i].expected);
	}
}

static void a_formula_lists_each_event_once_and_marks_corrections(void **state)
{
	(void)state;
	struct formula formula;

	formula_parse(&formula, "(r19c - r10ad?) / r400 + r19c / seconds");
	assert_int_equal(formula.event_count, 3);
	assert_string_equal(formula.events[1], "r10ad");
	assert_int_equal(formula.corrections, 1 << 1);
}

static void add_member(struct env *env, const char *spec, uint32_t slot, uint32_t group)
{
	vec_push(&env->members, ((struct env_member){ xstrdup(spec), slot, group }));
}

static int set_up(void **state)
{
	struct env *env = env_new();

	env->family = xstrdup("amd-zen4");
	env_add_event(env, EVENT_CYCLES, EVENT_CYCLES, "0");
	env_add_event(env, EVENT_INSTRUCTIONS, EVENT_INSTRUCTIONS, "1");
	env_add_event(env, EVENT_MISSES, "r4844", "2");
	add_member(env, EVENT_INSTRUCTIONS, TURN_INSTRUCTIONS, TURN_TIME);
	add_member(env, "r4844", TURN_MISSES, TURN_TIME);
	add_member(env, "r1000001a0", FRONT_STALLS, FRONT_TIME);
	add_member(env, EVENT_CYCLES, FRONT_CYCLES, FRONT_TIME);
	*state = metrics_new(env);
	env_unref(env);
	return 0;
}

static int tear_down(void **state)
{
	metrics_free(*state);
	return 0;
}

static double value_of(void **state, const struct counts *counts, int id)
{
	return metric_value(&(struct metric_input){ counts, NS_PER_S, 0, *state }, id);
}

/* A second of CPU time. Each turn saw other work, so that a ratio across turns would show. */
static const struct counts in_turns = {
	.cpu_ns = 1000 * MILLION,
	.counted_ns = 500 * MILLION,
	.missing = 1 << MISSES,
	.events = { [CYCLES] = 1500 * MILLION,
		    [INSTRUCTIONS] = 3000 * MILLION,
		    [TURN_TIME] = 250 * MILLION,
		    [TURN_INSTRUCTIONS] = 400 * MILLION,
		    [TURN_MISSES] = 2 * MILLION,
		    [FRONT_TIME] = 250 * MILLION,
		    [FRONT_CYCLES] = 500 * MILLION,
		    [FRONT_STALLS] = 900 * MILLION },
};

static void each_figure_is_of_one_turn(void **state)
{
	const struct metric_input input = { &in_turns, NS_PER_S, 0, *state };
	const struct event_count misses = metric_listed_count(&input, MISSES);

	assert_near(metric_value(&input, METRIC_CPU_PCT), 100);
	assert_near(metric_value(&input, METRIC_IPC), 2);
	assert_near(metric_value(&input, METRIC_GHZ), 3);
	assert_near(metric_value(&input, METRIC_MPKI), 5);
	assert_near(metric_value(&input, metric_find("llc_mpki")), 5);
	assert_near(metric_value(&input, METRIC_MISSES_PER_S), 8e6);
	assert_near(metric_value(&input, metric_find("frontend_bound_pct")), 30);
	assert_near(metric_value(&input, metric_find("backend_bound_pct")), NAN);
	assert_true(misses.measured);
	assert_int_equal(misses.count, 2 * MILLION);
	assert_int_equal(misses.counted_ns, 250 * MILLION);
}

static void sums_add_each_group_before_dividing(void **state)
{
	/* On a CPU with room, the group is filled from the list's counters. */
	const struct counts at_once = {
		.cpu_ns = 200 * MILLION,
		.counted_ns = 200 * MILLION,
		.events = { 500 * MILLION, 600 * MILLION, 18 * MILLION, [TURN_TIME] = 200 * MILLION,
			    [TURN_INSTRUCTIONS] = 600 * MILLION, [TURN_MISSES] = 18 * MILLION },
	};
	struct counts sum = at_once;

	assert_near(value_of(state, &sum, METRIC_MPKI), 30);
	assert_near(value_of(state, &sum, metric_find("frontend_bound_pct")), NAN);
	counts_add(&sum, &in_turns);
	assert_near(value_of(state, &sum, METRIC_IPC), 1.8);
	assert_near(value_of(state, &sum, METRIC_MPKI), 20);
	assert_near(value_of(state, &sum, metric_find("frontend_bound_pct")), 30);
}

static void what_ran_only_in_one_turn_has_only_its_figures(void **state)
{
	struct counts counts = {
		.cpu_ns = MILLION,
		.events = { [TURN_TIME] = MILLION,
			    [TURN_INSTRUCTIONS] = MILLION,
			    [TURN_MISSES] = 7000 },
	};

	assert_near(value_of(state, &counts, METRIC_MPKI), 7);
	assert_near(value_of(state, &counts, METRIC_IPC), NAN);
	assert_near(value_of(state, &counts, metric_of_rate(CYCLES)), NAN);
	counts = (struct counts){ 0 };
	assert_near(value_of(state, &counts, metric_of_rate(CYCLES)), 0);
}

static void a_missing_member_takes_only_its_own_group_from_a_sum(void **state)
{
	for (int slot = TURN_MISSES; slot <= TURN_INSTRUCTIONS; slot++) {
		const struct metric_input absent = { &in_turns, NS_PER_S, MISSING_MEMBER(slot),
						     *state };
		struct counts sum = { .missing = MISSING_MEMBER(slot) };

		counts_add(&sum, &in_turns);
		assert_near(value_of(state, &sum, METRIC_MPKI), NAN);
		assert_near(value_of(state, &sum, METRIC_IPC), 2);
		assert_near(value_of(state, &sum, metric_find("frontend_bound_pct")), 30);
		assert_near(metric_value(&absent, METRIC_MPKI), NAN);
	}
}

static void a_share_stays_within_its_whole(void **state)
{
	struct counts counts = in_turns;

	counts.events[FRONT_STALLS] = 7 * counts.events[FRONT_CYCLES];
	assert_near(value_of(state, &counts, metric_find("frontend_bound_pct")), 100);
}

static void a_metric_demands_only_its_own_group(void **state)
{
	assert_int_equal(metric_groups(*state, metric_find("frontend_bound_pct")), 1 << FRONT_TIME);
	assert_int_equal(metric_groups(*state, METRIC_IPC), 0);
	assert_int_equal(metric_groups(*state, metric_find("backend_bound_pct")), 0);
}

static void miss_pct_needs_both_events_of_one_cache(void **state)
{
	(void)state;
	static const struct {
		const char *misses, *level, *references, *references_level;
		double expected;
	} cases[] = {
		{ EVENT_MISSES, "L2", EVENT_REFERENCES, "L2", 25 },
		{ EVENT_MISSES, NULL, EVENT_REFERENCES, NULL, 25 },
		{ "r37", "L3", "r36", "L3", 25 },
		{ "r1", NULL, "r2", NULL, 25 },
		{ "r4844", "L3", EVENT_REFERENCES, "L2", NAN },
		{ "r1", NULL, EVENT_REFERENCES, "L2", NAN },
		{ EVENT_MISSES, "L3", "r2", NULL, NAN },
	};
	const struct counts counts = { MILLION, MILLION, .events = { 10000, 40000 } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct env *env = env_new();

		env_add_event(env, EVENT_MISSES, cases[i].misses, "0");
		env_add_event(env, EVENT_REFERENCES, cases[i].references, "1");
		env->cache_level = xstrdup(cases[i].level);
		env->references_level = xstrdup(cases[i].references_level);
		void *metrics = metrics_new(env);

		assert_near(value_of(&metrics, &counts, METRIC_MISS_PCT), cases[i].expected);
		metrics_free(metrics);
		env_unref(env);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(formulas_are_arithmetic),
		cmocka_unit_test(a_formula_lists_each_event_once_and_marks_corrections),
		cmocka_unit_test(each_figure_is_of_one_turn),
		cmocka_unit_test(sums_add_each_group_before_dividing),
		cmocka_unit_test(what_ran_only_in_one_turn_has_only_its_figures),
		cmocka_unit_test(a_missing_member_takes_only_its_own_group_from_a_sum),
		cmocka_unit_test(a_share_stays_within_its_whole),
		cmocka_unit_test(a_metric_demands_only_its_own_group),
		cmocka_unit_test(miss_pct_needs_both_events_of_one_cache),
	};

	return cmocka_run_group_tests(tests, set_up, tear_down);
}
