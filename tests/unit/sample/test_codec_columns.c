/* The fast path for columns of numbers, against jansson alone. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "../support/synthetic.h"
#include "base/vec.h"
#include "sample/codec/columns.h"

static const char seed_line[] =
	"{\"z\":[1,20,0],\"[3]\\\"[\":[[4,5],[],[6,\"[7]\",[8]],{\"a\":[9]}],\"b\":[1.5,-2],"
	"\"c\":[999999999999999999,9223372036854775807],\"a\":{\"b\":[10, 11],\"c\":[12]}}";

static void assert_printed_as_jansson(const json_t *value)
{
	autofree char *expected = json_dumps(value, JSON_COMPACT | JSON_ENSURE_ASCII);
	autofree char *printed = codec_dump(value);

	assert_int_equal(strncmp(printed, expected, strlen(expected)), 0);
	assert_string_equal(printed + strlen(expected), "\n");
}

/* Returns whether it is JSON. The copy is exactly as long, so that ASan sees a read past it. */
static bool assert_as_jansson(const char *text, size_t length)
{
	autofree char *line = memcpy(xreallocarray(NULL, length ?: 1, 1), text, length);
	json_error_t fault;
	json_t *expected = json_loadb(line, length, JSON_REJECT_DUPLICATES, &fault);
	json_t *loaded = codec_load(line, length, &fault);
	const bool valid = expected;

	if (valid ? !json_equal(expected, loaded) : loaded != NULL)
		fail_msg("read differently: %.*s", (int)length, line);
	if (valid)
		assert_printed_as_jansson(expected);
	json_decref(expected);
	json_decref(loaded);
	return valid;
}

static void a_line_cut_anywhere_reads_as_jansson_reads_it(void **state)
{
	(void)state;
	for (size_t length = 0; length < sizeof(seed_line); length++)
		assert_int_equal(assert_as_jansson(seed_line, length), !seed_line[length]);
	assert_true(assert_as_jansson("[1,2]", 5));
}

static void a_changed_line_reads_as_jansson_reads_it(void **state)
{
	static const char alphabet[] = "[]{},:\"\\019-.e abc";
	uint64_t seed = 1;
	int valid = 0;

	(void)state;
	for (int round = 0; round < 30000; round++) {
		autofree char *line = xstrdup(seed_line);

		for (int edit = 0; edit <= round % 3; edit++) {
			const size_t at = synthetic_random(&seed) % strlen(seed_line);

			line[at] = alphabet[synthetic_random(&seed) % strlen(alphabet)];
		}
		valid += assert_as_jansson(line, strlen(line));
	}
	assert_in_range(valid, 1000, 29000);
}

static void every_kind_of_value_prints_as_jansson_prints_it(void **state)
{
	static const char line[] =
		"{\"\\u00e9\\n\":[null,true,false,{},\"\\ud83d\\ude00\\u001b/\"],"
		"\"\":[0,9,10,-1,-9223372036854775808,9223372036854775807,1e30]}";

	(void)state;
	assert_true(assert_as_jansson(line, strlen(line)));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_line_cut_anywhere_reads_as_jansson_reads_it),
		cmocka_unit_test(a_changed_line_reads_as_jansson_reads_it),
		cmocka_unit_test(every_kind_of_value_prints_as_jansson_prints_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
