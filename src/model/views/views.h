/* What the builders of each kind of table share. */
#pragma once

#include "model/table.h"

void sheet_list_cgroups(struct sheet *sheet, const struct scene *scene, const struct query *query);
/* These leave the rows unsorted and unfiltered. */
void sheet_list_tasks(struct sheet *sheet, const struct scene *scene, const struct query *query);
void sheet_list_cpus(struct sheet *sheet, const struct scene *scene, const struct query *query);
void sheet_list_neighbours(struct sheet *sheet, const struct scene *scene,
			   const struct query *query);
void sheet_list_functions(struct sheet *sheet, const struct scene *scene,
			  const struct query *query);

/* Sorts by the table's column. What was not measured comes last, either way round. */
void sheet_sort(const struct sheet *sheet, const struct query *query, struct row *rows,
		size_t count);
