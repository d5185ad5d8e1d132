/* A cgroup's history, drawn: sparklines, and graphs with axes. */
#pragma once

#include <stdio.h>

#include "model/rollup.h"
#include "report/format/cell.h"
#include "ui/draw/canvas.h"

/* One figure of one cgroup, up to a rollup. */
struct graph_series {
	const struct rollup *rollup;
	const struct node *node; /* NULL for the host */
	bool self;
	enum metric_id metric;
	const struct glyphs *glyphs;
	uint32_t parts; /* unless 0, the figure is these PART_BIT()s' share of its time awake */
	/* Unless 0, it is of this process in the cgroup, or with `tid` of that thread alone. */
	uint32_t pid, tid;
};

/* What is worth a graph, up to `most` of them. The caller frees the list. */
column_list graph_columns(const struct model *model, int most);
/* One of those columns, of a cgroup's, a process's or a thread's row. */
struct graph_series graph_series_of(const struct row *row, const struct column *column,
				    const struct glyphs *glyphs);

/* The bar for a share from 0 to 1, or the glyph for no figure. */
const char *graph_bar(const struct glyphs *glyphs, double share);
/* A bar from the left, over that share of the canvas. */
void graph_share(struct canvas *canvas, enum style style, const struct glyphs *glyphs,
		 double share);
/* The least top for a sparkline of that many columns. */
double graph_peak(const struct graph_series *series, int columns);
/* One interval to a column, filling the canvas. Its highest bar stands for `top`. */
void graph_sparkline(struct canvas *canvas, enum style style, const struct graph_series *series,
		     double top);
/* The last minutes in columns `x` to `x + width` of the band, title and axes included. */
void graph_plot(struct band band, int x, int width, const struct graph_series *series,
		const struct column *column);
/* The same as text, with bars that are `lines` high. */
void graph_write(FILE *stream, int width, int lines, const struct graph_series *series,
		 const struct column *column);
