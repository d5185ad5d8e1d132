/* Verdicts on synthetic seconds. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../support/stage.h"
#include "../support/synthetic.h"
#include "base/clock.h"
#include "model/analysis/diagnosis.h"
#include "model/table.h"

#include <cmocka.h>

#define assert_verdict(stage, path, self, verdict, words) \
	check_verdict(stage, path, self, verdict, words, __LINE__)

static void check_verdict(struct stage *stage, const char *path, bool self, const char *verdict,
			  const char *words, int line)
{
	const struct node *node = stage_node(stage, path);
	struct diagnosis diagnosis;

	diagnosis_make(stage->rollup, node, self, &diagnosis);
	diagnosis_clear(&diagnosis);
	if (strcmp(verdict_names[diagnosis.verdict], verdict) != 0 ||
	    !strstr(diagnosis.evidence, words))
		fail_msg("line %d: %s: %s", line, verdict_names[diagnosis.verdict],
			 diagnosis.evidence);
	assert_int_equal(diagnosis_verdict(stage->rollup, node, self), diagnosis.verdict);
}

static void throttle(struct stage *stage, const char *path, uint64_t ms)
{
	const struct stat_value stat_value = { stage_id(stage, path), STAT_THROTTLED_NS,
					       ms * NS_PER_MS, NS_PER_S };

	vec_push(&stage->next.stat_values, stat_value);
}

static void neighbours_come_worst_first_and_add_up_over_the_subtree(void **state)
{
	(void)state;
	struct stage stage;
	struct diagnosis diagnosis;

	stage_open(&stage, 0, 0);
	stage_run(&stage, "/v/a", 0.5, 1, 1);
	stage_wait(&stage, "/v/a", "/small", 0.25);
	stage_wait(&stage, "/v/a", "/hog", 0.2);
	stage_wait(&stage, "/v/b", "/hog", 0.2);
	stage_wait(&stage, "/v/b", "/v/a", 0.1);
	stage_wait(&stage, "/v/b", NULL, 0.05);
	stage_wait(&stage, "/hog", "/v/a", 0.4);
	stage_tick(&stage);
	diagnosis_make(stage.rollup, stage_node(&stage, "/v"), false, &diagnosis);
	assert_int_equal(diagnosis.wait_ns, 800 * NS_PER_MS);
	assert_int_equal(diagnosis.own_wait_ns, 100 * NS_PER_MS);
	assert_int_equal(diagnosis.neighbours.len, 2);
	assert_string_equal(diagnosis.neighbours.at[0].node->name, "hog");
	assert_int_equal(diagnosis.neighbours.at[0].wait_ns, 400 * NS_PER_MS);
	assert_int_equal(diagnosis.neighbours.at[0].preemptions, 2);
	assert_verdict(&stage, "/v", false, "cpu_neighbour", "hog held the CPU for 50%");
	diagnosis_clear(&diagnosis);
	stage_close(&stage);
}

static void nobody_is_blamed_for_a_wait_of_which_they_caused_a_sliver(void **state)
{
	static const char *const holders[] = { "/other", "/v" };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(holders); i++) {
		struct stage stage;

		stage_open(&stage, 0, 0);
		stage_run(&stage, "/v", 0.1, 1, 1);
		stage_wait(&stage, "/v", holders[i], 0.05);
		stage_wait(&stage, "/v", NULL, 0.85);
		stage_tick(&stage);
		assert_verdict(&stage, "/v", false, "unknown", "no one clear cause");
		stage_close(&stage);
	}
}

static void siblings_are_neighbours_to_each_other_and_self_to_their_parent(void **state)
{
	(void)state;
	struct stage stage;

	stage_open(&stage, 0, 0);
	stage_run(&stage, "/v/a", 0.5, 1, 1);
	stage_run(&stage, "/v/b", 0.5, 1, 1);
	stage_wait(&stage, "/v/a", "/v/b", 0.5);
	stage_wait(&stage, "/v/b", "/v/a", 0.5);
	stage_tick(&stage);
	assert_verdict(&stage, "/v/a", false, "cpu_neighbour", "b held");
	assert_verdict(&stage, "/v", false, "self", "100% of a CPU");
	assert_verdict(&stage, "/v", true, "unknown", "too little");
	stage_close(&stage);
}

static void a_limit_here_or_above_outweighs_a_neighbour(void **state)
{
	(void)state;
	struct stage stage;

	stage_open(&stage, 0, 0);
	stage_run(&stage, "/pod/app", 0.2, 1, 1);
	stage_run(&stage, "/hog", 0.8, 1, 1);
	stage_wait(&stage, "/pod/app", "/hog", 0.8);
	throttle(&stage, "/pod", 700);
	stage_tick(&stage);
	assert_verdict(&stage, "/pod", false, "throttled",
		       "its own CPU limit held it back for 70%");
	assert_verdict(&stage, "/pod/app", false, "throttled", "the CPU limit of pod");
	assert_verdict(&stage, "/hog", false, "none", "");
	stage_close(&stage);
}

static double column_of(struct stage *stage, const char *key, const char *path, bool self)
{
	const struct row row = table_cgroup_row(stage->rollup, stage_node(stage, path), self);

	return column_value(catalog_find(&stage->rollup->model->catalog, key, NULL), &row);
}

static void effective_throttling_is_above_zero_wherever_the_verdict_is_throttled(void **state)
{
	(void)state;
	struct stage stage;

	stage_open(&stage, 0, 0);
	stage_run(&stage, "/pod/app", 0.2, 1, 1);
	stage_run(&stage, "/other", 0.2, 1, 1);
	throttle(&stage, "/", 0);
	throttle(&stage, "/pod", 750);
	throttle(&stage, "/pod/app", 0);
	throttle(&stage, "/pod/asleep", 0);
	stage_tick(&stage);
	assert_true(column_of(&stage, "throttled_pct", "/pod/app", false) == 0);
	assert_true(column_of(&stage, "effective_throttled_pct", "/pod/app", false) == 75);
	assert_true(column_of(&stage, "effective_throttled_pct", "/", false) == 75);
	assert_true(column_of(&stage, "effective_throttled_pct", "/", true) == 0);
	assert_true(column_of(&stage, "effective_throttled_pct", "/other", false) == 0);
	assert_true(column_of(&stage, "effective_throttled_pct", "/pod/asleep", false) == 0);
	stage_close(&stage);
}

static void steal_is_blamed_only_when_it_is_a_real_part_of_busy_time(void **state)
{
	(void)state;
	static const struct {
		double cpus;
		uint64_t steal_ms;
		const char *verdict, *words;
	} cases[] = { { 2, 600, "steal", "30%" },
		      { 2, 100, "none", "" },
		      { 0.05, 20, "none", "" } };
	struct stage stage;

	stage_open(&stage, 0, 0);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		stage_run(&stage, "/v", cases[i].cpus, 1, 1);
		stage.next.details = DETAIL_WAITS;
		stage.next.steal_ns = cases[i].steal_ms * NS_PER_MS;
		stage_tick(&stage);
		assert_verdict(&stage, "/v", false, cases[i].verdict, cases[i].words);
	}
	stage_close(&stage);
}

static void too_little_to_judge_is_unknown_and_not_none(void **state)
{
	(void)state;
	struct stage stage;

	stage_open(&stage, USUAL_EVENTS, 0);
	stage_run(&stage, "/v", 1, 1, 1);
	stage_tick(&stage);
	assert_verdict(&stage, "/v", false, "unknown", "not measured");
	stage_run(&stage, "/v", 0.5, 1, 1);
	stage_run(&stage, "/tiny", 0.001, 1, 1);
	stage_wait(&stage, "/v", NULL, 0.5);
	stage_tick(&stage);
	assert_verdict(&stage, "/v", false, "unknown", "no one clear cause");
	assert_verdict(&stage, "/tiny", false, "unknown", "too little");
	stage_close(&stage);
}

static void none_says_whether_the_cache_was_checked(void **state)
{
	(void)state;
	static const struct {
		int events, seconds;
		double cpus;
		uint64_t keep_ns;
		const char *words;
	} cases[] = {
		{ USUAL_EVENTS, 30, 1, MODEL_HISTORY_NS, "no cache suspect" },
		{ 0, 30, 1, MODEL_HISTORY_NS, "not checked" },
		{ USUAL_EVENTS, 3, 1, MODEL_HISTORY_NS, "not checked" },
		{ USUAL_EVENTS, 30, 0.1, MODEL_HISTORY_NS, "not checked" },
		{ USUAL_EVENTS, 30, 1, 0, "not checked" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct stage stage;

		stage_open(&stage, cases[i].events, 0);
		stage.model.keep_ns = cases[i].keep_ns;
		for (int second = 0; second < cases[i].seconds; second++) {
			stage_run(&stage, "/v", cases[i].cpus, 1, 1);
			stage_wait(&stage, "/v", "/other", 0.001);
			stage_tick(&stage);
		}
		assert_verdict(&stage, "/v", false, "none", cases[i].words);
		stage_close(&stage);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(neighbours_come_worst_first_and_add_up_over_the_subtree),
		cmocka_unit_test(nobody_is_blamed_for_a_wait_of_which_they_caused_a_sliver),
		cmocka_unit_test(siblings_are_neighbours_to_each_other_and_self_to_their_parent),
		cmocka_unit_test(a_limit_here_or_above_outweighs_a_neighbour),
		cmocka_unit_test(
			effective_throttling_is_above_zero_wherever_the_verdict_is_throttled),
		cmocka_unit_test(steal_is_blamed_only_when_it_is_a_real_part_of_busy_time),
		cmocka_unit_test(too_little_to_judge_is_unknown_and_not_none),
		cmocka_unit_test(none_says_whether_the_cache_was_checked),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
