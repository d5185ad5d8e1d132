/* The threads that ran in a cgroup, or in one of its processes. */
#include <math.h>

#include "model/views/view.h"

static void list_threads(struct table *table, const struct rollup *rollup,
			 const struct query *query)
{
	view_gather(&table->storage.threads, &rollup->sample->threads, rollup, query);
	view_add_tasks(table, rollup, query);
}

static void write_thread(struct field_writer *out, const struct row *row)
{
	out->count(out, "pid", THREAD_PID(row->id), row->id);
	out->count(out, "tid", THREAD_TID(row->id), row->id);
	out->text(out, "comm", row->label);
}

static double tid_value(const struct row *row)
{
	return row->id ? THREAD_TID(row->id) : NAN;
}

static const struct column columns[] = {
	{
		.key = "tid",
		.title = "TID",
		.help = "Thread id",
		.unit = UNIT_WHOLE,
		.value = tid_value,
		.ascending = true,
	},
	{ 0 },
};

const struct view threads_view = {
	.name = "thread",
	.plural = "threads",
	.title = "THREAD",
	.breadcrumb = "threads",
	.empty = "None of its threads ran in this interval; it may have exited.",
	.detail = DETAIL_THREADS,
	.usual_sort = "cpu_pct",
	.tasks = true,
	.short_names = true,
	.list = list_threads,
	.write_fields = write_thread,
	.columns = columns,
};
