/* Cache suspects and anomaly marks, on seeded synthetic histories. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../support/stage.h"
#include "../support/synthetic.h"
#include "base/clock.h"
#include "model/analysis/diagnosis.h"

#include <cmocka.h>

#define VICTIM "/shop/web"
#define ANTAGONIST "/batch/antagonist"

enum {
	HISTORIES = 200,
	BURSTY = 6,
	LONGEST = 300
};

/* A job that runs in bursts of random length, and ticks over in between. */
struct job {
	double on_s, off_s, cpus, resting, mpki;
	bool on;
};

/* The ranges are guesses at real hosts, and know nothing of the thresholds. */
struct history {
	struct stage stage;
	int seconds, onset;
	double ipc, mpki, cpus, noise, drift;
	double slowdown;     /* of the victim's CPI, while the antagonist is at full tilt */
	double own_slowdown; /* in the victim's own slow phases */
	struct job antagonist, phases, bursty[BURSTY];
};

static struct job random_job(struct stage *stage)
{
	struct job job = { 0 };

	job.on_s = stage_between(stage, 3, 30);
	job.off_s = job.on_s * stage_between(stage, 1, 4);
	job.cpus = stage_between(stage, 0.5, 6);
	job.resting = stage_between(stage, 0, 0.1);
	job.mpki = stage_between(stage, 10, 50);
	return job;
}

/* How hard it works in the next second, from 0 to about 1. */
static double step(struct stage *stage, struct job *job)
{
	if (stage_between(stage, 0, 1) < 1 / (job->on ? job->on_s : job->off_s))
		job->on = !job->on;
	return (job->on ? 1 : job->resting) * stage_noise(stage, 0.15);
}

static void plan(struct history *history, uint64_t seed, int events)
{
	struct stage *stage = &history->stage;

	*history = (struct history){ 0 };
	stage_open(stage, events, seed);
	history->seconds = (int)stage_between(stage, 90, LONGEST);
	history->ipc = stage_between(stage, 0.6, 2.5);
	history->mpki = stage_between(stage, 0.5, 8);
	history->cpus = stage_between(stage, 0.5, 4);
	history->noise = stage_between(stage, 0.02, 0.1);
	history->slowdown = 0.2 * exp(stage_between(stage, 0, log(10)));
	history->antagonist = random_job(stage);
	history->phases = random_job(stage);
	/* A user looks while it hurts, so the last burst is under way. */
	history->onset = history->seconds - (int)stage_between(stage, 5, 30);
	for (int i = 0; i < BURSTY; i++)
		history->bursty[i] = random_job(stage);
}

/* `slow` is how badly the victim is doing, which some of them follow without causing it. */
static void run_decoys(struct history *history, int second, double slow)
{
	struct stage *stage = &history->stage;

	stage_run(stage, "/steady", 8 * stage_noise(stage, 0.1), 0.5, 30 * stage_noise(stage, 0.1));
	stage_run(stage, "/follower", 2 * slow * stage_noise(stage, 0.1), 2.5, 0.002);
	stage_run(stage, "/shop", 3 * slow, 0.5, 40);
	stage_run(stage, "/", 3 * slow, 0.5, 40);
	if (second >= history->seconds - 4 && second < history->seconds - 2)
		stage_run(stage, "/brief", 12, 0.4, 60);
	for (int i = 0; i < BURSTY; i++) {
		autofree char *path = xasprintf("/batch/job%d", i);
		struct job *job = &history->bursty[i];

		stage_run(stage, path, job->cpus * step(stage, job), 0.6, job->mpki);
	}
}

static void play(struct history *history, bool planted)
{
	struct stage *stage = &history->stage;

	for (int second = 0; second < history->seconds; second++) {
		history->antagonist.on |= second >= history->onset;
		const double attack = step(stage, &history->antagonist);
		const double phase = step(stage, &history->phases);
		const double slow = planted ? attack : phase;

		history->drift = 0.9 * history->drift + log(stage_noise(stage, 0.01));
		const double cpi =
			(1 + (planted ? history->slowdown : history->own_slowdown) * slow) *
			exp(history->drift) * stage_noise(stage, history->noise);

		stage_run(stage, VICTIM, history->cpus * stage_noise(stage, 0.2),
			  history->ipc / cpi, history->mpki * cpi);
		stage_run(stage, VICTIM "/helper", 0.3 * slow, history->ipc / cpi, 10);
		stage_run(stage, ANTAGONIST, history->antagonist.cpus * attack, 0.6,
			  history->antagonist.mpki * stage_noise(stage, 0.1));
		run_decoys(history, second, slow);
		stage_tick(stage);
	}
}

/* The first suspect, or NULL. */
static const struct node *accused(struct stage *stage, double *score)
{
	const struct node *victim = stage_node(stage, VICTIM), *first = NULL;
	struct diagnosis diagnosis;

	diagnosis_make(stage->rollup, victim, false, &diagnosis);
	vec_each(neighbour, &diagnosis.neighbours)
		assert_false(node_within(neighbour->node, victim) ||
			     node_within(victim, neighbour->node));
	if (diagnosis.verdict == VERDICT_CACHE_NEIGHBOUR) {
		assert_non_null(strstr(diagnosis.evidence, "suspect"));
		first = diagnosis.neighbours.at[0].node;
		*score = diagnosis.neighbours.at[0].score;
	}
	diagnosis_clear(&diagnosis);
	return first;
}

static void the_planted_antagonist_comes_first(void **state)
{
	(void)state;
	int right = 0, wrong = 0, by_score = 0;

	for (int seed = 0; seed < HISTORIES; seed++) {
		struct history history;
		double score = 0;

		plan(&history, seed, USUAL_EVENTS);
		play(&history, true);
		const struct node *first = accused(&history.stage, &score);
		const bool found = first == stage_node(&history.stage, ANTAGONIST);

		right += found;
		wrong += first && !found;
		by_score += found && score >= 0.35;
		stage_close(&history.stage);
	}
	print_message(
		"synthetic: antagonist first in %d of %d (%d with a score of 0.35), another in %d\n",
		right, HISTORIES, by_score, wrong);
	assert_in_range(right, HISTORIES * 90 / 100, HISTORIES);
	assert_in_range(wrong, 0, HISTORIES * 2 / 100);
}

/* In half of them the victim has slow phases of its own, which no neighbour causes. */
static void clean_histories_seldom_raise_a_suspect(void **state)
{
	(void)state;
	int raised = 0;

	for (int seed = 0; seed < HISTORIES; seed++) {
		struct history history;
		double score;

		plan(&history, HISTORIES + seed, USUAL_EVENTS);
		history.own_slowdown = seed % 2 ? history.slowdown : 0;
		play(&history, false);
		raised += accused(&history.stage, &score) != NULL;
		stage_close(&history.stage);
	}
	print_message("synthetic: a suspect in %d of %d clean histories\n", raised, HISTORIES);
	assert_in_range(raised, 0, HISTORIES * 2 / 100);
}

static void run_pair(struct stage *stage, int seconds, double cpus, double ipc, double other_cpus)
{
	for (int second = 0; second < seconds; second++) {
		stage_run(stage, VICTIM, cpus, ipc, 2);
		stage_run(stage, ANTAGONIST, other_cpus, 0.5, 30);
		stage_tick(stage);
	}
}

/* Usual CPI 1, so T is 1.04. Three quarters of the use is at CPI 4, and the rest at 1. */
static void the_score_is_the_one_worked_out_by_hand(void **state)
{
	(void)state;
	for (int events = SLOT_REFERENCES; events <= USUAL_EVENTS; events += 2) {
		struct stage stage;
		double score = 0;

		stage_open(&stage, events, 0);
		run_pair(&stage, 50, 1, 1, 0.1);
		run_pair(&stage, 5, 1, 0.25, 3);
		assert_ptr_equal(accused(&stage, &score), stage_node(&stage, ANTAGONIST));
		assert_float_equal(score, 0.75 * (1 - 1.04 / 4) + 0.25 * (1 / 1.04 - 1), 0.001);
		stage_close(&stage);
	}
}

static void no_one_is_suspected_on_too_little(void **state)
{
	(void)state;
	static const struct {
		int usual_s, slow_s, after_s;
		double victim_cpus, usual_other_cpus;
	} cases[] = {
		{ 50, 2, 0, 1, 0 },   /* two outliers */
		{ 50, 9, 0, 0.2, 0 }, /* a victim that hardly runs */
		{ 5, 4, 0, 1, 0 },    /* no history */
		{ 50, 9, 70, 1, 0 },  /* long over */
		{ 30, 70, 0, 1, 3 },  /* a neighbour that never changed */
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct stage stage;
		double score;

		stage_open(&stage, USUAL_EVENTS, 0);
		run_pair(&stage, cases[i].usual_s, cases[i].victim_cpus, 1,
			 cases[i].usual_other_cpus);
		run_pair(&stage, cases[i].slow_s, cases[i].victim_cpus, 0.25, 3);
		run_pair(&stage, cases[i].after_s, cases[i].victim_cpus, 1, 0);
		assert_null(accused(&stage, &score));
		stage_close(&stage);
	}
}

/* Two sockets of P-cores, and E-cores. A domain's number is its CPU's. */
enum {
	SOCKET_0 = 1 << 0,
	SOCKET_1 = 1 << 1,
	E_CORES = 1 << 2
};

static void open_with_domains(struct stage *stage)
{
	stage_open(stage, USUAL_EVENTS, 0);
	vec_push(&stage->env->cpus, ((struct env_cpu){ 0, 0, "P-core", 0 }));
	vec_push(&stage->env->cpus, ((struct env_cpu){ 1, 1, "P-core", 1 }));
	vec_push(&stage->env->cpus, ((struct env_cpu){ 2, 0, "E-core", 2 }));
}

static void run_in(struct stage *stage, uint64_t domains, const char *path, double cpus, double ipc,
		   double mpki)
{
	stage_run(stage, path, cpus, ipc, mpki);
	vec_last(&stage->next.cgroups)->counts.domains = domains;
}

static void a_suspect_needs_a_cache_that_both_were_in(void **state)
{
	(void)state;
	static const struct {
		const char *level;
		uint64_t victim_before, victim, other;
		bool suspected;
	} cases[] = {
		{ "L3", SOCKET_0, SOCKET_0, SOCKET_0, true },
		{ "L3", SOCKET_0, SOCKET_0, SOCKET_0 | SOCKET_1, true },
		{ "L3", 0, 0, 0, true }, /* a recording that does not say where they ran */
		{ "L2", SOCKET_0, SOCKET_0, SOCKET_0, false },
		{ "L1D", SOCKET_0, SOCKET_0, SOCKET_0, false },
		{ "L3", SOCKET_0, SOCKET_0, SOCKET_1, false },
		{ "L3", SOCKET_0, SOCKET_0, E_CORES, false },
		{ "L3", SOCKET_0, E_CORES, E_CORES, false }, /* slower for having moved */
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct stage stage;
		double score;

		open_with_domains(&stage);
		stage.env->cache_level = xstrdup(cases[i].level);
		for (int second = 0; second < 55; second++) {
			const bool slow = second >= 50;

			run_in(&stage, slow ? cases[i].victim : cases[i].victim_before, VICTIM, 1,
			       slow ? 0.25 : 1, 2);
			run_in(&stage, cases[i].other, ANTAGONIST, slow ? 3 : 0.1, 0.5, 30);
			stage_tick(&stage);
		}
		assert_ptr_equal(accused(&stage, &score),
				 cases[i].suspected ? stage_node(&stage, ANTAGONIST) : NULL);
		stage_close(&stage);
	}
}

static void a_move_between_core_types_is_no_anomaly(void **state)
{
	(void)state;
	static const struct {
		uint64_t before, after;
		int kind;
	} cases[] = {
		{ SOCKET_0, SOCKET_0, ANOMALY_IPC_DROP },
		{ SOCKET_0, SOCKET_1, ANOMALY_IPC_DROP },
		{ E_CORES, E_CORES, ANOMALY_IPC_DROP },
		{ SOCKET_0, E_CORES, ANOMALY_NONE },
		{ E_CORES, SOCKET_1, ANOMALY_NONE },
		{ SOCKET_0, SOCKET_0 | E_CORES, ANOMALY_NONE },
		{ SOCKET_0 | E_CORES, SOCKET_0 | E_CORES, ANOMALY_NONE }, /* the mix may differ */
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct stage stage;

		open_with_domains(&stage);
		for (int second = 0; second < 35; second++) {
			const bool slow = second >= 30;

			run_in(&stage, slow ? cases[i].after : cases[i].before, VICTIM, 1,
			       slow ? 1 : 2, slow ? 9 : 3);
			stage_tick(&stage);
		}
		assert_int_equal(anomaly_find(stage.rollup, stage_node(&stage, VICTIM), true).kind,
				 cases[i].kind);
		assert_int_equal(
			anomaly_find(stage.rollup, stage_node(&stage, "/shop"), false).kind,
			cases[i].kind);
		stage_close(&stage);
	}
}

static struct anomaly run_noisy(struct stage *stage, int seconds, double cpus, double ipc,
				double mpki)
{
	for (int second = 0; second < seconds; second++) {
		stage_run(stage, VICTIM, cpus, ipc * stage_noise(stage, 0.02),
			  mpki * stage_noise(stage, 0.02));
		stage_tick(stage);
	}
	return anomaly_find(stage->rollup, stage_node(stage, VICTIM), false);
}

static void a_lasting_ipc_drop_is_marked_with_its_size_and_start(void **state)
{
	(void)state;
	struct stage stage;

	stage_open(&stage, USUAL_EVENTS, 1);
	assert_int_equal(run_noisy(&stage, 20, 1, 2, 3).kind, ANOMALY_NONE);
	assert_int_equal(run_noisy(&stage, 2, 1, 1.46, 3).kind, ANOMALY_NONE);
	const struct anomaly anomaly = run_noisy(&stage, 200, 1, 1.46, 3);

	assert_int_equal(anomaly.kind, ANOMALY_IPC_DROP);
	assert_float_equal(anomaly.change_pct, -27, 1.5);
	assert_int_equal(anomaly.since_ns, SYNTHETIC_START_NS + 20 * NS_PER_S);
	assert_int_equal(run_noisy(&stage, 1, 1, 2, 3).kind, ANOMALY_NONE);
	stage_close(&stage);
}

static void only_a_change_for_the_worse_in_a_busy_cgroup_is_marked(void **state)
{
	(void)state;
	static const struct {
		double cpus, ipc, mpki;
		int kind;
	} cases[] = {
		{ 1, 2, 9, ANOMALY_MISS_JUMP }, { 1, 4, 3, ANOMALY_NONE },
		{ 1, 2, 1, ANOMALY_NONE },	{ 1, 1.8, 3.5, ANOMALY_NONE },
		{ 0.01, 1, 9, ANOMALY_NONE },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct stage stage;

		stage_open(&stage, USUAL_EVENTS, i);
		run_noisy(&stage, 30, cases[i].cpus, 2, 3);
		assert_int_equal(
			run_noisy(&stage, 5, cases[i].cpus, cases[i].ipc, cases[i].mpki).kind,
			cases[i].kind);
		stage_close(&stage);
	}
}

static void steady_noisy_hosts_show_no_marks(void **state)
{
	(void)state;
	int marks = 0, looks = 0;

	for (int seed = 0; seed < 10; seed++) {
		const double noise = 0.02 * (seed + 1);
		struct stage stage;

		stage_open(&stage, USUAL_EVENTS, seed);
		for (int second = 0; second < 120; second++) {
			for (char path[] = "/a"; path[1] <= 'z'; path[1]++)
				stage_run(&stage, path, stage_noise(&stage, 0.3),
					  stage_noise(&stage, noise),
					  3 * stage_noise(&stage, 2 * noise));
			stage_tick(&stage);
			node_each_below(node, stage.model.tree.root) {
				marks += anomaly_find(stage.rollup, node, false).kind !=
					 ANOMALY_NONE;
				looks++;
			}
		}
		stage_close(&stage);
	}
	print_message("synthetic: %d marks in %d rows of steady hosts\n", marks, looks);
	assert_int_equal(marks, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_planted_antagonist_comes_first),
		cmocka_unit_test(clean_histories_seldom_raise_a_suspect),
		cmocka_unit_test(the_score_is_the_one_worked_out_by_hand),
		cmocka_unit_test(no_one_is_suspected_on_too_little),
		cmocka_unit_test(a_suspect_needs_a_cache_that_both_were_in),
		cmocka_unit_test(a_move_between_core_types_is_no_anomaly),
		cmocka_unit_test(a_lasting_ipc_drop_is_marked_with_its_size_and_start),
		cmocka_unit_test(only_a_change_for_the_worse_in_a_busy_cgroup_is_marked),
		cmocka_unit_test(steady_noisy_hosts_show_no_marks),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
