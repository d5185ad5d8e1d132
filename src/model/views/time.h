/* What the interactive screen asks of the time view's rows. */
#pragma once

#include "model/row.h"
#include "sample/budget.h"

/* PART_COUNT for NULL, and for a row that is not a part of a budget. */
enum budget_part time_row_part(const struct row *row);
