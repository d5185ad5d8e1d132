/* Stats on synthetic v1, v2 and hybrid trees, and on the cgroups of this host. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../support/scratch.h"
#include "backend/cgroup/stat/cgroup_stats.h"
#include "base/clock.h"
#include "base/file.h"

/* The later ones are in test_budget_stats.c. */
#define ALL (STAT_BIT(FIRST_ADDED_STAT) - 1)
#define MIB (UINT64_C(1) << 20)
#define ABSENT UINT64_MAX
#define PAUSE_NS (25 * NS_PER_MS)
#define PRESSURE "some avg10=0.00 avg60=0.00 avg300=0.00 total=%d\nfull avg10=0.00 total=1\n"

/* The cgroup /app, in hierarchies whose mounts are directories named after them. */
struct target {
	hierarchy_list mounted;
	struct tree tree;
	struct cgroup_stats *stats;
	struct sample sample;
	uint64_t app;
};

static uint64_t put(struct tree *tree, uint64_t parent, int directory, const char *name)
{
	struct stat status;

	assert_int_equal(fstatat(directory, name, &status, AT_EMPTY_PATH), 0);
	tree_change(tree, &(struct change){ CHANGE_PUT, status.st_ino, parent, (char *)name, NULL },
		    1);
	return status.st_ino;
}

/* The first of `names` is shown. */
static void target_open(struct target *target, const char *const *names)
{
	*target = (struct target){ 0 };
	for (uint32_t i = 0; names[i]; i++) {
		autofree char *app = xasprintf("%s/app/", names[i]);
		autofree char *root_mark = xasprintf("%s/release_agent", names[i]);

		scratch_parents(app);
		scratch_write(root_mark, "\n");
		*vec_add(&target->mounted) = (struct hierarchy){
			.name = xstrdup(names[i]),
			.mount = realpath(names[i], NULL),
			.fd = open(names[i], O_RDONLY | O_DIRECTORY | O_CLOEXEC),
			.id = strcmp(names[i], "unified") ? i + 1 : 0,
		};
	}
	const struct hierarchy *shown = target->mounted.at;

	target->app = put(&target->tree, put(&target->tree, 0, shown->fd, ""), shown->fd, "app");
	target->stats = cgroup_stats_new(&target->mounted, shown, &target->tree, ".");
}

#define TARGET(name, ...)                                          \
	__attribute__((cleanup(target_close))) struct target name; \
	target_open(&name, (const char *const[]){ __VA_ARGS__, NULL })

static void target_close(struct target *target)
{
	cgroup_stats_free(target->stats);
	sample_clear(&target->sample);
	tree_clear(&target->tree);
	hierarchy_list_free(&target->mounted);
}

/* Also asks twice for one cgroup, and for one that does not exist. */
static void demand(struct target *target, uint32_t stats)
{
	uint64_t ids[] = { target->app, UINT64_MAX, target->app };

	cgroup_stats_demand(target->stats,
			    &(struct demand){ .stats = stats, .stat_cgroups = { ids, 3, 3 } });
}

static size_t refresh(struct target *target)
{
	usleep(PAUSE_NS / NS_PER_US);
	sample_clear(&target->sample);
	cgroup_stats_read(target->stats, &target->sample);
	const size_t count = target->sample.stat_values.len;

	sample_normalize(&target->sample);
	return count;
}

static uint64_t value(const struct target *target, enum cgroup_stat_id stat)
{
	const struct stat_value *stat_value = sample_stat_value(&target->sample, target->app, stat);

	return stat_value ? stat_value->value : ABSENT;
}

static void write_v2_flows(int step)
{
	scratch_write("unified/app/cpu.stat", "usage_usec 9\nnr_throttled 1\nthrottled_usec %d\n",
		      7 * step);
	scratch_write("unified/app/cpu.pressure", PRESSURE, 2 * step);
	scratch_write("unified/app/memory.pressure", PRESSURE, 3 * step);
	scratch_write("unified/app/io.pressure", PRESSURE, 5 * step);
	scratch_write("unified/app/io.stat",
		      "8:0 rbytes=%d wbytes=%d rios=1\n7:0 \n8:16 rbytes=%d wbytes=4 dbytes=9\n",
		      100 * step, 30 * step, 10 * step);
}

static void write_v1_flows(int step)
{
	scratch_write("cpu/app/cpu.stat", "nr_throttled 1\nthrottled_time %d\n", 7 * step);
	scratch_write("blkio/app/blkio.throttle.io_service_bytes", "8:0 Read 1\n8:0 Write 1\n");
	scratch_write(
		"blkio/app/blkio.throttle.io_service_bytes_recursive",
		"8:0 Read %d\n8:0 Write %d\n8:0 Total 99\n8:16 Read %d\n8:16 Write 4\nTotal 99\n",
		100 * step, 30 * step, 10 * step);
}

static void v2_levels_are_read_in_their_units(void **state)
{
	(void)state;
	TARGET(target, "unified");
	scratch_write("unified/app/cpu.max", "75000 50000\n");
	scratch_write("unified/app/cpu.weight", "39\n");
	scratch_write("unified/app/memory.current", "8589934592\n");
	scratch_write("unified/app/memory.max", "max\n");
	scratch_write("unified/app/pids.current", "0\n");
	demand(&target, ALL);
	assert_int_equal(refresh(&target), 5);
	assert_int_equal(value(&target, STAT_CPU_LIMIT), 1500);
	assert_int_equal(value(&target, STAT_CPU_WEIGHT), 39);
	assert_int_equal(value(&target, STAT_MEMORY_BYTES), 8589934592);
	assert_int_equal(value(&target, STAT_MEMORY_LIMIT_BYTES), STAT_UNLIMITED);
	assert_int_equal(value(&target, STAT_TASKS), 0);
	scratch_write("unified/app/cpu.max", "max 100000\n");
	demand(&target, STAT_BIT(STAT_CPU_LIMIT));
	assert_int_equal(refresh(&target), 1);
	assert_int_equal(value(&target, STAT_CPU_LIMIT), STAT_UNLIMITED);
}

static void v2_flows_are_the_growth_since_they_were_asked_for(void **state)
{
	(void)state;
	TARGET(target, "unified");
	const uint64_t start = clock_ns(CLOCK_MONOTONIC);

	write_v2_flows(10);
	demand(&target, ALL);
	write_v2_flows(11);
	demand(&target, ALL);
	assert_int_equal(refresh(&target), 6);
	assert_int_equal(value(&target, STAT_THROTTLED_NS), 7000);
	assert_int_equal(value(&target, STAT_CPU_PRESSURE_NS), 2000);
	assert_int_equal(value(&target, STAT_MEMORY_PRESSURE_NS), 3000);
	assert_int_equal(value(&target, STAT_IO_PRESSURE_NS), 5000);
	assert_int_equal(value(&target, STAT_IO_READ_BYTES), 110);
	assert_int_equal(value(&target, STAT_IO_WRITE_BYTES), 30);
	vec_each(stat_value, &target.sample.stat_values)
		assert_in_range(stat_value->span_ns, PAUSE_NS, clock_ns(CLOCK_MONOTONIC) - start);
	refresh(&target);
	assert_int_equal(value(&target, STAT_IO_READ_BYTES), 0);
}

static void a_changed_demand_keeps_old_flows_and_forgets_dropped_ones(void **state)
{
	(void)state;
	TARGET(target, "unified");
	write_v2_flows(1);
	demand(&target, STAT_BIT(STAT_IO_READ_BYTES) | STAT_BIT(STAT_THROTTLED_NS));
	write_v2_flows(2);
	demand(&target, STAT_BIT(STAT_IO_READ_BYTES));
	demand(&target, ALL);
	write_v2_flows(3);
	refresh(&target);
	assert_int_equal(value(&target, STAT_IO_READ_BYTES), 220);
	assert_int_equal(value(&target, STAT_IO_WRITE_BYTES), 30);
	assert_int_equal(value(&target, STAT_THROTTLED_NS), 7000);
	cgroup_stats_demand(target.stats, &(struct demand){ .stats = ALL });
	assert_int_equal(refresh(&target), 0);
}

static void v1_controllers_are_read_at_the_same_path(void **state)
{
	(void)state;
	TARGET(target, "cpu", "memory", "blkio", "pids");
	scratch_write("cpu/app/cpu.cfs_quota_us", "25000\n");
	scratch_write("cpu/app/cpu.cfs_period_us", "100000\n");
	scratch_write("cpu/app/cpu.shares", "1024\n");
	scratch_write("memory/app/memory.usage_in_bytes", "4096\n");
	scratch_write("memory/app/memory.limit_in_bytes", "9223372036854771712\n");
	scratch_write("pids/app/pids.current", "3\n");
	write_v1_flows(1);
	demand(&target, ALL);
	write_v1_flows(2);
	assert_int_equal(refresh(&target), 8);
	assert_int_equal(value(&target, STAT_THROTTLED_NS), 7);
	assert_int_equal(value(&target, STAT_IO_READ_BYTES), 110);
	assert_int_equal(value(&target, STAT_IO_WRITE_BYTES), 30);
	assert_int_equal(value(&target, STAT_CPU_LIMIT), 250);
	assert_int_equal(value(&target, STAT_CPU_WEIGHT), 1024);
	assert_int_equal(value(&target, STAT_MEMORY_BYTES), 4096);
	assert_int_equal(value(&target, STAT_MEMORY_LIMIT_BYTES), STAT_UNLIMITED);
	assert_int_equal(value(&target, STAT_TASKS), 3);
	scratch_write("cpu/app/cpu.cfs_quota_us", "-1\n");
	refresh(&target);
	assert_int_equal(value(&target, STAT_CPU_LIMIT), STAT_UNLIMITED);
}

static void v1_figures_that_were_not_counted_are_absent(void **state)
{
	(void)state;
	TARGET(target, "memory", "blkio");
	scratch_write("blkio/app/blkio.throttle.io_service_bytes_recursive", "Total 0\n");
	scratch_write("memory/app/memory.usage_in_bytes", "4096\n");
	scratch_directory("memory/app/child");
	scratch_write("memory/app/memory.use_hierarchy", "0\n");
	demand(&target, ALL);
	assert_int_equal(refresh(&target), 0);
	scratch_write("memory/app/memory.use_hierarchy", "1\n");
	assert_int_equal(refresh(&target), 1);
}

static void a_hybrid_host_gives_pressure_from_v2_and_the_rest_from_v1(void **state)
{
	(void)state;
	TARGET(target, "unified", "cpu", "blkio");
	write_v2_flows(1);
	write_v1_flows(1);
	demand(&target, ALL);
	write_v2_flows(2);
	write_v1_flows(3);
	refresh(&target);
	assert_int_equal(value(&target, STAT_CPU_PRESSURE_NS), 2000);
	assert_int_equal(value(&target, STAT_THROTTLED_NS), 14);
	assert_int_equal(rename("cpu/app", "cpu/old"), 0);
	write_v1_flows(1000);
	refresh(&target);
	assert_int_equal(value(&target, STAT_THROTTLED_NS), ABSENT);
}

static void a_subtree_takes_nothing_from_a_whole_tree(void **state)
{
	(void)state;
	scratch_write("unified/cgroup.events", "populated 1\n");
	scratch_write("pids/app/pids.current", "3\n");
	TARGET(target, "unified", "pids");
	demand(&target, ALL);
	assert_int_equal(refresh(&target), 0);
}

static void a_total_that_falls_or_loses_a_device_skips_one_stat_value(void **state)
{
	(void)state;
	TARGET(target, "unified");
	write_v2_flows(10);
	demand(&target, ALL);
	write_v2_flows(2);
	assert_int_equal(refresh(&target), 0);
	write_v2_flows(3);
	assert_int_equal(refresh(&target), 6);
	scratch_write("unified/app/io.stat", "8:0 rbytes=5000 wbytes=5000\n");
	refresh(&target);
	assert_int_equal(value(&target, STAT_IO_READ_BYTES), ABSENT);
}

/* As sysfs has it: the slave is a link to a disk, or to a partition inside its disk. */
static void stack_device(const char *upper, const char *disk, int partition)
{
	autofree char *number = xasprintf("sys/dev/block/%s/dev", disk);
	autofree char *mark = xasprintf("sys/dev/block/%s/p%d/partition", disk, partition);
	autofree char *link = xasprintf("sys/dev/block/%s/slaves/%s-%d", upper, disk, partition);
	autofree char *target = partition ? xasprintf("../../%s/p%d", disk, partition)
					  : xasprintf("../../%s", disk);

	scratch_write(number, "%s\n", disk);
	if (partition)
		scratch_write(mark, "%d\n", partition);
	scratch_link(link, target);
}

static void bytes_through_stacked_devices_count_once(void **state)
{
	static const struct {
		const char *text;
		uint64_t written;
	} cases[] = {
		/* A volume on two partitions of a disk, then with 5 bytes straight to the disk. */
		{ "253:0 rbytes=0 wbytes=32\n8:0 rbytes=0 wbytes=32\n", 32 },
		{ "8:0 rbytes=0 wbytes=37\n253:0 rbytes=0 wbytes=32\n", 37 },
		/* Two layers, and two volumes beside each other. */
		{ "253:1 rbytes=0 wbytes=32\n253:0 rbytes=0 wbytes=32\n8:0 rbytes=0 wbytes=32\n",
		  32 },
		{ "253:0 rbytes=0 wbytes=32\n253:2 rbytes=0 wbytes=8\n8:0 rbytes=0 wbytes=40\n",
		  40 },
		/* A layer whose own thread does the writing, as dm-crypt's does. */
		{ "253:0 rbytes=0 wbytes=32\n8:0 rbytes=0 wbytes=0\n", 32 },
		/* A mirror, a stripe, and the same disks used directly. */
		{ "9:0 rbytes=0 wbytes=32\n8:16 rbytes=0 wbytes=32\n8:32 rbytes=0 wbytes=32\n",
		  32 },
		{ "9:0 rbytes=0 wbytes=32\n8:16 rbytes=0 wbytes=16\n8:32 rbytes=0 wbytes=16\n",
		  32 },
		{ "8:16 rbytes=0 wbytes=16\n8:32 rbytes=0 wbytes=16\n", 32 },
	};

	(void)state;
	TARGET(target, "unified");
	stack_device("253:0", "8:0", 2);
	stack_device("253:0", "8:0", 3);
	stack_device("253:1", "253:0", 0);
	stack_device("253:2", "8:0", 2);
	stack_device("9:0", "8:16", 0);
	stack_device("9:0", "8:32", 1);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		scratch_write("unified/app/io.stat", "\n");
		demand(&target, 0);
		demand(&target, ALL);
		scratch_write("unified/app/io.stat", "%s", cases[i].text);
		refresh(&target);
		assert_int_equal(value(&target, STAT_IO_WRITE_BYTES), cases[i].written);
	}
}

static void a_path_made_again_or_removed_gives_nothing(void **state)
{
	(void)state;
	TARGET(target, "unified");
	write_v2_flows(1);
	demand(&target, ALL);
	assert_int_equal(rename("unified/app", "unified/old"), 0);
	assert_int_equal(refresh(&target), 0);
	write_v2_flows(1000);
	scratch_write("unified/app/pids.current", "3\n");
	assert_int_equal(refresh(&target), 0);
}

/* A directory opens and then fails to be read, as a file does with ENODEV or with PSI off. */
static void unreadable_and_garbled_files_give_nothing(void **state)
{
	(void)state;
	TARGET(target, "unified");
	scratch_directory("unified/app/io.stat");
	scratch_directory("unified/app/cpu.pressure");
	scratch_write("unified/app/cpu.stat", "usage_usec 9\n");
	scratch_write("unified/app/io.pressure", "some avg10=0.00\nfull total=4\n");
	scratch_write("unified/app/cpu.max", "100 0\n");
	scratch_write("unified/app/cpu.weight", "-3\n");
	scratch_write("unified/app/memory.current", "99999999999999999999999\n");
	scratch_write("unified/app/memory.max", "12k\n");
	scratch_write("unified/app/pids.current", "\n");
	demand(&target, ALL);
	assert_int_equal(refresh(&target), 0);
}

static void a_file_that_comes_back_starts_afresh(void **state)
{
	(void)state;
	TARGET(target, "unified");
	write_v2_flows(1);
	demand(&target, STAT_BIT(STAT_THROTTLED_NS));
	scratch_remove("unified/app/cpu.stat");
	assert_int_equal(refresh(&target), 0);
	write_v2_flows(1000);
	assert_int_equal(refresh(&target), 0);
	assert_int_equal(refresh(&target), 1);
}

/* Makes /app/inner the cgroup that is asked about. */
static void go_inside(struct target *target)
{
	vec_each(hierarchy, &target->mounted)
		mkdirat(hierarchy->fd, "app/inner", 0755);
	const int app = openat(target->mounted.at->fd, "app", O_RDONLY | O_CLOEXEC);

	target->app = put(&target->tree, target->app, app, "inner");
	close(app);
	demand(target, ALL);
}

static void assert_limits(struct target *target, uint64_t cpu, uint64_t memory)
{
	refresh(target);
	assert_int_equal(value(target, STAT_EFFECTIVE_CPU_LIMIT), cpu);
	assert_int_equal(value(target, STAT_EFFECTIVE_MEMORY_LIMIT_BYTES), memory);
}

static void the_tightest_v2_limit_at_or_above_a_cgroup_is_effective(void **state)
{
	(void)state;
	TARGET(target, "unified");
	go_inside(&target);
	scratch_write("unified/cgroup.procs", "1\n");
	scratch_write("unified/app/cgroup.procs", "\n");
	scratch_write("unified/app/inner/cgroup.procs", "2\n");
	assert_limits(&target, STAT_UNLIMITED, STAT_UNLIMITED);
	scratch_write("unified/app/cpu.max", "250000 100000\n");
	scratch_write("unified/app/memory.max", "67108864\n");
	assert_limits(&target, 2500, 64 * MIB);
	scratch_write("unified/app/inner/cpu.max", "max 100000\n");
	scratch_write("unified/app/inner/memory.max", "134217728\n");
	scratch_write("unified/app/memory.high", "33554432\n");
	assert_limits(&target, 2500, 32 * MIB);
	assert_int_equal(value(&target, STAT_CPU_LIMIT), STAT_UNLIMITED);
	assert_int_equal(value(&target, STAT_MEMORY_LIMIT_BYTES), 128 * MIB);
	scratch_write("unified/app/inner/cpu.max", "1000 1000000\n");
	scratch_write("unified/app/inner/memory.high", "1048576\n");
	assert_limits(&target, 1, MIB);
	scratch_write("unified/app/cpu.max", "garbled\n");
	scratch_write("unified/app/memory.high", "garbled\n");
	assert_limits(&target, ABSENT, ABSENT);
}

static void the_nearest_cpuset_is_a_limit_if_it_leaves_out_a_cpu(void **state)
{
	(void)state;
	const long online = sysconf(_SC_NPROCESSORS_ONLN);

	TARGET(target, "unified");
	go_inside(&target);
	scratch_write("unified/cgroup.procs", "1\n");
	scratch_write("unified/app/cgroup.procs", "\n");
	scratch_write("unified/app/inner/cgroup.procs", "2\n");
	scratch_write("unified/app/cpuset.cpus.effective", "0\n");
	assert_limits(&target, online > 1 ? 1000 : STAT_UNLIMITED, STAT_UNLIMITED);
	scratch_write("unified/app/inner/cpuset.cpus.effective", "1-%ld\n", online);
	assert_limits(&target, STAT_UNLIMITED, STAT_UNLIMITED);
	assert_int_equal(value(&target, STAT_CPUSET_CPUS), online);
}

static void v1_limits_above_a_cgroup_are_effective(void **state)
{
	(void)state;
	TARGET(target, "cpu", "memory");
	go_inside(&target);
	scratch_write("cpu/cpu.cfs_quota_us", "-1\n");
	scratch_write("cpu/cpu.cfs_period_us", "100000\n");
	scratch_write("cpu/app/cpu.cfs_quota_us", "25000\n");
	scratch_write("cpu/app/cpu.cfs_period_us", "50000\n");
	assert_limits(&target, ABSENT, ABSENT);
	scratch_write("cpu/app/inner/cpu.cfs_quota_us", "-1\n");
	scratch_write("cpu/app/inner/cpu.cfs_period_us", "100000\n");
	scratch_write("memory/app/inner/memory.stat",
		      "cache 0\nhierarchical_memory_limit 67108864\ntotal_cache 0\n");
	assert_limits(&target, 500, 64 * MIB);
}

static void a_subtree_does_not_know_that_it_has_no_limit(void **state)
{
	(void)state;
	scratch_write("unified/cgroup.events", "populated 1\n");
	scratch_write("unified/cgroup.procs", "\n");
	scratch_write("unified/cpu.max", "50000 100000\n");
	scratch_write("unified/app/cgroup.procs", "1\n");
	TARGET(target, "unified");
	demand(&target, ALL);
	assert_limits(&target, 500, ABSENT);
}

static void the_working_set_leaves_out_inactive_page_cache(void **state)
{
	(void)state;
	TARGET(v2, "unified");
	TARGET(v1, "memory");
	scratch_write("unified/app/memory.current", "5000\n");
	scratch_write("unified/app/memory.stat", "anon 1\ninactive_file 4200\nactive_file 7\n");
	scratch_write("memory/app/memory.usage_in_bytes", "5000\n");
	scratch_write("memory/app/memory.stat",
		      "rss 1\ninactive_file 3\ntotal_inactive_file 4100\n");
	demand(&v2, ALL);
	demand(&v1, ALL);
	refresh(&v2);
	refresh(&v1);
	assert_int_equal(value(&v2, STAT_MEMORY_WORKING_SET_BYTES), 800);
	assert_int_equal(value(&v1, STAT_MEMORY_WORKING_SET_BYTES), 900);
	scratch_write("unified/app/memory.current", "4096\n");
	refresh(&v2);
	assert_int_equal(value(&v2, STAT_MEMORY_WORKING_SET_BYTES), 0);
}

static void compare_weight(struct target *target, const struct hierarchy *shown, const char *name)
{
	autofree char *path = xasprintf("./%s/cpu.%s", name, shown->id ? "shares" : "weight");
	uint64_t before = ABSENT, after = ABSENT;

	file_read_number(shown->fd, path, &before);
	demand(target, STAT_BIT(STAT_CPU_WEIGHT));
	refresh(target);
	file_read_number(shown->fd, path, &after);
	if (before == after)
		assert_int_equal(value(target, STAT_CPU_WEIGHT), before);
}

/* libcgroup reads only real mounts. The root has a weight on v1, and systemd's slice on v2. */
static void libcgroup_gives_what_the_file_holds(void **state)
{
	(void)state;
	__attribute__((cleanup(target_close))) struct target target = { 0 };
	struct error error;

	assert_int_equal(hierarchy_list_mounted(&target.mounted, &error), 0);
	const struct hierarchy *cpu = hierarchy_find(&target.mounted, "cpu");
	const struct hierarchy *shown = cpu ? cpu : target.mounted.at;

	target.stats = cgroup_stats_new(&target.mounted, shown, &target.tree, "");
	target.app = put(&target.tree, 0, shown->fd, "");
	compare_weight(&target, shown, "");
	if (faccessat(shown->fd, "system.slice", F_OK, 0))
		return;
	target.app = put(&target.tree, target.app, shown->fd, "system.slice");
	compare_weight(&target, shown, "system.slice");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(v2_levels_are_read_in_their_units),
		scratch_test(v2_flows_are_the_growth_since_they_were_asked_for),
		scratch_test(a_changed_demand_keeps_old_flows_and_forgets_dropped_ones),
		scratch_test(v1_controllers_are_read_at_the_same_path),
		scratch_test(v1_figures_that_were_not_counted_are_absent),
		scratch_test(a_hybrid_host_gives_pressure_from_v2_and_the_rest_from_v1),
		scratch_test(a_subtree_takes_nothing_from_a_whole_tree),
		scratch_test(a_total_that_falls_or_loses_a_device_skips_one_stat_value),
		scratch_test(bytes_through_stacked_devices_count_once),
		scratch_test(a_path_made_again_or_removed_gives_nothing),
		scratch_test(unreadable_and_garbled_files_give_nothing),
		scratch_test(a_file_that_comes_back_starts_afresh),
		scratch_test(the_tightest_v2_limit_at_or_above_a_cgroup_is_effective),
		scratch_test(the_nearest_cpuset_is_a_limit_if_it_leaves_out_a_cpu),
		scratch_test(v1_limits_above_a_cgroup_are_effective),
		scratch_test(a_subtree_does_not_know_that_it_has_no_limit),
		scratch_test(the_working_set_leaves_out_inactive_page_cache),
		scratch_test(libcgroup_gives_what_the_file_holds),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
