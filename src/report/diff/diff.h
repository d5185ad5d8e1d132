/* A comparison, written out. The writers leave errors in the stream, for the caller to check. */
#pragma once

#include <stdio.h>

#include "model/comparison/comparison.h"
#include "model/views/view.h"

void diff_text(FILE *stream, const struct comparison *comparison);
/* One object on one line. docs/reference/formats.md is its contract. */
void diff_json(FILE *stream, const struct comparison *comparison);
void diff_csv(FILE *stream, const struct comparison *comparison);
/* Of functions: a flame graph, coloured by the change. */
void diff_svg(FILE *stream, const struct comparison *comparison);

/* For the writers: the fields that say what a pair is. A blank pair serves for a header. */
void diff_write_identity(struct field_writer *out, const struct pair *pair);
