#include "backend/cgroup/stat/formats.h"

#include <errno.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/parse.h"

#define IO_GAUGES (GAUGE_BIT(GAUGE_IO_READ_BYTES) | GAUGE_BIT(GAUGE_IO_WRITE_BYTES))

/* v1 shows no limit as the largest whole number of pages, which depends on the page size. */
#define V1_NO_MEMORY_LIMIT (UINT64_C(1) << 62)

static void set(struct figures *figures, enum gauge gauge, uint64_t value)
{
	figures->found |= GAUGE_BIT(gauge);
	figures->of[gauge].value = value;
}

/* `text` may be NULL. */
static bool number(const char *text, uint64_t *value)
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
static const char *after(const char *line, const char *key)
{
	const char *at = memmem(line, strcspn(line, "\n"), key, strlen(key));

	return at ? at + strlen(key) : NULL;
}

/* What follows `key` on the line that starts with it, or NULL. */
static const char *keyed(const char *text, const char *key)
{
	for (const char *line = text; *line; line = next_line(line))
		if (!strncmp(line, key, strlen(key)))
			return line + strlen(key);
	return NULL;
}

static void set_scaled(struct figures *figures, enum gauge gauge, const char *text, uint64_t scale)
{
	uint64_t value;

	if (number(text, &value) && !__builtin_mul_overflow(value, scale, &value))
		set(figures, gauge, value);
}

static void parse_number(const char *text, enum gauge gauge, struct figures *figures)
{
	set_scaled(figures, gauge, text, 1);
}

static void parse_memory_limit(const char *text, enum gauge gauge, struct figures *figures)
{
	uint64_t bytes;

	if (!strcmp(text, "max"))
		set(figures, gauge, GAUGE_UNLIMITED);
	else if (number(text, &bytes))
		set(figures, gauge, bytes >= V1_NO_MEMORY_LIMIT ? GAUGE_UNLIMITED : bytes);
}

static void parse_hierarchical_limit(const char *text, enum gauge gauge, struct figures *figures)
{
	const char *limit = keyed(text, "hierarchical_memory_limit ");

	if (limit)
		parse_memory_limit(limit, gauge, figures);
}

/* The usage, then memory.stat. The two are read moments apart, so the part may pass the whole. */
static void set_working_set(const char *text, const char *inactive_key, struct figures *figures)
{
	uint64_t usage, inactive;

	if (number(text, &usage) && number(keyed(text, inactive_key), &inactive))
		set(figures, GAUGE_MEMORY_WORKING_SET_BYTES, usage - MIN(inactive, usage));
}

static void parse_working_set_v2(const char *text, enum gauge gauge, struct figures *figures)
{
	(void)gauge;
	set_working_set(text, "inactive_file ", figures);
}

static void parse_working_set_v1(const char *text, enum gauge gauge, struct figures *figures)
{
	(void)gauge;
	set_working_set(text, "total_inactive_file ", figures);
}

static void parse_cpuset(const char *text, enum gauge gauge, struct figures *figures)
{
	cpu_list cpus = { 0 };
	struct error ignored;

	if (!parse_cpus("cpuset", text, &cpus, &ignored))
		set(figures, gauge, cpus.len);
	vec_free(&cpus);
}

/* "QUOTA PERIOD" */
static void parse_cpu_limit(const char *text, enum gauge gauge, struct figures *figures)
{
	uint64_t quota, period;

	if (keyed(text, "max ") || keyed(text, "-1 "))
		set(figures, gauge, GAUGE_UNLIMITED);
	else if (number(text, &quota) && number(after(text, " "), &period) && period &&
		 !__builtin_mul_overflow(quota, 1000, &quota))
		set(figures, gauge, quota / period);
}

static void parse_throttled_v2(const char *text, enum gauge gauge, struct figures *figures)
{
	set_scaled(figures, gauge, keyed(text, "throttled_usec "), NS_PER_US);
}

static void parse_throttled_v1(const char *text, enum gauge gauge, struct figures *figures)
{
	set_scaled(figures, gauge, keyed(text, "throttled_time "), 1);
}

static void parse_pressure(const char *text, enum gauge gauge, struct figures *figures)
{
	const char *some = keyed(text, "some ");

	set_scaled(figures, gauge, some ? after(some, "total=") : NULL, NS_PER_US);
}

/* Adds up what follows `key` on each device's line that has it. */
static void sum_devices(const char *text, const char *key, enum gauge gauge, struct disks *disks,
			struct figures *figures)
{
	disk_bytes_list all = { 0 };
	uint64_t sum = 0;
	bool valid = true;

	for (const char *line = text; *line && valid; line = next_line(line)) {
		const char *field = after(line, key);
		struct disk_bytes *disk = field ? vec_add(&all) : NULL;

		if (disk)
			valid = disks_parse_device(line, &disk->device) &&
				number(field, &disk->bytes);
	}
	disks_find_own_bytes(disks, &all);
	vec_each(disk, &all)
		valid &= !__builtin_add_overflow(sum, disk->own_bytes, &sum);
	if (valid)
		set(figures, gauge, sum);
	figures->of[gauge].devices = (uint32_t)all.len;
	vec_free(&all);
}

/* A device is listed from its first I/O on, so an empty file is a true zero. */
static void parse_io_v2(const char *text, struct disks *disks, struct figures *figures)
{
	sum_devices(text, " rbytes=", GAUGE_IO_READ_BYTES, disks, figures);
	sum_devices(text, " wbytes=", GAUGE_IO_WRITE_BYTES, disks, figures);
}

/* Newer kernels count here only on disks that have a throttle rule: no device is not zero. */
static void parse_io_v1(const char *text, struct disks *disks, struct figures *figures)
{
	if (!strstr(text, " Read "))
		return;
	sum_devices(text, " Read ", GAUGE_IO_READ_BYTES, disks, figures);
	sum_devices(text, " Write ", GAUGE_IO_WRITE_BYTES, disks, figures);
}

#define V2(owner, name, bits, parser) \
	.unified = true, .controller = owner, .file = name, .gauges = bits, .parse = parser
#define V1(owner, name, bits, parser) \
	.controller = owner, .file = name, .gauges = bits, .parse = parser

const struct gauge_format gauge_formats[GAUGE_FORMAT_COUNT] = {
	{ V2(NULL, "cpu.pressure", GAUGE_BIT(GAUGE_CPU_PRESSURE_NS), parse_pressure) },
	{ V2(NULL, "memory.pressure", GAUGE_BIT(GAUGE_MEMORY_PRESSURE_NS), parse_pressure) },
	{ V2(NULL, "io.pressure", GAUGE_BIT(GAUGE_IO_PRESSURE_NS), parse_pressure) },
	{ V2("cpu", "cpu.stat", GAUGE_BIT(GAUGE_THROTTLED_NS), parse_throttled_v2) },
	{ V2("cpu", "cpu.max", GAUGE_BIT(GAUGE_CPU_LIMIT), parse_cpu_limit) },
	{ V2("cpu", "cpu.weight", GAUGE_BIT(GAUGE_CPU_WEIGHT), parse_number) },
	{ V2("memory", "memory.current", GAUGE_BIT(GAUGE_MEMORY_BYTES), parse_number) },
	{ V2("memory", "memory.max", GAUGE_BIT(GAUGE_MEMORY_LIMIT_BYTES), parse_memory_limit) },
	{ V2("memory", "memory.high", GAUGE_BIT(GAUGE_MEMORY_HIGH_BYTES), parse_memory_limit) },
	{ V2("memory", "memory.current", GAUGE_BIT(GAUGE_MEMORY_WORKING_SET_BYTES),
	     parse_working_set_v2),
	  .second_file = "memory.stat" },
	{ V2("cpuset", "cpuset.cpus.effective", GAUGE_BIT(GAUGE_CPUSET_CPUS), parse_cpuset) },
	{ V2("blkio", "io.stat", IO_GAUGES, NULL), .parse_io = parse_io_v2 },
	{ V2("pids", "pids.current", GAUGE_BIT(GAUGE_TASKS), parse_number) },
	{ V1("cpu", "cpu.stat", GAUGE_BIT(GAUGE_THROTTLED_NS), parse_throttled_v1) },
	{ V1("cpu", "cpu.cfs_quota_us", GAUGE_BIT(GAUGE_CPU_LIMIT), parse_cpu_limit),
	  .second_file = "cpu.cfs_period_us" },
	{ V1("cpu", "cpu.shares", GAUGE_BIT(GAUGE_CPU_WEIGHT), parse_number) },
	{ V1("memory", "memory.usage_in_bytes", GAUGE_BIT(GAUGE_MEMORY_BYTES), parse_number),
	  .recursive = "memory.use_hierarchy" },
	{ V1("memory", "memory.limit_in_bytes", GAUGE_BIT(GAUGE_MEMORY_LIMIT_BYTES),
	     parse_memory_limit) },
	{ V1("memory", "memory.stat", GAUGE_BIT(GAUGE_EFFECTIVE_MEMORY_LIMIT_BYTES),
	     parse_hierarchical_limit) },
	{ V1("memory", "memory.usage_in_bytes", GAUGE_BIT(GAUGE_MEMORY_WORKING_SET_BYTES),
	     parse_working_set_v1),
	  .second_file = "memory.stat", .recursive = "memory.use_hierarchy" },
	{ V1("cpuset", "cpuset.effective_cpus", GAUGE_BIT(GAUGE_CPUSET_CPUS), parse_cpuset) },
	{ V1("blkio", "blkio.throttle.io_service_bytes_recursive", IO_GAUGES, NULL),
	  .parse_io = parse_io_v1 },
	{ V1("pids", "pids.current", GAUGE_BIT(GAUGE_TASKS), parse_number) },
};
