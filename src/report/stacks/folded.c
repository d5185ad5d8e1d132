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

	vec_each(stack, &report->rollup->sample->stacks) {
		const struct node *node = tree_find(&report->rollup->model->tree, stack->cgroup);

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
		fprintf(stream, " %" PRIu64 "\n", stack->count);
	}
}
