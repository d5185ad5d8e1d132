#include <setjmp.h>
#include <stdarg.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/timespec.h"

#include <cmocka.h>
#include <stdlib.h>
#include <string.h>

/* From `date -u -d ... +%s`. */
#define MARCH_2_NS (UINT64_C(1772409600) * NS_PER_S)
#define MARCH_29_NS (UINT64_C(1774742400) * NS_PER_S)
#define OCTOBER_25_NS (UINT64_C(1792886400) * NS_PER_S)
#define CLOCK(h, m, s) (((h)*3600 + (m)*60 + (s)) * NS_PER_S)
#define UTC(h, m, s) (MARCH_2_NS + CLOCK(h, m, s))

/* 10:14:30 to 15:00 on the local clock. */
static const struct time_span morning = { UTC(9, 14, 30), UTC(14, 0, 0) };

static void assert_means(struct time_span recording, const char *text, uint64_t expected_ns)
{
	struct error error;
	uint64_t ns = 0;

	if (timespec_parse("--from", text, recording, &ns, &error))
		fail_msg("%s", error.message);
	if (ns != expected_ns)
		fail_msg("'%s' is off by %lld ns", text, (long long)(ns - expected_ns));
}

static void assert_refused(struct time_span recording, const char *text, const char *cause)
{
	struct error error;
	uint64_t ns;

	if (!timespec_parse("--from", text, recording, &ns, &error))
		fail_msg("'%s' was accepted", text);
	assert_int_equal(error.status, STATUS_USAGE);
	if (!strstr(error.message, cause))
		fail_msg("'%s' lacks '%s'", error.message, cause);
}

static void every_spelling_of_a_time_means_the_same(void **state)
{
	(void)state;
	static const char *const spellings[] = {
		"14:30",
		" 14:30:00 ",
		"2:30pm",
		"2:30 P.M.",
		"13:30Z",
		"13:30 utc",
		"1:30pm GMT",
		"19:00+05:30",
		"19:00 +0530",
		"8:30 -05",
		"15:30 UTC+2",
		"2026-03-02 14:30",
		"2026/3/2  2:30 PM",
		"2026-03-02T14:30:00",
		"2026-03-02T13:30:00.000Z",
		"2026-03-02T14:30:00,0+01:00",
		"2026-03-02 14:30:00 +0100",
		"+4h15m30s",
		"15330",
		"start + 15330s",
		"-30m",
		"- 0.5 h",
		"30 minutes AGO",
		"end-30m",
	};

	for (size_t i = 0; i < ARRAY_SIZE(spellings); i++)
		assert_means(morning, spellings[i], UTC(13, 30, 0));
	assert_means(morning, "12pm", UTC(11, 0, 0));
	assert_means(morning, "2026-03-02T10:15:04.123Z", UTC(10, 15, 4) + 123 * NS_PER_MS);
}

static void what_overlaps_an_end_means_that_end(void **state)
{
	(void)state;
	assert_means(morning, "Start", morning.first_ns);
	assert_means(morning, "END", morning.last_ns);
	assert_means(morning, "10:14", morning.first_ns);
	assert_means(morning, "2026-03-02", morning.first_ns);
	assert_means((struct time_span){ 1, CLOCK(0, 5, 0) }, "+5m", CLOCK(0, 5, 0));
}

static void a_clock_time_is_found_on_either_side_of_midnight(void **state)
{
	(void)state;
	const struct time_span night = { UTC(22, 0, 0), UTC(25, 0, 0) };

	assert_means(night, "23:30", UTC(22, 30, 0));
	assert_means(night, "12:30am", UTC(23, 30, 0));
	assert_means(night, "0:30Z", UTC(24, 30, 0));
}

static void a_time_that_occurs_twice_needs_its_date_or_zone(void **state)
{
	(void)state;
	const struct time_span days = { UTC(0, 0, 0), UTC(48, 0, 0) };
	const struct time_span autumn = { OCTOBER_25_NS, OCTOBER_25_NS + CLOCK(3, 0, 0) };

	assert_refused(days, "10:15", "more than once");
	assert_means(days, "2026-03-03 10:15", UTC(33, 15, 0));
	assert_refused(autumn, "2026-10-25 02:30", "more than once");
	assert_means(autumn, "02:30+01:00", OCTOBER_25_NS + CLOCK(1, 30, 0));
	assert_refused((struct time_span){ 0, UINT64_MAX }, "10:15", "more than once");
}

/* On 29 March, 02:00 became 03:00, at 01:00 UTC. */
static void a_time_that_the_clocks_skipped_is_not_another_days(void **state)
{
	(void)state;
	const struct time_span night = { MARCH_29_NS, MARCH_29_NS + CLOCK(3, 0, 0) };
	const struct time_span days = { MARCH_29_NS, MARCH_29_NS + CLOCK(30, 0, 0) };
	const struct time_span later = { MARCH_29_NS + CLOCK(4, 0, 0),
					 MARCH_29_NS + CLOCK(20, 0, 0) };
	struct time_span span;
	struct error error;

	assert_refused(night, "02:30", "skipped");
	assert_refused(days, "02:30", "skipped");
	assert_refused(days, "2026-03-29 02:00", "skipped");
	assert_means(days, "2026-03-30 02:30", MARCH_29_NS + CLOCK(24, 30, 0));
	assert_means(night, "02:30+01:00", MARCH_29_NS + CLOCK(1, 30, 0));
	assert_means(night, "03:00", MARCH_29_NS + CLOCK(1, 0, 0));
	assert_int_equal(timespec_parse_ends("02:30", NULL, night, &span, &error), -1);
	assert_int_equal(timespec_parse_ends(NULL, "02:30", night, &span, &error), -1);
	assert_int_equal(timespec_parse_ends(NULL, "02:30", later, &span, &error), -1);
	assert_int_equal(timespec_parse_ends("02:30", NULL, later, &span, &error), 0);
	assert_int_equal(span.first_ns, later.first_ns);
}

static void a_time_outside_the_recording_names_its_span(void **state)
{
	(void)state;
	const char *span = "from 2026-03-02 10:14:30 +0100 to 2026-03-02 15:00:00 +0100";

	assert_refused(morning, "10:14:29", span);
	assert_refused(morning, "15:01", span);
	assert_refused(morning, "1969-01-01 12:00", span);
	assert_refused(morning, "+5h", span);
	assert_refused(morning, "1 day ago", span);
	assert_refused(morning, "15:00Z", "to 2026-03-02 14:00:00 +0000");
}

static void what_is_no_time_is_refused_with_examples(void **state)
{
	(void)state;
	static const char *const texts[] = {
		"",  "soon", "24:00",	"10:60",  "13:00pm", "10:5",	  "2026-02-30 10:00",
		"+", "ago",  "-5m ago", "end+5m", "start-1", "10:15 PST", "10:15+25"
	};

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		assert_refused(morning, texts[i], "write it like");
}

static void what_could_be_a_clock_time_is_no_offset(void **state)
{
	(void)state;
	static const char *const texts[] = { "10.15", "07.15", "7.15", " 10,15", "1015", "10H15" };

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		assert_refused(morning, texts[i], "could be a clock time");
	assert_means(morning, "+1015", morning.first_ns + 1015 * NS_PER_S);
	assert_means(morning, "1015s", morning.first_ns + 1015 * NS_PER_S);
}

static void assert_span(const char *text, uint64_t first_ns, uint64_t last_ns)
{
	struct time_span span = { 0 };
	struct error error;

	if (timespec_parse_span("--before", text, morning, &span, &error))
		fail_msg("%s", error.message);
	assert_int_equal(span.first_ns, first_ns);
	assert_int_equal(span.last_ns, last_ns);
}

static void a_span_has_two_sides_in_order(void **state)
{
	(void)state;
	struct time_span span;
	struct error error;

	assert_span("11:00..12:00", UTC(10, 0, 0), UTC(11, 0, 0));
	assert_span("11:00 ... 12:00 UTC", UTC(11, 0, 0), UTC(12, 0, 0));
	assert_span("..+1.5m", morning.first_ns, UTC(9, 16, 0));
	assert_span("-1h.. ", UTC(13, 0, 0), morning.last_ns);
	assert_int_equal(timespec_parse_span("--before", "12:00..11:00", morning, &span, &error),
			 -1);
	assert_non_null(strstr(error.message, "earlier time first"));
	assert_int_equal(timespec_parse_span("--before", "12:00", morning, &span, &error), -1);
	assert_non_null(strstr(error.message, "FROM..TO"));
}

static void a_span_that_overhangs_is_clipped(void **state)
{
	(void)state;
	static const char *const whole[] = {
		"10:00..16:00",		  "0:00..23:59",   "-9h..now",	      "..+9h",
		"2026-03-01..2026-03-04", "9:00Z..15:00Z", "1 day ago..18:00"
	};
	const struct time_span night = { UTC(23, 30, 0), UTC(29, 0, 0) };
	struct time_span span;
	struct error error;

	for (size_t i = 0; i < ARRAY_SIZE(whole); i++)
		assert_span(whole[i], morning.first_ns, morning.last_ns);
	assert_span("9:00..11:00", morning.first_ns, UTC(10, 0, 0));
	assert_span("NOW - 1h..17:00", UTC(13, 0, 0), morning.last_ns);
	assert_int_equal(timespec_parse_ends("23:00", "1:00", night, &span, &error), 0);
	assert_int_equal(span.first_ns, night.first_ns);
	assert_int_equal(span.last_ns, UTC(24, 0, 0));
	assert_int_equal(timespec_parse_ends("23:00", "23:30", night, &span, &error), -1);
}

static void a_span_wholly_outside_is_refused(void **state)
{
	(void)state;
	static const char *const texts[] = { "16:00..17:00", "8:00..9:00",
					     "23:00..23:30", "0:10..0:20",
					     "16:00..",	     "..9:00",
					     "+6h..+7h",     "-7h..-6h",
					     "2026-03-03..", "2026-02-01..2026-03-01" };
	struct time_span span;
	struct error error;

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		if (!timespec_parse_span("--before", texts[i], morning, &span, &error))
			fail_msg("'%s' was accepted", texts[i]);
		assert_non_null(strstr(error.message, "is outside"));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_spelling_of_a_time_means_the_same),
		cmocka_unit_test(what_overlaps_an_end_means_that_end),
		cmocka_unit_test(a_clock_time_is_found_on_either_side_of_midnight),
		cmocka_unit_test(a_time_that_occurs_twice_needs_its_date_or_zone),
		cmocka_unit_test(a_time_that_the_clocks_skipped_is_not_another_days),
		cmocka_unit_test(a_time_outside_the_recording_names_its_span),
		cmocka_unit_test(what_could_be_a_clock_time_is_no_offset),
		cmocka_unit_test(what_is_no_time_is_refused_with_examples),
		cmocka_unit_test(a_span_has_two_sides_in_order),
		cmocka_unit_test(a_span_that_overhangs_is_clipped),
		cmocka_unit_test(a_span_wholly_outside_is_refused),
	};

	/* Central Europe, spelt out so that no zone files are needed. */
	setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
