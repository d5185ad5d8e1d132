/* The functions in a cgroup's call stacks. */
#include <inttypes.h>

#include "base/text.h"
#include "base/timespec.h"
#include "model/views/view.h"

enum {
	OWN_OBJECT,
	OWN_SAMPLES,
	OWN_SELF_PCT,
	OWN_TOTAL_PCT
};

struct function {
	const char *frame; /* inside a stack */
	size_t length;
	uint64_t self, total;
	const struct stack *counted_in; /* so that recursion counts once */
};

static void count_stack(struct idmap *functions, const struct stack *stack)
{
	for (const char *end = strchrnul(stack->frames, '\n'); *end;) {
		const char *frame = end + 1;

		end = strchrnul(frame, '\n');
		const size_t length = (size_t)(end - frame);
		struct function *function;

		/* If another name has its hash, it takes the next free id. */
		for (uint64_t id = text_hash(frame, length);; id++) {
			function = idmap_obtain(functions, id, sizeof(*function));
			if (!function->frame)
				*function = (struct function){ .frame = frame, .length = length };
			if (function->length == length && !memcmp(function->frame, frame, length))
				break;
		}

		if (function->counted_in != stack)
			function->total += stack->count;
		function->counted_in = stack;
		if (!*end)
			function->self += stack->count;
	}
}

static uint64_t count_intervals(struct idmap *functions, struct table *table,
				const struct rollup *rollup, const struct query *query)
{
	uint64_t samples = 0;

	for (size_t end = rollup->index + 1; end; end--) {
		const struct sample *sample = &rollup->model->intervals.at[end - 1].sample;

		if (!(sample->details & DETAIL_STACKS) ||
		    sample->detail_root != rollup->sample->detail_root)
			break;
		vec_each(stack, &sample->stacks) {
			if (table_covers(query, tree_find(&rollup->model->tree, stack->cgroup))) {
				count_stack(functions, stack);
				samples += stack->count;
			}
		}
		table->span_ns += sample->interval_ns;
		table->lost_samples += sample->lost_stacks;
		if (table->span_ns >= query->span_ns)
			break;
	}
	return samples;
}

static void list_functions(struct table *table, const struct rollup *rollup,
			   const struct query *query)
{
	struct idmap functions = { 0 };
	const double samples = (double)count_intervals(&functions, table, rollup, query);
	const char *event = rollup->sample->stack_event ?: "-";
	char span[TIME_SIZE];

	idmap_each(slot, &functions) {
		const struct function *function = slot->value;
		struct row row = table_cgroup_row(rollup, query->root, query->self);
		char *object =
			vec_push(&table->strings, xstrndup(function->frame, function->length));

		row.kind = BY_FUNCTION;
		row.id = slot->id;
		row.label = strsep(&object, "\t");
		row.own[OWN_OBJECT].text = object;
		row.own[OWN_SAMPLES].count = function->self;
		row.own[OWN_SELF_PCT].real = 100 * (double)function->self / samples;
		row.own[OWN_TOTAL_PCT].real = 100 * (double)function->total / samples;
		vec_push(&table->rows, row);
	}
	idmap_free(&functions, free);
	format_duration(span, table->span_ns);
	table->banner =
		vec_push(&table->strings, xasprintf("%s, sampled over the last %s", event, span));
	table->summary = vec_push(&table->strings, xasprintf("%s, %" PRIu64 " samples lost", event,
							     table->lost_samples));
}

static void write_function(struct field_writer *out, const struct row *row)
{
	out->text(out, out->flat ? "function" : "name", row->label);
	out->text(out, "object", row->own[OWN_OBJECT].text);
	out->count(out, "samples", row->own[OWN_SAMPLES].count, true);
	out->real(out, "self_pct", row->own[OWN_SELF_PCT].real);
	out->real(out, "total_pct", row->own[OWN_TOTAL_PCT].real);
}

static double self_value(const struct row *row)
{
	return row->own[OWN_SELF_PCT].real;
}

static double total_value(const struct row *row)
{
	return row->own[OWN_TOTAL_PCT].real;
}

static double samples_value(const struct row *row)
{
	return (double)row->own[OWN_SAMPLES].count;
}

static const char *object_text(const struct row *row)
{
	return row->own[OWN_OBJECT].text;
}

static const struct column columns[] = {
	{
		.key = "self_pct",
		.title = "SELF%",
		.help = "Samples in the function itself",
		.unit = UNIT_TENTHS,
		.value = self_value,
	},
	{
		.key = "total_pct",
		.title = "TOTAL%",
		.help = "Samples in the function or in what it called",
		.unit = UNIT_TENTHS,
		.value = total_value,
		.priority = 1,
	},
	{
		.key = "samples",
		.title = "SAMPLES",
		.help = "The number of samples in the function itself",
		.unit = UNIT_COUNT,
		.value = samples_value,
		.priority = 3,
	},
	{
		.key = "object",
		.title = "OBJECT",
		.help = "The program or library that holds the function",
		.unit = UNIT_TEXT,
		.text = object_text,
		.width = 16,
		.elastic = true,
		.priority = 2,
		.ascending = true,
	},
	{ 0 },
};

const struct view functions_view = {
	.name = "function",
	.plural = "functions",
	.title = "FUNCTION",
	.breadcrumb = "functions",
	.empty = "No samples here yet.",
	.key = 'f',
	.help = "Functions in which the selection spends its time",
	.hint = "functions",
	.rank = 11,
	.detail = DETAIL_STACKS,
	.usual_sort = "self_pct",
	.rows = ROWS_PLAIN,
	.summary_label = "Sampled:",
	.list = list_functions,
	.write_fields = write_function,
	.columns = columns,
};
