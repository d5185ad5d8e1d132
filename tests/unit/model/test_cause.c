/* Verdicts from synthetic budgets. The figures that are expected follow from how each is staged. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include "../support/stage.h"
#include "../support/synthetic.h"
#include "model/analysis/ranking.h"
#include "model/analysis/trouble.h"
#include "model/views/view.h"

#include <cmocka.h>

#define MIB (UINT64_C(1) << 20)

#define assert_cause(stage, path, verdict, culprit, words) \
	check_cause(stage, path, verdict, culprit, words, __LINE__)

/* `culprit` is a path, or "" for none. */
static void check_cause(struct stage *stage, const char *path, const char *verdict,
			const char *culprit, const char *words, int line)
{
	const struct cause cause = cause_find(stage->rollup, stage_node(stage, path), false, true);
	autofree char *named = cause.culprit.node ? node_path(cause.culprit.node) : xstrdup("");
	autofree char *evidence = cause_evidence(&cause);
	autofree char *advice = cause_advice(&cause);
	autofree char *both = xasprintf("%s. %s", evidence, advice);

	if (strcmp(verdict_names[cause.verdict], verdict) != 0 || strcmp(named, culprit) != 0 ||
	    !strstr(both, words))
		fail_msg("line %d, second %ju: %s, '%s': %s", line, (uintmax_t)stage->seconds,
			 verdict_names[cause.verdict], named, both);
}

static uint64_t ns_of(double seconds)
{
	return (uint64_t)llround(1e9 * seconds);
}

static struct budget *spend(struct stage *stage, const char *path, enum budget_part part,
			    double threads)
{
	const uint64_t cgroup = stage_id(stage, path);
	struct budget_account *account = vec_add(&stage->next.budgets);

	account->cgroup = cgroup;
	account->budget.ns[part] = ns_of(threads);
	return &account->budget;
}

static void run(struct stage *stage, const char *path, double cpus)
{
	stage_run(stage, path, cpus, 1, 1);
	spend(stage, path, PART_USER, cpus);
}

static void queue(struct stage *stage, const char *path, const char *holder, double threads)
{
	const bool own = holder && !strcmp(path, holder);

	stage_wait(stage, path, holder, threads);
	spend(stage, path, own ? PART_QUEUED_SELF : PART_QUEUED_OTHERS, threads);
}

static void read_stat(struct stage *stage, const char *path, enum cgroup_stat_id stat,
		      uint64_t value)
{
	const struct stat_value read = { stage_id(stage, path), stat, value,
					 stat_is_flow(stat) ? NS_PER_S : 0 };

	vec_push(&stage->next.budget_stats, read);
}

static struct disk_io *write_disk(struct stage *stage, const char *path, uint64_t device,
				  uint64_t bytes)
{
	const uint64_t cgroup = stage_id(stage, path);
	struct disk_io *disk = vec_add(&stage->next.disks);

	*disk = (struct disk_io){ cgroup, device, .span_ns = NS_PER_S,
				  .amounts = { [DISK_WRITE_BYTES] = bytes } };
	snprintf(disk->name, sizeof(disk->name), "disk%ju", (uintmax_t)device);
	return disk;
}

static void stall(struct stage *stage, const char *path, const char *holder, double seconds)
{
	const struct stall one = { stage_id(stage, path),
				   SYNTHETIC_START_NS + stage->seconds * NS_PER_S,
				   7,
				   7,
				   "worker",
				   PART_QUEUED_OTHERS,
				   ns_of(seconds),
				   { { stage_id(stage, holder), ns_of(seconds) } } };

	queue(stage, path, holder, seconds);
	vec_push(&stage->next.stalls, one);
}

static void tick(struct stage *stage)
{
	stage->next.details = DETAIL_BUDGET | DETAIL_WAITS;
	stage_tick(stage);
}

/* Adds the last `seconds` up, as `cgperf why` does, or in their place as a replay's total does. */
static void add_up(struct stage *stage, size_t seconds, bool in_place)
{
	struct model *model = &stage->model;
	struct sample sum = { 0 };

	rollup_free(stage->rollup);
	for (size_t i = model->intervals.len - seconds; i < model->intervals.len; i++)
		sample_add(&sum, &model->intervals.at[i].sample);
	for (size_t i = 0; in_place && i < seconds; i++) {
		struct interval *newest = &model->intervals.at[--model->intervals.len];

		sample_clear(&newest->sample);
		vec_free(&newest->points);
	}
	if (in_place)
		model_add(model, &sum);
	else
		model_add_summary(model, &sum);
	stage->rollup = rollup_latest(model);
	sample_clear(&sum);
}

static double column_of(struct stage *stage, const char *key, const char *path, bool self)
{
	const struct row row = table_cgroup_row(stage->rollup, stage_node(stage, path), self);

	return column_value(catalog_find(&stage->model.catalog, key, NULL), &row);
}

static int open_stage(void **state)
{
	*state = xcalloc(1, sizeof(struct stage));
	stage_open(*state, 0, 1);
	return 0;
}

static int close_stage(void **state)
{
	stage_close(*state);
	free(*state);
	return 0;
}

static void the_largest_loss_wins_over_a_neighbour_that_also_matters(void **state)
{
	static const struct {
		enum budget_part part;
		const char *verdict;
	} losses[] = { { PART_MEMORY, "memory" }, { PART_IO, "io" },
		       { PART_LOCK, "lock" },	  { PART_INTERRUPT, "interrupts" },
		       { PART_STEAL, "steal" },	  { PART_THROTTLED, "throttled" } };
	struct stage *stage = *state;

	for (size_t i = 0; i < ARRAY_SIZE(losses); i++) {
		autofree char *path = xasprintf("/%s", losses[i].verdict);

		run(stage, path, 0.2);
		queue(stage, path, "/decoy", 0.3);
		spend(stage, path, losses[i].part, 0.5);
	}
	tick(stage);
	for (size_t i = 0; i < ARRAY_SIZE(losses); i++) {
		autofree char *path = xasprintf("/%s", losses[i].verdict);

		assert_cause(stage, path, losses[i].verdict, "", "lost 50% of its time");
	}
}

static void sleep_is_never_blamed_but_points_to_the_blocked_stacks(void **state)
{
	struct stage *stage = *state;

	run(stage, "/pool", 0.1);
	spend(stage, "/pool", PART_SLEEP, 40);
	tick(stage);
	assert_cause(stage, "/pool", "none", "", "`cgperf profile --off-cpu /pool`");
	assert_true(column_of(stage, "lost_pct", "/pool", false) == 0);
}

static void a_servers_own_packets_are_not_blamed(void **state)
{
	struct stage *stage = *state;

	run(stage, "/redis", 0.25);
	spend(stage, "/redis", PART_KERNEL, 0.42);
	spend(stage, "/redis", PART_INTERRUPT, 0.33);
	tick(stage);
	assert_cause(stage, "/redis", "none", "", "lost 33%");
}

static void a_new_hog_is_named_before_the_usual_client(void **state)
{
	struct stage *stage = *state;

	for (int second = 0; second < 60; second++) {
		run(stage, "/redis", 0.3);
		queue(stage, "/redis", "/client", 0.4);
		if (second >= 20)
			queue(stage, "/redis", "/hog", 0.3);
		tick(stage);
		if (second < 20)
			assert_cause(stage, "/redis", "cpu_neighbour", "/client", "");
		else
			assert_cause(stage, "/redis", "cpu_neighbour", "/hog", "was there before");
	}
	const struct cause cause =
		cause_find(stage->rollup, stage_node(stage, "/redis"), false, true);

	assert_int_equal(cause.culprit.since_ns, SYNTHETIC_START_NS + 20 * NS_PER_S);
	assert_int_equal(cause.since_ns, 0);
}

static void a_small_newcomer_does_not_take_the_blame_from_a_hog(void **state)
{
	struct stage *stage = *state;

	for (int second = 0; second < 30; second++) {
		run(stage, "/redis", 0.2);
		if (second >= 15)
			queue(stage, "/redis", "/hog", 0.55);
		if (second >= 22)
			queue(stage, "/redis", "/cron", 0.2);
		tick(stage);
		if (second >= 17)
			assert_cause(stage, "/redis", "cpu_neighbour", "/hog", "");
	}
}

static void without_history_long_turns_tell_the_hog_from_the_client(void **state)
{
	struct stage *stage = *state;

	run(stage, "/redis", 0.3);
	run(stage, "/client", 0.4);
	vec_last(&stage->next.cgroups)->counts.switches = 20000;
	run(stage, "/hog", 0.3);
	vec_last(&stage->next.cgroups)->counts.switches = 100;
	queue(stage, "/redis", "/client", 0.4);
	queue(stage, "/redis", "/hog", 0.3);
	tick(stage);
	assert_cause(stage, "/redis", "cpu_neighbour", "/hog", "shorter turns");
}

static void nobody_is_named_for_a_sliver_and_a_parent_is_for_its_many_children(void **state)
{
	struct stage *stage = *state;

	queue(stage, "/a", "/other", 0.1);
	queue(stage, "/a", NULL, 0.8);
	for (int i = 0; i < 10; i++) {
		autofree char *job = xasprintf("/build/%d", i);
		autofree char *stranger = xasprintf("/stranger%d", i);

		queue(stage, "/b", job, 0.05);
		queue(stage, "/c", stranger, 0.05);
	}
	tick(stage);
	assert_cause(stage, "/a", "unknown", "", "no one clear cause");
	assert_cause(stage, "/b", "cpu_neighbour", "/build", "100% of that");
	assert_cause(stage, "/c", "cpu_neighbour", "", "none stands out");
}

static void a_wait_behind_ksoftirqd_is_lost_to_interrupts(void **state)
{
	struct stage *stage = *state;

	run(stage, "/v", 0.5);
	run(stage, "/", 0.5);
	queue(stage, "/v", "/", 0.5);
	vec_push(&stage->next.processes,
		 ((struct busy_process){ stage_id(stage, "/"), 9, "ksoftirqd/12", ns_of(0.5) }));
	tick(stage);
	assert_cause(stage, "/v", "interrupts", "", "ksoftirqd held the CPU");
}

static void the_roots_own_tasks_are_named_and_opened_alone(void **state)
{
	struct stage *stage = *state;
	struct table table = { 0 };

	run(stage, "/v", 0.5);
	run(stage, "/", 0.5);
	queue(stage, "/v", "/", 0.5);
	vec_push(&stage->next.processes,
		 ((struct busy_process){ stage_id(stage, "/"), 9, "kswapd0", ns_of(0.5) }));
	vec_push(&stage->next.processes,
		 ((struct busy_process){ stage_id(stage, "/v"), 8, "innocent", ns_of(0.5) }));
	tick(stage);
	assert_cause(stage, "/v", "cpu_neighbour", "/",
		     "own tasks held the CPU for 100% of that, running kswapd0.");
	const struct query query = { .by = BY_NEIGHBOUR, .root = stage_node(stage, "/v") };

	table_build(&table, stage->rollup, &query);
	assert_string_equal(table.rows.at[0].label, "/ (own tasks): kswapd0");
	const struct query next = neighbours_view.drill(&query, &table.rows.at[0]);

	assert_true(next.by == BY_PROCESS && next.self);
	table_clear(&table);
}

static void a_stall_every_ten_seconds_stays_named_and_is_forgotten_after(void **state)
{
	struct stage *stage = *state;

	for (int second = 0; second < 100; second++) {
		run(stage, "/pod/app", 0.5);
		run(stage, "/busy", 8);
		if (second % 10 == 5 && second < 60)
			stall(stage, "/pod/app", "/cron", 0.2);
		tick(stage);
		if (second >= 5 && second < 85) {
			assert_cause(stage, "/pod/app", "cpu_neighbour", "/cron", "200ms");
			assert_cause(stage, "/pod", "cpu_neighbour", "/cron", "200ms");
		} else {
			assert_cause(stage, "/pod/app", "none", "", "");
		}
		assert_cause(stage, "/", "none", "", "");
	}
}

static int count_changes(struct stage *stage, double cpus, double lost, double noise)
{
	enum verdict before = VERDICT_NONE;
	int changes = 0;

	for (int second = 0; second < 300; second++) {
		run(stage, "/job", cpus * stage_noise(stage, noise));
		queue(stage, "/job", "/other", lost * stage_noise(stage, noise));
		tick(stage);
		const enum verdict now =
			cause_find(stage->rollup, stage_node(stage, "/job"), false, true).verdict;

		changes += second >= 10 && now != before;
		before = now;
	}
	return changes;
}

static void a_nearly_idle_job_does_not_flap(void **state)
{
	assert_int_equal(count_changes(*state, 0.01, 0.01, 0.8), 0);
}

static void a_loss_that_hovers_at_the_threshold_does_not_flap(void **state)
{
	assert_in_range(count_changes(*state, 0.85, 0.15, 0.2), 0, 1);
}

static void a_clear_loss_has_its_own_share_and_start_and_then_fades(void **state)
{
	struct stage *stage = *state;

	for (int second = 0; second < 40; second++) {
		const bool bad = second >= 20 && second < 25;

		run(stage, "/redis", bad ? 0.03 : 1);
		spend(stage, "/redis", PART_MEMORY, bad ? 0.97 : 0);
		read_stat(stage, "/redis", STAT_MEMORY_HIGH_EVENTS, bad);
		read_stat(stage, "/redis", STAT_MEMORY_HIGH_BYTES, 9 * MIB);
		tick(stage);
		if (second < 20 || second >= 34)
			assert_cause(stage, "/redis", "none", "", "");
		if (!bad || second == 20)
			continue;
		assert_cause(stage, "/redis", "memory", "", "lost 97%");
		assert_cause(stage, "/redis", "memory", "", "its own memory.high (9 MiB)");
		assert_int_equal(cause_find(stage->rollup, stage_node(stage, "/redis"), false, true)
					 .since_ns,
				 SYNTHETIC_START_NS + 20 * NS_PER_S);
	}
}

/* In 4 periods of 10, 16 threads run for 6.25 ms each, which is the quota, and then stand still. */
static void a_parents_limit_is_named_with_how_it_bites_and_what_would_clear_it(void **state)
{
	struct stage *stage = *state;

	run(stage, "/pod/app", 0.4);
	spend(stage, "/pod/app", PART_THROTTLED, 4 * 16 * 0.09375)->throttles = 64;
	read_stat(stage, "/pod", STAT_THROTTLED_NS, ns_of(6));
	read_stat(stage, "/pod", STAT_CPU_THROTTLED_PERIODS, 4);
	read_stat(stage, "/pod", STAT_CPU_PERIOD_NS, ns_of(0.1));
	read_stat(stage, "/pod", STAT_CPU_LIMIT, 1000);
	read_stat(stage, "/pod/app", STAT_CPU_LIMIT, 4000);
	read_stat(stage, "/pod/app", STAT_THROTTLED_NS, 0);
	read_stat(stage, "/other", STAT_THROTTLED_NS, ns_of(9));
	tick(stage);
	assert_cause(stage, "/pod/app", "throttled", "", "the cpu.max of pod (1 CPU)");
	assert_cause(
		stage, "/pod/app", "throttled", "",
		"averages 0.4 CPU, but 16 threads spend the quota 6.25ms into a period of 100ms, in 40% of periods");
	assert_cause(stage, "/pod/app", "throttled", "", "to 17.6 CPUs (an estimate)");
}

static void a_full_cpuset_is_named_where_it_is_set(void **state)
{
	struct stage *stage = *state;

	run(stage, "/pod/app", 1);
	queue(stage, "/pod/app", "/pod/app", 3);
	read_stat(stage, "/", STAT_CPUSET_CPUS, 64);
	read_stat(stage, "/pod", STAT_CPUSET_CPUS, 1);
	read_stat(stage, "/pod/app", STAT_CPUSET_CPUS, 1);
	tick(stage);
	assert_cause(stage, "/pod/app", "self", "", "the cpuset.cpus of pod (1 CPU)");
}

static size_t count_victims(struct stage *stage)
{
	cause_list victims = ranking_victims(stage->rollup, stage_node(stage, "/"), true);
	const size_t count = victims.len;

	vec_free(&victims);
	return count;
}

static void an_oom_kill_is_remembered_for_a_minute_though_nothing_runs(void **state)
{
	struct stage *stage = *state;

	read_stat(stage, "/pod", STAT_OOM_KILLS, 1);
	read_stat(stage, "/pod/app", STAT_OOM_KILLS, 1);
	read_stat(stage, "/pod", STAT_MEMORY_MAX_EVENTS, 20);
	read_stat(stage, "/pod", STAT_MEMORY_LIMIT_BYTES, 64 * MIB);
	stage_id(stage, "/pod/sidecar");
	for (int second = 0; second < 60; second++) {
		tick(stage);
		assert_cause(stage, "/pod/app", "oom_killed", "", "memory.max of pod (64 MiB)");
		assert_cause(stage, "/pod", "oom_killed", "", "killed 1 process in app");
		assert_cause(stage, "/pod/sidecar", "unknown", "", "no thread");
		assert_int_equal(count_victims(stage), 1);
	}
	tick(stage);
	assert_cause(stage, "/pod/app", "unknown", "", "no thread");
}

static void
a_kill_is_put_down_to_a_limit_unless_that_is_known_not_to_have_been_reached(void **state)
{
	static const char *const paths[] = { "/sudden", "/roomy" };
	struct stage *stage = *state;

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		read_stat(stage, paths[i], STAT_OOM_KILLS, 1);
		read_stat(stage, paths[i], STAT_MEMORY_BYTES, 0);
		read_stat(stage, paths[i], STAT_MEMORY_LIMIT_BYTES, 4 * MIB);
	}
	read_stat(stage, "/roomy", STAT_MEMORY_MAX_EVENTS, 0);
	tick(stage);
	assert_cause(stage, "/sudden", "oom_killed", "", "its own memory.max (4 MiB)");
	assert_cause(stage, "/roomy", "oom_killed", "", "the host may be short");
	/* What is read afterwards says nothing of the moment of the kill. */
	read_stat(stage, "/sudden", STAT_MEMORY_MAX_EVENTS, 0);
	tick(stage);
	assert_cause(stage, "/sudden", "oom_killed", "", "its own memory.max (4 MiB)");
	assert_cause(stage, "/roomy", "oom_killed", "", "the host may be short");
}

static void a_frozen_cgroup_does_not_make_its_parent_frozen(void **state)
{
	struct stage *stage = *state;

	spend(stage, "/slice/paused", PART_SLEEP, 4)->frozen_ns = ns_of(4);
	run(stage, "/slice/busy", 1);
	tick(stage);
	assert_cause(stage, "/slice/paused", "frozen", "", "cgroup.freeze");
	assert_cause(stage, "/slice", "none", "", "");
}

static void io_is_apportioned_only_among_the_users_of_the_same_device(void **state)
{
	struct stage *stage = *state;

	spend(stage, "/db", PART_IO, 0.8);
	spend(stage, "/loner", PART_IO, 0.8);
	write_disk(stage, "/db", 1, 10 * MIB);
	write_disk(stage, "/jobs", 1, 90 * MIB);
	write_disk(stage, "/jobs/backup", 1, 90 * MIB);
	write_disk(stage, "/decoy", 2, 900 * MIB);
	write_disk(stage, "/loner", 3, 10 * MIB);
	tick(stage);
	assert_cause(stage, "/db", "io", "/jobs/backup", "90% of the load on disk1 (apportioned)");
	assert_cause(stage, "/loner", "io", "", "no other cgroup stands out on disk3");
	cause_list victims = ranking_victims(stage->rollup, stage_node(stage, "/"), true);
	cost_list costs = ranking_costs(stage->rollup, stage_node(stage, "/"), &victims);

	assert_int_equal(costs.len, 1);
	assert_float_equal(costs.at[0].io_ns / 1e9, 0.72, 0.001);
	vec_free(&victims);
	vec_free(&costs);
}

static void a_job_that_wants_every_cpu_is_advised_to_have_no_limit(void **state)
{
	struct stage *stage = *state;

	run(stage, "/build", 2);
	spend(stage, "/build", PART_THROTTLED, 500);
	read_stat(stage, "/build", STAT_CPU_LIMIT, 2000);
	tick(stage);
	assert_cause(stage, "/build", "throttled", "", "remove the cpu.max of build");
}

static void at_its_own_io_limit_no_neighbour_is_blamed(void **state)
{
	struct stage *stage = *state;

	spend(stage, "/db", PART_IO, 0.9);
	write_disk(stage, "/db", 1, MIB)->limits[DISK_WRITE_BYTES] = MIB;
	write_disk(stage, "/decoy", 1, 900 * MIB);
	tick(stage);
	assert_cause(stage, "/db", "io", "", "its own io.max (wbps, 1 MiB a second)");
}

static void a_low_limit_on_requests_is_reached_at_what_the_kernel_grants(void **state)
{
	static const struct {
		const char *path, *words;
		uint64_t limit, writes;
	} cases[] = { { "/nine", "io.max (wiops", 9, 5 },
		      { "/nineteen", "io.max (wiops", 19, 10 },
		      { "/within", "no other cgroup", 100, 55 } };
	struct stage *stage = *state;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		spend(stage, cases[i].path, PART_IO, 0.9);
		struct disk_io *disk = write_disk(stage, cases[i].path, i + 1, 4096);

		disk->limits[DISK_WRITES] = cases[i].limit;
		disk->amounts[DISK_WRITES] = cases[i].writes;
	}
	tick(stage);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_cause(stage, cases[i].path, "io", "", cases[i].words);
}

static void reading_back_what_a_limit_took_is_memory_and_plain_reading_is_io(void **state)
{
	static const char *const paths[] = { "/thrashes", "/streams" };
	struct stage *stage = *state;

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		spend(stage, paths[i], PART_IO, 0.8);
		write_disk(stage, paths[i], i + 1, 0)->amounts[DISK_READ_BYTES] = 50 * MIB;
		read_stat(stage, paths[i], STAT_MEMORY_MAX_EVENTS, 100);
		read_stat(stage, paths[i], STAT_MEMORY_REFAULT_BYTES, i ? MIB : 48 * MIB);
	}
	tick(stage);
	assert_cause(stage, "/thrashes", "memory", "", "its own memory.max");
	assert_cause(stage, "/streams", "io", "", "");
}

static void reclaim_is_apportioned_under_a_shared_limit_and_never_under_its_own(void **state)
{
	struct stage *stage = *state;

	spend(stage, "/pod/app", PART_MEMORY, 0.5);
	spend(stage, "/alone", PART_MEMORY, 0.5);
	read_stat(stage, "/pod", STAT_MEMORY_MAX_EVENTS, 100);
	read_stat(stage, "/alone", STAT_MEMORY_MAX_EVENTS, 100);
	read_stat(stage, "/pod", STAT_MEMORY_CHARGED_BYTES, 100 * MIB);
	read_stat(stage, "/pod/logs", STAT_MEMORY_CHARGED_BYTES, 80 * MIB);
	read_stat(stage, "/decoy", STAT_MEMORY_CHARGED_BYTES, 900 * MIB);
	tick(stage);
	assert_cause(stage, "/pod/app", "memory", "/pod/logs", "80%");
	assert_cause(stage, "/alone", "memory", "", "its own memory.max");
}

static void a_fall_in_ipc_is_ranked_against_the_other_losses(void **state)
{
	struct stage *stage = *state;

	stage_close(stage);
	stage_open(stage, USUAL_EVENTS, 1);
	for (int second = 0; second < 60; second++) {
		const double ipc = second < 40 ? 2 : 1;

		stage_run(stage, "/little-io", 0.8, ipc, 1);
		spend(stage, "/little-io", PART_USER, 0.8);
		spend(stage, "/little-io", PART_IO, 0.2);
		stage_run(stage, "/much-io", 0.4, ipc, 1);
		spend(stage, "/much-io", PART_USER, 0.4);
		spend(stage, "/much-io", PART_IO, 0.6);
		stage_run(stage, "/stream", second < 40 ? 0 : 4, 0.5, 20);
		tick(stage);
	}
	assert_cause(stage, "/little-io", "cache_neighbour", "/stream", "100% longer");
	assert_cause(stage, "/much-io", "io", "", "");
}

static void a_subtree_has_its_sleepers_and_queues_behind_its_own(void **state)
{
	struct stage *stage = *state;

	run(stage, "/v/a", 0.5);
	run(stage, "/v/b", 0.5);
	run(stage, "/hog", 1);
	queue(stage, "/v/a", "/v/b", 0.3);
	queue(stage, "/v/a", "/hog", 0.2);
	queue(stage, "/hog", "/v/b", 0.1);
	vec_push(&stage->next.sleepers, ((struct sleeper){ stage_id(stage, "/v/c/d"), ns_of(3) }));
	stage->next.unmeasured_parts = PART_BIT(PART_STEAL);
	tick(stage);
	assert_float_equal(column_of(stage, "queued_others_pct", "/v/a", false), 50, 1e-6);
	assert_float_equal(column_of(stage, "queued_others_pct", "/v", false), 20, 1e-6);
	assert_float_equal(column_of(stage, "queued_self_pct", "/v", false), 30, 1e-6);
	assert_float_equal(column_of(stage, "queued_self_pct", "/", false), 60, 1e-6);
	assert_float_equal(column_of(stage, "lost_pct", "/v", false), 100.0 / 3, 1e-3);
	assert_float_equal(column_of(stage, "caused_wait_pct", "/v/b", false), 40, 1e-6);
	assert_float_equal(column_of(stage, "caused_wait_pct", "/v", false), 10, 1e-6);
	assert_float_equal(column_of(stage, "sleep_pct", "/v", false), 300, 1e-6);
	assert_float_equal(column_of(stage, "sleep_pct", "/v", true), 0, 1e-6);
	assert_true(isnan(column_of(stage, "steal_pct", "/v", false)));
}

static void a_process_that_only_stalled_is_listed_with_all_its_threads(void **state)
{
	struct stage *stage = *state;
	struct table table = { 0 };
	const uint64_t cgroup = stage_id(stage, "/v");

	for (uint32_t tid = 10; tid < 14; tid++) {
		struct budget_account *thread = vec_add(&stage->next.thread_budgets);

		*thread = (struct budget_account){ cgroup, THREAD_KEY(tid < 13 ? 10 : 13, tid),
						   .comm = "pool" };
		thread->budget.ns[tid == 10 || tid == 13 ? PART_SLEEP : PART_LOCK] = NS_PER_S;
	}
	strcpy(stage->next.thread_budgets.at[0].comm, "main");
	spend(stage, "/v", PART_LOCK, 2);
	stage->next.details = DETAIL_BUDGET | DETAIL_THREADS;
	stage->next.detail_root = cgroup;
	stage_tick(stage);
	table_build(&table, stage->rollup,
		    &(struct query){ .by = BY_PROCESS, .root = stage_node(stage, "/v") });
	assert_int_equal(table.rows.len, 1);
	assert_string_equal(table.rows.at[0].label, "main");
	assert_true(column_value(catalog_find(&stage->model.catalog, "lock_pct", NULL),
				 table.rows.at) == 200);
	assert_string_equal(catalog_find(&stage->model.catalog, "cause", NULL)->text(table.rows.at),
			    "kernel lock");
	table_clear(&table);
}

static void the_worst_trouble_outlasts_thousands_of_slight_episodes(void **state)
{
	struct stage *stage = *state;
	struct trouble trouble = { 0 };

	stage->model.keep_ns = 0;
	for (int second = 0; second < 2400; second++) {
		for (int i = 0; i < 10 && second % 4 == 0; i++) {
			autofree char *path = xasprintf("/noise/%d", i);

			run(stage, path, 0.6);
			spend(stage, path, PART_IO, 0.4);
		}
		spend(stage, "/shop/cache", PART_MEMORY, second >= 100 && second < 130);
		tick(stage);
		trouble_add(&trouble, stage->rollup->sample, &stage->model.tree);
	}
	const struct node *shop = stage_node(stage, "/shop");
	const struct episode *found = trouble_find(&trouble, shop, stage->rollup->sample, -1);

	assert_in_range(trouble.episodes.len, 1, 5000);
	assert_non_null(found);
	assert_int_equal(found->start_ns, SYNTHETIC_START_NS + 100 * NS_PER_S);
	assert_int_equal(found->end_ns, SYNTHETIC_START_NS + 130 * NS_PER_S);
	assert_null(trouble_find(&trouble, shop, stage->rollup->sample, 1));
	trouble_clear(&trouble);
}

static void a_summary_knows_the_limit_of_a_kill_from_before_it_began(void **state)
{
	struct stage *stage = *state;

	read_stat(stage, "/app", STAT_OOM_KILLS, 1);
	read_stat(stage, "/app", STAT_MEMORY_MAX_EVENTS, 20);
	read_stat(stage, "/app", STAT_MEMORY_LIMIT_BYTES, 4 * MIB);
	for (int second = 0; second < 10; second++)
		tick(stage);
	add_up(stage, 3, false);
	assert_cause(stage, "/app", "oom_killed", "", "its own memory.max (4 MiB)");
}

static void threads_that_hand_a_lock_over_are_not_short_of_cpus(void **state)
{
	struct stage *stage = *state;

	for (int second = 0; second < 10; second++) {
		run(stage, "/locked", 1);
		queue(stage, "/locked", "/locked", 0.35);
		spend(stage, "/locked", PART_SLEEP, 6.65);
		run(stage, "/slice/a", 0.5);
		run(stage, "/slice/b", 0.5);
		queue(stage, "/slice/a", "/slice/b", 0.35);
		run(stage, "/two-on-one", 1);
		queue(stage, "/two-on-one", "/two-on-one", 1);
		run(stage, "/three-on-two", 2);
		queue(stage, "/three-on-two", "/three-on-two", 1);
		tick(stage);
	}
	assert_cause(stage, "/locked", "none", "", "behind its own threads");
	assert_cause(stage, "/locked", "none", "", "--off-cpu");
	assert_cause(stage, "/slice", "self", "", "");
	assert_cause(stage, "/two-on-one", "self", "", "");
	assert_cause(stage, "/three-on-two", "self", "", "");
}

static void a_summary_remembers_a_stall_from_before_it_began(void **state)
{
	struct stage *stage = *state;

	for (int second = 0; second < 60; second++) {
		run(stage, "/pod/app", 0.5);
		run(stage, "/old", 0.5);
		if (second == 10 || second == 45)
			stall(stage, second == 10 ? "/old" : "/pod/app", "/cron", 0.2);
		tick(stage);
	}
	add_up(stage, 5, false);
	assert_cause(stage, "/pod/app", "cpu_neighbour", "/cron", "200ms");
	assert_cause(stage, "/pod", "cpu_neighbour", "/cron", "200ms");
	assert_cause(stage, "/old", "none", "", "");
}

static void a_long_total_says_who_is_new_but_gives_no_time_to_anything(void **state)
{
	static const char *const paths[] = { "/redis", "/db", "/paused", "/killed" };
	struct stage *stage = *state;

	for (int second = 0; second < 80; second++) {
		run(stage, "/redis", 0.3);
		queue(stage, "/redis", "/client", 0.4);
		run(stage, "/db", 0.3);
		if (second >= 40) {
			queue(stage, "/redis", "/hog", 0.5);
			spend(stage, "/db", PART_IO, 0.7);
			spend(stage, "/paused", PART_SLEEP, 1)->frozen_ns = NS_PER_S;
		}
		if (second == 40)
			read_stat(stage, "/killed", STAT_OOM_KILLS, 1);
		tick(stage);
	}
	add_up(stage, 60, true);
	assert_cause(stage, "/redis", "cpu_neighbour", "/hog", "is new; client had 55%, but was");
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		const struct cause cause =
			cause_find(stage->rollup, stage_node(stage, paths[i]), false, true);

		assert_true(cause.verdict > VERDICT_NONE);
		assert_int_equal(cause.since_ns, 0);
		assert_int_equal(cause.culprit.since_ns, 0);
	}
}

static void the_shares_of_a_new_hog_and_of_the_client_are_of_the_same_time(void **state)
{
	struct stage *stage = *state;

	for (int second = 0; second < 30; second++) {
		run(stage, "/redis", 0.3);
		queue(stage, "/redis", "/client", 0.3);
		if (second >= 27)
			queue(stage, "/redis", "/hog", 0.2);
		tick(stage);
	}
	assert_cause(stage, "/redis", "cpu_neighbour", "/hog", "hog held the CPU for 40%");
	assert_cause(stage, "/redis", "cpu_neighbour", "/hog", "client had 60%");
}

static void a_thawed_cgroup_is_not_said_to_be_frozen_still(void **state)
{
	struct stage *stage = *state;
	struct table table = { 0 };

	for (int second = 0; second < 10; second++) {
		const bool early = second == 6, late = second == 9;

		spend(stage, "/thawed", PART_SLEEP, 4)->frozen_ns = ns_of(4 * early);
		spend(stage, "/still", PART_SLEEP, 4)->frozen_ns = ns_of(4 * late);
		if (early || late)
			read_stat(stage, early ? "/thawed" : "/still", STAT_FROZEN, 1);
		tick(stage);
	}
	add_up(stage, 5, false);
	assert_cause(stage, "/thawed", "frozen", "", "it was frozen for 20% of the time");
	assert_cause(stage, "/still", "frozen", "", "it is frozen");
	table_build(&table, stage->rollup,
		    &(struct query){ .by = BY_TIME, .root = stage_node(stage, "/thawed") });
	assert_string_equal(vec_last(&table.rows)->label, "asleep, 20% of it frozen");
	table_clear(&table);
}

static void a_hog_is_ranked_after_those_that_it_holds_up(void **state)
{
	struct stage *stage = *state;

	run(stage, "/redis", 0.5);
	vec_last(&stage->next.cgroups)->counts.switches = 20000;
	run(stage, "/hog", 0.5);
	vec_last(&stage->next.cgroups)->counts.switches = 100;
	queue(stage, "/redis", "/hog", 0.3);
	queue(stage, "/hog", "/redis", 0.5);
	tick(stage);
	cause_list victims = ranking_victims(stage->rollup, stage_node(stage, "/"), true);

	assert_int_equal(victims.len, 2);
	assert_ptr_equal(victims.at[0].window.node, stage_node(stage, "/redis"));
	vec_each(victim, &victims) {
		autofree char *advice = cause_advice(victim);

		assert_null(strstr(advice, "limit redis"));
	}
	vec_free(&victims);
}

static void a_slight_loss_is_not_told_as_a_large_share(void **state)
{
	struct stage *stage = *state;

	run(stage, "/quiet", 0.004);
	queue(stage, "/quiet", "/other", 0.016);
	tick(stage);
	assert_cause(stage, "/quiet", "none", "",
		     "ran for 0.4% of the time and was held up for 1.6%");
}

static void a_wait_from_pressure_files_says_what_would_show_its_holder(void **state)
{
	struct stage *stage = *state;

	run(stage, "/db", 0.4);
	spend(stage, "/db", PART_QUEUED_OTHERS, 0.6);
	stage->next.unmeasured_parts = PART_BIT(PART_QUEUED_SELF);
	tick(stage);
	assert_cause(stage, "/db", "unknown", "", "run cgperf as root");
}

#define STAGED(test) cmocka_unit_test_setup_teardown(test, open_stage, close_stage)

int main(void)
{
	const struct CMUnitTest tests[] = {
		STAGED(the_largest_loss_wins_over_a_neighbour_that_also_matters),
		STAGED(sleep_is_never_blamed_but_points_to_the_blocked_stacks),
		STAGED(a_servers_own_packets_are_not_blamed),
		STAGED(a_new_hog_is_named_before_the_usual_client),
		STAGED(a_small_newcomer_does_not_take_the_blame_from_a_hog),
		STAGED(without_history_long_turns_tell_the_hog_from_the_client),
		STAGED(nobody_is_named_for_a_sliver_and_a_parent_is_for_its_many_children),
		STAGED(a_wait_behind_ksoftirqd_is_lost_to_interrupts),
		STAGED(the_roots_own_tasks_are_named_and_opened_alone),
		STAGED(a_stall_every_ten_seconds_stays_named_and_is_forgotten_after),
		STAGED(a_nearly_idle_job_does_not_flap),
		STAGED(a_loss_that_hovers_at_the_threshold_does_not_flap),
		STAGED(a_clear_loss_has_its_own_share_and_start_and_then_fades),
		STAGED(a_parents_limit_is_named_with_how_it_bites_and_what_would_clear_it),
		STAGED(a_full_cpuset_is_named_where_it_is_set),
		STAGED(an_oom_kill_is_remembered_for_a_minute_though_nothing_runs),
		STAGED(a_kill_is_put_down_to_a_limit_unless_that_is_known_not_to_have_been_reached),
		STAGED(a_frozen_cgroup_does_not_make_its_parent_frozen),
		STAGED(io_is_apportioned_only_among_the_users_of_the_same_device),
		STAGED(a_job_that_wants_every_cpu_is_advised_to_have_no_limit),
		STAGED(at_its_own_io_limit_no_neighbour_is_blamed),
		STAGED(a_low_limit_on_requests_is_reached_at_what_the_kernel_grants),
		STAGED(reading_back_what_a_limit_took_is_memory_and_plain_reading_is_io),
		STAGED(reclaim_is_apportioned_under_a_shared_limit_and_never_under_its_own),
		STAGED(a_fall_in_ipc_is_ranked_against_the_other_losses),
		STAGED(a_subtree_has_its_sleepers_and_queues_behind_its_own),
		STAGED(a_process_that_only_stalled_is_listed_with_all_its_threads),
		STAGED(the_worst_trouble_outlasts_thousands_of_slight_episodes),
		STAGED(a_summary_knows_the_limit_of_a_kill_from_before_it_began),
		STAGED(threads_that_hand_a_lock_over_are_not_short_of_cpus),
		STAGED(a_summary_remembers_a_stall_from_before_it_began),
		STAGED(a_long_total_says_who_is_new_but_gives_no_time_to_anything),
		STAGED(the_shares_of_a_new_hog_and_of_the_client_are_of_the_same_time),
		STAGED(a_thawed_cgroup_is_not_said_to_be_frozen_still),
		STAGED(a_hog_is_ranked_after_those_that_it_holds_up),
		STAGED(a_slight_loss_is_not_told_as_a_large_share),
		STAGED(a_wait_from_pressure_files_says_what_would_show_its_holder),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
