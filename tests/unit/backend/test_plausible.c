/* Which counts of one CPU can be true. They are synthetic. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "../support/fake_host.h"
#include "backend/pmu/plausible.h"
#include "base/clock.h"

#define BILLION UINT64_C(1000000000)
#define USUAL "cycles,instructions,cache-misses"

static void counts_are_false_only_if_no_cpu_could_give_them(void **state)
{
	(void)state;
	static const struct {
		const char *what, *list;
		uint64_t busy_ns, counts[SLOT_LIMIT];
		enum plausibility expected;
	} cases[] = {
		{ "ordinary", USUAL, NS_PER_S, { 3 * BILLION, 4 * BILLION, 9 }, COUNTS_PLAUSIBLE },
		{ "fast", USUAL, NS_PER_S, { 6 * BILLION, 48 * BILLION, 9 }, COUNTS_PLAUSIBLE },
		{ "400 MHz at IPC 0.02",
		  USUAL,
		  NS_PER_S,
		  { 400000000, 8000000 },
		  COUNTS_PLAUSIBLE },
		{ "mostly stolen", USUAL, 40 * NS_PER_MS, { 300000, 300000 }, COUNTS_PLAUSIBLE },
		{ "barely moving", USUAL, NS_PER_S, { 900, 586 }, COUNTS_FALSE },
		{ "only cycles move", USUAL, NS_PER_S, { 3 * BILLION, 395 }, COUNTS_FALSE },
		{ "only instructions move", USUAL, NS_PER_S, { 395, BILLION }, COUNTS_FALSE },
		{ "still on a quiet CPU", USUAL, NS_PER_MS, { 0 }, COUNTS_FALSE },
		{ "a jump",
		  USUAL,
		  NS_PER_S,
		  { BILLION, BILLION, UINT64_C(1) << 47 },
		  COUNTS_FALSE },
		{ "a jump while idle", USUAL, 0, { UINT64_C(1) << 47 }, COUNTS_FALSE },
		{ "idle", USUAL, 5000, { 0 }, COUNTS_UNJUDGED },
		{ "all in the kernel",
		  "cycles:u,instructions:u",
		  NS_PER_S,
		  { 0 },
		  COUNTS_PLAUSIBLE },
		{ "renamed", "work=instructions", NS_PER_S, { 586 }, COUNTS_FALSE },
		{ "a rare event as cycles",
		  "cycles=cache-misses",
		  NS_PER_S,
		  { 3 },
		  COUNTS_PLAUSIBLE },
		{ "software", "page-faults", NS_PER_S, { UINT64_C(1) << 47 }, COUNTS_PLAUSIBLE },
	};
	char *root = fake_host_new(FAKE_INTEL);
	struct topology *topology = topology_new(root);

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct error error;
		struct events *events = events_parse(cases[i].list, topology, &error);

		assert_non_null(events);
		if (counts_judge(events, events_listed(events), cases[i].counts, cases[i].busy_ns,
				 NS_PER_S) != cases[i].expected)
			fail_msg("misjudged: %s", cases[i].what);
		events_free(events);
	}
	topology_free(topology);
	fake_host_free(root);
}

/* Otherwise a turn without cycles or instructions would clear a CPU whose counters stand still. */
static void a_turn_of_events_that_may_be_zero_proves_nothing(void **state)
{
	(void)state;
	static const uint64_t counts[SLOT_LIMIT];
	char *root = fake_host_new(FAKE_INTEL);
	struct topology *topology = topology_new(root);
	struct error error;
	struct events *events = events_parse(USUAL, topology, &error);

	assert_int_equal(counts_judge(events, events_named(events, EVENT_MISSES), counts, NS_PER_S,
				      NS_PER_S),
			 COUNTS_UNJUDGED);
	events_free(events);
	topology_free(topology);
	fake_host_free(root);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(counts_are_false_only_if_no_cpu_could_give_them),
		cmocka_unit_test(a_turn_of_events_that_may_be_zero_proves_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
