/* Lists the processes, threads, CPUs or neighbours of a cgroup. */
#include <inttypes.h>
#include <math.h>

#include "model/analysis/diagnosis.h"
#include "model/views/views.h"

/* Copies the accounts that the query covers. */
static account_list *gather(account_list *gathered, const account_list *from,
			    const struct rollup *rollup, const struct query *query)
{
	const struct total *root = rollup_total(rollup, query->root);

	for (const struct total *total = root; total;
	     total = query->self ? NULL : total_next(root, total)) {
		const struct account_span span = accounts_of(from, total->node->id);

		vec_each(account, &span)
			vec_push(gathered, *account);
	}
	return gathered;
}

static void add_row(struct table *table, const struct rollup *rollup, const struct query *query,
		    const struct account *account, const char *label)
{
	*vec_add(&table->rows) = (struct row){
		.rollup = rollup,
		.node = tree_find(&rollup->model->tree, account->cgroup),
		.kind = query->by,
		.id = account->key,
		.label = label,
		.input = rollup_input(rollup, &account->counts),
	};
}

void table_list_tasks(struct table *table, const struct rollup *rollup, const struct query *query)
{
	account_list *tasks =
		gather(&table->storage.threads, &rollup->sample->threads, rollup, query);

	vec_each(task, tasks) {
		const uint32_t pid = THREAD_PID(task->key);

		/* A process has its main thread's name. */
		if (query->by == BY_PROCESS && THREAD_TID(task->key) != pid) {
			task->key = THREAD_KEY(pid, pid);
			task->comm[0] = '\0';
		}
	}
	sample_normalize(&table->storage);
	vec_each(task, tasks)
		if (task->counts.cpu_ns && (!query->pid || THREAD_PID(task->key) == query->pid))
			add_row(table, rollup, query, task, task->key ? task->comm : "(others)");
}

void table_list_cpus(struct table *table, const struct rollup *rollup, const struct query *query)
{
	account_list *cpus = gather(&table->storage.cpus, &rollup->sample->cpus, rollup, query);

	vec_each(cpu, cpus)
		cpu->cgroup = query->root->id;
	sample_normalize(&table->storage);
	vec_each(cpu, cpus)
		add_row(table, rollup, query, cpu,
			vec_push(&table->strings, xasprintf("cpu%" PRIu64, cpu->key)));
}

void table_list_neighbours(struct table *table, const struct rollup *rollup,
			   const struct query *query)
{
	struct diagnosis diagnosis;

	diagnosis_make(rollup, query->root, query->self, &diagnosis);
	vec_each(neighbour, &diagnosis.neighbours) {
		const struct node *node = neighbour->node;
		struct row row = table_cgroup_row(rollup, node, true);

		row.kind = BY_NEIGHBOUR;
		if (!node->naming)
			row.label = vec_push(&table->strings, node_path(node));
		row.neighbour.wait_ns = neighbour->wait_ns;
		row.neighbour.preemptions = neighbour->preemptions;
		row.neighbour.score = neighbour->score;
		row.neighbour.share_pct = diagnosis.wait_ns ? 100 * (double)neighbour->wait_ns /
								      (double)diagnosis.wait_ns
							    : NAN;
		vec_push(&table->rows, row);
	}
	diagnosis_clear(&diagnosis);
}
