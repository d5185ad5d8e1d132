#include "model/views/view.h"

#include "base/text.h"

#define VIEW_ENTRY(id, name) [id] = &(name),
const struct view *const views[VIEW_COUNT] = { EACH_VIEW(VIEW_ENTRY) };

int view_find(const char *word)
{
	for (int by = 0; by < VIEW_COUNT; by++) {
		const char *other = views[by]->spelling ?: views[by]->name;
		autofree char *others =
			views[by]->spelling ? xasprintf("%ss", other) : xstrdup(other);

		if (text_same_word(word, views[by]->name) ||
		    text_same_word(word, views[by]->plural) || text_same_word(word, other) ||
		    text_same_word(word, others))
			return by;
	}
	return -1;
}

uint32_t view_details(enum breakdown by, const struct query *query)
{
	return views[by]->detail | (views[by]->of_processes && query->all ? DETAIL_ASLEEP : 0);
}

uint32_t view_kinds(enum row_type rows)
{
	uint32_t kinds = 0;

	for (int by = 0; by < VIEW_COUNT; by++)
		if (views[by]->rows == rows)
			kinds |= KIND(by);
	return kinds;
}

void view_gather(account_list *gathered, const account_list *from, const struct rollup *rollup,
		 const struct query *query)
{
	const struct total *root = rollup_total(rollup, query->root);

	for (const struct total *total = root; total;
	     total = query->self ? NULL : total_next(root, total)) {
		const struct account_span span = accounts_of(from, total->node->id);

		vec_each(account, &span)
			vec_push(gathered, *account);
	}
}

void view_add_account(struct table *table, const struct rollup *rollup, const struct query *query,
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

static bool has_stalled(const struct budget *budget)
{
	const struct spent spent = spent_of(budget);

	return budget->frozen_ns || spent_ns(&spent, LOST_PARTS | PART_BIT(PART_BLOCKED)) > 0;
}

/* A task that was stalled throughout never ran, so it has no account until it is given one. */
static void gather_budgets(struct sample *storage, const struct rollup *rollup,
			   const struct query *query)
{
	vec_each(thread, &rollup->sample->thread_budgets) {
		if (!table_covers(query, tree_find(&rollup->model->tree, thread->cgroup)))
			continue;
		struct budget_account task = *thread;
		const uint32_t pid = THREAD_PID(task.key);

		if (query->by != BY_THREAD && THREAD_TID(task.key) != pid) {
			task.key = THREAD_KEY(pid, pid);
			task.comm[0] = '\0';
		}
		vec_push(&storage->thread_budgets, task);
	}
	sample_normalize(storage);
	vec_each(task, &storage->thread_budgets) {
		if (!has_stalled(&task->budget))
			continue;
		struct account *account = vec_add(&storage->threads);

		*account = (struct account){ .cgroup = task->cgroup, .key = task->key };
		memcpy(account->comm, task->comm, COMM_SIZE);
	}
}

static const struct budget *find_budget(const budget_list *budgets, const struct account *task)
{
	size_t low = sample_seek(budgets, task->cgroup),
	       end = sample_seek(budgets, task->cgroup + 1);

	for (size_t high = end; low < high;) {
		const size_t middle = (low + high) / 2;

		if (budgets->at[middle].key < task->key)
			low = middle + 1;
		else
			high = middle;
	}
	return low < end && budgets->at[low].key == task->key ? &budgets->at[low].budget : NULL;
}

void view_add_tasks(struct table *table, const struct rollup *rollup, const struct query *query)
{
	const bool all = query->all && views[query->by]->of_processes;

	gather_budgets(&table->storage, rollup, query);
	sample_normalize(&table->storage);
	vec_each(task, &table->storage.threads) {
		const struct budget *budget = find_budget(&table->storage.thread_budgets, task);

		if (!(task->counts.cpu_ns || (all && task->key) ||
		      (budget && has_stalled(budget))) ||
		    (query->pid && THREAD_PID(task->key) != query->pid))
			continue;
		view_add_account(table, rollup, query, task, task->key ? task->comm : "(others)");
		vec_last(&table->rows)->budget = budget;
	}
}

void view_write_cgroup(struct field_writer *out, const struct node *node)
{
	autofree char *path = node_path(node);

	out->count(out, "id", node->id, true);
	out->count(out, "parent_id", node->parent ? node->parent->id : 0, node->parent);
	out->text(out, "path", path);
	out->text(out, "name", node_title(node));
}
