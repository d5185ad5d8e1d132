/* The table of keys, with those that the views bring. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "ui/input/keys.h"

static int count_bindings(const struct keymap *map, int key)
{
	int count = 0;

	for (size_t i = 0; i < map->len; i++)
		for (int nth = 0; nth < KEYS_PER_BINDING; nth++)
			count += map->at[i].keys[nth] == key;
	return count;
}

static void every_key_is_bound_once_and_named_in_help(void **unused UNUSED)
{
	const struct keymap map = keys_map();
	size_t line = 0;

	assert_non_null(map.at[0].help);
	for (size_t i = 0; i < map.len; i++) {
		line = map.at[i].help ? i : line;
		autofree char *label = keys_help_label(&map, line);
		autofree char *words = xasprintf(" %s ", label);

		for (int nth = 0; nth < KEYS_PER_BINDING && map.at[i].keys[nth]; nth++) {
			autofree char *word =
				xasprintf(" %s ", keyboard_name(map.at[i].keys[nth]).text);

			assert_int_equal(count_bindings(&map, map.at[i].keys[nth]), 1);
			assert_non_null(strstr(words, word));
		}
	}
}

static void every_view_is_complete_and_found_by_its_names(void **unused UNUSED)
{
	const struct keymap map = keys_map();

	for (int by = 0; by < VIEW_COUNT; by++) {
		const struct view *view = views[by];

		assert_int_equal(view_find(view->name), by);
		assert_int_equal(view_find(view->plural), by);
		assert_true(view->title && view->empty && view->list);
		assert_true(by == BY_CGROUP || (view->breadcrumb && view->write_fields));
		assert_true(!view->key || count_bindings(&map, view->key) == 1);
	}
	assert_int_equal(view_find("Neighbors"), BY_NEIGHBOUR);
	assert_int_equal(view_find("processs"), -1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_key_is_bound_once_and_named_in_help),
		cmocka_unit_test(every_view_is_complete_and_found_by_its_names),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
