/* Which rows a query lists, in what order, and how their figures are written. */
#include <locale.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../support/stage.h"
#include "../support/synthetic.h"
#include "base/text.h"
#include "model/table.h"
#include "report/format/cell.h"

#include <cmocka.h>

static void set_stage(struct stage *stage)
{
	stage_open(stage, USUAL_EVENTS, 0);
	stage_run(stage, "/a", 0.1, 1, 1);
	stage_run(stage, "/a/x", 0.2, 3, 1);
	stage_run(stage, "/a/y", 0.6, 0.5, 1);
	stage_run(stage, "/b", 0.7, 2, 1);
	/* Too few cycles for an IPC. */
	stage_run(stage, "/c", 1e-6, 9, 1);
	stage_name(stage, "/a/x", "Shop", NULL, NULL, NULL);
	stage_id(stage, "/idle10");
	stage_id(stage, "/idle9");
	stage_tick(stage);
}

/* `expected` has the rows' directory names, and "/" for the root. */
static void assert_rows(struct query query, const char *sort, const char *expected)
{
	struct table table = { 0 };
	struct stage stage;
	char listed[256] = "", *end = listed;

	set_stage(&stage);
	query.root = stage.model.tree.root;
	query.depth = query.depth ?: DEPTH_UNLIMITED;
	query.sort = sort ? catalog_find(&stage.model.catalog, sort, NULL) : NULL;
	table_build(&table, stage.rollup, &query);
	vec_each(row, &table.rows)
		end += sprintf(end, "%s%s", end > listed ? " " : "",
			       row->node->parent ? row->node->name : "/");
	table_clear(&table);
	stage_close(&stage);
	assert_string_equal(listed, expected);
}

static void sorting_orders_siblings_and_keeps_the_tree(void **state)
{
	(void)state;
	assert_rows((struct query){ 0 }, NULL, "/ a y x b c");
	assert_rows((struct query){ .reverse = true }, NULL, "/ c b a x y");
	assert_rows((struct query){ .self = true }, NULL, "/ b a y x c");
	assert_rows((struct query){ .all = true }, "name", "/ a x y b c idle9 idle10");
}

static void what_was_not_measured_comes_last_either_way(void **state)
{
	(void)state;
	assert_rows((struct query){ .all = true }, "ipc", "/ b a x y c idle9 idle10");
	assert_rows((struct query){ .all = true, .reverse = true }, "ipc",
		    "/ a y x b c idle9 idle10");
}

static void a_filter_keeps_matches_and_the_way_to_them(void **state)
{
	(void)state;
	assert_rows((struct query){ .filter = " sHOP " }, NULL, "/ a x");
	assert_rows((struct query){ .filter = "/a/" }, NULL, "/ a y x");
	assert_rows((struct query){ .filter = "/sys/fs/cgroup/a/y" }, NULL, "/ a y");
	assert_rows((struct query){ .filter = "idle" }, NULL, "/");
	assert_rows((struct query){ .filter = "idle1", .all = true }, NULL, "/ idle10");
	assert_rows((struct query){ .filter = "shop", .flat = true }, NULL, "x");
}

static void a_flat_ranking_goes_by_own_figures_and_loses_none_below_the_depth(void **state)
{
	(void)state;
	assert_rows((struct query){ .flat = true }, NULL, "b y x a c");
	assert_rows((struct query){ .flat = true, .depth = 1 }, NULL, "a b c");
	assert_rows((struct query){ .flat = true, .depth = 1, .self = true }, NULL, "b a c");
}

static void depth_top_and_folds_cut_the_list(void **state)
{
	(void)state;
	struct idmap unfolded = { 0 };

	assert_rows((struct query){ .depth = 1 }, NULL, "/ a b c");
	assert_rows((struct query){ .top = 3 }, NULL, "/ a y");
	assert_rows((struct query){ .top = 2, .flat = true }, "ipc", "x b");
	assert_rows((struct query){ .unfolded = &unfolded }, NULL, "/");
	assert_rows((struct query){ .unfolded = &unfolded, .filter = "shop" }, NULL, "/ a x");
}

static void figures_read_as_their_values(void **state)
{
	(void)state;
	static const struct {
		double value;
		enum unit unit;
		bool change;
		const char *text;
	} cases[] = {
		{ 41.19, UNIT_TENTHS, false, "41.2" },
		{ 12769, UNIT_TENTHS, false, "12769" },
		{ 0.001, UNIT_CPUS, false, "0.001" },
		{ 0.125, UNIT_CPUS, false, "0.125" },
		{ 0.5, UNIT_CPUS, false, "0.50" },
		{ -0.25, UNIT_HUNDREDTHS, false, "-0.25" },
		{ -0.001, UNIT_HUNDREDTHS, true, "0.00" },
		{ 1.5, UNIT_HUNDREDTHS, true, "+1.50" },
		{ 72.3e9, UNIT_COUNT, false, "72.3G" },
		{ 999.6, UNIT_COUNT, false, "1.00K" },
		{ -47.9e6, UNIT_COUNT, true, "-47.9M" },
		{ 3 << 20, UNIT_BYTES, false, "3.00M" },
		{ 4194304, UNIT_WHOLE, false, "4194304" },
		{ NAN, UNIT_COUNT, true, "-" },
		{ INFINITY, UNIT_BYTES, false, "max" },
	};
	char text[FIGURE_SIZE];

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		cell_figure(text, cases[i].value, cases[i].unit, cases[i].change);
		assert_string_equal(text, cases[i].text);
	}
}

static void assert_fits(double value, enum unit unit)
{
	const struct column column = { .title = "", .unit = unit };
	char text[FIGURE_SIZE];

	for (int sign = -1; sign <= 1; sign++) {
		cell_figure(text, sign ? sign * value : value, unit, sign);
		if ((int)strlen(text) > cell_width(&column, sign))
			fail_msg("%g in unit %d is '%s'", value, unit, text);
	}
}

static void a_figure_keeps_its_width_for_any_value(void **state)
{
	(void)state;
	static const double edges[] = { 1,	  0.95,	     0.9995,	 0.99949, 0.99995,
					0.999995, 0.9999995, 0.99999995, 1.024 };
	struct stage stage = { .random = 1 };

	for (enum unit unit = UNIT_TENTHS; unit <= UNIT_WHOLE; unit++) {
		for (int power = -9; power <= 40; power++)
			for (size_t i = 0; i < ARRAY_SIZE(edges); i++)
				assert_fits(edges[i] * pow(10, power), unit);
		for (int round = 0; round < 20000; round++)
			assert_fits(pow(10, stage_between(&stage, -3, 24)), unit);
	}
}

static void a_long_path_keeps_its_end(void **state)
{
	(void)state;
	static const struct {
		const char *path;
		int width;
		const char *shown;
	} cases[] = {
		{ "/host/shop.slice/web.service", 28, "/host/shop.slice/web.service" },
		{ "/host/shop.slice/web.service", 24, "~/shop.slice/web.service" },
		{ "/host/shop.slice/web.service", 16, "~ice/web.service" },
		{ "/host/shop.slice/web.service", 8, "~/web.service" },
		{ "/host/shop.slice/web.service", 0, "~/web.service" },
		{ "/web.service", 8, "/web.service" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		autofree char *shown = cell_shorten(&(struct node){ 0 }, cases[i].path,
						    cases[i].width, glyphs_choose(true));

		assert_string_equal(shown, cases[i].shown);
	}
}

static void a_name_is_measured_as_it_is_drawn(void **state)
{
	(void)state;
	static const char *const paths[] = { "/plain/and plain", "/\u65e5\u672c/e\u0301",
					     "/bell\a/\x7f", "/cut\xe6\x97/\xa5", "/a/\xc2\x85/b" };
	struct table table = { 0 };
	struct stage stage;

	assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
	stage_open(&stage, USUAL_EVENTS, 0);
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		stage_run(&stage, paths[i], 0.1, 1, 1);
	stage_name(&stage, "/a", "Shop \u65e5", NULL, NULL, NULL);
	stage_tick(&stage);
	struct query query = { .root = stage.model.tree.root,
			       .depth = DEPTH_UNLIMITED,
			       .all = true };

	for (int flat = 0; flat < 2; flat++) {
		query.flat = flat;
		table_build(&table, stage.rollup, &query);
		assert_true(table.rows.len > ARRAY_SIZE(paths));
		vec_each(row, &table.rows) {
			autofree char *name = cell_name(&query, row);

			assert_int_equal(cell_name_width(&query, row), text_width(name));
		}
	}
	table_clear(&table);
	stage_close(&stage);
	setlocale(LC_CTYPE, "C");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sorting_orders_siblings_and_keeps_the_tree),
		cmocka_unit_test(what_was_not_measured_comes_last_either_way),
		cmocka_unit_test(a_filter_keeps_matches_and_the_way_to_them),
		cmocka_unit_test(a_flat_ranking_goes_by_own_figures_and_loses_none_below_the_depth),
		cmocka_unit_test(depth_top_and_folds_cut_the_list),
		cmocka_unit_test(a_long_path_keeps_its_end),
		cmocka_unit_test(a_name_is_measured_as_it_is_drawn),
		cmocka_unit_test(figures_read_as_their_values),
		cmocka_unit_test(a_figure_keeps_its_width_for_any_value),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
