/* The processes of a cgroup, added up by the program that they run. */
#include <math.h>

#include "base/text.h"
#include "model/views/view.h"

enum {
	OWN_PROCESSES
};

struct program {
	struct account account;
	struct budget_account spent;
	bool has_budget;
	struct idmap pids; /* one that moved between cgroups has a row in each */
};

static void free_program(void *program)
{
	idmap_free(&((struct program *)program)->pids, NULL);
	free(program);
}

static void list_commands(struct table *table, const struct rollup *rollup,
			  const struct query *query)
{
	account_list *sums = &table->storage.cpus;
	budget_list *budgets = &table->storage.budgets;
	struct idmap programs = { 0 };

	processes_view.list(table, rollup, query);
	vec_each(row, &table->rows) {
		/* Kernel threads of one kind differ after a slash, as in "kworker/0:1". */
		const size_t length =
			*row->label == '/' ? strlen(row->label) : strcspn(row->label, "/");
		const uint64_t key = row->id ? text_hash(row->label, length) | 1 : 0;
		struct program *program = idmap_obtain(&programs, key, sizeof(*program));

		memcpy(program->account.comm, row->label, length);
		program->account.cgroup = query->root->id;
		program->account.key = key;
		counts_add(&program->account.counts, row->input.counts);
		if (row->budget)
			budget_add(&program->spent.budget, row->budget);
		program->has_budget |= row->budget != NULL;
		idmap_put(&program->pids, row->id, program);
	}
	table->rows.len = 0;
	/* Rows point into these, so they must not move. */
	vec_reserve(sums, programs.len);
	vec_reserve(budgets, programs.len);
	idmap_each(slot, &programs) {
		const struct program *program = slot->value;

		vec_push(sums, program->account);
		view_add_account(table, rollup, query, vec_last(sums), vec_last(sums)->comm);
		vec_last(&table->rows)->own[OWN_PROCESSES].count = program->pids.len;
		vec_push(budgets, program->spent);
		vec_last(&table->rows)->budget =
			program->has_budget ? &vec_last(budgets)->budget : NULL;
	}
	idmap_free(&programs, free_program);
}

static void write_command(struct field_writer *out, const struct row *row)
{
	out->text(out, "comm", row->label);
	out->count(out, "process_count", row->own[OWN_PROCESSES].count, row->id);
}

static double process_count(const struct row *row)
{
	return row->id ? (double)row->own[OWN_PROCESSES].count : NAN;
}

static const struct column columns[] = {
	{
		.key = "process_count",
		.title = "PROCS",
		.help = "How many processes ran the program",
		.unit = UNIT_WHOLE,
		.value = process_count,
		.priority = 1,
		.among_fields = true,
	},
	{ 0 },
};

const struct view commands_view = {
	.name = "command",
	.plural = "commands",
	.spelling = "program",
	.title = "PROGRAM",
	.breadcrumb = "programs",
	.empty = "No process ran here in this interval.",
	.key = 'P',
	.detail = DETAIL_THREADS,
	.of_processes = true,
	.usual_sort = "cpu_pct",
	.short_names = true,
	.summary_label = "Note:",
	.list = list_commands,
	.write_fields = write_command,
	.columns = columns,
};
