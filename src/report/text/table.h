/* A table as aligned plain text, with every row and whole names. */
#pragma once

#include "report/report.h"

/* `columns` starts with the name. Returns whether some row is marked as partly counted. */
bool text_table(FILE *stream, const struct table *table, const struct query *query,
		const column_list *columns, const struct glyphs *glyphs);
/* What a table of that kind shows: the name, then `chosen` if any of them apply, else the usual. */
void text_table_columns(const struct model *model, const struct query *query,
			const struct table *table, const column_list *chosen, bool added,
			column_list *columns);
