#include "report/text/table.h"

#include <limits.h>
#include <sys/param.h>

#include "base/text.h"

/* A name this much longer than the shortest pushes only its own row's figures aside. */
enum {
	SPREAD = 160,
	PLAIN_SPREAD = 50,
	GAP = 2
};

struct grid {
	VEC(char *) cells; /* row by row, titles first */
	VEC(int) widths;
};

static void add_column(column_list *columns, const struct column *column, const struct query *query)
{
	if ((column->kinds & KIND(query->by)) && !column_listed(columns, column))
		vec_push(columns, column);
}

void text_table_columns(const struct model *model, const struct query *query,
			const column_list *chosen, column_list *columns)
{
	column_list usual = { 0 };

	vec_push(columns, catalog_find(&model->catalog, "name", NULL));
	catalog_set(model, SET_COUNTERS, query->by, &usual);
	vec_each(column, &usual)
		if ((*column)->unit == UNIT_WHOLE && query->by != BY_CGROUP)
			vec_push(columns, *column);
	const size_t identifying = columns->len;

	vec_each(column, chosen)
		add_column(columns, *column, query);
	if (columns->len == identifying)
		vec_each(column, &usual)
			add_column(columns, *column, query);
	if (query->sort)
		add_column(columns, query->sort, query);
	vec_free(&usual);
}

static char *format_name(const struct query *query, const struct row *row,
			 const struct glyphs *glyphs)
{
	autofree char *guides = cell_guides(query, row, UINT32_MAX, glyphs);
	autofree char *name = cell_name(query, row);

	return xasprintf("%s%s%s", guides, name, cell_note(row));
}

static void fit_column(struct grid *grid, size_t column, int spread)
{
	const size_t step = grid->widths.len;
	int *width = &grid->widths.at[column], shortest = INT_MAX;

	for (size_t i = column + step; i < grid->cells.len; i += step)
		shortest = MIN(shortest, text_width(grid->cells.at[i]));
	for (size_t i = column; i < grid->cells.len; i += step) {
		const int needed = text_width(grid->cells.at[i]);

		if (needed - spread <= shortest)
			*width = MAX(*width, needed);
	}
}

static void write_grid(FILE *stream, const struct grid *grid, const column_list *columns)
{
	for (size_t i = 0; i < grid->cells.len; i++) {
		const size_t at = i % columns->len;
		const char *text = grid->cells.at[i];
		const int padding = MAX(grid->widths.at[at] - text_width(text), 0);
		const bool left = columns->at[at]->unit <= UNIT_TEXT, last = at + 1 == columns->len;

		fprintf(stream, "%*s%s%*s%s", (at ? GAP : 0) + (left ? 0 : padding), "", text,
			left && !last ? padding : 0, "", last ? "\n" : "");
	}
}

bool text_table(FILE *stream, const struct table *table, const struct query *query,
		const column_list *columns, const struct glyphs *glyphs)
{
	struct grid grid = { 0 };
	column_list drawn = { 0 };
	bool partial = false;

	vec_each(column, columns) {
		if ((*column)->unit == UNIT_TREND)
			continue;
		vec_push(&drawn, *column);
		vec_push(&grid.widths,
			 (*column)->unit > UNIT_TEXT ? cell_width(*column, false) : 0);
		vec_push(&grid.cells, cell_title(query, *column, glyphs));
	}
	vec_each(row, &table->rows) {
		partial |= cell_partly_counted(row);
		vec_each(column, &drawn)
			vec_push(&grid.cells, (*column)->unit == UNIT_NAME
						      ? format_name(query, row, glyphs)
						      : cell_text(query, *column, row));
	}
	for (size_t i = 0; i < drawn.len; i++)
		fit_column(&grid, i, views[query->by]->rows == ROWS_PLAIN ? PLAIN_SPREAD : SPREAD);
	if (drawn.len)
		write_grid(stream, &grid, &drawn);
	vec_each(text, &grid.cells)
		free(*text);
	vec_free(&grid.cells);
	vec_free(&grid.widths);
	vec_free(&drawn);
	return partial;
}
