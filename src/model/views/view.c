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

void view_add_tasks(struct table *table, const struct rollup *rollup, const struct query *query)
{
	sample_normalize(&table->storage);
	vec_each(task, &table->storage.threads)
		if (task->counts.cpu_ns && (!query->pid || THREAD_PID(task->key) == query->pid))
			view_add_account(table, rollup, query, task,
					 task->key ? task->comm : "(others)");
}

void view_write_cgroup(struct field_writer *out, const struct node *node)
{
	autofree char *path = node_path(node);

	out->count(out, "id", node->id, true);
	out->count(out, "parent_id", node->parent ? node->parent->id : 0, node->parent);
	out->text(out, "path", path);
	out->text(out, "name", node_title(node));
}
