#include "report/text/table.h"

#include <assert.h>
#include <limits.h>
#include <sys/param.h>

#include "base/text.h"

/* A name this much longer than the shortest pushes only its own row's figures aside. */
enum {
	SPREAD = 160,
	PLAIN_SPREAD = 50,
	GAP = 2
};

static void add_column(column_list *columns, const struct column *column, const struct query *query)
{
	if ((column->kinds & KIND(query->by)) && !column_listed(columns, column))
		vec_push(columns, column);
}

void text_table_columns(const struct model *model, const struct query *query,
			const struct table *table, const column_list *chosen, bool added,
			column_list *columns)
{
	column_list usual = { 0 };

	vec_push(columns, catalog_find(&model->catalog, "name", NULL));
	if (table->usual_columns)
		catalog_pick(&model->catalog, table->usual_columns, &usual, NULL);
	else
		catalog_set(model, SET_COUNTERS, query->by, &usual);
	vec_each(column, &usual)
		if ((*column)->unit == UNIT_WHOLE && query->by != BY_CGROUP)
			vec_push(columns, *column);
	const size_t identifying = columns->len;

	vec_each(column, &usual)
		if (added)
			add_column(columns, *column, query);
	vec_each(column, chosen)
		add_column(columns, *column, query);
	if (columns->len == identifying)
		vec_each(column, &usual)
			add_column(columns, *column, query);
	if (query->sort)
		add_column(columns, query->sort, query);
	vec_free(&usual);
}

/* `cells` is one column of a table with `step` columns, and starts with its title. */
static int fit_column(char *const *cells, size_t step, size_t rows, int spread)
{
	int width = 0, shortest = INT_MAX;

	for (size_t row = 1; row <= rows; row++)
		shortest = MIN(shortest, text_width(cells[row * step]));
	for (size_t row = 0; row <= rows; row++) {
		const int needed = text_width(cells[row * step]);

		if (needed - spread <= shortest)
			width = MAX(width, needed);
	}
	return width;
}

bool text_table(FILE *stream, const struct table *table, const struct query *query,
		const column_list *columns, const struct glyphs *glyphs)
{
	const int spread = views[query->by]->rows == ROWS_PLAIN ? PLAIN_SPREAD : SPREAD;
	VEC(char *) cells = { 0 }; /* row by row, titles first */
	VEC(int) widths = { 0 };
	column_list drawn = { 0 };
	bool partial = false;

	vec_each(column, columns)
		if ((*column)->unit != UNIT_TREND) {
			vec_push(&drawn, *column);
			vec_push(&cells, cell_title(query, *column, glyphs));
		}
	assert(drawn.len && drawn.at[0]->unit == UNIT_NAME);
	vec_each(row, &table->rows) {
		partial |= cell_partly_counted(row);
		autofree char *guides = cell_guides(query, row, UINT32_MAX, glyphs);
		autofree char *name = cell_name(query, row);

		vec_push(&cells, xasprintf("%s%s%s", guides, name, cell_note(row)));
		for (size_t i = 1; i < drawn.len; i++)
			vec_push(&cells, cell_text(query, drawn.at[i], row));
	}
	for (size_t i = 0; i < drawn.len; i++) {
		const int least =
			drawn.at[i]->unit > UNIT_TEXT ? cell_width(drawn.at[i], false) : 0;
		const int fitted = fit_column(cells.at + i, drawn.len, table->rows.len, spread);

		vec_push(&widths, MAX(least, fitted));
	}
	for (size_t i = 0; i < cells.len; i++) {
		autofree char *text = cells.at[i];
		const size_t at = i % drawn.len;
		const int padding = MAX(widths.at[at] - text_width(text), 0);
		const bool left = drawn.at[at]->unit <= UNIT_TEXT, last = at + 1 == drawn.len;

		fprintf(stream, "%*s%s%*s%s", (at ? GAP : 0) + (left ? 0 : padding), "", text,
			left && !last ? padding : 0, "", last ? "\n" : "");
	}
	vec_free(&cells);
	vec_free(&widths);
	vec_free(&drawn);
	return partial;
}
