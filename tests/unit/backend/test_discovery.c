/* The first walk, on synthetic trees: the kernel's count may shorten it, but never hides a cgroup.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../support/scratch.h"
#include "backend/cgroup/discovery.h"

static const char *const paths[] = {
	"a", "b", "c", "a/x", "a/y", "c/x", "a/y/deep", "c/x/deep", "c/x/deep/deeper",
};

static uint64_t inode_of(const char *path)
{
	struct stat status;

	assert_int_equal(stat(path, &status), 0);
	return status.st_ino;
}

static void assert_all_found(bool announced)
{
	const struct hierarchy hierarchy = { .fd = open(".", O_RDONLY), .root_id = inode_of(".") };
	const int changes = eventfd(announced, 0);

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		if (access(paths[i], F_OK))
			scratch_directory(paths[i]);
	struct discovery *discovery = discovery_new(&hierarchy, NULL);

	discovery_scan_watched(discovery, changes);
	assert_int_equal(discovery_tree(discovery)->existing, 1 + ARRAY_SIZE(paths));
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		autofree char *path =
			node_path(tree_find(discovery_tree(discovery), inode_of(paths[i])));

		assert_string_equal(path + 1, paths[i]);
	}
	discovery_free(discovery);
	close(changes);
	close(hierarchy.fd);
}

static void set_count(size_t count)
{
	scratch_write("cgroup.stat", "nr_descendants %zu\nnr_dying_descendants 2\n", count);
}

static void all_are_found_with_the_right_count_or_none(void **state)
{
	(void)state;
	assert_all_found(false);
	set_count(ARRAY_SIZE(paths));
	assert_all_found(false);
}

static void all_are_found_if_some_were_removed_after_the_count(void **state)
{
	(void)state;
	set_count(ARRAY_SIZE(paths) + 1);
	assert_all_found(false);
}

static void all_are_found_if_some_were_made_after_the_count(void **state)
{
	(void)state;
	for (size_t count = 0; count < ARRAY_SIZE(paths); count++) {
		set_count(count);
		assert_all_found(true);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(all_are_found_with_the_right_count_or_none),
		scratch_test(all_are_found_if_some_were_removed_after_the_count),
		scratch_test(all_are_found_if_some_were_made_after_the_count),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
