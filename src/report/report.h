/* One rollup, written out. The writers leave errors in the stream, for the caller to check. */
#pragma once

#include <stdio.h>

#include "model/display.h"
#include "report/format/cell.h"

struct report {
	const struct rollup *rollup;
	const struct display *display;
	const struct glyphs *glyphs;
	bool first; /* nothing has been written to this stream yet */
	/* A snapshot's: */
	const struct node *selection; /* whose finding the header gives */
	const char *command;	      /* printable */
};

/* With a view whose query is not of cgroups, it is that one table. */
void report_text(FILE *stream, const struct report *report);
void report_json(FILE *stream, const struct report *report);
/* With a breakdown, its entries are the records. */
void report_csv(FILE *stream, const struct report *report);
/* The stacks of the view's subtree, for flame graphs. */
void report_folded(FILE *stream, const struct report *report);
