#include "model/analysis/window.h"

#include <math.h>

#include "base/clock.h"

#define WINDOW_NS (10 * NS_PER_S)
/* A loss of this severity, for this long, is not diluted with the time before it. */
#define CLEAR_SEVERITY 2.0
#define CLEAR_NS (1500 * NS_PER_MS)
#define FADED_SEVERITY 0.5
/* A pause this long ends a run. */
#define QUIET_NS (1900 * NS_PER_MS)

enum {
	LONGEST_FADE = 60 /* intervals */
};

static const struct sample *sample_at(const struct window *window, size_t index)
{
	return &window->rollup->model->intervals.at[index].sample;
}

/* Whether the interval before the one with this index leads up to it, and has a budget. */
static bool has_predecessor(const struct window *window, size_t index)
{
	const struct interval *intervals = window->rollup->model->intervals.at;

	return index && !intervals[index].sample.gap && !intervals[index].summary &&
	       (intervals[index - 1].sample.details & DETAIL_BUDGET);
}

static struct window open_window(const struct rollup *rollup, const struct node *node, bool self,
				 size_t last)
{
	return (struct window){ rollup,
				node,
				self,
				last,
				last,
				rollup->model->intervals.at[last].sample.interval_ns,
				rollup_spent(rollup, last, node, self) };
}

/* Unless `part` is PART_COUNT, it stops where that loss had not yet begun. */
static void extend_window(struct window *window, uint64_t span_ns, enum budget_part part)
{
	while (has_predecessor(window, window->first)) {
		const uint64_t more_ns = sample_at(window, window->first - 1)->interval_ns;

		if (window->span_ns + more_ns / 2 > span_ns)
			return;
		const struct spent more =
			rollup_spent(window->rollup, window->first - 1, window->node, window->self);

		if (part != PART_COUNT && spent_severity(&more, part, more_ns) < FADED_SEVERITY)
			return;
		spent_add(&window->spent, &more);
		window->span_ns += more_ns;
		window->first--;
	}
}

struct window window_last(const struct rollup *rollup, const struct node *node, bool self,
			  uint64_t span_ns)
{
	struct window window = open_window(rollup, node, self, rollup->index);

	extend_window(&window, span_ns, PART_COUNT);
	return window;
}

struct window window_recent(const struct rollup *rollup, const struct node *node, bool self,
			    uint64_t span_ns)
{
	const struct window window = window_last(rollup, node, self, span_ns);

	if (window.span_ns >= span_ns)
		return window;
	/* Nothing leads up to a summary, but something may to the intervals that it sums. */
	struct window longer = window_unsummed(&window);

	extend_window(&longer, span_ns, PART_COUNT);
	return longer.span_ns > window.span_ns ? longer : window;
}

struct window window_choose(const struct rollup *rollup, const struct node *node, bool self)
{
	struct window window = open_window(rollup, node, self, rollup->index);
	const enum budget_part clear = spent_worst(&window.spent, window.span_ns, CLEAR_SEVERITY);

	extend_window(&window, WINDOW_NS, clear);
	if (window.span_ns < CLEAR_NS ||
	    spent_worst(&window.spent, window.span_ns, CLEAR_SEVERITY) == PART_COUNT)
		extend_window(&window, WINDOW_NS, PART_COUNT);
	return window;
}

struct window window_unsummed(const struct window *window)
{
	if (!window->last || !window->rollup->model->intervals.at[window->last].summary)
		return *window;
	struct window parts =
		open_window(window->rollup, window->node, window->self, window->last - 1);

	extend_window(&parts, window->span_ns, PART_COUNT);
	return parts;
}

static bool loss_matters(const struct window *window, enum budget_part part)
{
	double severity = spent_severity(&window->spent, part, window->span_ns);
	size_t last = window->rollup->index;

	while (severity >= FADED_SEVERITY && severity < 1 && has_predecessor(window, last) &&
	       window->rollup->index - last < LONGEST_FADE) {
		struct window earlier =
			open_window(window->rollup, window->node, window->self, --last);

		extend_window(&earlier, WINDOW_NS, PART_COUNT);
		severity = spent_severity(&earlier.spent, part, earlier.span_ns);
	}
	return severity >= 1;
}

enum budget_part window_worst(const struct window *window)
{
	uint32_t parts = 0;

	for (enum budget_part part = PART_INTERRUPT; part < PART_COUNT; part++)
		if (loss_matters(window, part))
			parts |= PART_BIT(part);
	return spent_largest(&window->spent, parts);
}

uint64_t window_round_ns(uint64_t span_ns)
{
	const uint64_t step_ns = span_ns >= 2 * NS_PER_S ? NS_PER_S : 10 * NS_PER_MS;

	return (span_ns + step_ns / 2) / step_ns * step_ns;
}

static bool is_within(const struct window *window, uint64_t cgroup, const struct node *top)
{
	if (cgroup == top->id || !top->first_child)
		return cgroup == top->id;
	const struct node *node = tree_find(&window->rollup->model->tree, cgroup);

	return node && node_within(node, top);
}

bool window_covers(const struct window *window, uint64_t cgroup)
{
	return window->self ? cgroup == window->node->id : is_within(window, cgroup, window->node);
}

struct budget window_budget(const struct window *window, const struct node *node)
{
	struct budget sum = { 0 };

	window_each(interval, window)
		vec_each(account, &interval->sample.budgets)
			if (is_within(window, account->cgroup, node))
				budget_add(&sum, &account->budget);
	return sum;
}

static int compare_identities(const void *left, const void *right)
{
	const struct stall *a = left, *b = right;

	return COMPARE(a->start_ns, b->start_ns) ?:
	       COMPARE(a->tid, b->tid)		 ?:
						   COMPARE(b->duration_ns, a->duration_ns);
}

static int compare_durations(const void *left, const void *right)
{
	const struct stall *a = left, *b = right;

	return COMPARE(b->duration_ns, a->duration_ns) ?: compare_identities(a, b);
}

stall_list window_stalls(const struct window *window)
{
	stall_list stalls = { 0 };
	size_t kept = 0;

	window_each(interval, window)
		window_each_entry(stall, window, &interval->sample.stalls)
			if (window_covers(window, stall->cgroup))
				vec_push(&stalls, *stall);
	/* One that lasts is in each sample that it spans, and longest in the last. */
	vec_sort(&stalls, compare_identities);
	vec_each(stall, &stalls)
		if (!kept || stall->start_ns != stalls.at[kept - 1].start_ns ||
		    stall->tid != stalls.at[kept - 1].tid)
			stalls.at[kept++] = *stall;
	stalls.len = kept;
	vec_sort(&stalls, compare_durations);
	return stalls;
}

struct flow window_flow(const struct window *window, const struct node *node,
			enum cgroup_stat_id stat)
{
	struct flow flow = { 0 };

	window_each(interval, window) {
		const struct stat_value *read =
			sample_budget_stat(&interval->sample, node->id, stat);

		if (read) {
			flow.value += (double)read->value;
			flow.span_ns += (double)read->span_ns;
		}
	}
	return flow;
}

double window_level(const struct window *window, const struct node *node, enum cgroup_stat_id stat)
{
	for (size_t end = window->last + 1; end > window->first; end--) {
		const struct stat_value *read =
			sample_budget_stat(sample_at(window, end - 1), node->id, stat);

		if (read)
			return read->value == STAT_UNLIMITED ? INFINITY : (double)read->value;
	}
	return NAN;
}

size_t window_onset(const struct window *window, interval_test *test, const void *context)
{
	size_t index = window_unsummed(window).last, onset = 0;
	uint64_t quiet_ns = 0;

	for (;; index--) {
		if (test(window, index, context)) {
			onset = index;
			quiet_ns = 0;
		} else {
			quiet_ns += sample_at(window, index)->interval_ns;
		}
		if (onset ? quiet_ns >= QUIET_NS : quiet_ns > window->span_ns)
			return onset;
		if (!has_predecessor(window, index))
			return 0;
	}
}

bool sample_dates_events(const struct sample *sample)
{
	return window_round_ns(sample->interval_ns) <= WINDOW_NS;
}

uint64_t window_onset_ns(const struct window *window, size_t onset)
{
	const struct sample *sample = sample_at(window, onset);

	return onset && sample_dates_events(sample) ? sample_start_ns(sample) : 0;
}
