/* The cgroups that were in a cgroup's way, worst first. */
#include <math.h>

#include "base/timespec.h"
#include "model/analysis/diagnosis.h"
#include "model/views/view.h"

enum {
	OWN_WAIT_NS,
	OWN_PREEMPTIONS,
	OWN_SHARE_PCT,
	OWN_SCORE
};

/* How long it waited for a CPU, and behind whom, in shares that add up. */
static char *describe_waits(const struct diagnosis *diagnosis)
{
	const double one_pct = (double)diagnosis->wait_ns / 100;
	uint64_t others_ns = 0;
	char waited[TIME_SIZE];

	if (!diagnosis->wait_ns)
		return xstrdup("no wait for a CPU");
	vec_each(neighbour, &diagnosis->neighbours)
		others_ns += neighbour->wait_ns;
	format_duration(waited, diagnosis->wait_ns);
	return xasprintf(
		"waited %s: %.0f%% behind these, %.0f%% behind its own tasks, %.0f%% unknown",
		waited, (double)others_ns / one_pct, (double)diagnosis->own_wait_ns / one_pct,
		(double)(diagnosis->wait_ns - others_ns - diagnosis->own_wait_ns) / one_pct);
}

/* What held the CPU is a cgroup's own tasks. For the root above all, only their names say much. */
static char *name_neighbour(const struct rollup *rollup, const struct node *node)
{
	if (!node->first_child)
		return node_display_name(node, true);
	const struct window window = window_last(rollup, node, true, 0);
	autofree char *name = node_display_name(node, true);
	autofree char *processes =
		culprit_processes(&window, &(struct culprit){ .node = node, .self = true });

	return xasprintf("%s%s%s", name, processes ? ": " : "", processes ?: "");
}

static void list_neighbours(struct table *table, const struct rollup *rollup,
			    const struct query *query)
{
	struct diagnosis diagnosis;

	diagnosis_make(rollup, query->root, query->self, &diagnosis);
	vec_each(neighbour, &diagnosis.neighbours) {
		const struct node *node = neighbour->node;
		const double all_ns = diagnosis.wait_ns ? (double)diagnosis.wait_ns : NAN;
		struct row row = table_cgroup_row(rollup, node, true);

		row.kind = BY_NEIGHBOUR;
		row.label = vec_push(&table->strings, name_neighbour(rollup, node));
		row.own[OWN_WAIT_NS].count = neighbour->wait_ns;
		row.own[OWN_PREEMPTIONS].count = neighbour->preemptions;
		row.own[OWN_SCORE].real = neighbour->score;
		row.own[OWN_SHARE_PCT].real = 100 * (double)neighbour->wait_ns / all_ns;
		vec_push(&table->rows, row);
	}
	table->banner = table->summary = vec_push(&table->strings, describe_waits(&diagnosis));
	diagnosis_clear(&diagnosis);
}

static struct query drill_neighbour(const struct query *query UNUSED, const struct row *row)
{
	if (row->node->first_child)
		return (struct query){ .by = BY_PROCESS, .root = row->node, .self = true };
	return (struct query){ .by = BY_CGROUP, .root = row->node };
}

static void write_neighbour(struct field_writer *out, const struct row *row)
{
	if (out->flat) {
		autofree char *path = node_path(row->node);

		out->count(out, "neighbour_id", row->id, true);
		out->text(out, "neighbour_path", path);
	} else {
		view_write_cgroup(out, row->node);
	}
	out->count(out, "wait_ns", row->own[OWN_WAIT_NS].count, true);
	out->count(out, "preemptions", row->own[OWN_PREEMPTIONS].count, true);
	out->real(out, "cache_score", row->own[OWN_SCORE].real);
}

static double share_value(const struct row *row)
{
	return row->own[OWN_SHARE_PCT].real;
}

static double preemptions_value(const struct row *row)
{
	return (double)row->own[OWN_PREEMPTIONS].count;
}

static double score_value(const struct row *row)
{
	return row->own[OWN_SCORE].real;
}

static const struct column columns[] = {
	{
		.key = "wait_share_pct",
		.title = "SHARE%",
		.help = "This neighbour's part of the time spent waiting",
		.unit = UNIT_TENTHS,
		.value = share_value,
	},
	{
		.key = "preemptions",
		.title = "PREEMPT",
		.help = "Times that this neighbour took the CPU away",
		.unit = UNIT_COUNT,
		.value = preemptions_value,
		.priority = 2,
		.among_fields = true,
	},
	{
		.key = "cache_score",
		.title = "CACHE",
		.help = "How closely its CPU use follows the slowdown; 0.35 is strong",
		.unit = UNIT_HUNDREDTHS,
		.value = score_value,
		.priority = 2,
		.of_metric = true,
		.metric = METRIC_IPC,
		.among_fields = true,
	},
	{ 0 },
};

const struct view neighbours_view = {
	.name = "neighbour",
	.plural = "neighbours",
	.spelling = "neighbor",
	.title = "NEIGHBOUR",
	.breadcrumb = "neighbours",
	.empty = "No other cgroup was in its way in this interval.",
	.key = 'n',
	.help = "Neighbours: why the selection waits, and for whom",
	.hint = "neighbours",
	.rank = 5,
	.detail = DETAIL_WAITS,
	.rows = ROWS_RELATED,
	.per_cgroup = true,
	.verdict = true,
	.summary_label = "Waits:",
	.list = list_neighbours,
	.drill = drill_neighbour,
	.write_fields = write_neighbour,
	.columns = columns,
};
