/* A comparison, written out. The writers leave errors in the stream, for the caller to check. */
#pragma once

#include <stdio.h>

#include "model/comparison/comparison.h"

void diff_text(FILE *stream, const struct comparison *comparison);
/* One object on one line. docs/recordings.md is its contract. */
void diff_json(FILE *stream, const struct comparison *comparison);
