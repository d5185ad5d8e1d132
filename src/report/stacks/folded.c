/* Folded stacks: CGROUP_PATH;COMM;OUTERMOST;...;INNERMOST COUNT. */
#include <inttypes.h>

#include "base/text.h"
#include "report/report.h"

/* The format has no quoting, so its separator is escaped like any byte that cannot stand. */
static void write_frame(FILE *stream, const char *name)
{
	autofree char *text = text_printable(name);

	for (const char *c = text; *c; c++)
		if (*c == ';')
			fputs("\\x3b", stream);
		else
			fputc(*c, stream);
}

void report_folded(FILE *stream, const struct report *report)
{
	const struct query *query = &report->display->query;
	const struct sample *sample = report->rollup->sample;

	for (size_t first = 0, end = 0; first < sample->stacks.len; first = end) {
		const struct stack *stack = &sample->stacks.at[first];
		const struct node *node = tree_find(&report->rollup->model->tree, stack->cgroup);
		uint64_t count = 0;

		/* The tasks that had one stack share its line. */
		while (end < sample->stacks.len && sample->stacks.at[end].cgroup == stack->cgroup &&
		       !strcmp(sample->stacks.at[end].frames, stack->frames))
			count += sample->stacks.at[end++].count;
		if (!table_covers(query, node))
			continue;
		autofree char *path = node_path(node);
		autofree char *frames = xstrdup(stack->frames);
		char *rest = frames;

		write_frame(stream, path);
		for (char *frame; (frame = strsep(&rest, "\n"));) {
			fputc(';', stream);
			write_frame(stream, strsep(&frame, "\t"));
		}
		fprintf(stream, " %" PRIu64 "\n", count);
	}
}
