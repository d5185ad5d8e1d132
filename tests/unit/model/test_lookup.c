/* CGROUP, in each form that people paste, against a synthetic tree. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../support/named.h"
#include "../support/stage.h"
#include "model/lookup.h"

#include <cmocka.h>

#define NGINX "/system.slice/nginx.service"
#define DOCKER "/system.slice/docker-" ID ".scope"
#define POD "/kubepods/pod" POD_UID
#define IN_POD POD "/" OTHER_ID

static void set_stage(struct stage *stage)
{
	stage_open(stage, 0, 0);
	stage_id(stage, NGINX);
	stage_id(stage, "/a/twin");
	stage_id(stage, "/b/twin");
	stage_id(stage, "/Twin");
	stage_id(stage, "/spaced ");
	stage_id(stage, "/machine.slice/libpod-conmon-" ID ".scope");
	stage_name(stage, DOCKER, "redis", NULL, "redis", "redis");
	stage_name(stage, POD, "shop/web-0", "web-0", NULL, NULL);
	stage_name(stage, IN_POD, "shop/web-0/app", "web-0", "app", NULL);
	stage_name(stage, "/kubepods/pod2", "eu/payments-7d9f8b6c5d-8nlll",
		   "payments-7d9f8b6c5d-8nlll", NULL, "eu/payments");
	stage_tick(stage);
}

static void assert_finds(struct stage *stage, const char *typed, const char *path)
{
	struct error error = { 0 };

	if (lookup_cgroup(&stage->model, typed, &error) != stage_node(stage, path))
		fail_msg("'%s' is not %s: %s", typed, path, error.message);
}

static void every_pasted_form_finds_its_cgroup(void **state)
{
	(void)state;
	static const char *const cases[][2] = {
		{ NULL, "/" },
		{ "payments", "/kubepods/pod2" },
		{ "EU/Payments", "/kubepods/pod2" },
		{ " ", "/" },
		{ "0::/", "/" },
		{ "/sys/fs/cgroup/", "/" },
		{ NGINX, NGINX },
		{ "system.slice/nginx.service", NGINX },
		{ NGINX "/", NGINX },
		{ " " NGINX "\r\n", NGINX },
		{ "./system.slice//nginx.service", NGINX },
		{ "/sys/fs/cgroup" NGINX, NGINX },
		{ "0::" NGINX "\n", NGINX },
		{ "0::" NGINX " (deleted)", NGINX },
		{ "4:cpu,cpuacct:" NGINX, NGINX },
		{ "1:name=systemd:" NGINX, NGINX },
		{ "nginx.service", NGINX },
		{ "nginx.service/", NGINX },
		{ "NGINX", NGINX },
		{ "redis", DOCKER },
		{ "0123", DOCKER },
		{ "0123456789AB", DOCKER },
		{ ID, DOCKER },
		{ "containerd://" OTHER_ID, IN_POD },
		{ "web-0", POD },
		{ "shop/web-0", POD },
		{ "shop/web-0/app", IN_POD },
		{ "web-0/app", IN_POD },
		{ "app", IN_POD },
		{ "a/twin", "/a/twin" },
		{ "Twin", "/Twin" },
		{ "spaced ", "/spaced " },
	};
	struct stage stage;

	set_stage(&stage);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_finds(&stage, cases[i][0], cases[i][1]);
	stage_close(&stage);
}

static void a_shared_v1_mount_is_known_by_each_of_its_links(void **state)
{
	(void)state;
	struct stage stage;

	set_stage(&stage);
	free(stage.env->mount);
	stage.env->mount = xstrdup("/sys/fs/cgroup/cpu,cpuacct");
	assert_finds(&stage, "/sys/fs/cgroup/cpu,cpuacct" NGINX, NGINX);
	assert_finds(&stage, "/sys/fs/cgroup/cpu" NGINX, NGINX);
	assert_finds(&stage, "/sys/fs/cgroup/cpuacct" NGINX, NGINX);
	stage_close(&stage);
}

static void what_names_no_one_cgroup_gets_candidates_or_the_nearest(void **state)
{
	(void)state;
	static const char *const cases[][2] = {
		{ "twin", "/a/twin" },
		{ "twin", "/b/twin" },
		{ "ngnix.service", NGINX },
		{ "/nginx.service", NGINX },
		{ "rediss", "is redis" },
		{ "payments-7d9f", "is eu/payments-7d9f8b6c5d-8nlll" },
		{ "/sys/fs/cgroup" NGINX "/cpu.stat", "is " NGINX },
		{ "23901", "--pid" },
		{ "today.cgperf", "replay" },
		{ "doctr", "--help" },
		{ "012", "no cgroup" },
		{ "4567", "no cgroup" },
		{ "docker://", "no cgroup" },
		{ "/sys/fs/cgroupx/a", "no cgroup" },
	};
	struct stage stage;
	struct error error;

	set_stage(&stage);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		if (lookup_cgroup(&stage.model, cases[i][0], &error) ||
		    !strstr(error.message, cases[i][1]))
			fail_msg("'%s': %s", cases[i][0], error.message);
	stage_close(&stage);
}

static void of_a_path_made_again_the_one_that_exists_wins(void **state)
{
	(void)state;
	for (int sorted = 0; sorted < 2; sorted++) {
		struct stage stage;

		stage_open(&stage, 0, 0);
		stage_remove(&stage, "/a/job");
		stage_id(&stage, "/a/job");
		stage_tick(&stage);
		if (sorted)
			node_sort_children((struct node *)stage_node(&stage, "/a"));
		assert_finds(&stage, "/a/job", "/a/job");
		assert_finds(&stage, "job", "/a/job");
		stage_close(&stage);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_pasted_form_finds_its_cgroup),
		cmocka_unit_test(a_shared_v1_mount_is_known_by_each_of_its_links),
		cmocka_unit_test(what_names_no_one_cgroup_gets_candidates_or_the_nearest),
		cmocka_unit_test(of_a_path_made_again_the_one_that_exists_wins),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
