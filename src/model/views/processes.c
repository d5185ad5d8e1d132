/* The processes that ran in a cgroup. */
#include <math.h>

#include "model/views/view.h"

static void list_processes(struct table *table, const struct rollup *rollup,
			   const struct query *query)
{
	view_gather(&table->storage.threads, &rollup->sample->threads, rollup, query);
	vec_each(task, &table->storage.threads) {
		const uint32_t pid = THREAD_PID(task->key);

		/* A process has its main thread's name. */
		if (THREAD_TID(task->key) != pid) {
			task->key = THREAD_KEY(pid, pid);
			task->comm[0] = '\0';
		}
	}
	view_add_tasks(table, rollup, query);
}

static struct query drill_process(const struct query *query, const struct row *row)
{
	return (struct query){ .by = BY_THREAD,
			       .root = query->root,
			       .pid = THREAD_PID(row->id),
			       .self = query->self };
}

static void write_process(struct field_writer *out, const struct row *row)
{
	out->count(out, "pid", THREAD_PID(row->id), row->id);
	out->text(out, "comm", row->label);
}

static double pid_value(const struct row *row)
{
	return row->id ? THREAD_PID(row->id) : NAN;
}

static const struct column columns[] = {
	{
		.key = "pid",
		.title = "PID",
		.help = "Process id, as the host sees it",
		.unit = UNIT_WHOLE,
		.value = pid_value,
		.kinds = KIND(BY_PROCESS) | KIND(BY_THREAD),
		.ascending = true,
	},
	{ 0 },
};

const struct view processes_view = {
	.name = "process",
	.plural = "processes",
	.title = "PROCESS",
	.breadcrumb = "processes",
	.empty = "No process ran here in this interval.",
	.key = 'p',
	.help = "Processes of the selection; its CPUs",
	.hint = "procs",
	.rank = 4,
	.detail = DETAIL_THREADS,
	.usual_sort = "cpu_pct",
	.tasks = true,
	.short_names = true,
	.list = list_processes,
	.drill = drill_process,
	.write_fields = write_process,
	.columns = columns,
};
