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
	BAND_WARNINGS,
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

struct layout_request {
	const column_list *columns; /* they start with the name */
	const column_list *blanks;  /* the first to be dropped */
	const struct column *sort;  /* never dropped */
	enum breakdown kind;
	bool changes;	/* figures need room for signs */
	int name_width; /* of the longest */
};

/* Places the columns, dropping the least important that do not fit. */
void layout_columns(slot_list *slots, const struct layout_request *request, int width);
