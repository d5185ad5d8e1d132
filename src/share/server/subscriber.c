#include "share/server/subscriber.h"

#include "base/clock.h"
#include "sample/demand.h"

#define SLICE_NS (5 * NS_PER_MS)

enum {
	/* Adding to a sum takes time in proportion to its size, so readings go in batches. */
	BATCH_READINGS = 8192
};

void seat_clear(struct seat *seat)
{
	scope_free(seat->scope);
	sample_clear(&seat->pending);
	sample_clear(&seat->readings);
	sample_clear(&seat->later);
	demand_clear(&seat->wanted);
	demand_clear(&seat->running.demand);
	demand_clear(&seat->next.demand);
}

static const struct node *find_root(const struct tree *tree, uint64_t id)
{
	return id ? tree_find(tree, id) : tree->root;
}

static bool is_below(const struct tree *tree, uint64_t cgroup, const struct node *root)
{
	const struct node *node = tree_find(tree, cgroup);

	return node && node_within(node, root);
}

static void cut_accounts(account_list *accounts, const struct tree *tree, const struct node *root)
{
	size_t kept = 0;

	vec_each(account, accounts)
		if (is_below(tree, account->cgroup, root))
			accounts->at[kept++] = *account;
	accounts->len = kept;
}

static void cut_stacks(struct sample *sample, const struct tree *tree, const struct node *root)
{
	size_t kept = 0;

	vec_each(stack, &sample->stacks) {
		if (is_below(tree, stack->cgroup, root))
			sample->stacks.at[kept++] = *stack;
		else
			free(stack->frames);
	}
	sample->stacks.len = kept;
}

static void cut_to_root(struct sample *sample, const struct tree *tree, uint64_t id)
{
	const struct node *root = find_root(tree, id);
	const struct node *measured = find_root(tree, sample->detail_root);

	if (!(sample->details & DETAILS_ROOTED) || sample->detail_root == id)
		return;
	if (!root || !measured || !node_within(root, measured)) {
		sample_keep_details(sample, DETAIL_WAITS);
		return;
	}
	cut_accounts(&sample->tables[TABLE_CPUS], tree, root);
	cut_accounts(&sample->tables[TABLE_THREADS], tree, root);
	cut_stacks(sample, tree, root);
	sample->detail_root = id;
}

/* A stack names kernel functions, and taking it makes the collector read the task's files. */
static uint32_t granted(const struct seat *seat, const struct focus *focus)
{
	const uint32_t refused = seat->rank == RANK_USER || focus->outvoted ? DETAIL_STACKS : 0;

	return focus->demand.details & ~refused;
}

static void explain_refusal(const struct seat *seat, struct sample *sample)
{
	if (seat->running.demand.details == granted(seat, &seat->running))
		return;
	if (seat->rank == RANK_USER)
		sample_warn(sample, "stacks_refused",
			    "call stacks are not shared with users; run as root");
	else
		sample_warn(
			sample, "stacks_busy",
			"another viewer is sampling a different event; wait, or use --no-share");
}

void seat_restrict(struct seat *seat, struct sample *sample)
{
	struct sample allowed;

	if (!seat->scope || !sample->setup)
		return;
	scope_filter(seat->scope, sample, &allowed);
	sample_clear(sample);
	*sample = allowed;
}

void seat_take(struct seat *seat, const struct sample *sample, const struct tree *tree)
{
	struct sample *sum = seat->sweep == SWEEP_ANSWERING ? &seat->later : &seat->pending;
	struct sample share = { 0 };

	sample_add(&share, sample);
	sample_keep_details(&share, granted(seat, &seat->running));
	cut_to_root(&share, tree, seat->running.demand.detail_root);
	seat_restrict(seat, &share);
	explain_refusal(seat, &share);
	if (sum->setup) {
		sample_add(sum, &share);
		sample_clear(&share);
	} else {
		*sum = share;
	}
	demand_copy_details(&seat->running.demand, &seat->next.demand);
	seat->running.outvoted = seat->next.outvoted;
}

void seat_want_files(struct seat *seat)
{
	if (!seat->files || seat->sweep == SWEEP_ANSWERING)
		return;
	seat->files->demand(seat->files, &seat->wanted);
	seat->sweep = SWEEP_STARTING;
}

void seat_start_sweep(struct seat *seat, const struct sample *sample)
{
	seat_want_files(seat);
	seat->sweep = SWEEP_ANSWERING;
	seat->readings =
		(struct sample){ .setup = setup_ref(sample->setup), .time_ns = sample->time_ns };
}

void seat_end_sweep(struct seat *seat)
{
	seat->sweep = SWEEP_NONE;
	sample_add(&seat->pending, &seat->later);
	sample_clear(&seat->later);
	sample_clear(&seat->readings);
}

static void add_readings(struct seat *seat)
{
	struct sample batch = seat->readings;

	seat->readings =
		(struct sample){ .setup = setup_ref(batch.setup), .time_ns = batch.time_ns };
	seat_restrict(seat, &batch);
	sample_add(&seat->pending, &batch);
	sample_clear(&batch);
}

void seat_sweep(struct seat *seat)
{
	const uint64_t until_ns = clock_ns(CLOCK_MONOTONIC) + SLICE_NS;

	if (seat->sweep == SWEEP_STARTING) {
		if (seat->files->start_flows(seat->files, until_ns))
			seat->sweep = SWEEP_NONE;
		return;
	}
	const bool complete = seat->files->read(seat->files, &seat->readings, until_ns);

	if (!complete && seat->readings.readings.len < BATCH_READINGS)
		return;
	add_readings(seat);
	seat->notify(seat, complete);
	if (complete) {
		seat_end_sweep(seat);
		seat_want_files(seat);
	}
}

static bool competes(const struct seat *seat)
{
	return seat->rank != RANK_USER && (seat->next.demand.details & DETAIL_STACKS);
}

/* The demand whose stack event is sampled, or NULL. */
static const struct demand *elect(const seat_list *seats, const struct demand *incumbent)
{
	const struct demand *winner = NULL;

	vec_each(seat, seats) {
		const struct demand *demand = &(*seat)->next.demand;

		if (competes(*seat) && (!winner || ((incumbent->details & DETAIL_STACKS) &&
						    demand_same_event(demand, incumbent))))
			winner = demand;
	}
	vec_each(seat, seats)
		(*seat)->next.outvoted = winner && competes(*seat) &&
					 !demand_same_event(&(*seat)->next.demand, winner);
	return winner;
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

void seats_unite(const seat_list *seats, const struct tree *tree, struct demand *united)
{
	const struct demand *winner = elect(seats, united);
	struct demand all = { .stack_event = winner ? winner->stack_event : NULL };

	vec_each(entry, seats) {
		const struct seat *seat = *entry;
		const uint32_t details = granted(seat, &seat->next);
		const uint64_t root = seat->next.demand.detail_root;

		if ((details & DETAILS_ROOTED) && (all.details & DETAILS_ROOTED))
			all.detail_root = common_root(tree, all.detail_root, root);
		else if (details & DETAILS_ROOTED)
			all.detail_root = root;
		all.details |= details;
	}
	/* A new root restarts the profiler, so others' comings and goings only ever widen it. */
	if ((all.details & united->details & DETAIL_STACKS) && seats->len > 1)
		all.detail_root = common_root(tree, all.detail_root, united->detail_root);
	demand_copy_details(united, &all);
}
