/* The files backend, on a synthetic cpuacct tree whose figures the test sets. */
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
#include "backend/backend.h"
#include "backend/host_time.h"
#include "backend/pmu/topology.h"
#include "base/clock.h"

struct target {
	char *root;
	struct topology *topology;
	hierarchy_list mounted;
	struct tree tree;
	struct backend_context context;
	struct backend *backend;
	struct sample sample;
};

static struct stat status_of(const struct target *target, const char *path)
{
	autofree char *full = xasprintf("%s/tree/%s", target->root, path);
	struct stat status;

	assert_int_equal(stat(full, &status), 0);
	return status;
}

static void set_ms(const struct target *target, const char *path, int ms)
{
	autofree char *file = xasprintf("tree/%s/cpuacct.usage", path);

	fake_host_put(target->root, file, "%d000000", ms);
}

static uint64_t add(struct target *target, const char *parent, const char *name, int ms)
{
	autofree char *path = xasprintf("%s/%s", parent, name);

	set_ms(target, path, ms);
	const struct change put = { CHANGE_PUT, status_of(target, path).st_ino,
				    *name ? status_of(target, parent).st_ino : 0, (char *)name,
				    NULL };

	assert_true(tree_change(&target->tree, &put, 1));
	return put.id;
}

static void set_chain(const struct target *target, int root, int a, int b)
{
	set_ms(target, "", root);
	set_ms(target, "a", a);
	set_ms(target, "a/b", b);
}

static void mount_tree(struct target *target)
{
	char *mount = xasprintf("%s/tree", target->root);

	*vec_add(&target->mounted) = (struct hierarchy){ .name = xstrdup("cpuacct"),
							 .mount = mount,
							 .fd = open(mount, O_RDONLY),
							 .id = 1,
							 .device = status_of(target, "").st_dev };
}

/* The tree is /a/b, and each level's subtree has used 1,000 ms less than the one above. */
static int set_up(void **state)
{
	struct target *target = *state = xcalloc(1, sizeof(*target));
	struct error error;

	target->root = fake_host_new(FAKE_NO_PMU);
	target->topology = topology_new(target->root);
	fake_host_put(target->root, "proc/stat", "cpu0 0 0 0 0 0 0 0 0");
	add(target, "", "", 9000);
	add(target, "", "a", 8000);
	add(target, "a", "b", 7000);
	mount_tree(target);
	target->context = (struct backend_context){ .mounted = &target->mounted,
						    .hierarchy = target->mounted.at,
						    .topology = target->topology,
						    .tree = &target->tree };
	topology_possible(target->topology, &target->context.cpus);
	target->backend = backend_open_files(&target->context, &error);
	return !target->backend;
}

static int tear_down(void **state)
{
	struct target *target = *state;

	target->backend->ops->free(target->backend);
	sample_clear(&target->sample);
	tree_clear(&target->tree);
	vec_free(&target->context.cpus);
	hierarchy_list_free(&target->mounted);
	topology_free(target->topology);
	fake_host_free(target->root);
	free(target);
	return 0;
}

static void refresh(struct target *target)
{
	sample_clear(&target->sample);
	target->backend->ops->read(target->backend, &target->sample);
}

static uint64_t own_ms(const struct target *target, const char *path)
{
	vec_each(account, &target->sample.cgroups)
		if (account->cgroup == status_of(target, path).st_ino)
			return account->counts.cpu_ns / NS_PER_MS;
	return 0;
}

static void expect_chain(struct target *target, int root, int a, int b)
{
	refresh(target);
	assert_int_equal(own_ms(target, ""), root);
	assert_int_equal(own_ms(target, "a"), a);
	assert_int_equal(own_ms(target, "a/b"), b);
}

static void own_time_is_the_subtrees_less_the_childrens(void **state)
{
	struct target *target = *state;

	set_chain(target, 9111, 8110, 7100);
	expect_chain(target, 1, 10, 100);
	assert_true(target->sample.cgroups.at->counts.missing & MISSING_SWITCHES);
	assert_int_equal(target->sample.absent, MISSING_SWITCHES);
}

static void a_child_read_ahead_of_its_parent_is_not_counted_twice(void **state)
{
	set_chain(*state, 9100, 8100, 7104);
	expect_chain(*state, 0, 0, 104);
	set_chain(*state, 9114, 8114, 7104);
	expect_chain(*state, 0, 10, 0);
}

static void a_subtree_that_stood_still_is_not_read(void **state)
{
	set_chain(*state, 9005, 8000, 7777);
	expect_chain(*state, 5, 0, 0);
}

static void a_path_made_again_starts_from_zero(void **state)
{
	struct target *target = *state;
	const uint64_t old = status_of(target, "a/b").st_ino;
	autofree char *path = xasprintf("%s/tree/a/b", target->root);
	autofree char *aside = xasprintf("%s/aside", target->root);

	assert_int_equal(rename(path, aside), 0);
	set_chain(target, 9030, 8030, 20);
	/* The scan has not seen it yet, so the new directory must not pass for the old. */
	expect_chain(target, 0, 30, 0);
	tree_change(&target->tree, &(struct change){ CHANGE_REMOVE, .id = old }, 2);
	fake_host_remove(target->root, "tree/a/b");
	add(target, "a", "b", 0);
	set_chain(target, 9070, 8070, 40);
	expect_chain(target, 0, 0, 40);
}

static void an_old_cgroup_that_comes_into_sight_is_no_spike(void **state)
{
	struct target *target = *state;

	add(target, "a", "old", 900);
	set_chain(target, 9010, 8010, 7000);
	expect_chain(target, 0, 10, 0);
	assert_int_equal(own_ms(target, "a/old"), 0);
	set_ms(target, "a/old", 905);
	set_chain(target, 9015, 8015, 7000);
	expect_chain(target, 0, 0, 0);
	assert_int_equal(own_ms(target, "a/old"), 5);
}

static void a_reset_or_unreadable_file_is_no_spike(void **state)
{
	struct target *target = *state;

	set_chain(target, 9020, 3, 7020);
	expect_chain(target, 0, 0, 20);
	set_chain(target, 9030, 13, 7030);
	fake_host_put(target->root, "tree/a/b/cpuacct.usage", "?");
	expect_chain(target, 0, 10, 0);
	assert_string_equal(target->sample.warnings.at->code, "unreadable_cgroups");
	set_chain(target, 9040, 23, 7040);
	expect_chain(target, 0, 10, 0);
}

static void counting_some_cpus_only_is_refused(void **state)
{
	struct target *target = *state;
	struct error error;

	target->context.cpus_chosen = true;
	assert_null(backend_open_files(&target->context, &error));
	assert_non_null(strstr(error.message, "-C"));
}

/* Each 25 ms has 12 in a cgroup, 2 elsewhere and 11 idle, which /proc/stat rounds down to ticks. */
static void rounded_idle_time_keeps_the_sum_and_does_not_drift(void **state)
{
	struct target *target = *state;
	struct host_time host = { .root = target->root };
	uint64_t busy_ns = 0;

	vec_add(&target->sample.cgroups)->counts.cpu_ns = 12 * NS_PER_MS;
	host_time_mark(&host, 0);
	for (int i = 1; i <= 200; i++) {
		fake_host_put(target->root, "proc/stat", "cpu0 0 0 0 %d 0 0 0 0", i * 11 / 10);
		host_time_mark(&host, (uint64_t)i * 25 * NS_PER_MS);
		const struct host_rest rest =
			host_time_divide(&host, &target->context.cpus, true, &target->sample);

		assert_int_equal(rest.busy_ns + rest.idle_ns, 13 * NS_PER_MS);
		busy_ns += rest.busy_ns;
	}
	assert_in_range(busy_ns, 400 * NS_PER_MS, 410 * NS_PER_MS);
	host_time_clear(&host);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(own_time_is_the_subtrees_less_the_childrens, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(
			a_child_read_ahead_of_its_parent_is_not_counted_twice, set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_subtree_that_stood_still_is_not_read, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(a_path_made_again_starts_from_zero, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(an_old_cgroup_that_comes_into_sight_is_no_spike,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_reset_or_unreadable_file_is_no_spike, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(counting_some_cpus_only_is_refused, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(rounded_idle_time_keeps_the_sum_and_does_not_drift,
						set_up, tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
