/* How the doctor judges synthetic laps, as a host with a PMU would give them. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "command/doctor.h"

#include <cmocka.h>

static const struct lap resident = { 1.5, 250e6, 251e6, 0, 0.8, 0.01 };

/* Returns what was written, allocated. */
static char *judge(struct lap chased, int failures)
{
	char *text = NULL;
	size_t size = 0;
	struct chart chart = { .stream = open_memstream(&text, &size) };

	doctor_judge(&chart, &resident, &chased, "no such event");
	fclose(chart.stream);
	assert_int_equal(chart.failures, failures);
	return text;
}

static void real_memory_passes(void **state)
{
	(void)state;
	autofree char *text = judge((struct lap){ 90, 250e6, 251e6, 0, 0.02, 240 }, 0);

	assert_non_null(strstr(text, "passed  from 0.80 to 0.02"));
	assert_non_null(strstr(text, "passed  from 0.0 to 240.0"));
}

static void each_figure_that_does_not_follow_the_memory_fails(void **state)
{
	(void)state;
	free(judge((struct lap){ 90, 250e6, 251e6, 0, 0.7, 240 }, 1));
	free(judge((struct lap){ 90, 250e6, 251e6, 0, 0.02, 0.3 }, 1));
	free(judge((struct lap){ 90, 250e6, 100e6, 0, 0.02, 240 }, 1));
	free(judge((struct lap){ 90, 250e6, 400e6, 0, 0.02, 240 }, 1));
}

static void time_that_a_hypervisor_took_is_no_failure(void **state)
{
	(void)state;
	free(judge((struct lap){ 90, 250e6, 400e6, 150e6, 0.02, 240 }, 0));
}

static void without_cache_events_ipc_is_still_checked(void **state)
{
	(void)state;
	autofree char *text = judge((struct lap){ 90, 250e6, 251e6, 0, 0.02, NAN }, 0);

	assert_non_null(strstr(text, "passed  from 0.80 to 0.02"));
	assert_non_null(strstr(text, "not checked: no such event"));
}

static void memory_without_latency_proves_nothing(void **state)
{
	(void)state;
	autofree char *text = judge((struct lap){ 1.5, 250e6, 251e6, 0, 0.8, 0.01 }, 0);

	assert_non_null(strstr(text, "emulator"));
	assert_null(strstr(text, "passed  from"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(real_memory_passes),
		cmocka_unit_test(each_figure_that_does_not_follow_the_memory_fails),
		cmocka_unit_test(time_that_a_hypervisor_took_is_no_failure),
		cmocka_unit_test(without_cache_events_ipc_is_still_checked),
		cmocka_unit_test(memory_without_latency_proves_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
