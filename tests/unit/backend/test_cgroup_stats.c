/* Gauges on synthetic v1, v2 and hybrid trees, and on the cgroups of this host. */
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

#define ALL (GAUGE_BIT(GAUGE_COUNT) - 1)
#define MIB (UINT64_C(1) << 20)
#define ABSENT UINT64_MAX
#define PAUSE_NS (25 * NS_PER_MS)
#define PRESSURE "some avg10=0.00 avg60=0.00 avg300=0.00 total=%d\nfull avg10=0.00 total=1\n"

/* The cgroup /app, in hierarchies whose mounts are directories named after them. */
struct rig {
	hierarchy_list mounted;
	struct tree tree;
	struct gauges *gauges;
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
static void rig_open(struct rig *rig, const char *const *names)
{
	*rig = (struct rig){ 0 };
	for (uint32_t i = 0; names[i]; i++) {
		autofree char *app = xasprintf("%s/app/", names[i]);
		autofree char *root_mark = xasprintf("%s/release_agent", names[i]);

		scratch_parents(app);
		scratch_write(root_mark, "\n");
		*vec_add(&rig->mounted) = (struct hierarchy){
			.name = xstrdup(names[i]),
			.mount = realpath(names[i], NULL),
			.fd = open(names[i], O_RDONLY | O_DIRECTORY | O_CLOEXEC),
			.id = strcmp(names[i], "unified") ? i + 1 : 0,
		};
	}
	const struct hierarchy *shown = rig->mounted.at;

	rig->app = put(&rig->tree, put(&rig->tree, 0, shown->fd, ""), shown->fd, "app");
	rig->gauges = gauges_new(&rig->mounted, shown, &rig->tree, ".");
}

#define RIG(name, ...)                                       \
	__attribute__((cleanup(rig_close))) struct rig name; \
	rig_open(&name, (const char *const[]){ __VA_ARGS__, NULL })

static void rig_close(struct rig *rig)
{
	gauges_free(rig->gauges);
	sample_clear(&rig->sample);
	tree_clear(&rig->tree);
	hierarchy_list_free(&rig->mounted);
}

/* Also asks twice for one cgroup, and for one that does not exist. */
static void demand(struct rig *rig, uint32_t gauges)
{
	uint64_t ids[] = { rig->app, UINT64_MAX, rig->app };

	gauges_demand(rig->gauges, &(struct demand){ .gauges = gauges, .gauged = { ids, 3, 3 } });
}

static size_t refresh(struct rig *rig)
{
	usleep(PAUSE_NS / NS_PER_US);
	sample_clear(&rig->sample);
	gauges_read(rig->gauges, &rig->sample);
	const size_t count = rig->sample.readings.len;

	sample_normalize(&rig->sample);
	return count;
}

static uint64_t value(const struct rig *rig, enum gauge gauge)
{
	const struct reading *reading = sample_reading(&rig->sample, rig->app, gauge);

	return reading ? reading->value : ABSENT;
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
	RIG(rig, "unified");
	scratch_write("unified/app/cpu.max", "75000 50000\n");
	scratch_write("unified/app/cpu.weight", "39\n");
	scratch_write("unified/app/memory.current", "8589934592\n");
	scratch_write("unified/app/memory.max", "max\n");
	scratch_write("unified/app/pids.current", "0\n");
	demand(&rig, ALL);
	assert_int_equal(refresh(&rig), 5);
	assert_int_equal(value(&rig, GAUGE_CPU_LIMIT), 1500);
	assert_int_equal(value(&rig, GAUGE_CPU_WEIGHT), 39);
	assert_int_equal(value(&rig, GAUGE_MEMORY_BYTES), 8589934592);
	assert_int_equal(value(&rig, GAUGE_MEMORY_LIMIT_BYTES), GAUGE_UNLIMITED);
	assert_int_equal(value(&rig, GAUGE_TASKS), 0);
	scratch_write("unified/app/cpu.max", "max 100000\n");
	demand(&rig, GAUGE_BIT(GAUGE_CPU_LIMIT));
	assert_int_equal(refresh(&rig), 1);
	assert_int_equal(value(&rig, GAUGE_CPU_LIMIT), GAUGE_UNLIMITED);
}

static void v2_flows_are_the_growth_since_they_were_asked_for(void **state)
{
	(void)state;
	RIG(rig, "unified");
	const uint64_t start = clock_ns(CLOCK_MONOTONIC);

	write_v2_flows(10);
	demand(&rig, ALL);
	write_v2_flows(11);
	demand(&rig, ALL);
	assert_int_equal(refresh(&rig), 6);
	assert_int_equal(value(&rig, GAUGE_THROTTLED_NS), 7000);
	assert_int_equal(value(&rig, GAUGE_CPU_PRESSURE_NS), 2000);
	assert_int_equal(value(&rig, GAUGE_MEMORY_PRESSURE_NS), 3000);
	assert_int_equal(value(&rig, GAUGE_IO_PRESSURE_NS), 5000);
	assert_int_equal(value(&rig, GAUGE_IO_READ_BYTES), 110);
	assert_int_equal(value(&rig, GAUGE_IO_WRITE_BYTES), 30);
	vec_each(reading, &rig.sample.readings)
		assert_in_range(reading->span_ns, PAUSE_NS, clock_ns(CLOCK_MONOTONIC) - start);
	refresh(&rig);
	assert_int_equal(value(&rig, GAUGE_IO_READ_BYTES), 0);
}

static void a_changed_demand_keeps_old_flows_and_forgets_dropped_ones(void **state)
{
	(void)state;
	RIG(rig, "unified");
	write_v2_flows(1);
	demand(&rig, GAUGE_BIT(GAUGE_IO_READ_BYTES) | GAUGE_BIT(GAUGE_THROTTLED_NS));
	write_v2_flows(2);
	demand(&rig, GAUGE_BIT(GAUGE_IO_READ_BYTES));
	demand(&rig, ALL);
	write_v2_flows(3);
	refresh(&rig);
	assert_int_equal(value(&rig, GAUGE_IO_READ_BYTES), 220);
	assert_int_equal(value(&rig, GAUGE_IO_WRITE_BYTES), 30);
	assert_int_equal(value(&rig, GAUGE_THROTTLED_NS), 7000);
	gauges_demand(rig.gauges, &(struct demand){ .gauges = ALL });
	assert_int_equal(refresh(&rig), 0);
}

static void v1_controllers_are_read_at_the_same_path(void **state)
{
	(void)state;
	RIG(rig, "cpu", "memory", "blkio", "pids");
	scratch_write("cpu/app/cpu.cfs_quota_us", "25000\n");
	scratch_write("cpu/app/cpu.cfs_period_us", "100000\n");
	scratch_write("cpu/app/cpu.shares", "1024\n");
	scratch_write("memory/app/memory.usage_in_bytes", "4096\n");
	scratch_write("memory/app/memory.limit_in_bytes", "9223372036854771712\n");
	scratch_write("pids/app/pids.current", "3\n");
	write_v1_flows(1);
	demand(&rig, ALL);
	write_v1_flows(2);
	assert_int_equal(refresh(&rig), 8);
	assert_int_equal(value(&rig, GAUGE_THROTTLED_NS), 7);
	assert_int_equal(value(&rig, GAUGE_IO_READ_BYTES), 110);
	assert_int_equal(value(&rig, GAUGE_IO_WRITE_BYTES), 30);
	assert_int_equal(value(&rig, GAUGE_CPU_LIMIT), 250);
	assert_int_equal(value(&rig, GAUGE_CPU_WEIGHT), 1024);
	assert_int_equal(value(&rig, GAUGE_MEMORY_BYTES), 4096);
	assert_int_equal(value(&rig, GAUGE_MEMORY_LIMIT_BYTES), GAUGE_UNLIMITED);
	assert_int_equal(value(&rig, GAUGE_TASKS), 3);
	scratch_write("cpu/app/cpu.cfs_quota_us", "-1\n");
	refresh(&rig);
	assert_int_equal(value(&rig, GAUGE_CPU_LIMIT), GAUGE_UNLIMITED);
}

static void v1_figures_that_were_not_counted_are_absent(void **state)
{
	(void)state;
	RIG(rig, "memory", "blkio");
	scratch_write("blkio/app/blkio.throttle.io_service_bytes_recursive", "Total 0\n");
	scratch_write("memory/app/memory.usage_in_bytes", "4096\n");
	scratch_directory("memory/app/child");
	scratch_write("memory/app/memory.use_hierarchy", "0\n");
	demand(&rig, ALL);
	assert_int_equal(refresh(&rig), 0);
	scratch_write("memory/app/memory.use_hierarchy", "1\n");
	assert_int_equal(refresh(&rig), 1);
}

static void a_hybrid_host_gives_pressure_from_v2_and_the_rest_from_v1(void **state)
{
	(void)state;
	RIG(rig, "unified", "cpu", "blkio");
	write_v2_flows(1);
	write_v1_flows(1);
	demand(&rig, ALL);
	write_v2_flows(2);
	write_v1_flows(3);
	refresh(&rig);
	assert_int_equal(value(&rig, GAUGE_CPU_PRESSURE_NS), 2000);
	assert_int_equal(value(&rig, GAUGE_THROTTLED_NS), 14);
	assert_int_equal(rename("cpu/app", "cpu/old"), 0);
	write_v1_flows(1000);
	refresh(&rig);
	assert_int_equal(value(&rig, GAUGE_THROTTLED_NS), ABSENT);
}

static void a_subtree_takes_nothing_from_a_whole_tree(void **state)
{
	(void)state;
	scratch_write("unified/cgroup.events", "populated 1\n");
	scratch_write("pids/app/pids.current", "3\n");
	RIG(rig, "unified", "pids");
	demand(&rig, ALL);
	assert_int_equal(refresh(&rig), 0);
}

static void a_total_that_falls_or_loses_a_device_skips_one_reading(void **state)
{
	(void)state;
	RIG(rig, "unified");
	write_v2_flows(10);
	demand(&rig, ALL);
	write_v2_flows(2);
	assert_int_equal(refresh(&rig), 0);
	write_v2_flows(3);
	assert_int_equal(refresh(&rig), 6);
	scratch_write("unified/app/io.stat", "8:0 rbytes=5000 wbytes=5000\n");
	refresh(&rig);
	assert_int_equal(value(&rig, GAUGE_IO_READ_BYTES), ABSENT);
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
	RIG(rig, "unified");
	stack_device("253:0", "8:0", 2);
	stack_device("253:0", "8:0", 3);
	stack_device("253:1", "253:0", 0);
	stack_device("253:2", "8:0", 2);
	stack_device("9:0", "8:16", 0);
	stack_device("9:0", "8:32", 1);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		scratch_write("unified/app/io.stat", "\n");
		demand(&rig, 0);
		demand(&rig, ALL);
		scratch_write("unified/app/io.stat", "%s", cases[i].text);
		refresh(&rig);
		assert_int_equal(value(&rig, GAUGE_IO_WRITE_BYTES), cases[i].written);
	}
}

static void a_path_made_again_or_removed_gives_nothing(void **state)
{
	(void)state;
	RIG(rig, "unified");
	write_v2_flows(1);
	demand(&rig, ALL);
	assert_int_equal(rename("unified/app", "unified/old"), 0);
	assert_int_equal(refresh(&rig), 0);
	write_v2_flows(1000);
	scratch_write("unified/app/pids.current", "3\n");
	assert_int_equal(refresh(&rig), 0);
}

/* A directory opens and then fails to be read, as a file does with ENODEV or with PSI off. */
static void unreadable_and_garbled_files_give_nothing(void **state)
{
	(void)state;
	RIG(rig, "unified");
	scratch_directory("unified/app/io.stat");
	scratch_directory("unified/app/cpu.pressure");
	scratch_write("unified/app/cpu.stat", "usage_usec 9\n");
	scratch_write("unified/app/io.pressure", "some avg10=0.00\nfull total=4\n");
	scratch_write("unified/app/cpu.max", "100 0\n");
	scratch_write("unified/app/cpu.weight", "-3\n");
	scratch_write("unified/app/memory.current", "99999999999999999999999\n");
	scratch_write("unified/app/memory.max", "12k\n");
	scratch_write("unified/app/pids.current", "\n");
	demand(&rig, ALL);
	assert_int_equal(refresh(&rig), 0);
}

static void a_file_that_comes_back_starts_afresh(void **state)
{
	(void)state;
	RIG(rig, "unified");
	write_v2_flows(1);
	demand(&rig, GAUGE_BIT(GAUGE_THROTTLED_NS));
	scratch_remove("unified/app/cpu.stat");
	assert_int_equal(refresh(&rig), 0);
	write_v2_flows(1000);
	assert_int_equal(refresh(&rig), 0);
	assert_int_equal(refresh(&rig), 1);
}

/* Makes /app/inner the cgroup that is asked about. */
static void go_inside(struct rig *rig)
{
	vec_each(hierarchy, &rig->mounted)
		mkdirat(hierarchy->fd, "app/inner", 0755);
	const int app = openat(rig->mounted.at->fd, "app", O_RDONLY | O_CLOEXEC);

	rig->app = put(&rig->tree, rig->app, app, "inner");
	close(app);
	demand(rig, ALL);
}

static void assert_limits(struct rig *rig, uint64_t cpu, uint64_t memory)
{
	refresh(rig);
	assert_int_equal(value(rig, GAUGE_EFFECTIVE_CPU_LIMIT), cpu);
	assert_int_equal(value(rig, GAUGE_EFFECTIVE_MEMORY_LIMIT_BYTES), memory);
}

static void the_tightest_v2_limit_at_or_above_a_cgroup_is_effective(void **state)
{
	(void)state;
	RIG(rig, "unified");
	go_inside(&rig);
	scratch_write("unified/cgroup.procs", "1\n");
	scratch_write("unified/app/cgroup.procs", "\n");
	scratch_write("unified/app/inner/cgroup.procs", "2\n");
	assert_limits(&rig, GAUGE_UNLIMITED, GAUGE_UNLIMITED);
	scratch_write("unified/app/cpu.max", "250000 100000\n");
	scratch_write("unified/app/memory.max", "67108864\n");
	assert_limits(&rig, 2500, 64 * MIB);
	scratch_write("unified/app/inner/cpu.max", "max 100000\n");
	scratch_write("unified/app/inner/memory.max", "134217728\n");
	scratch_write("unified/app/memory.high", "33554432\n");
	assert_limits(&rig, 2500, 32 * MIB);
	assert_int_equal(value(&rig, GAUGE_CPU_LIMIT), GAUGE_UNLIMITED);
	assert_int_equal(value(&rig, GAUGE_MEMORY_LIMIT_BYTES), 128 * MIB);
	scratch_write("unified/app/inner/cpu.max", "1000 1000000\n");
	scratch_write("unified/app/inner/memory.high", "1048576\n");
	assert_limits(&rig, 1, MIB);
	scratch_write("unified/app/cpu.max", "garbled\n");
	scratch_write("unified/app/memory.high", "garbled\n");
	assert_limits(&rig, ABSENT, ABSENT);
}

static void the_nearest_cpuset_is_a_limit_if_it_leaves_out_a_cpu(void **state)
{
	(void)state;
	const long online = sysconf(_SC_NPROCESSORS_ONLN);

	RIG(rig, "unified");
	go_inside(&rig);
	scratch_write("unified/cgroup.procs", "1\n");
	scratch_write("unified/app/cgroup.procs", "\n");
	scratch_write("unified/app/inner/cgroup.procs", "2\n");
	scratch_write("unified/app/cpuset.cpus.effective", "0\n");
	assert_limits(&rig, online > 1 ? 1000 : GAUGE_UNLIMITED, GAUGE_UNLIMITED);
	scratch_write("unified/app/inner/cpuset.cpus.effective", "1-%ld\n", online);
	assert_limits(&rig, GAUGE_UNLIMITED, GAUGE_UNLIMITED);
	assert_int_equal(value(&rig, GAUGE_CPUSET_CPUS), online);
}

static void v1_limits_above_a_cgroup_are_effective(void **state)
{
	(void)state;
	RIG(rig, "cpu", "memory");
	go_inside(&rig);
	scratch_write("cpu/cpu.cfs_quota_us", "-1\n");
	scratch_write("cpu/cpu.cfs_period_us", "100000\n");
	scratch_write("cpu/app/cpu.cfs_quota_us", "25000\n");
	scratch_write("cpu/app/cpu.cfs_period_us", "50000\n");
	assert_limits(&rig, ABSENT, ABSENT);
	scratch_write("cpu/app/inner/cpu.cfs_quota_us", "-1\n");
	scratch_write("cpu/app/inner/cpu.cfs_period_us", "100000\n");
	scratch_write("memory/app/inner/memory.stat",
		      "cache 0\nhierarchical_memory_limit 67108864\ntotal_cache 0\n");
	assert_limits(&rig, 500, 64 * MIB);
}

static void a_subtree_does_not_know_that_it_has_no_limit(void **state)
{
	(void)state;
	scratch_write("unified/cgroup.events", "populated 1\n");
	scratch_write("unified/cgroup.procs", "\n");
	scratch_write("unified/cpu.max", "50000 100000\n");
	scratch_write("unified/app/cgroup.procs", "1\n");
	RIG(rig, "unified");
	demand(&rig, ALL);
	assert_limits(&rig, 500, ABSENT);
}

static void the_working_set_leaves_out_inactive_page_cache(void **state)
{
	(void)state;
	RIG(v2, "unified");
	RIG(v1, "memory");
	scratch_write("unified/app/memory.current", "5000\n");
	scratch_write("unified/app/memory.stat", "anon 1\ninactive_file 4200\nactive_file 7\n");
	scratch_write("memory/app/memory.usage_in_bytes", "5000\n");
	scratch_write("memory/app/memory.stat",
		      "rss 1\ninactive_file 3\ntotal_inactive_file 4100\n");
	demand(&v2, ALL);
	demand(&v1, ALL);
	refresh(&v2);
	refresh(&v1);
	assert_int_equal(value(&v2, GAUGE_MEMORY_WORKING_SET_BYTES), 800);
	assert_int_equal(value(&v1, GAUGE_MEMORY_WORKING_SET_BYTES), 900);
	scratch_write("unified/app/memory.current", "4096\n");
	refresh(&v2);
	assert_int_equal(value(&v2, GAUGE_MEMORY_WORKING_SET_BYTES), 0);
}

static void compare_weight(struct rig *rig, const struct hierarchy *shown, const char *name)
{
	autofree char *path = xasprintf("./%s/cpu.%s", name, shown->id ? "shares" : "weight");
	uint64_t before = ABSENT, after = ABSENT;

	file_read_number(shown->fd, path, &before);
	demand(rig, GAUGE_BIT(GAUGE_CPU_WEIGHT));
	refresh(rig);
	file_read_number(shown->fd, path, &after);
	if (before == after)
		assert_int_equal(value(rig, GAUGE_CPU_WEIGHT), before);
}

/* libcgroup reads only real mounts. The root has a weight on v1, and systemd's slice on v2. */
static void libcgroup_gives_what_the_file_holds(void **state)
{
	(void)state;
	__attribute__((cleanup(rig_close))) struct rig rig = { 0 };
	struct error error;

	assert_int_equal(hierarchy_list_mounted(&rig.mounted, &error), 0);
	const struct hierarchy *cpu = hierarchy_find(&rig.mounted, "cpu");
	const struct hierarchy *shown = cpu ? cpu : rig.mounted.at;

	rig.gauges = gauges_new(&rig.mounted, shown, &rig.tree, "");
	rig.app = put(&rig.tree, 0, shown->fd, "");
	compare_weight(&rig, shown, "");
	if (faccessat(shown->fd, "system.slice", F_OK, 0))
		return;
	rig.app = put(&rig.tree, rig.app, shown->fd, "system.slice");
	compare_weight(&rig, shown, "system.slice");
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
		scratch_test(a_total_that_falls_or_loses_a_device_skips_one_reading),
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
