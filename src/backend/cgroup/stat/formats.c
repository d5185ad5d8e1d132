#include "backend/cgroup/stat/formats.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/parse.h"

#define IO_STATS (STAT_BIT(STAT_IO_READ_BYTES) | STAT_BIT(STAT_IO_WRITE_BYTES))
#define CPU_LIMIT_STATS (STAT_BIT(STAT_CPU_LIMIT) | STAT_BIT(STAT_CPU_PERIOD_NS))
#define THROTTLING_STATS                                            \
	(STAT_BIT(STAT_THROTTLED_NS) | STAT_BIT(STAT_CPU_PERIODS) | \
	 STAT_BIT(STAT_CPU_THROTTLED_PERIODS))
#define CPU_MODE_STATS (STAT_BIT(STAT_USER_NS) | STAT_BIT(STAT_KERNEL_NS))
#define LIMIT_EVENT_STATS (STAT_BIT(STAT_MEMORY_HIGH_EVENTS) | STAT_BIT(STAT_MEMORY_MAX_EVENTS))
#define PAGING_STATS (STAT_BIT(STAT_MEMORY_REFAULT_BYTES) | STAT_BIT(STAT_MEMORY_CHARGED_BYTES))

/* v1 shows no limit as the largest whole number of pages, which depends on the page size. */
#define V1_NO_MEMORY_LIMIT (UINT64_C(1) << 62)

static void set_stat(struct stat_set *values, enum cgroup_stat_id stat, uint64_t value)
{
	values->found |= STAT_BIT(stat);
	values->of[stat].value = value;
}

/* `text` may be NULL. */
static bool read_number(const char *text, uint64_t *value)
{
	char *end;

	if (!text || *text < '0' || *text > '9')
		return false;
	errno = 0;
	*value = strtoull(text, &end, 10);
	return !errno && (!*end || *end == ' ' || *end == '\n');
}

static const char *next_line(const char *line)
{
	const char *end = strchrnul(line, '\n');

	return *end ? end + 1 : end;
}

/* What follows `key` on this line, or NULL. */
static const char *find_after(const char *line, const char *key)
{
	const char *at = memmem(line, strcspn(line, "\n"), key, strlen(key));

	return at ? at + strlen(key) : NULL;
}

/* What follows `key` on the line that starts with it, or NULL. */
static const char *find_keyed(const char *text, const char *key)
{
	for (const char *line = text; *line; line = next_line(line))
		if (!strncmp(line, key, strlen(key)))
			return line + strlen(key);
	return NULL;
}

static void set_scaled(struct stat_set *values, enum cgroup_stat_id stat, const char *text,
		       uint64_t scale)
{
	uint64_t value;

	if (read_number(text, &value) && !__builtin_mul_overflow(value, scale, &value))
		set_stat(values, stat, value);
}

static void parse_number(const char *text, enum cgroup_stat_id stat, struct stat_set *values)
{
	set_scaled(values, stat, text, 1);
}

static void parse_memory_limit(const char *text, enum cgroup_stat_id stat, struct stat_set *values)
{
	uint64_t bytes;

	if (!strcmp(text, "max"))
		set_stat(values, stat, STAT_UNLIMITED);
	else if (read_number(text, &bytes))
		set_stat(values, stat, bytes >= V1_NO_MEMORY_LIMIT ? STAT_UNLIMITED : bytes);
}

static void parse_hierarchical_limit(const char *text, enum cgroup_stat_id stat,
				     struct stat_set *values)
{
	const char *limit = find_keyed(text, "hierarchical_memory_limit ");

	if (limit)
		parse_memory_limit(limit, stat, values);
}

/* The usage, then memory.stat. The two are read moments apart, so the part may pass the whole. */
static void set_working_set(const char *text, const char *inactive_key, struct stat_set *values)
{
	uint64_t usage, inactive;

	if (read_number(text, &usage) && read_number(find_keyed(text, inactive_key), &inactive))
		set_stat(values, STAT_MEMORY_WORKING_SET_BYTES, usage - MIN(inactive, usage));
}

static void parse_working_set_v2(const char *text, enum cgroup_stat_id stat,
				 struct stat_set *values)
{
	(void)stat;
	set_working_set(text, "inactive_file ", values);
}

static void parse_working_set_v1(const char *text, enum cgroup_stat_id stat,
				 struct stat_set *values)
{
	(void)stat;
	set_working_set(text, "total_inactive_file ", values);
}

static void parse_cpuset(const char *text, enum cgroup_stat_id stat, struct stat_set *values)
{
	cpu_list cpus = { 0 };
	struct error ignored;

	if (!parse_cpus("cpuset", text, &cpus, &ignored))
		set_stat(values, stat, cpus.len);
	vec_free(&cpus);
}

/* "QUOTA PERIOD" */
static void parse_cpu_limit(const char *text, enum cgroup_stat_id stat, struct stat_set *values)
{
	uint64_t quota, period;

	if (find_keyed(text, "max ") || find_keyed(text, "-1 "))
		set_stat(values, stat, STAT_UNLIMITED);
	else if (read_number(text, &quota) && read_number(find_after(text, " "), &period) &&
		 period && !__builtin_mul_overflow(quota, 1000, &quota))
		set_stat(values, stat, quota / period);
	if (values->found & STAT_BIT(stat))
		set_scaled(values, STAT_CPU_PERIOD_NS, find_after(text, " "), NS_PER_US);
}

static void set_periods(const char *text, struct stat_set *values)
{
	set_scaled(values, STAT_CPU_PERIODS, find_keyed(text, "nr_periods "), 1);
	set_scaled(values, STAT_CPU_THROTTLED_PERIODS, find_keyed(text, "nr_throttled "), 1);
}

static void parse_throttled_v2(const char *text, enum cgroup_stat_id stat, struct stat_set *values)
{
	set_scaled(values, stat, find_keyed(text, "throttled_usec "), NS_PER_US);
	set_periods(text, values);
}

static void parse_throttled_v1(const char *text, enum cgroup_stat_id stat, struct stat_set *values)
{
	set_scaled(values, stat, find_keyed(text, "throttled_time "), 1);
	set_periods(text, values);
}

static void parse_cpu_modes(const char *text, enum cgroup_stat_id stat, struct stat_set *values)
{
	set_scaled(values, stat, find_keyed(text, "user_usec "), NS_PER_US);
	set_scaled(values, STAT_KERNEL_NS, find_keyed(text, "system_usec "), NS_PER_US);
}

static void parse_limit_events(const char *text, enum cgroup_stat_id stat, struct stat_set *values)
{
	set_scaled(values, stat, find_keyed(text, "high "), 1);
	set_scaled(values, STAT_MEMORY_MAX_EVENTS, find_keyed(text, "max "), 1);
}

static void parse_oom_kills(const char *text, enum cgroup_stat_id stat, struct stat_set *values)
{
	set_scaled(values, stat, find_keyed(text, "oom_kill "), 1);
}

static void parse_frozen_v2(const char *text, enum cgroup_stat_id stat, struct stat_set *values)
{
	set_scaled(values, stat, find_keyed(text, "frozen "), 1);
}

/* Where both freezers are mounted, either may have frozen it. */
static void parse_frozen_v1(const char *text, enum cgroup_stat_id stat, struct stat_set *values)
{
	set_stat(values, stat, values->of[stat].value || !strcmp(text, "FROZEN"));
}

/* Adds the pages on every line whose key starts with `prefix`. False if there is none. */
static bool add_pages(const char *text, const char *prefix, uint64_t *bytes)
{
	bool found = false;
	uint64_t pages;

	for (const char *rest = text; (rest = find_keyed(rest, prefix)); rest = next_line(rest)) {
		if (!read_number(find_after(rest - 1, " "), &pages))
			return false;
		*bytes += pages * (uint64_t)getpagesize();
		found = true;
	}
	return found;
}

/* The usage, then memory.stat. From Linux 5.9, refaults have a line each for anon and file. */
static void parse_paging_v2(const char *text, enum cgroup_stat_id stat, struct stat_set *values)
{
	uint64_t refaulted = 0, charged;

	if (add_pages(text, "workingset_refault", &refaulted))
		set_stat(values, stat, refaulted);
	if (read_number(text, &charged) && add_pages(text, "pgsteal ", &charged))
		set_stat(values, STAT_MEMORY_CHARGED_BYTES, charged);
}

static void parse_paging_v1(const char *text, enum cgroup_stat_id stat, struct stat_set *values)
{
	uint64_t refaulted = 0, charged = 0;

	if (add_pages(text, "total_workingset_refault", &refaulted))
		set_stat(values, stat, refaulted);
	if (add_pages(text, "total_pgpgin ", &charged))
		set_stat(values, STAT_MEMORY_CHARGED_BYTES, charged);
}

static void parse_pressure(const char *text, enum cgroup_stat_id stat, struct stat_set *values)
{
	const char *some = find_keyed(text, "some ");

	set_scaled(values, stat, some ? find_after(some, "total=") : NULL, NS_PER_US);
}

/* Adds up what follows `key` on each device's line that has it. */
static void sum_devices(const char *text, const char *key, enum cgroup_stat_id stat,
			struct disks *disks, struct stat_set *values)
{
	disk_bytes_list all = { 0 };
	uint64_t sum = 0;
	bool valid = true;

	for (const char *line = text; *line && valid; line = next_line(line)) {
		const char *field = find_after(line, key);
		struct disk_bytes *disk = field ? vec_add(&all) : NULL;

		if (disk)
			valid = disks_parse_device(line, &disk->device) &&
				read_number(field, &disk->bytes);
	}
	disks_find_own_bytes(disks, &all);
	vec_each(disk, &all)
		valid &= !__builtin_add_overflow(sum, disk->own_bytes, &sum);
	if (valid)
		set_stat(values, stat, sum);
	values->of[stat].devices = (uint32_t)all.len;
	vec_free(&all);
}

/* A device is listed from its first I/O on, so an empty file is a true zero. */
static void parse_io_v2(const char *text, struct disks *disks, struct stat_set *values)
{
	sum_devices(text, " rbytes=", STAT_IO_READ_BYTES, disks, values);
	sum_devices(text, " wbytes=", STAT_IO_WRITE_BYTES, disks, values);
}

/* Newer kernels count here only on disks that have a throttle rule: no device is not zero. */
static void parse_io_v1(const char *text, struct disks *disks, struct stat_set *values)
{
	if (!strstr(text, " Read "))
		return;
	sum_devices(text, " Read ", STAT_IO_READ_BYTES, disks, values);
	sum_devices(text, " Write ", STAT_IO_WRITE_BYTES, disks, values);
}

#define V2(owner, name, bits, parser) \
	.unified = true, .controller = owner, .file = name, .stats = bits, .parse = parser
#define V1(owner, name, bits, parser) \
	.controller = owner, .file = name, .stats = bits, .parse = parser

const struct stat_format stat_formats[STAT_FORMAT_COUNT] = {
	{ V2(NULL, "cpu.pressure", STAT_BIT(STAT_CPU_PRESSURE_NS), parse_pressure) },
	{ V2(NULL, "memory.pressure", STAT_BIT(STAT_MEMORY_PRESSURE_NS), parse_pressure) },
	{ V2(NULL, "io.pressure", STAT_BIT(STAT_IO_PRESSURE_NS), parse_pressure) },
	{ V2(NULL, "cpu.stat", CPU_MODE_STATS, parse_cpu_modes) },
	{ V2("cpu", "cpu.stat", THROTTLING_STATS, parse_throttled_v2) },
	{ V2("cpu", "cpu.max", CPU_LIMIT_STATS, parse_cpu_limit) },
	{ V2("cpu", "cpu.weight", STAT_BIT(STAT_CPU_WEIGHT), parse_number) },
	{ V2("memory", "memory.current", STAT_BIT(STAT_MEMORY_BYTES), parse_number) },
	{ V2("memory", "memory.max", STAT_BIT(STAT_MEMORY_LIMIT_BYTES), parse_memory_limit) },
	{ V2("memory", "memory.high", STAT_BIT(STAT_MEMORY_HIGH_BYTES), parse_memory_limit) },
	{ V2("memory", "memory.current", STAT_BIT(STAT_MEMORY_WORKING_SET_BYTES),
	     parse_working_set_v2),
	  .second_file = "memory.stat" },
	{ V2("memory", "memory.current", PAGING_STATS, parse_paging_v2),
	  .second_file = "memory.stat" },
	{ V2("memory", "memory.events.local", LIMIT_EVENT_STATS, parse_limit_events) },
	{ V2("memory", "memory.events", STAT_BIT(STAT_OOM_KILLS), parse_oom_kills) },
	{ V2(NULL, "cgroup.events", STAT_BIT(STAT_FROZEN), parse_frozen_v2) },
	{ V2("cpuset", "cpuset.cpus.effective", STAT_BIT(STAT_CPUSET_CPUS), parse_cpuset) },
	{ V2("blkio", "io.stat", IO_STATS, NULL), .parse_io = parse_io_v2 },
	{ V2("pids", "pids.current", STAT_BIT(STAT_TASKS), parse_number) },
	{ V1("cpu", "cpu.stat", THROTTLING_STATS, parse_throttled_v1) },
	{ V1("cpu", "cpu.cfs_quota_us", CPU_LIMIT_STATS, parse_cpu_limit),
	  .second_file = "cpu.cfs_period_us" },
	{ V1("cpu", "cpu.shares", STAT_BIT(STAT_CPU_WEIGHT), parse_number) },
	{ V1("memory", "memory.usage_in_bytes", STAT_BIT(STAT_MEMORY_BYTES), parse_number),
	  .recursive = "memory.use_hierarchy" },
	{ V1("memory", "memory.limit_in_bytes", STAT_BIT(STAT_MEMORY_LIMIT_BYTES),
	     parse_memory_limit) },
	{ V1("memory", "memory.stat", STAT_BIT(STAT_EFFECTIVE_MEMORY_LIMIT_BYTES),
	     parse_hierarchical_limit) },
	{ V1("memory", "memory.usage_in_bytes", STAT_BIT(STAT_MEMORY_WORKING_SET_BYTES),
	     parse_working_set_v1),
	  .second_file = "memory.stat", .recursive = "memory.use_hierarchy" },
	{ V1("memory", "memory.stat", PAGING_STATS, parse_paging_v1),
	  .recursive = "memory.use_hierarchy" },
	{ V1("memory", "memory.failcnt", STAT_BIT(STAT_MEMORY_MAX_EVENTS), parse_number) },
	{ V1("memory", "memory.oom_control", STAT_BIT(STAT_OOM_KILLS), parse_oom_kills),
	  .own_only = true },
	{ V1("freezer", "freezer.state", STAT_BIT(STAT_FROZEN), parse_frozen_v1) },
	{ V1("cpuset", "cpuset.effective_cpus", STAT_BIT(STAT_CPUSET_CPUS), parse_cpuset) },
	{ V1("blkio", "blkio.throttle.io_service_bytes_recursive", IO_STATS, NULL),
	  .parse_io = parse_io_v1 },
	{ V1("pids", "pids.current", STAT_BIT(STAT_TASKS), parse_number) },
};

const struct disk_format disk_formats[] = {
	{ "io.stat", .unified = true, .keys = { " rbytes=", " wbytes=", " rios=", " wios=" } },
	{ "io.max", .unified = true, .limits = true,
	  .keys = { " rbps=", " wbps=", " riops=", " wiops=" } },
	{ "blkio.throttle.io_service_bytes_recursive", .keys = { " Read ", " Write " } },
	{ "blkio.throttle.io_serviced_recursive", .keys = { [DISK_READS] = " Read ", " Write " } },
	{ "blkio.throttle.read_bps_device", .limits = true, .keys[DISK_READ_BYTES] = " " },
	{ "blkio.throttle.write_bps_device", .limits = true, .keys[DISK_WRITE_BYTES] = " " },
	{ "blkio.throttle.read_iops_device", .limits = true, .keys[DISK_READS] = " " },
	{ "blkio.throttle.write_iops_device", .limits = true, .keys[DISK_WRITES] = " " },
	{ 0 },
};

static struct disk_io *obtain_disk(disk_io_list *disks, dev_t device)
{
	vec_each(disk, disks)
		if (disk->device == device)
			return disk;
	vec_add(disks)->device = device;
	return vec_last(disks);
}

void disk_format_parse(const struct disk_format *format, const char *text, disk_io_list *disks)
{
	for (const char *line = text; *line; line = next_line(line)) {
		for (int measure = 0; measure < DISK_MEASURES; measure++) {
			const char *key = format->keys[measure];
			uint64_t value;
			dev_t device;

			if (!key || !disks_parse_device(line, &device) ||
			    !read_number(find_after(line, key), &value) || !value)
				continue;
			struct disk_io *disk = obtain_disk(disks, device);

			(format->limits ? disk->limits : disk->amounts)[measure] = value;
		}
	}
}
