#pragma once

#include "report/report.h"

/* The cgroups of the query's subtree that lose most time, and those that cost others most. */
void text_rankings(FILE *stream, const struct rollup *rollup, const struct query *query);
