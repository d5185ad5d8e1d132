/* What the driver makes of the calls of a scripted source. */
#include <event2/event.h>
#include <setjmp.h>
#include <stdarg.h>

#include "sample/source/driver.h"

#include <cmocka.h>

struct script {
	struct source source;
	struct driver driver;
	struct sink *sink;
	int requests;
	enum sample_role role; /* of the latest sample */
};

static void start_source(struct source *source, struct event_base *loop UNUSED, struct sink *sink)
{
	container_of(source, struct script, source)->sink = sink;
}

static void count_request(struct source *source)
{
	container_of(source, struct script, source)->requests++;
}

static void ignore_seek(struct source *source UNUSED, uint64_t time_ns UNUSED)
{
}

static void note_role(struct driver *driver, const struct sample *sample UNUSED,
		      enum sample_role role)
{
	container_of(driver, struct script, driver)->role = role;
}

static enum sample_role send_sample(struct script *script)
{
	script->sink->sample(script->sink, &(struct sample){ 0 });
	return script->role;
}

static void start_script(struct script *script, enum source_kind kind)
{
	static const struct source_ops source_ops = { .start = start_source,
						      .request = count_request,
						      .seek = ignore_seek };
	static const struct driver_ops driver_ops = { .sample = note_role };

	*script = (struct script){
		.source = { .ops = &source_ops, .kind = kind },
		.driver = { .ops = &driver_ops,
			    .source = &script->source,
			    .loop = event_base_new() },
	};
	driver_start(&script->driver);
	assert_int_equal(send_sample(script), SAMPLE_BACKGROUND);
	script->sink->ready(script->sink);
}

static void end_script(struct script *script)
{
	driver_clear(&script->driver);
	event_base_free(script->driver.loop);
}

static void answers_under_way_when_a_demand_is_primed_are_primers(void **state UNUSED)
{
	struct script script;

	start_script(&script, SOURCE_LIVE);
	driver_request(&script.driver);
	driver_prime(&script.driver);
	driver_request(&script.driver);
	assert_int_equal(send_sample(&script), SAMPLE_PRIMER);
	assert_int_equal(send_sample(&script), SAMPLE_PRIMER);
	assert_true(script.driver.awaited);
	assert_int_equal(send_sample(&script), SAMPLE_ANSWER);
	assert_false(script.driver.awaited);
	end_script(&script);
}

static void a_stream_is_not_primed_and_its_samples_leave_no_debt(void **state UNUSED)
{
	struct script script;

	start_script(&script, SOURCE_STREAM);
	driver_prime(&script.driver);
	assert_int_equal(send_sample(&script), SAMPLE_ANSWER);
	driver_request_if_idle(&script.driver);
	driver_request_if_idle(&script.driver);
	assert_int_equal(script.requests, 1);
	end_script(&script);
}

static void a_seek_forgets_requests_and_brings_background_again(void **state UNUSED)
{
	struct script script;

	start_script(&script, SOURCE_RECORDING);
	driver_request(&script.driver);
	driver_seek(&script.driver, 1);
	assert_int_equal(send_sample(&script), SAMPLE_BACKGROUND);
	script.sink->ready(script.sink);
	driver_request_if_idle(&script.driver);
	assert_int_equal(script.requests, 2);
	end_script(&script);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(answers_under_way_when_a_demand_is_primed_are_primers),
		cmocka_unit_test(a_stream_is_not_primed_and_its_samples_leave_no_debt),
		cmocka_unit_test(a_seek_forgets_requests_and_brings_background_again),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
