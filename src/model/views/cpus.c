/* The CPUs on which a cgroup ran. */
#include <inttypes.h>
#include <math.h>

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

static const struct env_cpu *find_cpu(const struct row *row)
{
	vec_each(cpu, &row->rollup->sample->env->cpus)
		if (cpu->id == row->id)
			return cpu;
	return NULL;
}

static const char *core_text(const struct row *row)
{
	const struct env_cpu *cpu = find_cpu(row);

	return cpu && cpu->core_type[0] ? cpu->core_type : NULL;
}

static double numa_value(const struct row *row)
{
	const struct env_cpu *cpu = find_cpu(row);

	return cpu && cpu->node >= 0 ? (double)cpu->node : NAN;
}

static void write_cpu(struct field_writer *out, const struct row *row)
{
	out->count(out, "cpu", row->id, true);
	if (out->flat)
		return;
	out->text(out, "core_type", core_text(row));
	out->real(out, "numa_node", numa_value(row));
}

static const struct column columns[] = {
	{
		.key = "core_type",
		.title = "CORE",
		.help = "The kind of core, on a host that has several",
		.unit = UNIT_TEXT,
		.text = core_text,
		.width = 11,
		.priority = 1,
		.ascending = true,
	},
	{
		.key = "numa_node",
		.title = "NODE",
		.help = "The CPU's NUMA node",
		.unit = UNIT_WHOLE,
		.value = numa_value,
		.priority = 1,
		.ascending = true,
	},
	{ 0 },
};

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
	.columns = columns,
};
