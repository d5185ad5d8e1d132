/* The CPUs on which a cgroup ran. */
#include <inttypes.h>

#include "model/views/view.h"

static void list_cpus(struct table *table, const struct rollup *rollup, const struct query *query)
{
	account_list *cpus = &table->storage.cpus;

	view_gather(cpus, &rollup->sample->cpus, rollup, query);
	vec_each(cpu, cpus)
		cpu->cgroup = query->root->id;
	sample_normalize(&table->storage);
	vec_each(cpu, cpus)
		view_add_account(table, rollup, query, cpu,
				 vec_push(&table->strings, xasprintf("cpu%" PRIu64, cpu->key)));
}

static void write_cpu(struct field_writer *out, const struct row *row)
{
	const struct catalog *catalog = &row->rollup->model->catalog;

	out->count(out, "cpu", row->id, true);
	if (out->flat)
		return;
	out->text(out, "core_type", catalog_find(catalog, "core_type", NULL)->text(row));
	out->real(out, "numa_node", column_value(catalog_find(catalog, "numa_node", NULL), row));
}

const struct view cpus_view = {
	.name = "cpu",
	.plural = "cpus",
	.title = "CPU",
	.breadcrumb = "CPUs",
	.empty = "It ran on no CPU in this interval.",
	.key = 'c',
	.hint = "CPUs",
	.rank = 13,
	.detail = DETAIL_CPUS,
	.usual_sort = "cpu_pct",
	.per_cgroup = true,
	.short_names = true,
	.cpu_map = true,
	.list = list_cpus,
	.write_fields = write_cpu,
};
