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
		{ "pod/web-0", POD },
		{ "Pods/web-0", POD },
		{ POD_UID, POD },
		{ "7E915E12", POD },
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

static void a_helper_never_competes_with_its_container(void **state)
{
	(void)state;
	static const char *const helpers[][2] = {
		{ "/m/libpod-conmon-" ID ".scope", "db (conmon)" },
		{ "/m/crio-conmon-" ID ".scope", "db (conmon)" },
		{ "/lxc.monitor.db", "db (monitor)" },
		{ "/kata_overhead/" ID, "db (overhead)" },
	};

	for (size_t i = 0; i < 2 * ARRAY_SIZE(helpers); i++) {
		const char *path = helpers[i / 2][0], *title = helpers[i / 2][1];
		struct stage stage;

		stage_open(&stage, 0, 0);
		if (i % 2)
			stage_name(&stage, path, title, NULL, "db", NULL);
		stage_name(&stage, DOCKER, "db", NULL, "db", "db");
		stage_name(&stage, path, title, NULL, "db", NULL);
		stage_tick(&stage);
		assert_finds(&stage, "db", DOCKER);
		assert_finds(&stage, "DB", DOCKER);
		assert_finds(&stage, "01234567", DOCKER);
		assert_finds(&stage, title, path);
		stage_close(&stage);
	}
}

static void a_uid_finds_a_pod_of_the_systemd_driver(void **state)
{
	(void)state;
	const char *pod = "/kubepods.slice/kubepods-pod" POD_UID_ ".slice";
	struct stage stage;

	stage_open(&stage, 0, 0);
	stage_id(&stage, pod);
	stage_tick(&stage);
	assert_finds(&stage, POD_UID, pod);
	stage_close(&stage);
}

static void replicas_are_listed_by_name_and_namesakes_by_short_id(void **state)
{
	(void)state;
	struct stage stage;
	struct error error;

	stage_open(&stage, 0, 0);
	stage_name(&stage, "/docker/" ID, "shop-db-1", NULL, "shop-db-1", "shop/db");
	stage_name(&stage, "/docker/" OTHER_ID, "shop-db-2", NULL, "shop-db-2", "shop/db");
	stage_name(&stage, "/a/libpod-" ID ".scope", "twin", NULL, "twin", "twin");
	stage_name(&stage, "/b/docker-" OTHER_ID ".scope", "twin", NULL, "twin", "twin");
	stage_tick(&stage);
	assert_null(lookup_cgroup(&stage.model, "shop/db", &error));
	assert_true(strstr(error.message, " shop-db-1") && strstr(error.message, " shop-db-2"));
	assert_null(lookup_cgroup(&stage.model, "twin", &error));
	assert_true(strstr(error.message, " 0123456789ab (") &&
		    strstr(error.message, " fedcba987654 ("));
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
		cmocka_unit_test(a_helper_never_competes_with_its_container),
		cmocka_unit_test(a_uid_finds_a_pod_of_the_systemd_driver),
		cmocka_unit_test(replicas_are_listed_by_name_and_namesakes_by_short_id),
		cmocka_unit_test(of_a_path_made_again_the_one_that_exists_wins),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
