#include "backend/pmu/group.h"

#include <errno.h>
#include <inttypes.h>
#include <perf/cpumap.h>
#include <perf/evlist.h>
#include <perf/evsel.h>
#include <sched.h>
#include <unistd.h>

#include "backend/descriptors.h"
#include "backend/pmu/perf_fd.h"
#include "base/file.h"

struct group {
	struct perf_evlist *list;
	struct perf_evsel *members[SLOT_LIMIT + 1];
	uint32_t mask;
	int leader;
};

static void add_members(struct group *group, const struct events *events, uint32_t mask,
			uint32_t cpu)
{
	for (int event = 0; event < (int)ARRAY_SIZE(group->members); event++) {
		struct perf_event_attr attr = { 0 };

		if (!(mask & 1U << event) || !events_encode(events, event, cpu, &attr))
			continue;
		/* A software member that joins a running leader can stay at zero. */
		if (group->leader < 0) {
			group->leader = event;
			attr.pinned = attr.disabled = 1;
			/* Without this, arm64 leaves the leader out when it checks for room. */
			attr.enable_on_exec = 1;
		}
		group->members[event] = alloc_check(perf_evsel__new(&attr));
		group->mask |= 1U << event;
		perf_evlist__add(group->list, group->members[event]);
	}
}

static struct group *group_new(const struct events *events, uint32_t mask, uint32_t cpu)
{
	struct group *group = xcalloc(1, sizeof(*group));

	group->list = alloc_check(perf_evlist__new());
	group->leader = -1;
	add_members(group, events, mask & events_hardware(events), cpu);
	add_members(group, events, mask & ~events_hardware(events), cpu);
	perf_evlist__set_leader(group->list);
	return group;
}

/* One by one, since perf_evlist__open() needs maps that perf_evlist__delete() then leaks. */
static int open_members(struct group *group, uint32_t cpu)
{
	autofree char *number = xasprintf("%" PRIu32, cpu);
	struct perf_cpu_map *cpus = alloc_check(perf_cpu_map__new(number));
	struct perf_evsel *member;
	int result = 0;

	perf_evlist__for_each_evsel(group->list, member)
	{
		result = perf_evsel__open(member, cpus, NULL);
		if (result)
			break;
		fcntl(perf_fd_of(member), F_SETFD, FD_CLOEXEC);
	}
	perf_cpu_map__put(cpus);
	return result;
}

int group_try(const struct events *events, uint32_t mask, uint32_t cpu)
{
	struct group *group = group_new(events, mask, cpu);
	const int result = open_members(group, cpu);

	group_close(group);
	return result;
}

int group_enable(const struct group *group)
{
	uint64_t value;

	if (group->leader < 0)
		return 0;
	perf_evsel__enable(group->members[group->leader]);
	/* Enabling always succeeds; a pinned group without room then reads as end of file. */
	return read(group_fd(group, group->leader), &value, sizeof(value)) > 0 ? 0 : -EBUSY;
}

void group_disable(const struct group *group)
{
	if (group->leader >= 0)
		perf_evsel__disable(group->members[group->leader]);
}

int group_open(const struct events *events, uint32_t mask, uint32_t cpu, struct group **group)
{
	struct group *opened = group_new(events, mask, cpu);
	int result = open_members(opened, cpu);

	if (!result)
		result = group_enable(opened);
	if (result)
		group_close(opened);
	*group = result ? NULL : opened;
	return result;
}

enum {
	LINE_BYTES = 64,
	LINES = 4096
};

static void miss_every_cache(void)
{
	volatile char *memory = xcalloc(LINES, LINE_BYTES);

	for (volatile char *line = memory; line < memory + (size_t)LINES * LINE_BYTES;
	     line += LINE_BYTES) {
		*line = 1;
#if defined(__x86_64__)
		__asm__ volatile("clflush (%0); mfence" : : "r"(line) : "memory");
#elif defined(__aarch64__)
		__asm__ volatile("dc civac, %0; dsb sy" : : "r"(line) : "memory");
#endif
		(void)*line;
	}
	free((void *)memory);
}

/* Or -1, if it cannot be tried. */
static int64_t count_while_missing(const struct events *events, int event)
{
	const int cpu = sched_getcpu();
	struct group *group = NULL;
	int64_t count;

	if (cpu < 0 || event < 0 || group_open(events, 1U << event, (uint32_t)cpu, &group))
		return -1;
	miss_every_cache();
	if (read(group_fd(group, event), &count, sizeof(count)) <= 0 || sched_getcpu() != cpu)
		count = -1;
	group_close(group);
	return count;
}

bool group_counts_misses(const struct events *events, int event)
{
	const int cycles = ffs((int)events_named(events, EVENT_CYCLES)) - 1;

	/* A CPU whose cycles barely move says nothing about the event. */
	return count_while_missing(events, event) || count_while_missing(events, cycles) < LINES;
}

void group_close(struct group *group)
{
	if (!group)
		return;
	perf_evlist__delete(group->list);
	free(group);
}

uint32_t group_mask(const struct group *group)
{
	return group->mask;
}

int group_leader(const struct group *group)
{
	return group->leader;
}

int group_fd(const struct group *group, int event)
{
	return event >= 0 && group->members[event] ? perf_fd_of(group->members[event]) : -1;
}

int group_explain(int result, struct error *error)
{
	static const struct {
		int number;
		const char *cause;
	} causes[] = {
		{ ENFILE, "the system has too few file descriptors; raise fs.file-max" },
		{ ENODEV, "the CPU is offline; choose online CPUs with -C" },
		{ EBUSY, "another program holds them; stop it, or count fewer events with -e" },
		{ ENOSYS, "this kernel has no perf events; use --backend files" },
		{ ENOENT, "this host lacks one of the events; choose others with -e" },
	};
	char level[16];

	if (result == -EACCES && geteuid() &&
	    !file_read(AT_FDCWD, "/proc/sys/kernel/perf_event_paranoid", level, sizeof(level)) &&
	    strtol(level, NULL, 10) > 0)
		return error_set(
			error,
			"cannot open counters: permission denied (kernel.perf_event_paranoid is "
			"%s); run it with sudo, or see `cgperf doctor`",
			level);
	if (result == -EACCES || result == -EPERM)
		return error_set(error,
				 "cannot open counters: permission denied by a security policy or "
				 "for lack of CAP_PERFMON; run it as root, privileged if in a "
				 "container, or see `cgperf doctor`");
	if (result == -EMFILE)
		return error_set(
			error,
			"cannot open counters: too few file descriptors (the limit is %" PRIu64
			"); raise it with `ulimit -n`, or count fewer CPUs with -C",
			descriptors_limit());
	for (size_t i = 0; i < ARRAY_SIZE(causes); i++)
		if (result == -causes[i].number)
			return error_set(error, "cannot open counters: %s", causes[i].cause);
	errno = -result;
	return error_set(error, "cannot open counters: %m; see `cgperf doctor`");
}
