/* The functions in a cgroup's call stacks; or, with a focus, one with its callers and callees. */
#include "base/hash.h"
#include "model/profile/rows.h"

/* In the order of their rows. Without a focus, every function is listed as itself. */
enum relation {
	RELATION_CALLER,
	RELATION_ITSELF,
	RELATION_CALLEE,
	RELATION_COUNT
};

struct function {
	struct stack_count count;
	const struct stack *counted_in; /* so that recursion counts once */
};

struct function_counts {
	struct idmap of[RELATION_COUNT];
	uint64_t focus;
};

static const struct function *count_frame(struct idmap *functions, const char *text, size_t length,
					  const struct stack *stack, enum side side, bool innermost)
{
	struct function *function =
		stack_count_obtain(functions, 0, text, length, sizeof(*function));

	if (function->counted_in != stack)
		function->count.total[side] += stack->count;
	function->counted_in = stack;
	if (innermost)
		function->count.self[side] += stack->count;
	return function;
}

/* A caller's counts are the focus's own when called from there, and a callee's likewise. */
static void count_stack(struct function_counts *counts, const struct stack *stack, enum side side)
{
	const struct stack_count *caller = NULL;

	for (const char *end = strchrnul(stack->frames, '\n'); *end;) {
		const char *text = end + 1;

		end = strchrnul(text, '\n');
		const size_t length = (size_t)(end - text);
		const struct function *function =
			count_frame(&counts->of[RELATION_ITSELF], text, length, stack, side, !*end);

		if (caller && function->count.id == counts->focus)
			count_frame(&counts->of[RELATION_CALLER], caller->text, caller->length,
				    stack, side, !*end);
		if (caller && caller->id == counts->focus)
			count_frame(&counts->of[RELATION_CALLEE], text, length, stack, side, !*end);
		caller = &function->count;
	}
}

static struct function_counts count_functions(const struct profile sides[SIDE_COUNT],
					      uint64_t focus)
{
	struct function_counts counts = { .focus = focus };

	for (int side = 0; side < SIDE_COUNT; side++)
		vec_each(stack, &sides[side].stacks)
			count_stack(&counts, *stack, side);
	return counts;
}

void profile_table_functions(struct table *table, const struct row *model,
			     const struct profile sides[SIDE_COUNT])
{
	struct function_counts counts = count_functions(sides, 0);

	idmap_each(slot, &counts.of[RELATION_ITSELF])
		profile_table_add(table, model, sides, slot->value);
	for (int relation = 0; relation < RELATION_COUNT; relation++)
		idmap_free(&counts.of[relation], free);
}

static void list_relations(struct table *table, const struct row *model,
			   const struct profile sides[SIDE_COUNT], uint64_t focus)
{
	static const char *const leads[RELATION_COUNT] = { "  called by ", "", "  calls " };
	struct function_counts counts = count_functions(sides, focus);

	for (int relation = 0; relation < RELATION_COUNT; relation++) {
		idmap_each(slot, &counts.of[relation]) {
			if (relation == RELATION_ITSELF && slot->id != focus)
				continue;
			profile_table_add(table, model, sides, slot->value);
			struct row *row = vec_last(&table->rows);

			row->section = relation;
			row->id = hash_mix(row->id, relation);
			row->label = vec_push(&table->strings,
					      xasprintf("%s%s", leads[relation], row->label));
		}
		idmap_free(&counts.of[relation], free);
	}
}

static void list_functions(struct table *table, const struct rollup *rollup,
			   const struct query *query)
{
	struct profile sides[SIDE_COUNT] = { 0 };
	struct row model = table_cgroup_row(rollup, query->root, query->self);

	model.kind = BY_FUNCTION;
	profile_table_begin(table, sides, rollup, query);
	if (query->focus)
		list_relations(table, &model, sides, query->focus);
	else
		profile_table_functions(table, &model, sides);
	if (table->sort != query->sort && (query->baseline || query->focus)) {
		const char *changed = query->focus ? "total_per_s" : "self_per_s";

		table->sort = catalog_find(&rollup->model->catalog,
					   query->baseline ? changed : "total_pct", NULL);
	}
	for (int side = 0; side < SIDE_COUNT; side++)
		profile_clear(&sides[side]);
}

const struct view functions_view = {
	.name = "function",
	.plural = "functions",
	.title = "FUNCTION",
	.breadcrumb = "functions",
	.empty = "No samples here yet.",
	.key = 'f',
	.help = "Functions of the selection; its flame graph",
	.hint = "functions",
	.rank = 4,
	.detail = DETAIL_STACKS,
	.usual_sort = "self_pct",
	.usual_columns = PROFILE_COLUMNS,
	.rows = ROWS_PLAIN,
	.summary_label = "Sampled:",
	.list = list_functions,
	.write_fields = profile_row_write,
	.columns = profile_columns,
};
