/* A cgroup's history, drawn: sparklines, and graphs with axes. */
#pragma once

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
};

/* The bar for a share from 0 to 1, or the glyph for no figure. */
const char *graph_bar(const struct glyphs *glyphs, double share);
/* A bar from the left, over that share of the canvas. */
void graph_share(struct canvas *canvas, enum style style, const struct glyphs *glyphs,
		 double share);
/* One interval to a column, filling the canvas. */
void graph_sparkline(struct canvas *canvas, enum style style, const struct graph_series *series);
/* The last minutes in columns `x` to `x + width` of the band, title and axes included. */
void graph_plot(struct band band, int x, int width, const struct graph_series *series,
		const struct column *column);
