/* A cgroup's call tree, which the screen draws as a flame graph. A filter marks rows. */
#include <math.h>

#include "model/profile/call_tree.h"
#include "model/profile/rows.h"

/* The cursor starts on the deepest call that has this much of what is shown. */
#define TRUNK_SHARE 0.9

static const struct call *find_call(const call_tree *tree, uint64_t id)
{
	vec_each(call, tree)
		if (call->count.id == id)
			return call;
	return NULL;
}

static int column_at(const struct call *focus, double position, int width)
{
	return (int)lround(fmin(fmax((position - focus->start) / focus->width, 0), 1) * width);
}

/* The focus's callers and callees are listed with it, as far as they get a column of the width. */
static void list_calls(struct table *table, const struct row *model,
		       const struct profile sides[SIDE_COUNT], const call_tree *tree,
		       const struct query *query)
{
	const struct call *focus = find_call(tree, query->focus);
	double widest_match = 0;

	for (size_t i = 0; focus && i < tree->len;) {
		const struct call *call = &tree->at[i];
		const int x = column_at(focus, call->start, query->width);
		const int end = column_at(focus, call->start + call->width, query->width);

		/* Rounding alone would give a whole column to any sliver that lies on an edge. */
		if (query->width && (x == end || call->width * query->width < focus->width / 2)) {
			i = call->end;
			continue;
		}
		if (call->matches ? call->width > widest_match
				  : !widest_match && call->width >= TRUNK_SHARE * focus->width)
			table->first_cursor = table->rows.len;
		if (call->matches)
			widest_match = fmax(widest_match, call->width);
		struct profile_row *own = profile_table_add(table, model, sides, &call->count);

		own->level = call->level;
		own->x = x;
		own->end = end;
		own->matches = call->matches;
		vec_last(&table->rows)->label =
			vec_push(&table->strings, xasprintf("%*s%s%s", (int)call->level, "",
							    own->name, call->matches ? " *" : ""));
		i++;
	}
}

static void list_stacks(struct table *table, const struct rollup *rollup, const struct query *query)
{
	struct profile sides[SIDE_COUNT] = { 0 };
	struct row model = table_cgroup_row(rollup, query->root, query->self);

	model.kind = BY_STACK;
	table->sort = NULL;
	profile_table_begin(table, sides, rollup, query);
	call_tree tree = call_tree_build(sides);
	const uint64_t matched = call_tree_search(&tree, query->filter);

	list_calls(table, &model, sides, &tree, query);
	if (sides[SIDE_AFTER].count && query->filter && *query->filter)
		table->banner = vec_push(&table->strings,
					 xasprintf("%s; %.1f%% match", table->banner,
						   profile_share(&sides[SIDE_AFTER], matched)));
	vec_free(&tree);
	for (int side = 0; side < SIDE_COUNT; side++)
		profile_clear(&sides[side]);
}

static void write_call(struct field_writer *out, const struct row *row)
{
	out->count(out, "level", profile_row(row)->level, true);
	profile_row_write(out, row);
}

const struct view stacks_view = {
	.name = "stack",
	.plural = "stacks",
	.title = "CALL",
	.breadcrumb = "flame graph",
	.empty = "No samples here yet.",
	.key = 'F',
	.hint = "flame",
	.rank = 16,
	.detail = DETAIL_STACKS,
	.usual_columns = PROFILE_COLUMNS,
	.rows = ROWS_PLAIN,
	.searched = true,
	.summary_label = "Sampled:",
	.list = list_stacks,
	.write_fields = write_call,
};
