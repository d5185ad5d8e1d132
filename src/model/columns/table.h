/* The definitions behind the catalog. */
#pragma once

#include "model/columns/columns.h"

extern const struct column fixed_columns[];
extern const size_t fixed_column_count;
/* Patterns for each event's two columns: the catalog fills in the names and the event. */
