/* Properties of sums, roll-ups and history, on seeded synthetic samples. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../support/sample_equal.h"
#include "../support/stage.h"
#include "../support/synthetic.h"
#include "base/clock.h"
#include "model/analysis/baseline.h"
#include "model/table.h"

#include <cmocka.h>

/* AddressSanitizer's; GCC ships no header for it. */
size_t __sanitizer_get_current_allocated_bytes(void);

static uint64_t below(struct stage *stage, uint64_t limit)
{
	return synthetic_random(&stage->random) % limit;
}

static void random_path(struct stage *stage, char path[16])
{
	const uint64_t depth = below(stage, 6);

	strcpy(path, "/");
	for (uint64_t level = 0; level < depth; level++)
		sprintf(path + 2 * level, "/%c", (char)('a' + below(stage, 3)));
}

/* Returns the CPU time that it handed out. */
static uint64_t fill_second(struct stage *stage)
{
	account_list *accounts = &stage->next.cgroups;
	uint64_t cpu_ns = stage->next.unattributed.cpu_ns = below(stage, NS_PER_MS);
	char path[16];

	for (uint64_t left = below(stage, 30); left; left--) {
		random_path(stage, path);
		stage_run(stage, path, stage_between(stage, 0, 2), stage_between(stage, 0.2, 3), 5);
		/* The deepest have no children, and so can go. */
		if (strlen(path) == strlen("/a/a/a/a/a") && below(stage, 2))
			stage_remove(stage, path);
	}
	vec_push(accounts,
		 ((struct account){ UINT64_MAX, .counts.cpu_ns = below(stage, NS_PER_MS) }));
	vec_each(account, accounts)
		cpu_ns += account->counts.cpu_ns;
	stage->next.idle.cpu_ns = 64 * NS_PER_S - cpu_ns;
	return cpu_ns;
}

static void assert_adds_up(const struct rollup *rollup)
{
	const struct node *root = rollup->model->tree.root;

	node_each_below(node, root) {
		const struct counts *whole = rollup_input_of(rollup, node, false).counts;
		const struct account_span own = accounts_of(&rollup->sample->cgroups, node->id);
		uint64_t cpu_ns = own.len ? own.at->counts.cpu_ns : 0;
		uint64_t cycles = own.len ? own.at->counts.events[SLOT_CYCLES] : 0;

		assert_int_equal(rollup_input_of(rollup, node, true).counts->cpu_ns, cpu_ns);
		node_each_child(child, node) {
			cpu_ns += rollup_input_of(rollup, child, false).counts->cpu_ns;
			cycles += rollup_input_of(rollup, child, false).counts->events[SLOT_CYCLES];
		}
		assert_int_equal(whole->cpu_ns, cpu_ns);
		assert_int_equal(whole->events[SLOT_CYCLES], cycles);
	}
	assert_int_equal(rollup_input_of(rollup, root, false).counts->cpu_ns +
				 rollup->sample->idle.cpu_ns + rollup->unattributed.cpu_ns,
			 rollup->sample->cpu_count * rollup->sample->interval_ns);
}

static void every_frame_of_a_random_history_adds_up(void **state)
{
	(void)state;
	for (int seed = 0; seed < 12; seed++) {
		struct stage stage;

		stage_open(&stage, USUAL_EVENTS, seed);
		stage.model.keep_ns = seed % 3 * 10 * NS_PER_S;
		for (int second = 0; second < 60; second++) {
			const uint64_t busy_ns = fill_second(&stage);

			stage_tick(&stage);
			assert_int_equal(stage.rollup->busy.cpu_ns, busy_ns);
			assert_adds_up(stage.rollup);
			struct rollup *past =
				rollup_new(&stage.model, below(&stage, stage.model.intervals.len));

			assert_adds_up(past);
			/* No cgroup is forgotten while an interval still has its counts. */
			assert_in_range(past->unattributed.cpu_ns, 0, 2 * NS_PER_MS);
			rollup_free(past);
		}
		stage_close(&stage);
	}
}

static void add_details(struct stage *stage, struct sample *sample)
{
	const uint64_t id = 1 + below(stage, 3);
	struct account task = { id, below(stage, 2),
				.counts = { .cpu_ns = below(stage, 99),
					    .missing = below(stage, 4) } };

	sample->details = below(stage, 4) ? 15 : below(stage, 16);
	sample->detail_root = 1 + !below(stage, 6);
	sample->stack_event = xstrdup(below(stage, 6) ? "cycles" : "cpu-clock");
	snprintf(task.comm, sizeof(task.comm), "%.*s", (int)below(stage, 3), "abc");
	vec_push(&sample->threads, task);
	vec_push(&sample->cpus, ((struct account){ id, 1, .counts = task.counts }));
	vec_push(&sample->waits, ((struct wait){ id, below(stage, 2), below(stage, 99), 1 }));
	vec_push(&sample->stacks,
		 ((struct stack){ id, xstrdup("main"), 1 + below(stage, 9), 0, 0 }));
	vec_push(&sample->stat_values,
		 ((struct stat_value){ id, STAT_THROTTLED_NS, below(stage, 99), 100 }));
	vec_push(&sample->stat_values,
		 ((struct stat_value){ id, STAT_TASKS, below(stage, 99), 0 }));
	sample_keep_details(sample, sample->details);
}

static struct sample random_sample(struct stage *stage)
{
	if (below(stage, 8)) {
		fill_second(stage);
		add_details(stage, &stage->next);
		stage->next.interval_ns = 1 + below(stage, NS_PER_S);
		stage->next.cpu_count = 1 + below(stage, 3);
		stage->next.absent = below(stage, 4);
		stage->next.blind_depth = below(stage, 3);
	}
	struct sample sample = stage->next;

	stage->next = (struct sample){ 0 };
	sample.env = env_ref(stage->env);
	sample.time_ns = ++stage->seconds;
	sample.gap = !below(stage, 5);
	sample_warn(&sample, below(stage, 2) ? "one" : "other", "%ju", (uintmax_t)stage->seconds);
	sample_normalize(&sample);
	return sample;
}

static void adding_samples_is_associative(void **state)
{
	(void)state;
	for (int seed = 0; seed < 500; seed++) {
		struct sample parts[3], left = { 0 }, right = { 0 }, tail = { 0 };
		struct stage stage;

		stage_open(&stage, USUAL_EVENTS, seed);
		for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
			parts[i] = random_sample(&stage);
			sample_add(&left, &parts[i]);
			sample_add(i ? &tail : &right, &parts[i]);
		}
		sample_add(&right, &tail);
		assert_same_sample(&left, &right);
		assert_int_equal(left.idle.cpu_ns, parts[0].idle.cpu_ns + parts[1].idle.cpu_ns +
							   parts[2].idle.cpu_ns);
		for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
			sample_clear(&parts[i]);
		sample_clear(&left);
		sample_clear(&right);
		sample_clear(&tail);
		stage_close(&stage);
	}
}

/* Kept whole, five minutes of this host would take about 30 MB. */
static void history_keeps_five_minutes_in_bounded_memory(void **state)
{
	(void)state;
	struct synthetic *host =
		synthetic_new(&(struct synthetic_plan){ 1, 600, 500, 64, USUAL_EVENTS });
	const size_t before = __sanitizer_get_current_allocated_bytes();
	struct model model = { .keep_ns = MODEL_HISTORY_NS };
	struct sample sample = { 0 };
	uint64_t span_ns = 0;

	for (int second = 0; second < 500; second++) {
		synthetic_next(host, &sample);
		model_add(&model, &sample);
		assert_in_range(__sanitizer_get_current_allocated_bytes() - before, 0, 10 << 20);
	}
	for (size_t interval = 0; interval < model.intervals.len; interval++) {
		struct rollup *rollup = rollup_new(&model, interval);

		assert_adds_up(rollup);
		span_ns += rollup->sample->interval_ns;
		rollup_free(rollup);
	}
	assert_in_range(span_ns, 300 * NS_PER_S, 345 * NS_PER_S);
	assert_int_equal(vec_last(&model.intervals)->sample.interval_ns, sample.interval_ns);
	sample_clear(&sample);
	model_clear(&model);
	synthetic_free(host);
}

static void cgroups_that_came_and_went_are_forgotten(void **state)
{
	(void)state;
	struct stage stage;

	stage_open(&stage, USUAL_EVENTS, 0);
	for (int second = 0; second < 1000; second++) {
		stage_run(&stage, "/job", 1, 1, 1);
		stage_remove(&stage, "/job");
		stage_tick(&stage);
	}
	assert_in_range(stage.model.tree.nodes.len, 300, 320);
	stage_close(&stage);
}

static double was(struct stage *stage, const struct baseline *baseline, const char *path,
		  const char *key)
{
	const struct row row = table_cgroup_row(stage->rollup, stage_node(stage, path), false);

	return baseline_value(baseline, catalog_find(&stage->model.catalog, key, NULL), &row);
}

static void a_baseline_matches_by_identity_then_path_then_workload(void **state)
{
	(void)state;
	struct stage stage;

	stage_open(&stage, USUAL_EVENTS, 0);
	stage_name(&stage, "/web-1", "web-1", NULL, NULL, "web");
	stage_name(&stage, "/web-2", "web-2", NULL, NULL, "web");
	stage_id(&stage, "/asleep");
	for (int second = 0; second < 20; second++) {
		stage_run(&stage, "/same", second < 10 ? 4 : 1, 2, 1);
		stage_run(&stage, "/unit", 0.5, 1, 1);
		stage_run(&stage, "/web-1", 1, 1, 1);
		stage_run(&stage, "/web-2", 3, 2, 1);
		vec_push(&stage.next.stat_values,
			 ((struct stat_value){ stage_id(&stage, "/web-1"), STAT_TASKS, 7, 0 }));
		vec_push(&stage.next.stat_values,
			 ((struct stat_value){ stage_id(&stage, "/web-2"), STAT_TASKS, 9, 0 }));
		if (second >= 15)
			stage_run(&stage, "/late", 2, 1, 1);
		stage_tick(&stage);
	}
	struct baseline *baseline = baseline_new(stage.rollup, 10 * NS_PER_S);

	stage_remove(&stage, "/unit");
	stage_id(&stage, "/unit");
	stage_name(&stage, "/web-3", "web-3", NULL, NULL, "web");
	stage_id(&stage, "/new");
	stage_tick(&stage);
	assert_float_equal(was(&stage, baseline, "/same", "cpu_pct"), 100, 1e-6);
	assert_float_equal(was(&stage, baseline, "/late", "cpu_pct"), 200, 1e-6);
	assert_float_equal(was(&stage, baseline, "/unit", "cpu_pct"), 50, 1e-6);
	assert_float_equal(was(&stage, baseline, "/web-1", "cpu_pct"), 100, 1e-6);
	assert_float_equal(was(&stage, baseline, "/web-3", "cpu_pct"), 200, 1e-6);
	assert_float_equal(was(&stage, baseline, "/web-3", "ipc"), (1 * 1 + 3 * 2) / 4.0, 1e-6);
	assert_float_equal(was(&stage, baseline, "/web-1", "tasks"), 7, 1e-6);
	assert_true(isnan(was(&stage, baseline, "/web-3", "tasks")));
	assert_true(was(&stage, baseline, "/asleep", "cpu_pct") == 0);
	assert_true(isnan(was(&stage, baseline, "/new", "cpu_pct")));
	baseline_free(baseline);
	stage_close(&stage);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_frame_of_a_random_history_adds_up),
		cmocka_unit_test(adding_samples_is_associative),
		cmocka_unit_test(history_keeps_five_minutes_in_bounded_memory),
		cmocka_unit_test(cgroups_that_came_and_went_are_forgotten),
		cmocka_unit_test(a_baseline_matches_by_identity_then_path_then_workload),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
