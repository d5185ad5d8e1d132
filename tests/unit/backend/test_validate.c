/* The checks on a raw sample, with synthetic counts. No emulator has a counter that sticks. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <fcntl.h>

#include "../support/fake_host.h"
#include "../support/synthetic.h"
#include "backend/cgroup/discovery.h"
#include "backend/pmu/events.h"
#include "backend/validate.h"
#include "base/clock.h"

enum {
	ROOT = 1,
	STRANGER = 77
};

struct bench {
	char *root;
	struct topology *topology;
	struct events *events;
	struct hierarchy hierarchy;
	struct backend_context context;
	struct validator validator;
	struct sample sample;
};

static int set_up(void **state)
{
	struct bench *bench = *state = xcalloc(1, sizeof(*bench));
	struct error error;

	bench->root = fake_host_new(FAKE_INTEL);
	bench->topology = topology_new(bench->root);
	bench->events = events_parse(NULL, bench->topology, &error);
	bench->hierarchy = (struct hierarchy){ .fd = AT_FDCWD, .root_id = ROOT };
	bench->context.hierarchy = &bench->hierarchy;
	bench->context.events = bench->events;
	bench->context.discovery = discovery_new(&bench->hierarchy, NULL);
	bench->context.tree = discovery_tree(bench->context.discovery);
	return !bench->events;
}

static int tear_down(void **state)
{
	struct bench *bench = *state;

	sample_clear(&bench->sample);
	discovery_free(bench->context.discovery);
	events_free(bench->events);
	topology_free(bench->topology);
	fake_host_free(bench->root);
	free(bench);
	return 0;
}

/* One busy second of one CPU. The default events are in the order of their slots. */
static void validate_second(struct bench *bench, uint64_t cgroup, struct counts counts)
{
	struct sample *sample = &bench->sample;

	sample_clear(sample);
	*sample = (struct sample){ .env = env_new(), .interval_ns = NS_PER_S, .cpu_count = 1 };
	events_describe(bench->events, sample->env);
	counts.cpu_ns = counts.counted_ns = NS_PER_S;
	vec_push(&sample->cgroups, ((struct account){ .cgroup = cgroup, .counts = counts }));
	validate_sample(&bench->validator, &bench->context, sample);
}

static bool shows(const struct bench *bench, enum usual_slot slot)
{
	const struct sample *sample = &bench->sample;

	return counts_have_event(&sample->cgroups.at->counts, sample->absent, (int)slot);
}

static bool warns(const struct bench *bench, const char *code)
{
	vec_each(warning, &bench->sample.warnings)
		if (!strcmp(warning->code, code))
			return true;
	return false;
}

static void any_counter_that_stays_at_zero_is_absent_with_a_warning(void **state)
{
	struct bench *bench = *state;

	for (enum usual_slot stuck = 0; stuck < USUAL_EVENTS; stuck++) {
		struct counts counts = { .events = { 4000000, 3000000, 20000, 1000 } };

		counts.events[stuck] = 0;
		bench->validator = (struct validator){ 0 };
		validate_second(bench, ROOT, counts);
		assert_true(warns(bench, "counter_stuck"));
		for (enum usual_slot slot = 0; slot < USUAL_EVENTS; slot++)
			assert_int_equal(shows(bench, slot), slot != stuck);
	}
}

static void no_misses_is_a_true_zero_once_some_were_counted(void **state)
{
	validate_second(*state, ROOT,
			(struct counts){ .events = { 4000000, 3000000, 20000, 1000 } });
	validate_second(*state, ROOT, (struct counts){ .events = { 4000000, 3000000, 20000, 0 } });
	assert_true(shows(*state, SLOT_MISSES));
	assert_false(warns(*state, "counter_stuck"));
}

static void instructions_that_stop_are_absent_until_they_start_again(void **state)
{
	const struct counts sound = { .events = { 4000000, 3000000, 20000, 1000 } };

	validate_second(*state, ROOT, sound);
	validate_second(*state, ROOT, (struct counts){ .events = { 4000000, 0, 20000, 1000 } });
	assert_false(shows(*state, SLOT_INSTRUCTIONS));
	validate_second(*state, ROOT, sound);
	assert_true(shows(*state, SLOT_INSTRUCTIONS));
	assert_false(warns(*state, "counter_stuck"));
}

static void a_ratio_of_different_modes_warns(void **state)
{
	static const struct {
		const char *list;
		bool mixed;
	} cases[] = {
		{ "cycles,instructions,cache-references,cache-misses", false },
		{ "cycles:u,instructions:u,cache-references:u,cache-misses:u", false },
		{ "+instructions:u", false },
		{ "cycles:u,cache-misses:k", false },
		{ "cycles,instructions:u", true },
		{ "cycles:k,instructions:u", true },
		{ "cycles,instructions=r00c0:k", true },
		{ "cache-references:u,cache-misses", true },
		{ "instructions,cache-misses:u", true },
	};
	struct bench *bench = *state;
	struct error error;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		events_free(bench->events);
		bench->context.events = bench->events =
			events_parse(cases[i].list, bench->topology, &error);
		assert_non_null(bench->events);
		validate_second(bench, ROOT, (struct counts){ .events = { 5, 4, 3, 2, 1 } });
		if (warns(bench, "mixed_modes") != cases[i].mixed)
			fail_msg("%s", cases[i].list);
	}
}

static void a_high_cost_is_put_down_to_what_is_switched_on(void **state)
{
	static const struct {
		uint32_t details;
		const char *advice;
	} cases[] = { { 0, "2.0% of the host; use -C" },
		      { DETAIL_THREADS, "threads" },
		      { DETAIL_WAITS, "waits" },
		      { DETAIL_STACKS | DETAIL_WAITS, "profiles" } };
	struct bench *bench = *state;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		sample_clear(&bench->sample);
		bench->sample = (struct sample){ .env = env_new(),
						 .interval_ns = NS_PER_S,
						 .cpu_count = 1,
						 .cost_ns = NS_PER_S / 50,
						 .details = cases[i].details };
		validate_sample(&bench->validator, &bench->context, &bench->sample);
		assert_non_null(
			strstr(sample_warning(&bench->sample, "high_cost") ?: "", cases[i].advice));
	}
}

static void a_cgroup_without_a_name_is_unattributed_with_a_warning(void **state)
{
	const struct bench *bench = *state;

	validate_second(*state, STRANGER, (struct counts){ .events = { 4, 3, 2, 1 } });
	assert_int_equal(bench->sample.cgroups.len, 0);
	assert_int_equal(bench->sample.unattributed.cpu_ns, NS_PER_S);
	assert_int_equal(bench->sample.unattributed.events[SLOT_INSTRUCTIONS], 3);
	assert_true(warns(bench, "unattributed"));
}

static void the_root_of_a_namespace_takes_no_name_from_outside_it(void **state)
{
	const struct bench *bench = *state;

	discovery_put(bench->context.discovery, ROOT, STRANGER, "lxc.payload.renamed");
	assert_string_equal(bench->context.tree->root->name, "");
}

#define validate_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		validate_test(any_counter_that_stays_at_zero_is_absent_with_a_warning),
		validate_test(no_misses_is_a_true_zero_once_some_were_counted),
		validate_test(instructions_that_stop_are_absent_until_they_start_again),
		validate_test(a_ratio_of_different_modes_warns),
		validate_test(a_high_cost_is_put_down_to_what_is_switched_on),
		validate_test(a_cgroup_without_a_name_is_unattributed_with_a_warning),
		validate_test(the_root_of_a_namespace_takes_no_name_from_outside_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
