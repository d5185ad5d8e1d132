/* Choosing a tree, among synthetic mounts that are plain directories. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../support/fake_host.h"
#include "backend/cgroup/mounts/hierarchy.h"

struct mounts {
	char *root;
	hierarchy_list list;
	struct error error;
};

static void add_mount(struct mounts *mounts, const char *name, const char *directory, uint32_t id)
{
	char *path = xasprintf("%s/%s", mounts->root, directory);

	mkdir(path, 0755);
	*vec_add(&mounts->list) = (struct hierarchy){
		.name = xstrdup(name), .mount = path, .fd = open(path, O_RDONLY), .id = id
	};
}

static int set_up(void **state)
{
	struct mounts *mounts = *state = xcalloc(1, sizeof(*mounts));

	mounts->root = fake_host_new(FAKE_NO_PMU);
	add_mount(mounts, "unified", "unified", 0);
	add_mount(mounts, "memory", "memory", 4);
	add_mount(mounts, "cpu", "cpu,cpuacct", 2);
	add_mount(mounts, "cpuacct", "cpu,cpuacct", 2);
	return 0;
}

static int tear_down(void **state)
{
	struct mounts *mounts = *state;

	hierarchy_list_free(&mounts->list);
	fake_host_free(mounts->root);
	free(mounts);
	return 0;
}

static void make(const struct mounts *mounts, const char *directory)
{
	fake_host_put(mounts->root, directory, "directory");
}

static const char *choose(struct mounts *mounts, const char *wanted, const char *cgroup, bool files)
{
	const struct hierarchy *chosen =
		hierarchy_choose(&mounts->list, wanted, cgroup, files, &mounts->error);

	return chosen ? chosen->name : mounts->error.message;
}

static void v2_is_the_default_unless_only_v1_has_cgroups(void **state)
{
	assert_string_equal(choose(*state, NULL, NULL, false), "unified");
	make(*state, "memory/a/");
	assert_string_equal(choose(*state, NULL, NULL, false), "memory");
	assert_string_equal(choose(*state, NULL, NULL, true), "unified");
	make(*state, "cpu,cpuacct/a/");
	assert_string_equal(choose(*state, NULL, "/", false), "cpuacct");
	make(*state, "unified/a/");
	assert_string_equal(choose(*state, NULL, NULL, false), "unified");
}

static void a_tree_is_named_in_any_case(void **state)
{
	assert_string_equal(choose(*state, " V2 ", NULL, false), "unified");
	assert_string_equal(choose(*state, "cgroup2", NULL, false), "unified");
	assert_string_equal(choose(*state, "Memory", NULL, false), "memory");
	assert_string_equal(choose(*state, "cpu,cpuacct", NULL, true), "cpu");
	assert_non_null(strstr(choose(*state, "cpu,memory", NULL, false), "unified, memory, cpu"));
	assert_int_equal(((struct mounts *)*state)->error.status, STATUS_USAGE);
	assert_non_null(strstr(choose(*state, "memory", NULL, true), "do not tell CPU time"));
}

static void a_pasted_cgroup_selects_its_tree(void **state)
{
	const struct mounts *mounts = *state;
	autofree char *under = xasprintf("%s/memory/both/", mounts->root);

	make(mounts, "unified/both/");
	make(mounts, "memory/both/");
	make(mounts, "memory/only/");
	assert_string_equal(choose(*state, NULL, "/both", false), "unified");
	assert_string_equal(choose(*state, NULL, " only/ ", false), "memory");
	assert_string_equal(choose(*state, NULL, under, false), "memory");
	assert_string_equal(choose(*state, NULL, "4:memory:/both\n", false), "memory");
	assert_string_equal(choose(*state, NULL, "0::/only", false), "unified");
	assert_string_equal(choose(*state, NULL, "9:name=systemd:/only", false), "memory");
	assert_string_equal(choose(*state, NULL, "nginx", false), "unified");
}

static void a_path_longer_than_the_kernel_takes_still_opens(void **state)
{
	const struct hierarchy *hierarchy = ((struct mounts *)*state)->list.at;
	struct node nodes[25] = { { .name = "" } };
	int fds[ARRAY_SIZE(nodes)] = { hierarchy->fd };
	char name[251] = "";
	struct stat made, opened;

	memset(name, 'n', sizeof(name) - 1);
	for (uint32_t i = 1; i < ARRAY_SIZE(nodes); i++) {
		nodes[i] = (struct node){ .parent = &nodes[i - 1], .name = name, .depth = i };
		mkdirat(fds[i - 1], name, 0755);
		fds[i] = openat(fds[i - 1], name, O_RDONLY);
	}
	for (size_t i = ARRAY_SIZE(nodes) - 1; i; i--) {
		const int fd = hierarchy_open(hierarchy, &nodes[i]);

		assert_int_equal(fstat(fd, &opened) | fstat(fds[i], &made), 0);
		assert_int_equal(opened.st_ino, made.st_ino);
		close(fd);
		close(fds[i]);
		unlinkat(fds[i - 1], name, AT_REMOVEDIR);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(v2_is_the_default_unless_only_v1_has_cgroups,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_tree_is_named_in_any_case, set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_pasted_cgroup_selects_its_tree, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(a_path_longer_than_the_kernel_takes_still_opens,
						set_up, tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
