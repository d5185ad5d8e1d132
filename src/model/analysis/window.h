/*
 * The run of intervals over which a cgroup is judged. One interval is too short: a job that is
 * nearly idle would get another verdict in each. Every interval in a window has a budget.
 */
#pragma once

#include "model/rollup.h"

struct window {
	const struct rollup *rollup;
	const struct node *node;
	bool self;
	size_t first, last; /* the indices of its intervals */
	uint64_t span_ns;
	struct spent spent;
};

typedef VEC(struct stall) stall_list;

/* The growth of a stat over the time in which it was read. */
struct flow {
	double value, span_ns;
};

/* Declares `interval` as each of the window's in turn, oldest first. */
#define window_each(each, window)                                             \
	for (const struct interval *each =                                    \
		     &(window)->rollup->model->intervals.at[(window)->first]; \
	     each <= &(window)->rollup->model->intervals.at[(window)->last]; each++)

/*
 * Declares `item` as each entry of a sample's list that may be of the window's cgroups. For a leaf
 * those are only its own, so that judging every cgroup does not take the square of their number.
 */
#define window_each_entry(item, window, list)                                                    \
	for (__typeof__(*(list)->at) *item =                                                     \
		     (list)->len ? (list)->at + (window_is_single(window)                        \
							 ? sample_seek(list, (window)->node->id) \
							 : 0)                                    \
				 : NULL;                                                         \
	     item && item < (list)->at + (list)->len &&                                          \
	     (!window_is_single(window) || item->cgroup == (window)->node->id);                  \
	     item++)

static inline bool window_is_single(const struct window *window)
{
	return window->self || !window->node->first_child;
}

/* The last `span_ns`, as far as history has them; with 0, the rollup's interval alone. */
struct window window_last(const struct rollup *rollup, const struct node *node, bool self,
			  uint64_t span_ns);
/* The same, but it also reaches back past the start of a summary. */
struct window window_recent(const struct rollup *rollup, const struct node *node, bool self,
			    uint64_t span_ns);
/* The last ten seconds, or fewer if a clear loss began within them. */
struct window window_choose(const struct rollup *rollup, const struct node *node, bool self);
/* The intervals that a summary is the sum of, in its place. Any other window as it is. */
struct window window_unsummed(const struct window *window);
/* The largest loss that matters, or PART_COUNT. One that did goes on to until it has halved. */
enum budget_part window_worst(const struct window *window);
/* A window's length as it is told: the intervals' jitter is no news. */
uint64_t window_round_ns(uint64_t span_ns);
/* Whether the threads of the cgroup with this id are among those judged. */
bool window_covers(const struct window *window, uint64_t cgroup);
/* Of any cgroup's subtree, without the threads that only slept. */
struct budget window_budget(const struct window *window, const struct node *node);
/* Longest first, each once. The caller frees the list. */
stall_list window_stalls(const struct window *window);
struct flow window_flow(const struct window *window, const struct node *node,
			enum cgroup_stat_id stat);
/* The latest reading: NaN if there is none, and infinite for a limit that is not set. */
double window_level(const struct window *window, const struct node *node, enum cgroup_stat_id stat);

/* Whether something was so in the interval with that index. */
typedef bool interval_test(const struct window *window, size_t index, const void *context);

/*
 * The index of the interval with which the latest run of such intervals began, looking back beyond
 * the window. 0 if history does not show a quiet time before it.
 */
size_t window_onset(const struct window *window, interval_test *test, const void *context);
/* Whether it is short enough to say when something in it happened. An hour's total is not. */
bool sample_dates_events(const struct sample *sample);
/* When that interval began, since the epoch; 0 for the index 0, or if it is too long to tell. */
uint64_t window_onset_ns(const struct window *window, size_t onset);
