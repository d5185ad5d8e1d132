/* The exporter, judged by its text alone, on synthetic samples. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <jansson.h>

#include "../support/synthetic.h"
#include "report/prometheus/exporter.h"

#define CPU(labels) "cgperf_cpu_seconds_total{" labels "}"
#define COUNTED(labels) "cgperf_counted_seconds_total{" labels "}"
#define EVENT(labels, name) "cgperf_events_total{" labels ",event=\"" name "\"}"
#define AT(path) "cgroup=\"" path "\""

enum {
	ROOT = 1,
	ABSENT = -1,
	MISSES = 1 << 1,
};

struct target {
	struct exporter exporter;
	struct tree tree;
	struct env *env;
	struct sample next;
	uint64_t root, stamp;
	uint32_t depth;
	json_t *page; /* each series' value, seconds in nanoseconds */
};

static void put_named(struct target *target, uint64_t id, uint64_t parent, const char *name,
		      const char *workload)
{
	struct naming naming = { "title", { [LABEL_WORKLOAD] = (char *)workload } };

	sample_change(&target->next, &(struct change){ CHANGE_PUT, id, parent, (char *)name,
						       workload ? &naming : NULL });
}

static void put(struct target *target, uint64_t id, uint64_t parent, const char *name)
{
	put_named(target, id, parent, name, NULL);
}

static void drop(struct target *target, uint64_t id)
{
	sample_change(&target->next, &(struct change){ CHANGE_REMOVE, .id = id });
}

/* Ten instructions and one miss for each nanosecond. */
static struct counts *run(struct target *target, uint64_t id, uint64_t ns)
{
	struct account *account = vec_add(&target->next.cgroups);

	*account = (struct account){ .cgroup = id, .counts = { ns, ns, 1, { 10 * ns, ns } } };
	return &account->counts;
}

static void advance(struct target *target, uint64_t seconds)
{
	target->next.env = env_ref(target->env);
	target->next.interval_ns = seconds * NS_PER_S;
	sample_normalize(&target->next);
	tree_apply(&target->tree, &target->next, ++target->stamp);
	const struct query query = { .root = tree_find(&target->tree, target->root),
				     .depth = target->depth };

	exporter_add(&target->exporter, &target->next, &target->tree, &query);
	tree_forget(&target->tree, target->stamp - 1, target->stamp - 1);
	sample_clear(&target->next);
}

static void read_line(json_t *page, char *line)
{
	char *space = strrchr(line, ' '), *end;
	json_int_t value = strtoll(space + 1, &end, 10);

	if (*end == '.')
		value = value * (json_int_t)NS_PER_S + strtoll(end + 1, NULL, 10);
	*space = '\0';
	if (json_object_get(page, line))
		fail_msg("%s appears twice", line);
	/* This fails for a key that is not UTF-8. */
	assert_int_equal(json_object_set_new(page, line, json_integer(value)), 0);
}

static void step(struct target *target, uint64_t seconds)
{
	autofree char *text = NULL;
	size_t size;
	FILE *stream = open_memstream(&text, &size);

	advance(target, seconds);
	report_openmetrics(stream, &target->exporter, DIALECT_OPENMETRICS);
	fclose(stream);
	json_decref(target->page);
	target->page = json_object();
	for (char *line = text, *end; (end = memchr(line, '\n', size - (size_t)(line - text)));
	     line = end + 1) {
		*end = '\0';
		if (*line != '#')
			read_line(target->page, line);
	}
}

static json_int_t value(const struct target *target, const char *series)
{
	const json_t *found = json_object_get(target->page, series);

	return found ? json_integer_value(found) : ABSENT;
}

static bool is_cpu(const char *series)
{
	return strstr(series, "cgperf_cpu_seconds_total{") == series;
}

static size_t count_cpu(const struct target *target, json_int_t *sum)
{
	const char *series;
	json_t *each;
	size_t count = 0;

	*sum = 0;
	json_object_foreach(target->page, series, each) {
		count += is_cpu(series);
		*sum += is_cpu(series) ? json_integer_value(each) : 0;
	}
	return count;
}

static int set_up(void **state)
{
	struct target *target = *state = xcalloc(1, sizeof(*target));

	*target = (struct target){ .env = env_new(), .root = ROOT, .depth = DEPTH_UNLIMITED };
	env_add_event(target->env, "instructions", "instructions", "0");
	env_add_event(target->env, "cache-misses", "cache-misses", "1");
	put(target, ROOT, 0, "");
	put(target, 2, ROOT, "a");
	return 0;
}

static int tear_down(void **state)
{
	struct target *target = *state;

	exporter_clear(&target->exporter);
	tree_clear(&target->tree);
	sample_clear(&target->next);
	env_unref(target->env);
	json_decref(target->page);
	free(target);
	return 0;
}

static void removed_series_stays_five_minutes_then_goes_without_moving(void **state)
{
	struct target *target = *state;

	run(target, 2, 7);
	step(target, 1);
	drop(target, 2);
	for (int seconds = 10; seconds <= 300; seconds += 10) {
		step(target, 10);
		assert_int_equal(value(target, CPU(AT("/a"))), 7);
	}
	step(target, 1);
	assert_int_equal(value(target, CPU(AT("/a"))), ABSENT);
	assert_int_equal(value(target, CPU(AT("/"))), 0);
	step(target, 300);
	assert_int_equal(target->exporter.series_set.entries.len, 1);
}

static void path_made_again_goes_on_counting(void **state)
{
	struct target *target = *state;

	run(target, 2, 5);
	drop(target, 2);
	put(target, 3, ROOT, "a");
	run(target, 3, 6);
	step(target, 1);
	assert_int_equal(value(target, CPU(AT("/a"))), 11);
	drop(target, 3);
	for (int i = 0; i < 31; i++)
		step(target, 10);
	put(target, 4, ROOT, "a");
	run(target, 4, 1);
	step(target, 1);
	assert_int_equal(value(target, CPU(AT("/a"))), 12);
}

static void restart_of_the_root_loses_nothing(void **state)
{
	struct target *target = *state;

	target->root = 2;
	run(target, ROOT, 1000);
	run(target, 2, 5);
	drop(target, 2);
	put(target, 3, ROOT, "a");
	run(target, 3, 6);
	step(target, 1);
	assert_int_equal(value(target, CPU(AT("/a"))), 11);
	assert_int_equal(value(target, CPU(AT("/"))), ABSENT);
}

static void late_name_neither_moves_nor_doubles_counts(void **state)
{
	struct target *target = *state;

	put(target, 3, 2, "inner");
	run(target, 2, 5);
	run(target, 3, 50);
	step(target, 1);
	put_named(target, 2, ROOT, "a", "web");
	run(target, 2, 2);
	run(target, 3, 20);
	step(target, 1);
	assert_int_equal(value(target, CPU(AT("/a"))), 5);
	assert_int_equal(value(target, CPU(AT("/a/inner"))), 50);
	assert_int_equal(value(target, CPU(AT("/a") ",workload=\"web\"")), 2);
	assert_int_equal(value(target, CPU(AT("/a/inner") ",workload=\"web\"")), 20);
	step(target, 301);
	assert_int_equal(value(target, CPU(AT("/a"))), ABSENT);
}

static void what_lies_deeper_counts_in_the_nearest_exported_ancestor(void **state)
{
	struct target *target = *state;

	target->root = 2;
	target->depth = 1;
	put(target, 3, 2, "b");
	put(target, 4, 3, "c");
	put(target, 5, 4, "d");
	for (uint64_t id = ROOT; id <= 5; id++)
		run(target, id, 1U << id);
	run(target, 99, 3);
	step(target, 1);
	assert_int_equal(value(target, CPU(AT("/a"))), 4);
	assert_int_equal(value(target, CPU(AT("/a/b"))), 8 + 16 + 32);
	assert_int_equal(value(target, CPU(AT("/a/b/c"))), ABSENT);
	assert_int_equal(value(target, "cgperf_unattributed_seconds_total"), 3);
}

static void ratios_hold_after_counters_were_partly_off(void **state)
{
	struct target *target = *state;

	run(target, 2, 100);
	step(target, 1);
	*run(target, 2, 0) = (struct counts){ 100, 100, 1, { 1000, 30 }, .missing = MISSES };
	step(target, 1);
	*run(target, 2, 0) = (struct counts){ 100, 100, 1, { 1000, 0 }, .missing = 0 };
	target->next.absent = MISSES;
	step(target, 1);
	*run(target, 2, 0) = (struct counts){ 100, 40, 1, { 400, 40 }, .missing = 0 };
	step(target, 1);
	assert_int_equal(value(target, CPU(AT("/a"))), 400);
	assert_int_equal(value(target, COUNTED(AT("/a"))), 140);
	assert_int_equal(value(target, EVENT(AT("/a"), "instructions")), 1400);
	assert_int_equal(value(target, EVENT(AT("/a"), "cache-misses")), 140);
}

static void what_was_not_measured_is_absent(void **state)
{
	struct target *target = *state;

	*run(target, 2, 0) = (struct counts){ .cpu_ns = 100, .missing = MISSING_SWITCHES };
	target->next.idle.missing = MISSING_EVENTS | MISSING_SWITCHES;
	step(target, 1);
	assert_int_equal(value(target, CPU(AT("/a"))), 100);
	assert_int_equal(value(target, EVENT(AT("/a"), "instructions")), ABSENT);
	assert_int_equal(value(target, "cgperf_switches_total{" AT("/a") "}"), ABSENT);
	assert_int_equal(value(target, "cgperf_idle_seconds_total"), ABSENT);
	assert_int_equal(value(target, EVENT(AT("/"), "instructions")), 0);
}

static void run_without_misses(struct target *target)
{
	*run(target, 2, 0) = (struct counts){ 100, 100, 1, { 1000 }, .missing = MISSES };
	target->next.absent = MISSES;
	step(target, 1);
	assert_int_equal(value(target, EVENT(AT("/a"), "cache-misses")), ABSENT);
	run(target, 2, 100);
	step(target, 1);
	assert_int_equal(value(target, EVENT(AT("/a"), "instructions")), 2000);
}

static void event_that_was_not_read_neither_blocks_the_rest_nor_joins_late(void **state)
{
	run_without_misses(*state);
	assert_int_equal(value(*state, EVENT(AT("/a"), "cache-misses")), ABSENT);
}

static void event_that_read_zero_appears_with_its_first_count(void **state)
{
	struct target *target = *state;

	sample_warn(&target->next, "counter_stuck", "stays at zero");
	run_without_misses(target);
	assert_int_equal(value(target, EVENT(AT("/a"), "cache-misses")), 100);
}

static void cgroup_below_the_blind_depth_is_absent_rather_than_idle(void **state)
{
	struct target *target = *state;

	run(target, 2, 5);
	step(target, 1);
	run(target, 2, 3);
	target->next.blind_depth = 1;
	step(target, 1);
	assert_int_equal(value(target, CPU(AT("/a"))), ABSENT);
	assert_int_equal(value(target, CPU(AT("/"))), 3);
	step(target, 1);
	assert_int_equal(value(target, CPU(AT("/a"))), 5);
}

static void names_stay_text_and_never_repeat_a_series(void **state)
{
	struct target *target = *state;

	put_named(target, 3, ROOT, "q\"} 1\\", "x\n# EOF\033");
	put(target, 4, ROOT, "\xff");
	put(target, 5, ROOT, "\\xff");
	run(target, 4, 1);
	run(target, 5, 2);
	step(target, 1);
	assert_int_equal(
		value(target, CPU(AT("/q\\\"} 1\\\\") ",workload=\"x\\\\x0a# EOF\\\\x1b\"")), 0);
	assert_int_equal(value(target, CPU(AT("/\\\\xff"))), 3);
}

static void put_numbered(struct target *target, uint64_t id, uint64_t parent, int width)
{
	autofree char *name = xasprintf("%0*d", width, (int)id);

	put(target, id, parent, name);
	run(target, id, 1);
}

static void storm_is_bounded_and_leaves_room_for_what_lasts(void **state)
{
	struct target *target = *state;
	json_int_t sum;

	for (uint64_t id = 10; id < 20010; id++) {
		put_numbered(target, id, 2, 1);
		drop(target, id);
		if (id == 5000)
			put(target, 3, ROOT, "lasting");
		if (id % 1000 == 0)
			advance(target, 1);
	}
	step(target, 1);
	assert_in_range(count_cpu(target, &sum), 1000, 1003);
	assert_int_equal(sum, 20000);
	assert_int_equal(value(target, CPU(AT("/lasting"))), 0);
}

static void existing_cgroups_are_bounded_in_number(void **state)
{
	struct target *target = *state;
	json_int_t sum;

	for (uint64_t id = 10; id < 12010; id++)
		put_numbered(target, id, 2, 1);
	step(target, 1);
	assert_int_equal(count_cpu(target, &sum), 10000);
	assert_int_equal(sum, 12000);
	assert_int_equal(value(target, "cgperf_folded_cgroups"), 2002);
}

static void long_paths_are_bounded_in_size(void **state)
{
	struct target *target = *state;
	json_int_t sum;

	for (uint64_t id = 10; id < 3010; id++)
		put_numbered(target, id, id == 10 ? 2 : id < 1000 ? id - 1 : 23, 250);
	step(target, 1);
	assert_in_range(count_cpu(target, &sum), 1000, (4 << 20) / (15 * 250) + 20);
	assert_int_equal(sum, 3000);
}

/* Twelve paths, each below one of the first three, that come, go, and get new names. */
static json_int_t churn(struct target *target, uint64_t *seed, uint64_t ids[12], uint64_t *next_id)
{
	const uint64_t slot = synthetic_random(seed) % 12, dice = synthetic_random(seed) % 8;
	const uint64_t parent = slot < 3 ? ROOT : ids[slot % 3], ns = synthetic_random(seed) % 1000;
	const char name[] = { (char)('b' + slot), '\0' },
		   workload[] = { (char)('w' + ns % 3), '\0' };

	if (!parent)
		return 0;
	if (!ids[slot] || dice == 0)
		put_named(target, ids[slot] = ids[slot] ?: ++*next_id, parent, name,
			  dice < 2 ? workload : NULL);
	run(target, ids[slot], ns)->missing = dice == 1 ? MISSES : 0;
	for (int i = 11; dice == 2 && i >= 0; i--) {
		if (ids[i] && ((uint64_t)i == slot || (uint64_t)i % 3 == slot)) {
			drop(target, ids[i]);
			ids[i] = 0;
		}
	}
	return (json_int_t)ns;
}

/* Like Prometheus, `seen` keeps the last value of a series. Returns the growth in CPU time. */
static json_int_t observe(const struct target *target, json_t *seen)
{
	const char *series;
	json_t *now;
	json_int_t growth = 0;

	json_object_foreach(target->page, series, now) {
		const json_int_t step =
			json_integer_value(now) - json_integer_value(json_object_get(seen, series));

		if (step < 0 && strstr(series, "_total"))
			fail_msg("%s fell", series);
		growth += is_cpu(series) ? step : 0;
		json_object_set(seen, series, now);
	}
	return growth;
}

static void under_churn_counters_never_fall_and_sums_stay_right(void **state)
{
	struct target *target = *state;
	uint64_t seed = 7, ids[12] = { 0 }, next_id = 10;
	json_t *seen = json_object();

	for (int second = 0; second < 590; second += 2) {
		json_int_t spent = 0;

		for (int i = 0; i < 6; i++)
			spent += churn(target, &seed, ids, &next_id);
		step(target, 2);
		assert_int_equal(observe(target, seen), spent);
	}
	assert_true(next_id > 100);
	json_decref(seen);
}

#define TIME(path, part) "cgperf_time_seconds_total{" AT(path) ",part=\"" part "\"}"
#define CAUSED(path) "cgperf_caused_wait_seconds_total{" AT(path) "}"
#define KILLS(path) "cgperf_oom_kills_total{" AT(path) "}"

static void add_budgets(struct target *target)
{
	struct sample *next = &target->next;

	next->details = DETAILS_UNROOTED;
	next->unmeasured_parts = PART_BIT(PART_STEAL);
	run(target, 2, 1);
	*vec_add(&next->budgets) = (struct budget_account){ 2, .budget.ns[PART_IO] = 5 };
	*vec_add(&next->budgets) =
		(struct budget_account){ 3, .budget.ns = { [PART_IO] = 6, [PART_SLEEP] = 1 } };
	*vec_add(&next->sleepers) = (struct sleeper){ 3, 10 };
	*vec_add(&next->sleepers) = (struct sleeper){ 4, 20 };
	*vec_add(&next->waits) = (struct wait){ 2, .holder = 3, .wait_ns = 100 };
	*vec_add(&next->waits) = (struct wait){ 4, .holder = 3, .wait_ns = 7 };
	*vec_add(&next->waits) = (struct wait){ 4, .holder = 0, .wait_ns = 1000 };
	*vec_add(&next->budget_stats) = (struct stat_value){ ROOT, STAT_OOM_KILLS, 3, 1 };
	*vec_add(&next->budget_stats) = (struct stat_value){ 2, STAT_OOM_KILLS, 2, 1 };
	*vec_add(&next->budget_stats) = (struct stat_value){ 3, STAT_OOM_KILLS, 2, 1 };
	*vec_add(&next->budget_stats) = (struct stat_value){ 4, STAT_MEMORY_BYTES, 9, 0 };
}

static void budgets_waits_and_kills_count_once(void **state)
{
	struct target *target = *state;

	target->depth = 1;
	put(target, 3, 2, "inner");
	put(target, 4, ROOT, "asleep");
	step(target, 1);
	assert_int_equal(value(target, KILLS("/")), ABSENT);
	for (int round = 1; round <= 2; round++) {
		add_budgets(target);
		step(target, 1);
		assert_int_equal(value(target, TIME("/a", "io")), 11 * round);
		assert_int_equal(value(target, TIME("/a", "sleep")), 11 * round);
		assert_int_equal(value(target, TIME("/asleep", "sleep")), 20 * round);
		assert_int_equal(value(target, CAUSED("/a")), 7 * round);
		assert_int_equal(value(target, KILLS("/")), round);
		assert_int_equal(value(target, KILLS("/a")), 2 * round);
	}
	assert_int_equal(value(target, TIME("/a", "lock")), 0);
	assert_int_equal(value(target, TIME("/a", "steal")), ABSENT);
	assert_int_equal(value(target, TIME("/asleep", "io")), ABSENT);
	assert_int_equal(value(target, KILLS("/asleep")), 0);
}

static void values_of_every_size_are_written_in_full(void **state)
{
	static const struct {
		uint64_t value;
		const char *seconds, *count;
	} cases[] = {
		{ 0, "0.000000000", "0" },
		{ 70, "0.000000070", "70" },
		{ 999999999, "0.999999999", "999999999" },
		{ 1000000000, "1.000000000", "1000000000" },
		{ UINT64_MAX, "18446744073.709551615", "18446744073709551615" },
	};
	struct target *target = *state;

	step(target, 1);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		autofree char *text = NULL;
		size_t size;
		FILE *stream = open_memstream(&text, &size);
		autofree char *seconds =
			xasprintf("\ncgperf_sample_timestamp_seconds %s\n", cases[i].seconds);
		autofree char *count = xasprintf("\ncgperf_gaps_total %s\n", cases[i].count);

		target->exporter.latest.time_ns = target->exporter.gaps = cases[i].value;
		report_openmetrics(stream, &target->exporter, DIALECT_OPENMETRICS);
		fclose(stream);
		assert_non_null(strstr(text, seconds));
		assert_non_null(strstr(text, count));
	}
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(removed_series_stays_five_minutes_then_goes_without_moving),
		TEST(path_made_again_goes_on_counting),
		TEST(restart_of_the_root_loses_nothing),
		TEST(late_name_neither_moves_nor_doubles_counts),
		TEST(what_lies_deeper_counts_in_the_nearest_exported_ancestor),
		TEST(ratios_hold_after_counters_were_partly_off),
		TEST(what_was_not_measured_is_absent),
		TEST(event_that_was_not_read_neither_blocks_the_rest_nor_joins_late),
		TEST(event_that_read_zero_appears_with_its_first_count),
		TEST(cgroup_below_the_blind_depth_is_absent_rather_than_idle),
		TEST(budgets_waits_and_kills_count_once),
		TEST(names_stay_text_and_never_repeat_a_series),
		TEST(storm_is_bounded_and_leaves_room_for_what_lasts),
		TEST(existing_cgroups_are_bounded_in_number),
		TEST(values_of_every_size_are_written_in_full),
		TEST(long_paths_are_bounded_in_size),
		TEST(under_churn_counters_never_fall_and_sums_stay_right),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
