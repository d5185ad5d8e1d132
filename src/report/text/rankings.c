#include "report/text/rankings.h"

#include <sys/param.h>

#include "base/text.h"
#include "model/analysis/ranking.h"
#include "report/format/format.h"

enum {
	USUAL_LENGTH = 10,
	INDENT = 9,
	WIDTH = 80
};

static char *name_cgroup(const struct node *node, bool self)
{
	autofree char *name = node_display_name(node, self);

	return text_printable(name);
}

static void write_paragraph(FILE *stream, const char *lead, const char *text)
{
	autofree char *line = xasprintf("%s: %s", lead, text);
	autofree char *printable = text_printable(line);

	fprintf(stream, "%*s", INDENT, "");
	text_print_wrapped(stream, INDENT, WIDTH, printable);
}

static void write_victim(FILE *stream, const struct cause *cause)
{
	const struct window *window = &cause->window;
	autofree char *name = name_cgroup(window->node, window->self);
	autofree char *evidence = cause_evidence(cause);
	autofree char *advice = cause_advice(cause);
	char lost[FIGURE_SIZE];

	cell_figure(lost, spent_pct(&window->spent, LOST_PARTS, window->span_ns), UNIT_TENTHS,
		    false);
	fprintf(stream, "%7s  %s\n", lost, name);
	write_paragraph(stream, verdict_names[cause->verdict], evidence);
	write_paragraph(stream, "Advice", advice);
}

static void write_cost(FILE *stream, const struct rollup *rollup, const struct cost *cost)
{
	const struct window window = window_last(rollup, cost->culprit.node, true, 0);
	const double one_pct = (double)rollup->sample->interval_ns / 100;
	autofree char *name = name_cgroup(cost->culprit.node, cost->culprit.self);
	autofree char *processes = culprit_processes(&window, &cost->culprit);
	autofree char *printable = text_printable(processes ?: "");

	fprintf(stream, "%7.1f  %7.1f  %7.1f  %s%s%s\n", cost->wait_ns / one_pct,
		cost->io_ns / one_pct, cost->memory_ns / one_pct, name, processes ? ": " : "",
		printable);
}

static void write_rest(FILE *stream, size_t count, size_t most)
{
	if (count > most)
		fprintf(stream, "%zu more; --top N lists them.\n", count - most);
}

void text_rankings(FILE *stream, const struct rollup *rollup, const struct query *query)
{
	const size_t most = query->top ?: USUAL_LENGTH;
	cause_list victims = ranking_victims(rollup, query->root, true);
	cost_list costs = ranking_costs(rollup, query->root, &victims);

	if (victims.len)
		fputs("  LOST%  LOSING MOST\n", stream);
	else
		fputs("No cgroup lost time that matters. If one is slow, `cgperf why CGROUP` shows where\n"
		      "its time went.\n",
		      stream);
	for (size_t i = 0; i < MIN(victims.len, most); i++)
		write_victim(stream, &victims.at[i]);
	write_rest(stream, victims.len, most);
	if (costs.len)
		fputs("\n   CPU%     I/O%  MEMORY%  COSTING OTHERS MOST\n", stream);
	for (size_t i = 0; i < MIN(costs.len, most); i++)
		write_cost(stream, rollup, &costs.at[i]);
	write_rest(stream, costs.len, most);
	if (costs.len)
		fputs("\nThese are others' waits for it, in percent of one thread. CPU% is measured. I/O%\n"
		      "and MEMORY% are apportioned by its share of the device or of the limit.\n",
		      stream);
	vec_free(&victims);
	vec_free(&costs);
}
