#include "model/table.h"

#include <math.h>

#include "base/text.h"
#include "model/analysis/baseline.h"
#include "model/views/views.h"

static const struct kind {
	void (*list)(struct sheet *sheet, const struct scene *scene, const struct query *query);
	uint32_t detail;
	const char *usual_sort; /* NULL keeps the order in which they are listed */
} kinds[] = {
	[BY_CGROUP] = { sheet_list_cgroups, 0, "cpu_pct" },
	[BY_PROCESS] = { sheet_list_tasks, DETAIL_THREADS, "cpu_pct" },
	[BY_THREAD] = { sheet_list_tasks, DETAIL_THREADS, "cpu_pct" },
	[BY_CPU] = { sheet_list_cpus, DETAIL_CPUS, "cpu_pct" },
	[BY_NEIGHBOUR] = { sheet_list_neighbours, DETAIL_WAITS, NULL },
	[BY_FUNCTION] = { sheet_list_functions, DETAIL_STACKS, "self_pct" },
};

uint32_t breakdown_detail(enum breakdown by)
{
	return kinds[by].detail;
}

struct query sheet_breakdown(const struct query *cgroups, enum breakdown by,
			     const struct node *node)
{
	return (struct query){
		.by = by,
		.root = node,
		/* Neighbours are always worst first. */
		.sort = by == BY_NEIGHBOUR ? NULL : cgroups->sort,
		.reverse = cgroups->reverse,
		.self = cgroups->self || by == BY_PROCESS || by == BY_THREAD,
	};
}

bool sheet_covers(const struct query *query, const struct node *node)
{
	return node && (query->self ? node == query->root : node_within(node, query->root));
}

struct row sheet_cgroup_row(const struct scene *scene, const struct node *node, bool self)
{
	return (struct row){
		.scene = scene,
		.node = node,
		.kind = BY_CGROUP,
		.self = self,
		.id = node->id,
		.label = node_title(node),
		.figures = scene_figures_of(scene, node, self),
	};
}

double sheet_value(const struct query *query, const struct column *column, const struct row *row)
{
	const double value = column_value(column, row);

	return baseline_applies(query->baseline, column, row)
		       ? value - baseline_value(query->baseline, column, row)
		       : value;
}

struct order {
	const struct column *column;
	int direction;
};

static int compare_in_column(const struct order *order, const struct row *a, const struct row *b)
{
	const struct column *column = order->column;

	if (column->value)
		return COMPARE(isnan(a->rank), isnan(b->rank))
			       ?: order->direction * COMPARE(a->rank, b->rank);
	if (column->text)
		return order->direction * strverscmp(column->text(a) ?: "", column->text(b) ?: "");
	return order->direction * strverscmp(a->label, b->label);
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct row *a = left, *b = right;

	return compare_in_column(context, a, b) ?:
	       COMPARE(b->figures.counts->cpu_ns, a->figures.counts->cpu_ns) ?:
	       strverscmp(a->label, b->label) ?: COMPARE(a->id, b->id);
}

void sheet_sort(const struct sheet *sheet, const struct query *query, struct row *rows,
		size_t count)
{
	if (!sheet->sort || count < 2)
		return;
	struct order order = { sheet->sort, sheet->sort->ascending != query->reverse ? 1 : -1 };

	for (size_t i = 0; i < count; i++)
		rows[i].rank = sheet_value(query, sheet->sort, &rows[i]);
	qsort_r(rows, count, sizeof(*rows), compare_rows, &order);
}

static const struct column *choose_sort(const struct scene *scene, const struct query *query)
{
	const struct column *sort = query->sort;
	const char *usual = kinds[query->by].usual_sort;

	if (sort && sort->unit != UNIT_TREND && (sort->kinds & KIND(query->by)))
		return sort;
	return usual ? catalog_find(&scene->model->catalog, usual, NULL) : NULL;
}

static void filter_by_label(struct sheet *sheet, const char *filter)
{
	autofree char *wanted = text_trim(filter);
	size_t kept = 0;

	vec_each(row, &sheet->rows) {
		autofree char *path = node_path(row->node);

		if (strcasestr(row->label, wanted) || strcasestr(path, wanted) ||
		    strcasestr(node_title(row->node), wanted))
			sheet->rows.at[kept++] = *row;
	}
	sheet->rows.len = kept;
}

void sheet_clear(struct sheet *sheet)
{
	vec_free(&sheet->rows);
	sample_clear(&sheet->storage);
	vec_each(text, &sheet->strings)
		free(*text);
	vec_free(&sheet->strings);
	*sheet = (struct sheet){ 0 };
}

void sheet_build(struct sheet *sheet, const struct scene *scene, const struct query *query)
{
	const struct kind *kind = &kinds[query->by];

	struct sheet fresh = { .rows = sheet->rows };

	/* Rows that filled their memory keep it: faulting in 10,000 again would cost the most. */
	if (fresh.rows.len < fresh.rows.cap / 8)
		vec_free(&fresh.rows);
	fresh.rows.len = 0;
	sheet->rows.at = NULL;
	sheet_clear(sheet);
	*sheet = fresh;
	sheet->sort = choose_sort(scene, query);
	sheet->measured = !kind->detail || scene_details(scene, query->root, kind->detail);
	if (sheet->measured)
		kind->list(sheet, scene, query);
	if (query->by != BY_CGROUP) {
		if (query->filter && *query->filter)
			filter_by_label(sheet, query->filter);
		sheet_sort(sheet, query, sheet->rows.at, sheet->rows.len);
	}
	if (query->top && sheet->rows.len > query->top)
		sheet->rows.len = query->top;
}
