#include "model/table.h"

#include <math.h>

#include "base/text.h"
#include "model/analysis/baseline.h"
#include "model/views/view.h"

struct query table_breakdown(const struct query *cgroups, enum breakdown by,
			     const struct node *node)
{
	return (struct query){
		.by = by,
		.root = node,
		.sort = views[by]->usual_sort ? cgroups->sort : NULL,
		.reverse = cgroups->reverse,
		.all = cgroups->all,
		.self = cgroups->self || views[by]->tasks,
	};
}

char *table_clean_filter(const char *typed, const char *mount)
{
	autofree char *trimmed = text_trim(typed ?: "");
	const char *filter = trimmed;

	if (strlen(mount) > 1 && !strncmp(filter, mount, strlen(mount)))
		filter += strlen(mount);
	size_t length = strlen(filter);

	if (length > 1 && filter[0] == '/' && filter[length - 1] == '/')
		length--;
	return length ? xstrndup(filter, length) : NULL;
}

bool table_covers(const struct query *query, const struct node *node)
{
	return node && (query->self ? node == query->root : node_within(node, query->root));
}

struct row table_cgroup_row(const struct rollup *rollup, const struct node *node, bool self)
{
	return (struct row){
		.rollup = rollup,
		.node = node,
		.kind = BY_CGROUP,
		.self = self,
		.id = node->id,
		.label = node_title(node),
		.input = rollup_input_of(rollup, node, self),
	};
}

double table_value(const struct query *query, const struct column *column, const struct row *row)
{
	const double value = column_value(column, row);

	return baseline_applies(query->baseline, column, row)
		       ? value - baseline_value(query->baseline, column, row)
		       : value;
}

struct row_order {
	const struct column *column;
	int direction;
};

static int compare_in_column(const struct row_order *order, const struct row *a,
			     const struct row *b)
{
	const struct column *column = order->column;

	if (column_has_value(column))
		return COMPARE(isnan(a->rank), isnan(b->rank))
			       ?: order->direction * COMPARE(a->rank, b->rank);
	if (column->text)
		return order->direction * strverscmp(column->text(a) ?: "", column->text(b) ?: "");
	return order->direction * strverscmp(a->label, b->label);
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct row *a = left, *b = right;

	return COMPARE(a->section, b->section) ?: compare_in_column(context, a, b) ?:
	       COMPARE(b->weight, a->weight) ?: COMPARE(b->input.counts->cpu_ns, a->input.counts->cpu_ns) ?:
	       strverscmp(a->label, b->label) ?: COMPARE(a->id, b->id);
}

void table_sort(const struct table *table, const struct query *query, struct row *rows,
		size_t count)
{
	if (!table->sort || count < 2)
		return;
	struct row_order order = { table->sort, table->sort->ascending != query->reverse ? 1 : -1 };

	for (size_t i = 0; i < count; i++)
		rows[i].rank = table_value(query, table->sort, &rows[i]);
	qsort_r(rows, count, sizeof(*rows), compare_rows, &order);
}

/* Frees all but the rows. */
static void free_storage(struct table *table)
{
	sample_clear(&table->storage);
	vec_each(text, &table->strings)
		free(*text);
	vec_free(&table->strings);
	*table = (struct table){ .rows = table->rows };
}

void table_clear(struct table *table)
{
	free_storage(table);
	vec_free(&table->rows);
}

void table_build(struct table *table, const struct rollup *rollup, const struct query *query)
{
	const struct view *view = views[query->by];

	free_storage(table);
	/* Rows that filled their memory keep it: faulting in 10,000 again would cost the most. */
	if (table->rows.len < table->rows.cap / 8)
		vec_free(&table->rows);
	table->rows.len = 0;
	if (query->sort && query->sort->unit != UNIT_TREND &&
	    (query->sort->kinds & KIND(query->by)))
		table->sort = query->sort;
	else if (view->usual_sort)
		table->sort = catalog_find(&rollup->model->catalog, view->usual_sort, NULL);
	table->usual_columns = view->usual_columns;
	table->measured = !view->detail || rollup_details(rollup, query->root, view->detail) ||
			  (view->of_processes && rollup->sample->processes.len);
	if (table->measured)
		view->list(table, rollup, query);
	if (query->by != BY_CGROUP) {
		if (query->filter && *query->filter && !view->searched) {
			autofree char *wanted = text_trim(query->filter);
			size_t kept = 0;

			vec_each(row, &table->rows) {
				autofree char *path = node_path(row->node);

				if (strcasestr(row->label, wanted) || strcasestr(path, wanted) ||
				    strcasestr(node_title(row->node), wanted))
					table->rows.at[kept++] = *row;
			}
			table->rows.len = kept;
		}
		table_sort(table, query, table->rows.at, table->rows.len);
	}
	if (query->top && table->rows.len > query->top)
		table->rows.len = query->top;
}
