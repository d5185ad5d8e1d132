/* The files meter, on a synthetic cpuacct tree whose figures the test sets. */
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

struct rig {
	char *root;
	struct topology *topology;
	hierarchy_list mounted;
	struct tree tree;
	struct meter_context context;
	struct meter *meter;
	struct sample sample;
};

static struct stat status_of(const struct rig *rig, const char *path)
{
	autofree char *full = xasprintf("%s/tree/%s", rig->root, path);
	struct stat status;

	assert_int_equal(stat(full, &status), 0);
	return status;
}

static void set_ms(const struct rig *rig, const char *path, int ms)
{
	autofree char *file = xasprintf("tree/%s/cpuacct.usage", path);

	fake_host_put(rig->root, file, "%d000000", ms);
}

static uint64_t add(struct rig *rig, const char *parent, const char *name, int ms)
{
	autofree char *path = xasprintf("%s/%s", parent, name);

	set_ms(rig, path, ms);
	const struct change put = { CHANGE_PUT, status_of(rig, path).st_ino,
				    *name ? status_of(rig, parent).st_ino : 0, (char *)name, NULL };

	assert_true(tree_change(&rig->tree, &put, 1));
	return put.id;
}

static void set_chain(const struct rig *rig, int root, int a, int b)
{
	set_ms(rig, "", root);
	set_ms(rig, "a", a);
	set_ms(rig, "a/b", b);
}

static void mount_tree(struct rig *rig)
{
	char *mount = xasprintf("%s/tree", rig->root);

	*vec_add(&rig->mounted) = (struct hierarchy){ .name = xstrdup("cpuacct"),
						      .mount = mount,
						      .fd = open(mount, O_RDONLY),
						      .id = 1,
						      .device = status_of(rig, "").st_dev };
}

/* The tree is /a/b, and each level's subtree has used 1,000 ms less than the one above. */
static int set_up(void **state)
{
	struct rig *rig = *state = xcalloc(1, sizeof(*rig));
	struct error error;

	rig->root = fake_host_new(FAKE_NO_PMU);
	rig->topology = topology_new(rig->root);
	fake_host_put(rig->root, "proc/stat", "cpu0 0 0 0 0 0 0 0 0");
	add(rig, "", "", 9000);
	add(rig, "", "a", 8000);
	add(rig, "a", "b", 7000);
	mount_tree(rig);
	rig->context = (struct meter_context){ .mounted = &rig->mounted,
					       .hierarchy = rig->mounted.at,
					       .topology = rig->topology,
					       .tree = &rig->tree };
	topology_possible(rig->topology, &rig->context.cpus);
	rig->meter = meter_open_files(&rig->context, &error);
	return !rig->meter;
}

static int tear_down(void **state)
{
	struct rig *rig = *state;

	rig->meter->ops->free(rig->meter);
	sample_clear(&rig->sample);
	tree_clear(&rig->tree);
	vec_free(&rig->context.cpus);
	hierarchy_list_free(&rig->mounted);
	topology_free(rig->topology);
	fake_host_free(rig->root);
	free(rig);
	return 0;
}

static void refresh(struct rig *rig)
{
	sample_clear(&rig->sample);
	rig->meter->ops->read(rig->meter, &rig->sample);
}

static uint64_t own_ms(const struct rig *rig, const char *path)
{
	vec_each(account, &rig->sample.tables[TABLE_CGROUPS])
		if (account->cgroup == status_of(rig, path).st_ino)
			return account->counts.cpu_ns / NS_PER_MS;
	return 0;
}

static void expect_chain(struct rig *rig, int root, int a, int b)
{
	refresh(rig);
	assert_int_equal(own_ms(rig, ""), root);
	assert_int_equal(own_ms(rig, "a"), a);
	assert_int_equal(own_ms(rig, "a/b"), b);
}

static void own_time_is_the_subtrees_less_the_childrens(void **state)
{
	struct rig *rig = *state;

	set_chain(rig, 9111, 8110, 7100);
	expect_chain(rig, 1, 10, 100);
	assert_false(counts_have_switches(&rig->sample.tables[TABLE_CGROUPS].at->counts, 0));
	assert_int_equal(rig->sample.absent, MISSING_SWITCHES);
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
	struct rig *rig = *state;
	const uint64_t old = status_of(rig, "a/b").st_ino;
	autofree char *path = xasprintf("%s/tree/a/b", rig->root);
	autofree char *aside = xasprintf("%s/aside", rig->root);

	assert_int_equal(rename(path, aside), 0);
	set_chain(rig, 9030, 8030, 20);
	/* The scan has not seen it yet, so the new directory must not pass for the old. */
	expect_chain(rig, 0, 30, 0);
	tree_change(&rig->tree, &(struct change){ CHANGE_REMOVE, .id = old }, 2);
	fake_host_remove(rig->root, "tree/a/b");
	add(rig, "a", "b", 0);
	set_chain(rig, 9070, 8070, 40);
	expect_chain(rig, 0, 0, 40);
}

static void an_old_cgroup_that_comes_into_sight_is_no_spike(void **state)
{
	struct rig *rig = *state;

	add(rig, "a", "old", 900);
	set_chain(rig, 9010, 8010, 7000);
	expect_chain(rig, 0, 10, 0);
	assert_int_equal(own_ms(rig, "a/old"), 0);
	set_ms(rig, "a/old", 905);
	set_chain(rig, 9015, 8015, 7000);
	expect_chain(rig, 0, 0, 0);
	assert_int_equal(own_ms(rig, "a/old"), 5);
}

static void a_reset_or_unreadable_file_is_no_spike(void **state)
{
	struct rig *rig = *state;

	set_chain(rig, 9020, 3, 7020);
	expect_chain(rig, 0, 0, 20);
	set_chain(rig, 9030, 13, 7030);
	fake_host_put(rig->root, "tree/a/b/cpuacct.usage", "?");
	expect_chain(rig, 0, 10, 0);
	assert_string_equal(rig->sample.warnings.at->code, "unreadable_cgroups");
	set_chain(rig, 9040, 23, 7040);
	expect_chain(rig, 0, 10, 0);
}

static void counting_some_cpus_only_is_refused(void **state)
{
	struct rig *rig = *state;
	struct error error;

	rig->context.cpus_chosen = true;
	assert_null(meter_open_files(&rig->context, &error));
	assert_non_null(strstr(error.message, "-C"));
}

/* Each 25 ms has 12 in a cgroup, 2 elsewhere and 11 idle, which /proc/stat rounds down to ticks. */
static void rounded_idle_time_keeps_the_sum_and_does_not_drift(void **state)
{
	struct rig *rig = *state;
	struct host_time host = { .root = rig->root };
	uint64_t busy_ns = 0;

	vec_add(&rig->sample.tables[TABLE_CGROUPS])->counts.cpu_ns = 12 * NS_PER_MS;
	host_time_mark(&host, 0);
	for (int i = 1; i <= 200; i++) {
		fake_host_put(rig->root, "proc/stat", "cpu0 0 0 0 %d 0 0 0 0", i * 11 / 10);
		host_time_mark(&host, (uint64_t)i * 25 * NS_PER_MS);
		const struct host_rest rest =
			host_time_divide(&host, &rig->context.cpus, true, &rig->sample);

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
