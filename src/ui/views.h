/* What differs from one view to the next, beyond its rows and columns. */
#pragma once

#include "ui/state.h"

struct view_kind {
	const char *name;  /* in the breadcrumb */
	const char *by;	   /* the value of --by that gives it */
	const char *empty; /* said when it was measured and has no rows */
	/* Enter, on a row. May be NULL. */
	void (*drill)(struct state *state, const struct row *row);
	/* Lines above the table. Both or neither may be NULL. */
	int (*banner_height)(const struct state *state);
	void (*draw_banner)(const struct state *state, struct band band);
};

extern const struct view_kind view_kinds[BY_FUNCTION + 1];

/* Opens a view of a cgroup on top of the present one. */
struct place *view_push(struct state *state, enum breakdown by, const struct node *root);
