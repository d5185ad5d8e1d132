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

struct rig {
	struct exporter exporter;
	struct tree tree;
	struct setup *setup;
	struct sample next;
	uint64_t root, stamp;
	uint32_t depth;
	json_t *page; /* each series' value, seconds in nanoseconds */
};

static void put_named(struct rig *rig, uint64_t id, uint64_t parent, const char *name,
		      const char *workload)
{
	struct naming naming = { "title", { [LABEL_WORKLOAD] = (char *)workload } };

	sample_change(&rig->next, &(struct change){ CHANGE_PUT, id, parent, (char *)name,
						    workload ? &naming : NULL });
}

static void put(struct rig *rig, uint64_t id, uint64_t parent, const char *name)
{
	put_named(rig, id, parent, name, NULL);
}

static void drop(struct rig *rig, uint64_t id)
{
	sample_change(&rig->next, &(struct change){ CHANGE_REMOVE, .id = id });
}

/* Ten instructions and one miss for each nanosecond. */
static struct counts *run(struct rig *rig, uint64_t id, uint64_t ns)
{
	struct account *account = vec_add(&rig->next.tables[TABLE_CGROUPS]);

	*account = (struct account){ .cgroup = id, .counts = { ns, ns, 1, { 10 * ns, ns } } };
	return &account->counts;
}

static void advance(struct rig *rig, uint64_t seconds)
{
	rig->next.setup = setup_ref(rig->setup);
	rig->next.interval_ns = seconds * NS_PER_S;
	sample_normalize(&rig->next);
	tree_apply(&rig->tree, &rig->next, ++rig->stamp);
	const struct query query = { .root = tree_find(&rig->tree, rig->root),
				     .depth = rig->depth };

	exporter_add(&rig->exporter, &rig->next, &rig->tree, &query);
	tree_forget(&rig->tree, rig->stamp - 1, rig->stamp - 1);
	sample_clear(&rig->next);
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

static void step(struct rig *rig, uint64_t seconds)
{
	autofree char *text = NULL;
	size_t size;
	FILE *stream = open_memstream(&text, &size);

	advance(rig, seconds);
	report_openmetrics(stream, &rig->exporter, DIALECT_OPENMETRICS);
	fclose(stream);
	json_decref(rig->page);
	rig->page = json_object();
	for (char *line = text, *end; (end = memchr(line, '\n', size - (size_t)(line - text)));
	     line = end + 1) {
		*end = '\0';
		if (*line != '#')
			read_line(rig->page, line);
	}
}

static json_int_t value(const struct rig *rig, const char *series)
{
	const json_t *found = json_object_get(rig->page, series);

	return found ? json_integer_value(found) : ABSENT;
}

static bool is_cpu(const char *series)
{
	return strstr(series, "cgperf_cpu_seconds_total{") == series;
}

static size_t count_cpu(const struct rig *rig, json_int_t *sum)
{
	const char *series;
	json_t *each;
	size_t count = 0;

	*sum = 0;
	json_object_foreach(rig->page, series, each) {
		count += is_cpu(series);
		*sum += is_cpu(series) ? json_integer_value(each) : 0;
	}
	return count;
}

static int set_up(void **state)
{
	struct rig *rig = *state = xcalloc(1, sizeof(*rig));

	*rig = (struct rig){ .setup = setup_new(), .root = ROOT, .depth = DEPTH_UNLIMITED };
	setup_add_event(rig->setup, "instructions", "instructions", "0");
	setup_add_event(rig->setup, "cache-misses", "cache-misses", "1");
	put(rig, ROOT, 0, "");
	put(rig, 2, ROOT, "a");
	return 0;
}

static int tear_down(void **state)
{
	struct rig *rig = *state;

	exporter_clear(&rig->exporter);
	tree_clear(&rig->tree);
	sample_clear(&rig->next);
	setup_unref(rig->setup);
	json_decref(rig->page);
	free(rig);
	return 0;
}

static void removed_series_stays_five_minutes_then_goes_without_moving(void **state)
{
	struct rig *rig = *state;

	run(rig, 2, 7);
	step(rig, 1);
	drop(rig, 2);
	for (int seconds = 10; seconds <= 300; seconds += 10) {
		step(rig, 10);
		assert_int_equal(value(rig, CPU(AT("/a"))), 7);
	}
	step(rig, 1);
	assert_int_equal(value(rig, CPU(AT("/a"))), ABSENT);
	assert_int_equal(value(rig, CPU(AT("/"))), 0);
	step(rig, 300);
	assert_int_equal(rig->exporter.roster.entries.len, 1);
}

static void path_made_again_goes_on_counting(void **state)
{
	struct rig *rig = *state;

	run(rig, 2, 5);
	drop(rig, 2);
	put(rig, 3, ROOT, "a");
	run(rig, 3, 6);
	step(rig, 1);
	assert_int_equal(value(rig, CPU(AT("/a"))), 11);
	drop(rig, 3);
	for (int i = 0; i < 31; i++)
		step(rig, 10);
	put(rig, 4, ROOT, "a");
	run(rig, 4, 1);
	step(rig, 1);
	assert_int_equal(value(rig, CPU(AT("/a"))), 12);
}

static void restart_of_the_root_loses_nothing(void **state)
{
	struct rig *rig = *state;

	rig->root = 2;
	run(rig, ROOT, 1000);
	run(rig, 2, 5);
	drop(rig, 2);
	put(rig, 3, ROOT, "a");
	run(rig, 3, 6);
	step(rig, 1);
	assert_int_equal(value(rig, CPU(AT("/a"))), 11);
	assert_int_equal(value(rig, CPU(AT("/"))), ABSENT);
}

static void late_name_neither_moves_nor_doubles_counts(void **state)
{
	struct rig *rig = *state;

	put(rig, 3, 2, "inner");
	run(rig, 2, 5);
	run(rig, 3, 50);
	step(rig, 1);
	put_named(rig, 2, ROOT, "a", "web");
	run(rig, 2, 2);
	run(rig, 3, 20);
	step(rig, 1);
	assert_int_equal(value(rig, CPU(AT("/a"))), 5);
	assert_int_equal(value(rig, CPU(AT("/a/inner"))), 50);
	assert_int_equal(value(rig, CPU(AT("/a") ",workload=\"web\"")), 2);
	assert_int_equal(value(rig, CPU(AT("/a/inner") ",workload=\"web\"")), 20);
	step(rig, 301);
	assert_int_equal(value(rig, CPU(AT("/a"))), ABSENT);
}

static void what_lies_deeper_counts_in_the_nearest_exported_ancestor(void **state)
{
	struct rig *rig = *state;

	rig->root = 2;
	rig->depth = 1;
	put(rig, 3, 2, "b");
	put(rig, 4, 3, "c");
	put(rig, 5, 4, "d");
	for (uint64_t id = ROOT; id <= 5; id++)
		run(rig, id, 1U << id);
	run(rig, 99, 3);
	step(rig, 1);
	assert_int_equal(value(rig, CPU(AT("/a"))), 4);
	assert_int_equal(value(rig, CPU(AT("/a/b"))), 8 + 16 + 32);
	assert_int_equal(value(rig, CPU(AT("/a/b/c"))), ABSENT);
	assert_int_equal(value(rig, "cgperf_unattributed_seconds_total"), 3);
}

static void ratios_hold_after_counters_were_partly_off(void **state)
{
	struct rig *rig = *state;

	run(rig, 2, 100);
	step(rig, 1);
	*run(rig, 2, 0) = (struct counts){ 100, 100, 1, { 1000, 30 }, .missing = MISSES };
	step(rig, 1);
	*run(rig, 2, 0) = (struct counts){ 100, 100, 1, { 1000, 0 }, .missing = 0 };
	rig->next.absent = MISSES;
	step(rig, 1);
	*run(rig, 2, 0) = (struct counts){ 100, 40, 1, { 400, 40 }, .missing = 0 };
	step(rig, 1);
	assert_int_equal(value(rig, CPU(AT("/a"))), 400);
	assert_int_equal(value(rig, COUNTED(AT("/a"))), 140);
	assert_int_equal(value(rig, EVENT(AT("/a"), "instructions")), 1400);
	assert_int_equal(value(rig, EVENT(AT("/a"), "cache-misses")), 140);
}

static void what_was_not_measured_is_absent(void **state)
{
	struct rig *rig = *state;

	*run(rig, 2, 0) = (struct counts){ .cpu_ns = 100, .missing = MISSING_SWITCHES };
	rig->next.idle.missing = MISSING_EVENTS | MISSING_SWITCHES;
	step(rig, 1);
	assert_int_equal(value(rig, CPU(AT("/a"))), 100);
	assert_int_equal(value(rig, EVENT(AT("/a"), "instructions")), ABSENT);
	assert_int_equal(value(rig, "cgperf_switches_total{" AT("/a") "}"), ABSENT);
	assert_int_equal(value(rig, "cgperf_idle_seconds_total"), ABSENT);
	assert_int_equal(value(rig, EVENT(AT("/"), "instructions")), 0);
}

static void run_without_misses(struct rig *rig)
{
	*run(rig, 2, 0) = (struct counts){ 100, 100, 1, { 1000 }, .missing = MISSES };
	rig->next.absent = MISSES;
	step(rig, 1);
	assert_int_equal(value(rig, EVENT(AT("/a"), "cache-misses")), ABSENT);
	run(rig, 2, 100);
	step(rig, 1);
	assert_int_equal(value(rig, EVENT(AT("/a"), "instructions")), 2000);
}

static void event_that_was_not_read_neither_blocks_the_rest_nor_joins_late(void **state)
{
	run_without_misses(*state);
	assert_int_equal(value(*state, EVENT(AT("/a"), "cache-misses")), ABSENT);
}

static void event_that_read_zero_appears_with_its_first_count(void **state)
{
	struct rig *rig = *state;

	sample_warn(&rig->next, "counter_stuck", "stays at zero");
	run_without_misses(rig);
	assert_int_equal(value(rig, EVENT(AT("/a"), "cache-misses")), 100);
}

static void cgroup_below_the_blind_depth_is_absent_rather_than_idle(void **state)
{
	struct rig *rig = *state;

	run(rig, 2, 5);
	step(rig, 1);
	run(rig, 2, 3);
	rig->next.blind_depth = 1;
	step(rig, 1);
	assert_int_equal(value(rig, CPU(AT("/a"))), ABSENT);
	assert_int_equal(value(rig, CPU(AT("/"))), 3);
	step(rig, 1);
	assert_int_equal(value(rig, CPU(AT("/a"))), 5);
}

static void names_stay_text_and_never_repeat_a_series(void **state)
{
	struct rig *rig = *state;

	put_named(rig, 3, ROOT, "q\"} 1\\", "x\n# EOF\033");
	put(rig, 4, ROOT, "\xff");
	put(rig, 5, ROOT, "\\xff");
	run(rig, 4, 1);
	run(rig, 5, 2);
	step(rig, 1);
	assert_int_equal(value(rig, CPU(AT("/q\\\"} 1\\\\") ",workload=\"x\\\\x0a# EOF\\\\x1b\"")),
			 0);
	assert_int_equal(value(rig, CPU(AT("/\\\\xff"))), 3);
}

static void put_numbered(struct rig *rig, uint64_t id, uint64_t parent, int width)
{
	autofree char *name = xasprintf("%0*d", width, (int)id);

	put(rig, id, parent, name);
	run(rig, id, 1);
}

static void storm_is_bounded_and_leaves_room_for_what_lasts(void **state)
{
	struct rig *rig = *state;
	json_int_t sum;

	for (uint64_t id = 10; id < 20010; id++) {
		put_numbered(rig, id, 2, 1);
		drop(rig, id);
		if (id == 5000)
			put(rig, 3, ROOT, "lasting");
		if (id % 1000 == 0)
			advance(rig, 1);
	}
	step(rig, 1);
	assert_in_range(count_cpu(rig, &sum), 1000, 1003);
	assert_int_equal(sum, 20000);
	assert_int_equal(value(rig, CPU(AT("/lasting"))), 0);
}

static void existing_cgroups_are_bounded_in_number(void **state)
{
	struct rig *rig = *state;
	json_int_t sum;

	for (uint64_t id = 10; id < 12010; id++)
		put_numbered(rig, id, 2, 1);
	step(rig, 1);
	assert_int_equal(count_cpu(rig, &sum), 10000);
	assert_int_equal(sum, 12000);
	assert_int_equal(value(rig, "cgperf_folded_cgroups"), 2002);
}

static void long_paths_are_bounded_in_size(void **state)
{
	struct rig *rig = *state;
	json_int_t sum;

	for (uint64_t id = 10; id < 3010; id++)
		put_numbered(rig, id, id == 10 ? 2 : id < 1000 ? id - 1 : 23, 250);
	step(rig, 1);
	assert_in_range(count_cpu(rig, &sum), 1000, (4 << 20) / (15 * 250) + 20);
	assert_int_equal(sum, 3000);
}

/* Twelve paths, each below one of the first three, that come, go, and get new names. */
static json_int_t churn(struct rig *rig, uint64_t *seed, uint64_t ids[12], uint64_t *next_id)
{
	const uint64_t slot = synthetic_random(seed) % 12, dice = synthetic_random(seed) % 8;
	const uint64_t parent = slot < 3 ? ROOT : ids[slot % 3], ns = synthetic_random(seed) % 1000;
	const char name[] = { (char)('b' + slot), '\0' },
		   workload[] = { (char)('w' + ns % 3), '\0' };

	if (!parent)
		return 0;
	if (!ids[slot] || dice == 0)
		put_named(rig, ids[slot] = ids[slot] ?: ++*next_id, parent, name,
			  dice < 2 ? workload : NULL);
	run(rig, ids[slot], ns)->missing = dice == 1 ? MISSES : 0;
	for (int i = 11; dice == 2 && i >= 0; i--) {
		if (ids[i] && ((uint64_t)i == slot || (uint64_t)i % 3 == slot)) {
			drop(rig, ids[i]);
			ids[i] = 0;
		}
	}
	return (json_int_t)ns;
}

/* Like Prometheus, `seen` keeps the last value of a series. Returns the growth in CPU time. */
static json_int_t observe(const struct rig *rig, json_t *seen)
{
	const char *series;
	json_t *now;
	json_int_t growth = 0;

	json_object_foreach(rig->page, series, now) {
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
	struct rig *rig = *state;
	uint64_t seed = 7, ids[12] = { 0 }, next_id = 10;
	json_t *seen = json_object();

	for (int second = 0; second < 590; second += 2) {
		json_int_t spent = 0;

		for (int i = 0; i < 6; i++)
			spent += churn(rig, &seed, ids, &next_id);
		step(rig, 2);
		assert_int_equal(observe(rig, seen), spent);
	}
	assert_true(next_id > 100);
	json_decref(seen);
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
		TEST(names_stay_text_and_never_repeat_a_series),
		TEST(storm_is_bounded_and_leaves_room_for_what_lasts),
		TEST(existing_cgroups_are_bounded_in_number),
		TEST(long_paths_are_bounded_in_size),
		TEST(under_churn_counters_never_fall_and_sums_stay_right),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
