#include "ui/ticket.h"

#include <sys/param.h>

#include "base/text.h"
#include "report/format/format.h"
#include "report/text/table.h"
#include "ui/draw/draw.h"
#include "ui/draw/graph.h"

enum {
	WIDTH = 80,
	INDENT = 2,
	GRAPH_LINES = 4,
	MOST_JUDGED = 60, /* moments in the history, since each takes a rollup */
	MOST_EPISODES = 20
};

/* Takes the text. */
static void write_item(FILE *stream, char *text)
{
	autofree char *printable = text_printable(text);

	fprintf(stream, "%*s", INDENT, "");
	text_print_wrapped(stream, INDENT, WIDTH, printable);
	free(text);
}

static void write_heading(FILE *stream, const char *lead, const char *name)
{
	autofree char *printable = text_printable(name);

	fprintf(stream, "\n== %s%s\n\n", lead, printable);
}

static void write_verdict(FILE *stream, const struct state *state, const struct row *row)
{
	const struct query query = {
		.by = BY_TIME, .root = row->node, .self = row->self, .span_ns = state->query.span_ns
	};
	struct table table = { 0 };
	column_list columns = { 0 };
	char span[TIME_SIZE];

	table_build(&table, state->rollup, &query);
	text_table_columns(&state->model, &query, &table, &(column_list){ 0 }, false, &columns);
	format_duration(span, table.span_ns);
	write_item(stream, xasprintf("%s: %s.", verdict_titles[table.verdict], table.banner));
	write_item(stream, xasprintf("Advice: %s.", table.summary));
	if (table.footnote)
		write_item(stream, xasprintf("Longest stalls: %s.", table.footnote));
	if (table.rows.len && state->query.by == BY_TIME) {
		write_item(stream, xasprintf("The table above covers the last %s.", span));
	} else if (table.rows.len) {
		fprintf(stream, "\nOver the last %s:\n", span);
		text_table(stream, &table, &query, &columns, state->glyphs);
	}
	vec_free(&columns);
	table_clear(&table);
}

/* Allocated: the verdict at that interval, with any culprit or limit. */
static char *describe_moment(const struct state *state, const struct row *row, size_t index)
{
	struct rollup *rollup = rollup_new(&state->model, index);
	const bool judged = rollup_details(rollup, row->node, DETAIL_BUDGET);
	const struct cause cause =
		judged ? cause_find(rollup, row->node, row->self, false) : (struct cause){ 0 };
	const bool named =
		cause.limit.kind || (cause.verdict == VERDICT_CPU_NEIGHBOUR && cause.culprit.node);
	char *text = xasprintf("%s%s%s", judged ? verdict_titles[cause.verdict] : "Not measured",
			       named ? ": " : "", named ? cause_label(&cause) : "");

	rollup_free(rollup);
	return text;
}

static void write_verdicts(FILE *stream, const struct state *state, const struct row *row)
{
	const size_t last = state->rollup->index, step = last / MOST_JUDGED + 1;
	autofree char *before = NULL;
	char time[TIME_SIZE];

	for (size_t index = last % step; index <= last; index += step) {
		const struct interval *interval = &state->model.intervals.at[index];

		if (row->node->born > interval->stamp ||
		    (!before && !(interval->sample.details & DETAIL_BUDGET)))
			continue;
		char *now = describe_moment(state, row, index);

		format_clock(time, interval->sample.time_ns, false);
		if (!before || strcmp(before, now) != 0)
			write_item(stream, xasprintf("%s  %s", time, now));
		free(before);
		before = now;
	}
}

static bool precedes_view(const struct state *state, const struct episode *episode)
{
	return episode->start_ns < state->rollup->sample->time_ns &&
	       episode_within(episode, state->query.root) &&
	       tree_find(&state->model.tree, episode->cgroup);
}

static void write_episodes(FILE *stream, const struct state *state)
{
	VEC(const struct episode *) listed = { 0 };
	char start[TIME_SIZE], end[TIME_SIZE];

	vec_each(episode, &state->trouble.episodes)
		if (precedes_view(state, episode))
			vec_push(&listed, episode);
	const size_t omitted = listed.len - MIN(listed.len, MOST_EPISODES);

	if (listed.len)
		write_heading(stream, "When cgroups in this view lost time", "");
	if (omitted)
		write_item(stream, xasprintf("(%zu more are left out)", omitted));
	for (size_t i = omitted; i < listed.len; i++) {
		const struct episode *episode = listed.at[i];
		autofree char *name =
			node_display_name(tree_find(&state->model.tree, episode->cgroup), true);

		format_clock(start, episode->start_ns, false);
		format_clock(end, episode->end_ns, false);
		write_item(stream, xasprintf("%s to %s  %s", start, end, name));
	}
	vec_free(&listed);
}

static void write_graphs(FILE *stream, const struct state *state)
{
	const struct row row = state_subject_row(state);
	column_list columns = graph_columns(&state->model, HISTORY_METRICS + 1);
	autofree char *name = state_name_subject(&row);

	write_heading(stream, "Graphs of ", name);
	vec_each(column, &columns) {
		const struct graph_series series = graph_series_of(&row, *column, state->glyphs);

		if (column != columns.at)
			fputc('\n', stream);
		graph_write(stream, WIDTH, GRAPH_LINES, &series, *column);
	}
	vec_free(&columns);
}

static char *list_unmeasured_parts(const struct sample *sample)
{
	char *parts = NULL;

	for (int part = 0; part < PART_COUNT; part++)
		if (sample->unmeasured_parts & PART_BIT(part))
			format_append(&parts, ", ", "%s", budget_part_names[part]);
	return parts;
}

static void write_lacks(FILE *stream, const struct state *state)
{
	const struct sample *sample = state->rollup->sample;
	autofree char *parts = list_unmeasured_parts(sample);
	autofree char *blank = notes_explain_blanks(state);
	VEC(char *) lacks = { 0 };
	char time[TIME_SIZE];

	vec_each(warning, &sample->warnings)
		if (strcmp(warning->code, "high_cost") != 0)
			vec_push(&lacks, xasprintf("%s. %s", warning->message,
						   warning_remedy(warning) ?: ""));
	if (!(sample->details & DETAIL_BUDGET))
		vec_push(&lacks, xstrdup("where the time went, so there is no LOST%."));
	if (parts)
		vec_push(&lacks,
			 xasprintf("time that this kernel does not tell apart: %s.", parts));
	if (blank)
		vec_push(&lacks, xasprintf("%s.", blank));
	for (size_t i = 0; i <= state->rollup->index; i++) {
		format_clock(time, state->model.intervals.at[i].sample.time_ns, false);
		if (state->model.intervals.at[i].sample.gap)
			vec_push(&lacks, xasprintf("some time before %s.", time));
	}
	write_heading(stream, "What could not be measured", "");
	if (!lacks.len)
		write_item(stream, xstrdup("Nothing was missing."));
	vec_each(lack, &lacks) {
		write_item(stream, xasprintf("- %s", *lack));
		free(*lack);
	}
	vec_free(&lacks);
}

void ticket_write(FILE *stream, const struct state *state)
{
	const struct row row = state_selection_row(state);
	const time_t seconds = (time_t)(state->rollup->sample->time_ns / NS_PER_S);
	autofree char *name = state_name_subject(&row);
	struct tm local;

	fprintf(stream, "\nTimes of day on this page are %s.\n",
		localtime_r(&seconds, &local)->tm_zone);
	if (rollup_details(state->rollup, row.node, DETAIL_BUDGET)) {
		write_heading(stream, "Verdict on ", name);
		write_verdict(stream, state, &row);
		write_heading(stream, "How the verdict changed", "");
		write_verdicts(stream, state, &row);
	}
	write_episodes(stream, state);
	write_graphs(stream, state);
	write_lacks(stream, state);
}
