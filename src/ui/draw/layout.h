/* Where things go on a screen of any size. Pure geometry: nothing here draws. */
#pragma once

#include "model/columns/columns.h"

/* Lines, from `y`; none if `height` is 0. */
struct band {
	int y, height;
};

/* From the top of the screen to the bottom. */
enum band_id {
	BAND_TITLE,
	BAND_HOST,
	BAND_NOTICES,
	BAND_TIMELINE,
	BAND_CRUMBS,
	BAND_BANNER,
	BAND_HEADING,
	BAND_ROWS,
	BAND_PANE,
	BAND_FINDING,
	BAND_KEYS,
	BAND_COUNT,
};

/* Each band's height says what it wants, and is replaced by what it gets. Rows take what is left.
 */
void layout_bands(struct band bands[BAND_COUNT], int height);

struct column_slot {
	const struct column *column;
	int x, width; /* one column after it is left for the sort mark */
};

typedef VEC(struct column_slot) slot_list;

/*
 * Places `columns`, which start with the name, dropping the least important that do not fit but
 * never `sort`. `changes` leaves room for signs.
 */
void layout_columns(slot_list *slots, const column_list *columns, const struct column *sort,
		    enum breakdown kind, bool changes, int width);
