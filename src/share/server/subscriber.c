#include "share/server/subscriber.h"

#include "base/text.h"
#include "sample/filter/filter.h"
#include "sample/source/demand.h"

#define SLICE_NS (5 * NS_PER_MS)

enum {
	/* Adding to a sum takes time in proportion to its size, so stat values go in batches. */
	BATCH_STAT_VALUES = 8192
};

void subscriber_clear(struct subscriber *subscriber)
{
	acl_free(subscriber->acl);
	sample_clear(&subscriber->pending);
	sample_clear(&subscriber->stat_values);
	sample_clear(&subscriber->later);
	demand_clear(&subscriber->wanted);
	demand_clear(&subscriber->running.demand);
	demand_clear(&subscriber->next.demand);
}

static const struct node *find_root(const struct tree *tree, uint64_t id)
{
	return id ? tree_find(tree, id) : tree->root;
}

static void cut_to_root(struct sample *sample, const struct tree *tree, uint64_t id)
{
	const struct node *root = find_root(tree, id);
	const struct node *measured = find_root(tree, sample->detail_root);

	if (!(sample->details & DETAILS_ROOTED) || sample->detail_root == id)
		return;
	if (!root || !measured || !node_within(root, measured)) {
		sample_keep_details(sample, DETAILS_UNROOTED);
		return;
	}
	sample_keep_subtree(sample, tree, root);
	sample->detail_root = id;
}

/*
 * A stack names kernel functions, and taking it makes the collector read the task's files. A
 * command line may hold secrets.
 */
static uint32_t granted_details(const struct subscriber *subscriber,
				const struct interval_demand *interval)
{
	const uint32_t refused = subscriber->rank == RANK_USER ? DETAIL_STACKS | DETAIL_COMMANDS
				 : interval->outvoted	       ? DETAIL_STACKS
							       : 0;

	return interval->demand.details & ~refused;
}

void subscriber_restrict(struct subscriber *subscriber, struct sample *sample)
{
	if (subscriber->acl && sample->env)
		acl_filter(subscriber->acl, sample);
}

void subscriber_take(struct subscriber *subscriber, const struct sample *sample,
		     const struct tree *tree)
{
	struct sample *sum =
		subscriber->sweep == SWEEP_ANSWERING ? &subscriber->later : &subscriber->pending;
	struct sample own = { 0 };

	sample_add(&own, sample);
	sample_keep_details(&own, granted_details(subscriber, &subscriber->running));
	cut_to_root(&own, tree, subscriber->running.demand.detail_root);
	subscriber_restrict(subscriber, &own);
	if (subscriber->running.demand.details & DETAIL_STACKS &
	    ~granted_details(subscriber, &subscriber->running)) {
		if (subscriber->rank == RANK_USER)
			sample_warn(&own, "stacks_refused",
				    "call stacks are not shared with users; run as root");
		else
			sample_warn(
				&own, "stacks_busy",
				"another viewer is sampling a different event; wait, or use --no-share");
	}
	if (sum->env) {
		sample_add(sum, &own);
		sample_clear(&own);
	} else {
		*sum = own;
	}
	demand_copy_details(&subscriber->running.demand, &subscriber->next.demand);
	subscriber->running.outvoted = subscriber->next.outvoted;
}

void subscriber_want_files(struct subscriber *subscriber)
{
	if (!subscriber->files || subscriber->sweep == SWEEP_ANSWERING)
		return;
	subscriber->files->demand(subscriber->files, &subscriber->wanted);
	subscriber->sweep = SWEEP_STARTING;
}

void subscriber_start_sweep(struct subscriber *subscriber, const struct sample *sample)
{
	subscriber_want_files(subscriber);
	subscriber->sweep = SWEEP_ANSWERING;
	subscriber->stat_values =
		(struct sample){ .env = env_ref(sample->env), .time_ns = sample->time_ns };
}

void subscriber_end_sweep(struct subscriber *subscriber)
{
	subscriber->sweep = SWEEP_NONE;
	sample_add(&subscriber->pending, &subscriber->later);
	sample_clear(&subscriber->later);
	sample_clear(&subscriber->stat_values);
}

void subscriber_sweep(struct subscriber *subscriber)
{
	const uint64_t until_ns = clock_ns(CLOCK_MONOTONIC) + SLICE_NS;

	if (subscriber->sweep == SWEEP_STARTING) {
		if (subscriber->files->start_flows(subscriber->files, until_ns))
			subscriber->sweep = SWEEP_NONE;
		return;
	}
	const bool complete =
		subscriber->files->read(subscriber->files, &subscriber->stat_values, until_ns);

	if (!complete && subscriber->stat_values.stat_values.len < BATCH_STAT_VALUES)
		return;
	struct sample batch = subscriber->stat_values;

	subscriber->stat_values =
		(struct sample){ .env = env_ref(batch.env), .time_ns = batch.time_ns };
	subscriber_restrict(subscriber, &batch);
	sample_add(&subscriber->pending, &batch);
	sample_clear(&batch);
	subscriber->notify(subscriber, complete);
	if (complete) {
		subscriber_end_sweep(subscriber);
		subscriber_want_files(subscriber);
	}
}

static bool wants_stacks(const struct subscriber *subscriber)
{
	return subscriber->rank != RANK_USER && (subscriber->next.demand.details & DETAIL_STACKS);
}

static uint64_t common_root(const struct tree *tree, uint64_t one, uint64_t other)
{
	const struct node *a = find_root(tree, one), *b = find_root(tree, other);

	if (!a || !b || one == other)
		return a ? one : other;
	while (a != b) {
		if (a->depth > b->depth)
			a = a->parent;
		else
			b = b->parent;
	}
	return a->id;
}

void subscribers_unite(const subscriber_list *subscribers, const struct tree *tree,
		       struct demand *united)
{
	/* The demand whose stack event is sampled, or NULL. */
	const struct demand *winner = NULL;

	vec_each(subscriber, subscribers) {
		const struct demand *demand = &(*subscriber)->next.demand;

		if (wants_stacks(*subscriber) &&
		    (!winner || ((united->details & DETAIL_STACKS) &&
				 text_equal(demand->stack_event, united->stack_event))))
			winner = demand;
	}
	vec_each(subscriber, subscribers)
		(*subscriber)->next.outvoted =
			winner && wants_stacks(*subscriber) &&
			!text_equal((*subscriber)->next.demand.stack_event, winner->stack_event);
	struct demand all = { .stack_event = winner ? winner->stack_event : NULL };

	vec_each(entry, subscribers) {
		const struct subscriber *subscriber = *entry;
		const uint32_t details = granted_details(subscriber, &subscriber->next);
		const uint64_t root = subscriber->next.demand.detail_root;

		if ((details & DETAILS_ROOTED) && (all.details & DETAILS_ROOTED))
			all.detail_root = common_root(tree, all.detail_root, root);
		else if (details & DETAILS_ROOTED)
			all.detail_root = root;
		all.details |= details;
	}
	/* A new root restarts the profiler, so others' comings and goings only ever widen it. */
	if ((all.details & united->details & DETAIL_STACKS) && subscribers->len > 1)
		all.detail_root = common_root(tree, all.detail_root, united->detail_root);
	demand_copy_details(united, &all);
}
