/* One rollup, written out. The writers leave errors in the stream, for the caller to check. */
#pragma once

#include <stdio.h>

#include "model/display.h"
#include "model/views/view.h"
#include "report/format/cell.h"

struct report {
	const struct rollup *rollup;
	const struct display *display;
	const struct glyphs *glyphs;
	bool first; /* nothing has been written to this stream yet */
	/* A snapshot's: */
	const struct node *selection; /* whose finding the header gives */
	const char *command;	      /* printable */
	/* In a run of reports: the env, CPUs and warnings of the last one. Else NULL. */
	const struct sample *previous;
};

/* With a display whose query is not of cgroups, it is that one table. */
void report_text(FILE *stream, const struct report *report);
void report_json(FILE *stream, const struct report *report);
/* With a breakdown, its entries are the records. */
void report_csv(FILE *stream, const struct report *report);
/* The stacks of the query's subtree, for flame graphs. */
void report_folded(FILE *stream, const struct report *report);
/* Their flame graph. A filter marks the frames that match. */
void report_svg(FILE *stream, const struct report *report);

/* For the writers: a field for each of the schema's numbers in that range, and for each column. */
void report_numbers(struct field_writer *out, const struct metric_input *input, int first, int end);
void report_columns(struct field_writer *out, const column_list *columns, const struct row *row);
/* The `added_fields` of the row's view, but for those in `written`, which may be NULL. */
void report_added_fields(struct field_writer *out, const column_list *written,
			 const struct row *row);
