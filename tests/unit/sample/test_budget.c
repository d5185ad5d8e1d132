#include <setjmp.h>
#include <stdarg.h>

#include "../support/synthetic.h"
#include "sample/filter/subtree.h"
#include "share/server/backlog.h"

#include <cmocka.h>

enum {
	ROOT = 1,
	VICTIM,
	HOG,
	TEN_MINUTES = 600,
	BAD_SECOND = 417,
};

#define WORST_NS (20 * NS_PER_MS)

/* Every second has a lesser stall and a new process. One has the worst stall. */
static struct sample make_second(struct env *env, uint32_t second, uint64_t *seed)
{
	const bool bad = second == BAD_SECOND;
	const uint64_t ns = bad ? WORST_NS : 5 * NS_PER_MS + synthetic_random(seed) % 14000000;
	struct sample sample = { .env = env_ref(env),
				 .time_ns = (second + 1) * NS_PER_S,
				 .interval_ns = NS_PER_S,
				 .details = DETAIL_BUDGET | DETAIL_WAITS };

	if (!second) {
		sample_change(&sample, &(struct change){ CHANGE_PUT, ROOT, 0, "", NULL });
		sample_change(&sample,
			      &(struct change){ CHANGE_PUT, VICTIM, ROOT, "victim", NULL });
		sample_change(&sample, &(struct change){ CHANGE_PUT, HOG, ROOT, "hog", NULL });
	}
	vec_push(&sample.budgets,
		 ((struct budget_account){
			 VICTIM, .budget = { .ns[PART_QUEUED_OTHERS] = ns, .wait_max_ns = ns } }));
	vec_push(&sample.stalls,
		 ((struct stall){ VICTIM, second * NS_PER_S, 7, 7, "redis", PART_QUEUED_OTHERS, ns,
				  .holders = { { bad ? HOG : ROOT, ns } } }));
	vec_push(&sample.processes, ((struct busy_process){ HOG, second + 1, "cc1", ns }));
	return sample;
}

static struct sample sum_ten_minutes(struct backlog *backlog)
{
	struct env *env = env_new();
	struct sample sum = { 0 };
	uint64_t seed = 1;

	for (uint32_t second = 0; second < TEN_MINUTES; second++) {
		struct sample sample = make_second(env, second, &seed);

		sample_add(&sum, &sample);
		if (backlog)
			backlog_add(backlog, &sample);
		sample_clear(&sample);
	}
	env_unref(env);
	return sum;
}

static void assert_has_the_worst(const struct sample *sum)
{
	int found = 0;

	assert_int_equal(sum->stalls.len, STALLS_KEPT);
	vec_each(stall, &sum->stalls) {
		/* The longest few of hundreds are all near the top of their range. */
		assert_in_range(stall->duration_ns, 18 * NS_PER_MS, WORST_NS);
		found += stall->duration_ns == WORST_NS && stall->holders[0].cgroup == HOG &&
			 stall->start_ns == BAD_SECOND * NS_PER_S;
	}
	assert_int_equal(found, 1);
	assert_int_equal(sum->budgets.at[0].budget.wait_max_ns, WORST_NS);
}

static void the_worst_stall_survives_a_sum_of_ten_minutes(void **state)
{
	struct sample sum = sum_ten_minutes(NULL);

	(void)state;
	assert_has_the_worst(&sum);
	assert_int_equal(sum.processes.len, PROCESSES_KEPT);
	sample_clear(&sum);
}

static void the_backlog_keeps_budgets_and_stalls(void **state)
{
	struct backlog *backlog = backlog_new();
	struct sample all = sum_ten_minutes(backlog), sum = { 0 };
	uint64_t cursor = 0;

	(void)state;
	for (bool more = true; more;) {
		struct sample piece = { 0 };

		more = backlog_next(backlog, &cursor, 0, &piece);
		sample_add(&sum, &piece);
		sample_clear(&piece);
	}
	assert_has_the_worst(&sum);
	sample_clear(&all);
	sample_clear(&sum);
	backlog_free(backlog);
}

static void a_stall_that_is_seen_twice_is_kept_once_and_whole(void **state)
{
	struct sample sample = { 0 };

	(void)state;
	for (uint64_t ns = 1; ns <= 3; ns++)
		vec_push(&sample.stalls, ((struct stall){ VICTIM, 5, 7, .duration_ns = ns,
							  .holders = { { HOG, ns } } }));
	sample_normalize(&sample);
	assert_int_equal(sample.stalls.len, 1);
	assert_int_equal(sample.stalls.at[0].duration_ns, 3);
	assert_int_equal(sample.stalls.at[0].holders[0].ns, 3);
	sample_clear(&sample);
}

static void a_subtree_has_no_names_of_the_processes_beside_it(void **state)
{
	struct sample whole = sum_ten_minutes(NULL), cut = { 0 };
	struct subtree subtree = { 0 };
	struct tree tree = { 0 };

	(void)state;
	tree_apply(&tree, &whole, 1);
	subtree_take(&subtree, &tree, tree_find(&tree, VICTIM), &whole, &cut);
	assert_int_equal(cut.processes.len, 0);
	assert_int_equal(cut.stalls.len, STALLS_KEPT);
	subtree_clear(&subtree);
	tree_clear(&tree);
	sample_clear(&whole);
	sample_clear(&cut);
}

static void a_quantile_is_within_a_factor_of_two_and_never_past_the_longest(void **state)
{
	(void)state;
	assert_int_equal(budget_wait_quantile_ns(&(struct budget){ 0 }, 0.99), 0);
	for (int bucket = 1; bucket < WAIT_BUCKETS; bucket++) {
		const uint64_t slow_ns = UINT64_C(24576) << bucket;
		struct budget rare = { .wait_max_ns = slow_ns }, often = rare;

		rare.waits[0] = 995;
		rare.waits[bucket] = 5;
		often.waits[bucket] = 20;
		budget_add(&often, &rare);
		assert_in_range(budget_wait_quantile_ns(&rare, 0.99), 1, 32768);
		assert_in_range(budget_wait_quantile_ns(&often, 0.99), slow_ns / 2, slow_ns);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_worst_stall_survives_a_sum_of_ten_minutes),
		cmocka_unit_test(the_backlog_keeps_budgets_and_stalls),
		cmocka_unit_test(a_stall_that_is_seen_twice_is_kept_once_and_whole),
		cmocka_unit_test(a_subtree_has_no_names_of_the_processes_beside_it),
		cmocka_unit_test(a_quantile_is_within_a_factor_of_two_and_never_past_the_longest),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
