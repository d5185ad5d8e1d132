/* What --require says of a column that cannot be measured. */
#include <setjmp.h>
#include <stdarg.h>

#include "../support/stage.h"
#include "model/display.h"

#include <cmocka.h>

static void an_unmet_requirement_quotes_the_warning_that_explains_it(void **state)
{
	static const struct {
		const char *column, *warnings[2], *cause;
	} cases[] = {
		{ "ipc", { "high_cost", "no_pmu" }, "(no_pmu)" },
		{ "mpki", { "backend_fallback", "no_cache_events" }, "(no_cache_events)" },
		{ "wait_pct", { "no_pmu", "backend_fallback" }, "(backend_fallback)" },
		{ "memory_bytes", { "no_pmu", "high_cost" }, "(no cgroup has its file)" },
		{ "ipc", { "high_cost", "partial_tree" }, "(its events are not counted)" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct display_options options = { .require = cases[i].column };
		struct display display = { 0 };
		struct stage stage;
		struct error error;

		stage_open(&stage, 0, 0);
		for (size_t at = 0; at < ARRAY_SIZE(cases[i].warnings); at++)
			sample_warn(&stage.next, cases[i].warnings[at], "%s",
				    cases[i].warnings[at]);
		stage_tick(&stage);
		assert_int_equal(display_update(&display, &stage.model, &options, &error), 0);
		assert_int_equal(display_check(&display, &stage.model, true, &error), -1);
		assert_int_equal(error.status, STATUS_UNMET);
		if (!strstr(error.message, cases[i].cause))
			fail_msg("'%s' lacks '%s'", error.message, cases[i].cause);
		display_clear(&display);
		stage_close(&stage);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_unmet_requirement_quotes_the_warning_that_explains_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
