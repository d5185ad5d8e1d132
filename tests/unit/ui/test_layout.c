/* The screen's geometry, at every size. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "ui/draw/layout.h"

static void bands_tile_any_height_and_leave_a_row(void **unused)
{
	(void)unused;
	for (int height = 1; height <= 120; height++) {
		for (int wanted = 0; wanted <= 20; wanted++) {
			struct band bands[BAND_COUNT];
			int y = 0;

			for (int id = 0; id < BAND_COUNT; id++)
				bands[id].height = id % 3 ? 1 : wanted;
			layout_bands(bands, height);
			for (int id = 0; id < BAND_COUNT; y += bands[id++].height) {
				assert_int_equal(bands[id].y, y);
				assert_true(bands[id].height >= 0);
			}
			assert_int_equal(y, height);
			assert_true(bands[BAND_ROWS].height >= 1);
		}
	}
}

static void columns_fit_without_overlap_and_keep_the_sorted_one(void **unused)
{
	struct catalog catalog = { 0 };
	column_list columns = { 0 };
	slot_list slots = { 0 };

	(void)unused;
	catalog_fill(&catalog, NULL);
	assert_int_equal(
		catalog_pick(&catalog, "name cpu ipc trend mpki ghz verdict", &columns, NULL), 0);
	for (int width = 20; width <= 300; width++) {
		vec_each(sort, &columns) {
			bool kept = false;
			int free_from = 0;

			layout_columns(&slots,
				       &(struct layout_request){ &columns, &(column_list){ 0 },
								 *sort, BY_CGROUP, width % 2,
								 width },
				       width);
			vec_each(slot, &slots) {
				assert_true(slot->x >= free_from);
				free_from = slot->x + slot->width + 1;
				kept |= slot->column == *sort;
			}
			assert_int_equal(free_from, width);
			assert_true(kept);
		}
	}
	assert_int_equal(slots.len, columns.len);
	vec_free(&slots);
	vec_free(&columns);
	catalog_clear(&catalog);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(bands_tile_any_height_and_leave_a_row),
		cmocka_unit_test(columns_fit_without_overlap_and_keep_the_sorted_one),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
