/* Parsing, untrusted text and the id map. */
#include <locale.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "../support/synthetic.h"
#include "base/idmap.h"
#include "base/parse.h"
#include "base/text.h"

#include <cmocka.h>

typedef int quantity_parser(const char *, const char *, uint64_t *, struct error *);

static void assert_reads(quantity_parser *parse, const char *const *texts, uint64_t expected)
{
	struct error error;

	for (uint64_t value = 0; *texts; texts++)
		if (parse("--x", *texts, &value, &error) || value != expected)
			fail_msg("'%s' gave %ju", *texts, (uintmax_t)value);
}

static void assert_refuses(quantity_parser *parse, const char *const *texts, const char *words)
{
	for (; *texts; texts++) {
		struct error error = { 0 };
		uint64_t value = 7;

		if (!parse("--x", *texts, &value, &error) || !strstr(error.message, words))
			fail_msg("'%s' gave %ju: %s", *texts, (uintmax_t)value, error.message);
		assert_int_equal(error.status, STATUS_USAGE);
		assert_int_equal(value, 7);
	}
}

#define LIST(...) ((const char *const[]){ __VA_ARGS__, NULL })

static void every_spelling_of_a_quantity_means_the_same(void **state)
{
	(void)state;
	assert_reads(parse_duration,
		     LIST("0.5", ".5", "0,5", "0,500", "500ms", " 500 MS ", "0.5 Seconds",
			  "500000us", "0.5s\n"),
		     500000000);
	assert_reads(parse_duration, LIST("90", "90.", "1m30s", "1.5m", "1 min 30 sec", "0.025h"),
		     90000000000);
	assert_reads(parse_size, LIST("1536", "1.5k", "1,5 KiB", "1.5KB", "1536 bytes"), 1536);
	assert_reads(parse_size, LIST("2G", "2 gib", "2048m"), UINT64_C(2) << 30);
	assert_reads(parse_percent, LIST("0.5", ".5%", " 0,5 % "), 5000);
}

static void what_is_no_quantity_is_refused_and_changes_nothing(void **state)
{
	(void)state;
	assert_refuses(parse_duration,
		       LIST("", " ", "s", "-1", "1x", "1m30", "1 2", "1.2.3", ".", "nan", "inf",
			    "0x10", "1e3", "1s;"),
		       "write it like");
	assert_refuses(parse_duration, LIST("1,500", " 1,500 ms"), "thousands");
	assert_refuses(parse_duration, LIST("4000d", "99999999999999999999999999"), "too large");
	assert_refuses(parse_size, LIST("1s", "k", "99999999t"), "write it like");
	assert_refuses(parse_percent, LIST("", "%", "-1", "1%%", "%1", "101"), "write it like");
}

static int parse_up_to_100(const char *what, const char *text, uint64_t *count, struct error *error)
{
	return parse_count(what, text, 1, 100, count, error);
}

static void counts_are_whole_decimal_and_in_range(void **state)
{
	(void)state;
	assert_reads(parse_up_to_100, LIST("10", " 10\n", "010"), 10);
	assert_refuses(parse_up_to_100,
		       LIST("", "0", "101", "-1", "1.5", "1 0", "18446744073709551626"),
		       "from 1 to 100");
}

static void cpu_lists_come_sorted_and_distinct(void **state)
{
	(void)state;
	static const uint32_t expected[] = { 0, 1, 2, 8 };
	cpu_list cpus = { 0 };
	struct error error;

	for (const char *const *text = LIST("0-2,8", " 8, 0 - 2 ", "0 1 2 8", "2,0-2,8,8,"); *text;
	     text++) {
		assert_int_equal(parse_cpus("-C", *text, &cpus, &error), 0);
		assert_int_equal(cpus.len, ARRAY_SIZE(expected));
		assert_memory_equal(cpus.at, expected, sizeof(expected));
	}
	for (const char *const *text =
		     LIST("", ",", "a", "3-1", "1-", "-1", "8192", "0-4294967297", "1;2");
	     *text; text++)
		assert_int_equal(parse_cpus("-C", *text, &cpus, &error), -1);
	vec_free(&cpus);
}

static void a_choice_ignores_case_and_lists_the_others(void **state)
{
	(void)state;
	struct error error;

	assert_int_equal(parse_choice("--x", " CGROUP_fd ", LIST("bpf", "cgroup-fd"), &error), 1);
	assert_int_equal(parse_choice("--x", "b", LIST("bpf", "cgroup-fd"), &error), -1);
	assert_non_null(strstr(error.message, "bpf, cgroup-fd"));
}

static void assert_text(char *text, const char *expected)
{
	assert_string_equal(text, expected);
	free(text);
}

static void bytes_that_cannot_stand_are_escaped(void **state)
{
	(void)state;
	assert_text(text_utf8("é\t\xff\xc0\xaf\xed\xa0\x80\xe2\x82"),
		    "é\t\\xff\\xc0\\xaf\\xed\\xa0\\x80\\xe2\\x82");
	assert_text(text_inert("é\t\x7f\xc2\x9b"), "é\\x09\\x7f\\xc2\\x9b");
	assert_text(text_printable("日\033[2J\n\xe2\x80\xae"), "日\\x1b[2J\\x0a\\xe2\\x80\\xae");
	setlocale(LC_CTYPE, "C");
	assert_text(text_printable("é"), "\\xc3\\xa9");
	assert_text(text_utf8("é"), "é");
	setlocale(LC_CTYPE, "C.UTF-8");
}

static void random_bytes(uint64_t *seed, char *bytes)
{
	static const char *const pieces[] = { "日", "é", "e\xcc\x81", "😀",
					      " ",  "a", "\033",      "\xc2\x9b" };

	for (uint64_t left = synthetic_random(seed) % 12; left; left--) {
		const uint64_t bits = synthetic_random(seed);

		if (bits & 1)
			bytes = stpcpy(bytes, pieces[(bits >> 8) % ARRAY_SIZE(pieces)]);
		else
			*bytes++ = (char)(1 + (bits >> 8) % 255);
	}
	*bytes = '\0';
}

/* By the C library. -1 if it is not printable. */
static int true_width(const char *text, size_t length)
{
	autofree char *part = xstrndup(text, length);
	wchar_t wide[256];
	const size_t count = mbstowcs(wide, part, ARRAY_SIZE(wide));

	return count == (size_t)-1 ? -1 : wcswidth(wide, count);
}

static void any_bytes_become_printable_and_are_cut_between_characters(void **state)
{
	(void)state;
	uint64_t seed = 1;
	char bytes[64];

	for (int round = 0; round < 5000; round++) {
		random_bytes(&seed, bytes);
		autofree char *text = text_printable(bytes);
		const int width = true_width(text, strlen(text)), columns = round % 20;
		const int fitted = true_width(text, text_fit(text, columns));

		assert_true(width >= 0 && fitted >= 0 && fitted <= columns);
		assert_int_equal(text_width(text), width);
		assert_true(fitted == width || fitted >= columns - 1);
		assert_true(!*text || text_wrap(text, columns) > 0);
		assert_text(text_printable(text), text);
	}
}

static void format_are_compared_trimmed_and_quoted(void **state)
{
	(void)state;
	assert_int_equal(text_distance("kitten", "SITTING"), 3);
	assert_int_equal(text_distance("", "abc"), 3);
	assert_int_equal(text_distance("mpik", "mpki"), 1);
	assert_true(text_same_word("Miss-PCT", "miss_pct"));
	assert_false(text_same_word("miss", "miss_pct"));
	assert_int_equal(text_wrap("one two three", 9), strlen("one two"));
	assert_text(text_trim("\t a b \r\n"), "a b");
	assert_text(text_shell_word("/a.slice/b@1"), "/a.slice/b@1");
	assert_text(text_shell_word(""), "''");
	assert_text(text_shell_word("$(a) b"), "'$(a) b'");
	assert_text(text_shell_word("it's\\\033"), "$'it\\'s\\\\\\x1b'");
}

static void an_idmap_agrees_with_an_array(void **state)
{
	(void)state;
	enum {
		KEYS = 300
	};
	static char values[KEYS];

	for (uint64_t shift = 0, seed = 0; shift <= 48; shift += 16) {
		void *expected[KEYS] = { 0 };
		struct idmap map = { 0 };
		size_t present = 0, walked = 0;

		for (int round = 0; round < 20000; round++) {
			const uint64_t bits = synthetic_random(&seed), key = bits % KEYS;
			void *value = bits >> 63 ? &values[(bits >> 32) % KEYS] : NULL;

			assert_ptr_equal(idmap_get(&map, key << shift), expected[key]);
			if (value)
				idmap_put(&map, key << shift, value);
			else
				assert_ptr_equal(idmap_take(&map, key << shift), expected[key]);
			present += (size_t)(!!value - !!expected[key]);
			expected[key] = value;
			assert_int_equal(map.len, present);
		}
		idmap_each(slot, &map) {
			assert_ptr_equal(slot->value, expected[slot->id >> shift]);
			walked++;
		}
		assert_int_equal(walked, present);
		idmap_free(&map, NULL);
	}
}

static void idmaps_of_the_same_ids_collide_differently_but_list_alike(void **state)
{
	struct idmap maps[2] = { 0 };

	for (int i = 0; i < 2; i++) {
		uint64_t next = 0;

		for (uint64_t id = 0; id < 1000; id++)
			idmap_put(&maps[i], id, state);
		idmap_each(slot, &maps[i])
			assert_int_equal(slot->id, next++);
		assert_int_equal(next, 1000);
	}
	assert_memory_not_equal(maps[0].index, maps[1].index, maps[0].cap * sizeof(*maps[0].index));
	idmap_free(&maps[0], NULL);
	idmap_free(&maps[1], NULL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_spelling_of_a_quantity_means_the_same),
		cmocka_unit_test(what_is_no_quantity_is_refused_and_changes_nothing),
		cmocka_unit_test(counts_are_whole_decimal_and_in_range),
		cmocka_unit_test(cpu_lists_come_sorted_and_distinct),
		cmocka_unit_test(a_choice_ignores_case_and_lists_the_others),
		cmocka_unit_test(bytes_that_cannot_stand_are_escaped),
		cmocka_unit_test(any_bytes_become_printable_and_are_cut_between_characters),
		cmocka_unit_test(format_are_compared_trimmed_and_quoted),
		cmocka_unit_test(an_idmap_agrees_with_an_array),
		cmocka_unit_test(idmaps_of_the_same_ids_collide_differently_but_list_alike),
	};

	setlocale(LC_CTYPE, "C.UTF-8");
	return cmocka_run_group_tests(tests, NULL, NULL);
}
