/* The files that are read to explain lost time, on synthetic v1 and v2 trees. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "../support/scratch.h"
#include "backend/cgroup/stat/budget_stats.h"
#include "base/file.h"

#define ABSENT UINT64_MAX
#define PAGE ((uint64_t)getpagesize())

/* The current directory is the mount of every hierarchy. */
struct host {
	hierarchy_list mounted;
	struct tree tree;
	struct budget_stats *stats;
	struct sample next, sample;
	uint64_t root;
};

static uint64_t put(struct host *host, uint64_t parent, const char *path)
{
	struct stat status;

	if (*path)
		scratch_directory(path);
	assert_int_equal(fstatat(AT_FDCWD, path, &status, AT_EMPTY_PATH), 0);
	tree_change(&host->tree,
		    &(struct change){ CHANGE_PUT, status.st_ino, parent, basename(path), NULL }, 1);
	return status.st_ino;
}

static void host_open(struct host *host, const char *const *names)
{
	*host = (struct host){ 0 };
	scratch_write("release_agent", "\n");
	for (; *names; names++)
		*vec_add(&host->mounted) = (struct hierarchy){
			.name = xstrdup(*names),
			.mount = realpath(".", NULL),
			.fd = open(".", O_RDONLY | O_DIRECTORY | O_CLOEXEC),
			.id = strcmp(*names, "unified") != 0,
		};
	host->root = put(host, 0, "");
	host->stats = budget_stats_new(&host->mounted, host->mounted.at, &host->tree, ".");
}

static void host_close(struct host *host)
{
	budget_stats_free(host->stats);
	sample_clear(&host->sample);
	tree_clear(&host->tree);
	hierarchy_list_free(&host->mounted);
}

#define HOST(name, ...)                                        \
	__attribute__((cleanup(host_close))) struct host name; \
	host_open(&name, (const char *const[]){ __VA_ARGS__, NULL })

static struct budget *spend(struct host *host, uint64_t cgroup, enum budget_part part, uint64_t ms)
{
	struct budget_account *account = vec_add(&host->next.budgets);

	account->cgroup = cgroup;
	account->budget.ns[part] = ms * NS_PER_MS;
	return &account->budget;
}

static void refresh(struct host *host)
{
	sample_clear(&host->sample);
	host->sample = host->next;
	host->next = (struct sample){ 0 };
	host->sample.details = DETAILS_UNROOTED;
	host->sample.interval_ns = NS_PER_S;
	budget_stats_read(host->stats, true, &host->sample);
	sample_normalize(&host->sample);
}

static uint64_t value(const struct host *host, uint64_t cgroup, enum cgroup_stat_id stat)
{
	const struct stat_value *found = sample_budget_stat(&host->sample, cgroup, stat);

	return found ? found->value : ABSENT;
}

static void write_throttling(int step)
{
	scratch_write("pod/cpu.stat", "nr_periods %d\nnr_throttled %d\nthrottled_usec %d\n",
		      10 * step, 4 * step, 7 * step);
}

static void an_ancestors_limit_is_kept_only_while_it_bites(void **state)
{
	(void)state;
	HOST(host, "unified");
	const uint64_t pod = put(&host, host.root, "pod"), app = put(&host, pod, "pod/app");

	scratch_write("pod/cpu.max", "25000 50000\n");
	write_throttling(1);
	budget_stats_read(host.stats, true, &host.sample);
	write_throttling(2);
	spend(&host, app, PART_USER, 900);
	refresh(&host);
	assert_int_equal(host.sample.budget_stats.len, 0);
	write_throttling(5);
	spend(&host, app, PART_THROTTLED, 500);
	refresh(&host);
	assert_int_equal(value(&host, pod, STAT_CPU_LIMIT), 500);
	assert_int_equal(value(&host, pod, STAT_CPU_PERIOD_NS), 50000000);
	assert_int_equal(value(&host, pod, STAT_CPU_PERIODS), 30);
	assert_int_equal(value(&host, pod, STAT_CPU_THROTTLED_PERIODS), 12);
	assert_int_equal(value(&host, pod, STAT_THROTTLED_NS), 21000);
	/* What happened while it was not read is not put into a later interval. */
	refresh(&host);
	write_throttling(9);
	spend(&host, app, PART_THROTTLED, 500);
	refresh(&host);
	assert_int_equal(value(&host, pod, STAT_CPU_LIMIT), 500);
	assert_int_equal(value(&host, pod, STAT_CPU_PERIODS), ABSENT);
}

static void reaching_memory_max_is_kept_before_any_time_is_lost_to_it(void **state)
{
	(void)state;
	HOST(host, "unified");
	const uint64_t app = put(&host, host.root, "app");

	for (int step = 0; step < 3; step++) {
		scratch_write("app/memory.events.local", "high 0\nmax %d\n", step < 2 ? 3 : 8);
		spend(&host, app, PART_KERNEL, 900);
		refresh(&host);
		assert_int_equal(value(&host, app, STAT_MEMORY_MAX_EVENTS), step < 2 ? ABSENT : 5);
	}
}

static void write_v2_memory_and_io(int step)
{
	scratch_write("db/memory.current", "%d\n", 1000000 - 100000 * step);
	scratch_write("db/memory.stat",
		      "anon 1\nworkingset_refault_anon %d\nworkingset_refault_file %d\npgsteal 0\n",
		      step, 2 * step);
	scratch_write("db/memory.events.local", "low 0\nhigh %d\nmax %d\noom 0\n", 5 * step,
		      6 * step);
	scratch_write("db/io.stat", "8:0 rbytes=%d wbytes=7 rios=%d wios=1\n8:16 rbytes=5\n",
		      100 * step, 2 * step);
	scratch_write("hog/memory.current", "%d\n", 10 * step);
	scratch_write("hog/memory.stat", "anon 1\npgsteal %d\npgsteal_direct %d\n", step, step);
	scratch_write("hog/io.stat", "8:0 rbytes=0 wbytes=%d rios=0 wios=%d\n", 900 * step,
		      9 * step);
}

static void blocking_brings_limits_disks_and_heavy_users(void **state)
{
	(void)state;
	HOST(host, "unified");
	const uint64_t db = put(&host, host.root, "db"), hog = put(&host, host.root, "hog");

	scratch_link("sys/dev/block/8:0", "../../devices/pci/block/sda");
	scratch_write("db/io.max", "8:0 rbps=max wbps=max riops=50 wiops=max\n");
	scratch_write("db/memory.high", "4096\n");
	write_v2_memory_and_io(1);
	budget_stats_read(host.stats, true, &host.sample);
	write_v2_memory_and_io(2);
	spend(&host, db, PART_IO, 500);
	spend(&host, hog, PART_KERNEL, 100);
	refresh(&host);
	assert_int_equal(value(&host, db, STAT_MEMORY_HIGH_BYTES), 4096);
	assert_int_equal(value(&host, db, STAT_MEMORY_HIGH_EVENTS), 5);
	assert_int_equal(value(&host, db, STAT_MEMORY_MAX_EVENTS), 6);
	assert_int_equal(value(&host, db, STAT_MEMORY_REFAULT_BYTES), 3 * PAGE);
	assert_int_equal(value(&host, db, STAT_MEMORY_CHARGED_BYTES), 0);
	assert_int_equal(value(&host, db, STAT_IO_LIMITED), 1);
	assert_int_equal(value(&host, hog, STAT_MEMORY_CHARGED_BYTES), 10 + PAGE);
	assert_int_equal(host.sample.disks.len, 2);
	const struct disk_io *disk = &host.sample.disks.at[sample_seek(&host.sample.disks, db)];

	assert_string_equal(disk->name, "sda");
	assert_memory_equal(disk->amounts, ((uint64_t[]){ 100, 0, 2, 0 }), sizeof(disk->amounts));
	assert_memory_equal(disk->limits, ((uint64_t[]){ 0, 0, 50, 0 }), sizeof(disk->limits));
	disk = &host.sample.disks.at[sample_seek(&host.sample.disks, hog)];
	assert_memory_equal(disk->amounts, ((uint64_t[]){ 0, 900, 0, 9 }), sizeof(disk->amounts));
}

static void write_v1_files(int step)
{
	scratch_write("proc/vmstat", "pgfault 1\noom_kill %d\n", step);
	scratch_write("pod/db/memory.oom_control", "oom_kill_disable 0\nunder_oom 0\noom_kill %d\n",
		      step);
	scratch_write("pod/db/memory.failcnt", "%d\n", 6 * step);
	scratch_write("pod/db/memory.stat",
		      "pgpgin 1\ntotal_pgpgin %d\ntotal_workingset_refault %d\n", 4 * step, step);
	scratch_write("pod/db/blkio.throttle.io_service_bytes_recursive",
		      "8:0 Read %d\n8:0 Write 1\nTotal 9\n", 100 * step);
	scratch_write("pod/db/blkio.throttle.io_serviced_recursive",
		      "8:0 Read 1\n8:0 Write %d\nTotal 9\n", 2 * step);
}

static void v1_gives_the_same(void **state)
{
	(void)state;
	HOST(host, "memory", "blkio", "freezer");
	const uint64_t pod = put(&host, host.root, "pod"), db = put(&host, pod, "pod/db");

	scratch_write("pod/memory.oom_control", "oom_kill 0\n");
	scratch_write("pod/db/freezer.state", "FROZEN\n");
	scratch_write("pod/db/blkio.throttle.write_bps_device", "8:0 1000\n");
	write_v1_files(1);
	budget_stats_read(host.stats, true, &host.sample);
	write_v1_files(2);
	spend(&host, db, PART_MEMORY, 500)->frozen_ns = NS_PER_S;
	refresh(&host);
	assert_int_equal(value(&host, db, STAT_FROZEN), 1);
	assert_int_equal(value(&host, db, STAT_MEMORY_MAX_EVENTS), 6);
	assert_int_equal(value(&host, db, STAT_MEMORY_CHARGED_BYTES), 4 * PAGE);
	assert_int_equal(value(&host, db, STAT_MEMORY_REFAULT_BYTES), PAGE);
	assert_int_equal(value(&host, db, STAT_OOM_KILLS), 1);
	assert_int_equal(value(&host, pod, STAT_OOM_KILLS), 1);
	assert_int_equal(host.sample.disks.len, 1);
	const struct disk_io *disk = host.sample.disks.at;

	assert_int_equal(disk->device, makedev(8, 0));
	assert_memory_equal(disk->amounts, ((uint64_t[]){ 100, 0, 0, 2 }), sizeof(disk->amounts));
	assert_memory_equal(disk->limits, ((uint64_t[]){ 0, 1000, 0, 0 }), sizeof(disk->limits));
}

static void write_kills(int host, int pod, int app)
{
	scratch_write("proc/vmstat", "oom_kill %d\n", host);
	scratch_write("pod/memory.events", "oom 9\noom_kill %d\n", pod);
	scratch_write("pod/app/memory.events", "oom_kill %d\n", app);
}

static void stall_and_vanish(struct host *host, uint64_t cgroup)
{
	spend(host, cgroup, PART_MEMORY, 1);
	tree_change(&host->tree, &(struct change){ CHANGE_REMOVE, .id = cgroup }, 2);
}

static void a_kill_is_placed_as_far_down_as_is_certain(void **state)
{
	(void)state;
	HOST(host, "unified");
	const uint64_t pod = put(&host, host.root, "pod"), app = put(&host, pod, "pod/app");
	const uint64_t brief[] = { put(&host, pod, "pod/0"), put(&host, pod, "pod/1"),
				   put(&host, pod, "pod/2"), put(&host, host.root, "elsewhere") };

	write_kills(7, 5, 4);
	budget_stats_read(host.stats, true, &host.sample);
	refresh(&host);
	assert_int_equal(host.sample.budget_stats.len, 0);
	write_kills(9, 7, 6);
	refresh(&host);
	assert_int_equal(value(&host, host.root, STAT_OOM_KILLS), 2);
	assert_int_equal(value(&host, app, STAT_OOM_KILLS), 2);
	write_kills(10, 8, 6);
	stall_and_vanish(&host, brief[0]);
	stall_and_vanish(&host, brief[3]);
	refresh(&host);
	assert_int_equal(value(&host, brief[0], STAT_OOM_KILLS), 1);
	assert_int_equal(value(&host, brief[3], STAT_OOM_KILLS), ABSENT);
	assert_int_equal(value(&host, app, STAT_OOM_KILLS), ABSENT);
	write_kills(11, 9, 6);
	stall_and_vanish(&host, brief[1]);
	stall_and_vanish(&host, brief[2]);
	refresh(&host);
	assert_int_equal(value(&host, pod, STAT_OOM_KILLS), 1);
	assert_int_equal(value(&host, brief[1], STAT_OOM_KILLS), ABSENT);
	assert_int_equal(value(&host, brief[2], STAT_OOM_KILLS), ABSENT);
}

static void of_many_losers_the_worst_are_read(void **state)
{
	(void)state;
	HOST(host, "unified");
	uint64_t ids[500];

	for (size_t i = 0; i < 500; i++) {
		autofree char *name = xasprintf("%zu", i);
		autofree char *file = xasprintf("%zu/cpu.max", i);

		ids[i] = put(&host, host.root, name);
		scratch_write(file, "1000 1000\n");
		spend(&host, ids[i], PART_THROTTLED, 2 + i);
	}
	refresh(&host);
	assert_int_equal(value(&host, ids[499], STAT_CPU_LIMIT), 1000);
	assert_int_equal(value(&host, ids[450], STAT_CPU_LIMIT), 1000);
	assert_int_equal(value(&host, ids[250], STAT_CPU_LIMIT), ABSENT);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(an_ancestors_limit_is_kept_only_while_it_bites),
		scratch_test(reaching_memory_max_is_kept_before_any_time_is_lost_to_it),
		scratch_test(blocking_brings_limits_disks_and_heavy_users),
		scratch_test(v1_gives_the_same),
		scratch_test(a_kill_is_placed_as_far_down_as_is_certain),
		scratch_test(of_many_losers_the_worst_are_read),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
