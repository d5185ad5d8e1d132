/*
 * Where a cgroup's time went: the parts of its budget, those who held its CPU, and the cgroups in
 * it that have something wrong.
 */
#include "model/views/time.h"

#include <math.h>
#include <sys/param.h>

#include "base/timespec.h"
#include "model/analysis/ranking.h"
#include "model/views/view.h"

enum {
	OWN_ENTRY = TREND_PARTS + 1,
	OWN_TIME_PCT,
	OWN_SHARE_PCT,
};

enum entry {
	ENTRY_PART,
	ENTRY_HOLDER,
	ENTRY_VICTIM
};

enum {
	MOST_HOLDERS = 3,
	MOST_VICTIMS = 10,
	MOST_STALLS = 3,
	ENTRY_SHIFT = 62
};

/* Of its running and stalled time. A smaller part is not worth a line on the screen. */
#define LEAST_PCT 0.05

static const char *const part_labels[PART_COUNT] = {
	[PART_USER] = "running",
	[PART_KERNEL] = "running in the kernel",
	[PART_INTERRUPT] = "interrupted",
	[PART_STEAL] = "stolen by the hypervisor",
	[PART_QUEUED_SELF] = "queued behind its own",
	[PART_QUEUED_OTHERS] = "queued behind others",
	[PART_THROTTLED] = "throttled",
	[PART_MEMORY] = "waiting for memory",
	[PART_IO] = "waiting for I/O",
	[PART_LOCK] = "waiting for kernel locks",
	[PART_SLEEP] = "asleep",
};

static struct row *add_entry(struct table *table, const struct window *window, enum entry entry,
			     const struct node *node, char *label)
{
	struct row *row = vec_add(&table->rows);

	*row = table_cgroup_row(window->rollup, node, window->self);
	row->kind = BY_TIME;
	row->id ^= (uint64_t)entry << ENTRY_SHIFT;
	row->label = vec_push(&table->strings, label);
	row->own[OWN_ENTRY].count = entry;
	return row;
}

static void set_time(struct row *row, const struct window *window, double ns, bool awake)
{
	row->own[OWN_TIME_PCT].real = 100 * ns / (double)window->span_ns;
	row->own[OWN_SHARE_PCT].real =
		awake ? 100 * ns / spent_ns(&window->spent, AWAKE_PARTS) : NAN;
}

static void add_holders(struct table *table, const struct window *window)
{
	holder_list holders = holders_list(window);

	for (size_t i = 0; i < MIN(holders.len, MOST_HOLDERS); i++) {
		const struct holder *holder = &holders.at[i];
		const struct culprit culprit = { .node = holder->node, .self = true };

		if (holder->wait_ns < window->spent.ns[PART_QUEUED_OTHERS] / 20)
			break;
		autofree char *name = node_display_name(holder->node, true);
		autofree char *processes = culprit_processes(window, &culprit);
		char *label = xasprintf("  %s%s%s", name, processes ? ": " : "", processes ?: "");

		set_time(add_entry(table, window, ENTRY_HOLDER, holder->node, label), window,
			 holder->wait_ns, true);
	}
	vec_free(&holders);
}

/* Says so if the verdict can be about a share of it. */
static char *label_sleep(const struct window *window, const struct budget *latest)
{
	const double one_pct = (double)latest->ns[PART_SLEEP] / 100;

	if (latest->frozen_ns)
		return xasprintf("asleep, %.3g%% of it frozen",
				 (double)latest->frozen_ns / one_pct);
	if (latest->uninterruptible_ns &&
	    spent_severity(&window->spent, PART_BLOCKED, window->span_ns) >= 1)
		return xasprintf("asleep, %.3g%% of it blocked",
				 (double)latest->uninterruptible_ns / one_pct);
	return xstrdup(part_labels[PART_SLEEP]);
}

static void add_part(struct table *table, const struct window *window, enum budget_part part,
		     double ns, char *label)
{
	struct row *row = add_entry(table, window, ENTRY_PART, window->node, label);

	row->id = part;
	row->own[TREND_PARTS].count = PART_BIT(part) & AWAKE_PARTS;
	set_time(row, window, ns, part != PART_SLEEP);
}

/* Largest first. Sleep comes last, as it is no loss, and is that of the latest interval. */
static void add_parts(struct table *table, const struct window *window)
{
	const struct rollup *rollup = window->rollup;
	const struct budget latest = rollup_budget(rollup, window->node, window->self);
	uint32_t left = AWAKE_PARTS;

	while (left) {
		enum budget_part part = __builtin_ctz(left);

		for (enum budget_part other = part; other < PART_SLEEP; other++)
			if ((left & PART_BIT(other)) &&
			    window->spent.ns[other] > window->spent.ns[part])
				part = other;
		if (!(spent_pct(&window->spent, PART_BIT(part), 0) >= LEAST_PCT))
			break;
		left &= ~PART_BIT(part);
		add_part(table, window, part, window->spent.ns[part], xstrdup(part_labels[part]));
		if (part == PART_QUEUED_OTHERS)
			add_holders(table, window);
	}
	if (latest.ns[PART_SLEEP])
		add_part(table, window, PART_SLEEP,
			 (double)latest.ns[PART_SLEEP] * (double)window->span_ns /
				 (double)rollup->sample->interval_ns,
			 label_sleep(window, &latest));
}

static void add_victims(struct table *table, const struct cause *cause)
{
	cause_list victims = ranking_victims(cause->window.rollup, cause->window.node, false);

	/* A pod's one container would only say the same again. */
	if (victims.len == 1 && victims.at[0].verdict == cause->verdict &&
	    (victims.at[0].window.node == cause->window.node ||
	     !cause->window.node->first_child->next_sibling))
		victims.len = 0;
	for (size_t i = 0; i < MIN(victims.len, MOST_VICTIMS); i++) {
		const struct window *theirs = &victims.at[i].window;
		const char *label = victims.at[i].verdict == VERDICT_CPU_NEIGHBOUR
					    ? cause_part_label(PART_QUEUED_OTHERS)
					    : cause_label(&victims.at[i]);
		struct row *row =
			add_entry(table, theirs, ENTRY_VICTIM, theirs->node,
				  xasprintf("in %s: %s", node_title(theirs->node), label));

		row->own[TREND_PARTS].count = LOST_PARTS;
		set_time(row, theirs, spent_ns(&theirs->spent, LOST_PARTS), true);
	}
	vec_free(&victims);
}

static char *describe_stalls(const struct window *window)
{
	stall_list stalls = window_stalls(window);
	char *text = NULL;

	for (size_t i = 0; i < MIN(stalls.len, MOST_STALLS); i++) {
		const struct stall *stall = &stalls.at[i];
		const struct node *holder =
			tree_find(&window->rollup->model->tree, stall->holders[0].cgroup);
		const bool behind = holder && stall->cause == PART_QUEUED_OTHERS &&
				    2 * stall->holders[0].ns >= stall->duration_ns;
		autofree char *before = text;
		autofree char *name = behind ? node_display_name(holder, true) : NULL;
		char start[TIME_SIZE], duration[TIME_SIZE];

		format_clock(start, stall->start_ns, false);
		format_duration(duration, stall->duration_ns);
		text = xasprintf("%s%s%s, %s %u, %s %s%s", before ?: "", before ? "; " : "", start,
				 stall->comm, stall->tid, duration,
				 behind ? "behind " : part_labels[stall->cause], name ?: "");
	}
	vec_free(&stalls);
	return text;
}

/* A report is of its own interval. The screen shows the time that the verdict was drawn from. */
static void list_time(struct table *table, const struct rollup *rollup, const struct query *query)
{
	const struct cause cause = cause_find(rollup, query->root, query->self, true);
	const struct window shown =
		query->span_ns ? cause.window : window_last(rollup, query->root, query->self, 0);
	const struct window recent =
		window_recent(rollup, query->root, query->self,
			      query->span_ns || cause.stall_count ? STALL_MEMORY_NS : 0);

	add_parts(table, &shown);
	if (!query->self && query->root->first_child)
		add_victims(table, &cause);
	table->span_ns = window_round_ns(shown.span_ns);
	table->summary = vec_push(&table->strings, cause_advice(&cause));
	table->verdict = (int)cause.verdict;
	table->banner = vec_push(&table->strings, cause_evidence(&cause));
	table->footnote = vec_push(&table->strings, describe_stalls(&recent));
}

static struct query drill_time(const struct query *query, const struct row *row)
{
	if (row->own[OWN_ENTRY].count == ENTRY_VICTIM)
		return (struct query){ .by = BY_TIME, .root = row->node, .self = row->self };
	return (struct query){ .by = BY_PROCESS,
			       .root = row->node,
			       .self = query->self || row->own[OWN_ENTRY].count == ENTRY_HOLDER };
}

enum budget_part time_row_part(const struct row *row)
{
	return row && row->kind == BY_TIME && row->own[OWN_ENTRY].count == ENTRY_PART ? row->id
										      : PART_COUNT;
}

static double share_value(const struct row *row)
{
	return row->own[OWN_SHARE_PCT].real;
}

static double time_value(const struct row *row)
{
	return row->own[OWN_TIME_PCT].real;
}

static void write_time(struct field_writer *out, const struct row *row)
{
	static const char *const entries[] = { "part", "holder", "victim" };
	const enum entry entry = row->own[OWN_ENTRY].count;
	autofree char *path = node_path(row->node);

	out->text(out, "entry", entries[entry]);
	out->text(out, "subject",
		  entry == ENTRY_PART && row->id < PART_COUNT ? budget_part_names[row->id] : path);
	out->real(out, "awake_pct", share_value(row));
	out->real(out, "time_pct", time_value(row));
}

static const struct column columns[] = {
	{
		.key = "awake_bar",
		.title = "SHARE",
		.help = "awake_pct as a bar",
		.unit = UNIT_TREND,
		.value = share_value,
		.width = 12,
		.priority = 3,
	},
	{
		.key = "awake_pct",
		.title = "AWAKE%",
		.help = "This part's share of the running and stalled time",
		.unit = UNIT_TENTHS,
		.value = share_value,
	},
	{
		.key = "time_pct",
		.title = "TIME%",
		.help = "This part, as a percentage of one thread",
		.unit = UNIT_TENTHS,
		.value = time_value,
		.priority = 1,
	},
	{
		.key = "awake_trend",
		.title = "RECENT",
		.help = "Recent awake_pct",
		.unit = UNIT_TREND,
		.width = 9,
		.priority = 2,
	},
	{ 0 },
};

const struct view time_view = {
	.name = "time",
	.plural = "times",
	.spelling = "why",
	.title = "TIME SPENT",
	.breadcrumb = "why",
	.empty = "It had no threads in this interval.",
	.key = 'w',
	.help = "Why: where the selection's time went, and what is to blame",
	.hint = "why",
	.rank = 2,
	.detail = DETAIL_BUDGET,
	.rows = ROWS_PLAIN,
	.per_cgroup = true,
	.verdict = true,
	.explains = true,
	.summary_label = "Advice:",
	.footnote_label = "Stalls:",
	.list = list_time,
	.drill = drill_time,
	.write_fields = write_time,
	.columns = columns,
};
