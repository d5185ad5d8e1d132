/* What the builders of each kind of table share. */
#pragma once

#include "model/table.h"

void table_list_cgroups(struct table *table, const struct rollup *rollup,
			const struct query *query);
/* These leave the rows unsorted and unfiltered. */
void table_list_tasks(struct table *table, const struct rollup *rollup, const struct query *query);
void table_list_cpus(struct table *table, const struct rollup *rollup, const struct query *query);
void table_list_neighbours(struct table *table, const struct rollup *rollup,
			   const struct query *query);
void table_list_functions(struct table *table, const struct rollup *rollup,
			  const struct query *query);

/* Sorts by the table's column. What was not measured comes last, either way round. */
void table_sort(const struct table *table, const struct query *query, struct row *rows,
		size_t count);
