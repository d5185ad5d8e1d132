/* The printable text of a table's cells, the same on the screen and in text reports. */
#pragma once

#include "model/table.h"

enum {
	FIGURE_SIZE = 24
};

/* What trees and graphs are drawn with. Each glyph takes one column. */
struct glyphs {
	const char *unfolded, *folded, *branch, *last_branch, *trunk, *dash;
	const char *descending, *ascending, *separator, *ellipsis, *no_figure, *change;
	const char *bars[8]; /* from the lowest to the highest */
	const char *axis, *corner;
	const char *left_right; /* names those keys */
};

/* ASCII if that is asked for, or if the locale is not UTF-8. */
const struct glyphs *glyphs_choose(bool ascii);

/* "-" for NaN. With `change`, it has a sign. No wider than cell_width() allows. */
void cell_figure(char text[FIGURE_SIZE], double value, enum unit unit, bool change);
/* Allocated. For any column but a name or a trend. */
char *cell_text(const struct query *query, const struct column *column, const struct row *row);
/* The columns that hold its title, a sort mark and any figure. */
int cell_width(const struct column *column, bool change);
/* Allocated. */
char *cell_title(const struct query *query, const struct column *column,
		 const struct glyphs *glyphs);
/* Allocated: the tree's lines before a name, for at most the last `levels` levels. */
char *cell_guides(const struct query *query, const struct row *row, uint32_t levels,
		  const struct glyphs *glyphs);
/* Allocated. */
char *cell_name(const struct query *query, const struct row *row);
/* The columns that cell_name() would fill. It is cheap enough to ask of every row. */
int cell_name_width(const struct query *query, const struct row *row);
/*
 * Allocated: `name`, which is the end of `node`'s title, made to fit `width` as far as that can be
 * done by dropping a pod's hash, then its namespace, then its suffix; or the start of a path.
 */
char *cell_shorten(const struct node *node, const char *name, int width,
		   const struct glyphs *glyphs);
/* What follows the name, in a static string: " (removed)", " *" when partly counted, or "". */
const char *cell_note(const struct row *row);
bool cell_partly_counted(const struct row *row);
