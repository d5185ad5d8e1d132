/* What bounds a collector: what a user may see, and how much backlog is kept. */
#include <setjmp.h>
#include <stdarg.h>

#include "../support/sharing.h"
#include "../support/synthetic.h"
#include "base/clock.h"
#include "sample/schema.h"
#include "sample/source/demand.h"
#include "share/server/backlog.h"
#include "share/server/subscriber.h"

#include <cmocka.h>

static bool in_shop(uint64_t id)
{
	return id >= HOST_SHOP && id <= HOST_DB;
}

/* The subscriber of a user in /shop, after an interval in which root demanded everything. */
static struct subscriber take_as_user(const struct demand *demand)
{
	uint64_t all[] = { HOST_ROOT, HOST_SHOP, HOST_WEB, HOST_DB, HOST_SECRET };
	const struct demand everything = { DETAILS_ALL, HOST_ROOT, .stats = 1 << STAT_TASKS,
					   .stat_cgroups = { all, ARRAY_SIZE(all), 0 } };
	struct subscriber subscriber = { .rank = RANK_USER, .acl = acl_new(HOST_SHOP, 1) };
	struct sample sample = { 0 };
	struct tree tree = { 0 };

	demand_copy(&subscriber.wanted, demand ?: &everything);
	demand_copy(&subscriber.running.demand, &subscriber.wanted);
	host_sample(&everything, &sample);
	tree_apply(&tree, &sample, 1);
	subscriber_take(&subscriber, &sample, &tree);
	sample_clear(&sample);
	tree_clear(&tree);
	return subscriber;
}

static void assert_only_the_shop(const struct sample *sample)
{
	vec_each(change, &sample->changes)
		assert_true(in_shop(change->id) && (!change->parent || in_shop(change->parent)));
	schema_each_list(list)
		schema_each_item(item, list, sample)
			assert_true(in_shop(field_number(list->fields, item)));
	vec_each(wait, &sample->waits)
		assert_true(in_shop(wait->cgroup) && (!wait->holder || in_shop(wait->holder)));
	vec_each(stat_value, &sample->stat_values)
		assert_true(in_shop(stat_value->cgroup));
	assert_true(!sample->detail_root || in_shop(sample->detail_root));
	assert_int_equal(sample->stacks.len | sample->idle.cpu_ns | sample->unattributed.cpu_ns, 0);
	assert_int_equal(sample->steal_ns | sample->cost_ns | sample->lost_changes, 0);
	assert_null(host_warning(sample, "host_wide"));
}

static void no_demand_shows_a_user_anything_outside_their_subtree(void **state)
{
	(void)state;
	for (uint32_t details = 0; details <= DETAILS_ALL; details++) {
		for (uint64_t id = 0; id <= HOST_SECRET + 1; id++) {
			struct subscriber subscriber = take_as_user(
				&(struct demand){ details, id, .stats = 1 << STAT_TASKS,
						  .stat_cgroups = { &id, 1, 1 } });
			const bool threads = in_shop(id) && (details & DETAIL_THREADS);

			assert_only_the_shop(&subscriber.pending);
			assert_int_equal(subscriber.pending.cgroups.len, 3);
			assert_int_equal(subscriber.pending.stat_values.len, 3);
			assert_int_equal(subscriber.pending.threads.len > 0, threads);
			assert_int_equal(!host_warning(&subscriber.pending, "stacks_refused"),
					 !(details & DETAIL_STACKS));
			subscriber_clear(&subscriber);
		}
	}
}

static void a_user_keeps_their_waiting_time_but_not_who_caused_it(void **state)
{
	struct subscriber subscriber = take_as_user(NULL);
	const struct wait *waits =
		&subscriber.pending.waits.at[sample_seek(&subscriber.pending.waits, HOST_DB)];

	(void)state;
	assert_true(waits[0].holder == 0 && waits[0].wait_ns == 11);
	assert_true(waits[1].holder == HOST_WEB && waits[1].wait_ns == 7);
	assert_string_equal(subscriber.pending.changes.at[0].name, "");
	subscriber_clear(&subscriber);
}

static void a_users_demand_makes_the_collector_measure_nothing_outside(void **state)
{
	uint64_t ids[] = { HOST_ROOT, HOST_WEB, HOST_SECRET, 99 };
	struct subscriber subscriber = take_as_user(NULL);
	struct demand demand = { DETAIL_THREADS, HOST_SECRET, .stats = 1,
				 .stat_cgroups = { ids, 4, 4 } };

	(void)state;
	acl_confine(subscriber.acl, &demand);
	assert_int_equal(demand.details | demand.detail_root, 0);
	assert_true(demand.stat_cgroups.len == 1 && ids[0] == HOST_WEB);
	subscriber_clear(&subscriber);
}

struct run {
	struct synthetic *synthetic;
	struct backlog *backlog;
	struct tree tree;
};

static struct run run_new(uint32_t running)
{
	const struct synthetic_plan plan = { 1, 2 * running, running, 64, 4 };

	return (struct run){ .synthetic = synthetic_new(&plan), .backlog = backlog_new() };
}

static void run_for(struct run *run, int samples, uint64_t interval_ns)
{
	struct sample sample = { 0 };

	for (int i = 0; i < samples; i++) {
		synthetic_next(run->synthetic, &sample);
		sample.interval_ns = sample.interval_ns ? interval_ns : 0;
		tree_apply(&run->tree, &sample, 1);
		backlog_add(run->backlog, &sample);
	}
	sample_clear(&sample);
}

struct replay {
	uint64_t cursor, span_ns, shortest_ns;
	size_t bytes;
	int gaps;
	struct tree tree;
};

static bool replay_one(const struct run *run, struct replay *replay)
{
	struct sample sample = { 0 };
	const bool more = backlog_next(run->backlog, &replay->cursor, 0, &sample);

	tree_apply(&replay->tree, &sample, 1);
	vec_each(account, &sample.cgroups)
		assert_non_null(tree_find(&replay->tree, account->cgroup));
	replay->span_ns += sample.interval_ns;
	replay->bytes += sample.cgroups.len * sizeof(struct account);
	replay->gaps += sample.gap;
	if (sample.interval_ns &&
	    (!replay->shortest_ns || sample.interval_ns < replay->shortest_ns))
		replay->shortest_ns = sample.interval_ns;
	sample_clear(&sample);
	return more;
}

/* Ends with today's tree. Frees the run and the trees. */
static void replay_rest(struct run *run, struct replay *replay)
{
	while (replay_one(run, replay))
		continue;
	assert_int_equal(replay->tree.existing, run->tree.existing);
	node_each_below(node, run->tree.root)
		assert_true(node->removed || !tree_find(&replay->tree, node->id)->removed);
	tree_clear(&replay->tree);
	tree_clear(&run->tree);
	backlog_free(run->backlog);
	synthetic_free(run->synthetic);
}

static void five_minutes_fit_in_six_megabytes_whatever_the_rate_and_load(void **state)
{
	static const struct {
		uint32_t running, per_second;
	} cases[] = { { 100, 1 }, { 100, 4 }, { 500, 1 } };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct run run = run_new(cases[i].running);
		struct replay replay = { 0 };

		run_for(&run, 400 * cases[i].per_second, NS_PER_S / cases[i].per_second);
		replay_rest(&run, &replay);
		assert_in_range(replay.span_ns / NS_PER_S, 280, 310);
		assert_in_range(replay.bytes, 1, 6000000);
		assert_true(replay.shortest_ns >= NS_PER_S);
		assert_int_equal(replay.gaps, 0);
	}
}

static void the_backlog_gives_back_every_count(void **state)
{
	struct run run = run_new(30);
	struct sample given = { 0 }, returned = { 0 }, sample = { 0 };
	uint64_t cursor = 0;

	(void)state;
	for (int i = 0; i < 40; i++) {
		synthetic_next(run.synthetic, &sample);
		if (i % 7 == 3)
			vec_free(&sample.cgroups);
		backlog_add(run.backlog, &sample);
		sample_add(&given, &sample);
	}
	for (bool more = true; more; sample_add(&returned, &sample)) {
		sample_clear(&sample);
		more = backlog_next(run.backlog, &cursor, 0, &sample);
	}
	const account_list *want = &given.cgroups, *got = &returned.cgroups;

	assert_in_range(want->len, 30, 1000);
	assert_int_equal(got->len, want->len);
	for (size_t i = 0; i < want->len; i++) {
		assert_int_equal(got->at[i].cgroup, want->at[i].cgroup);
		assert_memory_equal(&got->at[i].counts, &want->at[i].counts,
				    offsetof(struct counts, missing));
	}
	sample_clear(&given);
	sample_clear(&returned);
	sample_clear(&sample);
	backlog_free(run.backlog);
	synthetic_free(run.synthetic);
}

static void a_reader_that_the_backlog_outruns_gets_a_gap_and_the_right_tree(void **state)
{
	struct run run = run_new(20);
	struct replay replay = { 0 };

	(void)state;
	run_for(&run, 50, NS_PER_S);
	replay_one(&run, &replay);
	run_for(&run, 500, NS_PER_S);
	replay_rest(&run, &replay);
	assert_int_equal(replay.gaps, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_demand_shows_a_user_anything_outside_their_subtree),
		cmocka_unit_test(a_user_keeps_their_waiting_time_but_not_who_caused_it),
		cmocka_unit_test(a_users_demand_makes_the_collector_measure_nothing_outside),
		cmocka_unit_test(five_minutes_fit_in_six_megabytes_whatever_the_rate_and_load),
		cmocka_unit_test(the_backlog_gives_back_every_count),
		cmocka_unit_test(a_reader_that_the_backlog_outruns_gets_a_gap_and_the_right_tree),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
