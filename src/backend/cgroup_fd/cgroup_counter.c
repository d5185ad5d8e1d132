#include "backend/cgroup_fd/cgroup_counter.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static int open_event(struct perf_event_attr attr, int cgroup, uint32_t cpu, int leader)
{
	const unsigned long flags = PERF_FLAG_FD_CLOEXEC |
				    (cgroup == CGROUP_COUNTER_WHOLE_CPU ? 0 : PERF_FLAG_PID_CGROUP);

	attr.size = sizeof(attr);
	/* Without enable_on_exec, arm64 leaves a disabled leader out when it checks for room. */
	attr.disabled = attr.enable_on_exec = leader < 0;
	attr.read_format =
		PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	const int fd = (int)syscall(SYS_perf_event_open, &attr, cgroup, cpu, leader, flags);

	return fd < 0 ? -errno : fd;
}

static int add_member(struct cgroup_counter *counter, int event, const struct perf_event_attr *attr,
		      int cgroup, uint32_t cpu)
{
	const int fd = open_event(*attr, cgroup, cpu, counter->size ? counter->fds[0] : -1);

	if (fd < 0)
		return fd;
	counter->events[counter->size] = (uint8_t)event;
	counter->fds[counter->size++] = fd;
	return 0;
}

static int enable_or_close(struct cgroup_counter *counter, int result)
{
	if (!result && counter->size && ioctl(counter->fds[0], PERF_EVENT_IOC_ENABLE, 0))
		result = -errno;
	if (result)
		cgroup_counter_close(counter);
	return result;
}

int cgroup_counter_open_clock(struct cgroup_counter *counter, int cgroup, uint32_t cpu)
{
	static const struct perf_event_attr attrs[CGROUP_COUNTER_CLOCK_SIZE] = {
		[CGROUP_COUNTER_CPU_NS] = { .type = PERF_TYPE_SOFTWARE,
					    .config = PERF_COUNT_SW_CPU_CLOCK },
		[CGROUP_COUNTER_SWITCHES] = { .type = PERF_TYPE_SOFTWARE,
					      .config = PERF_COUNT_SW_CONTEXT_SWITCHES },
	};
	int result = 0;

	for (int i = 0; i < CGROUP_COUNTER_CLOCK_SIZE && !result; i++)
		result = add_member(counter, i, &attrs[i], cgroup, cpu);
	return enable_or_close(counter, result);
}

static int add_events(struct cgroup_counter *counter, const struct events *events, uint32_t mask,
		      int cgroup, uint32_t cpu)
{
	int result = 0;

	mask &= events_together(events);
	for (int event = 0; event < events->count && !result; event++) {
		struct perf_event_attr attr = { 0 };

		if (mask & 1U << event && events_encode(events, event, cpu, &attr))
			result = add_member(counter, event, &attr, cgroup, cpu);
	}
	return result;
}

int cgroup_counter_open_events(struct cgroup_counter *counter, const struct events *events,
			       int cgroup, uint32_t cpu)
{
	int result = add_events(counter, events, events_hardware(events), cgroup, cpu);

	if (!result)
		result = add_events(counter, events, ~events_hardware(events), cgroup, cpu);
	return enable_or_close(counter, result);
}

void cgroup_counter_close(struct cgroup_counter *counter)
{
	/* The leader goes first, which stops the whole group at once. */
	for (int i = 0; i < counter->size; i++)
		close(counter->fds[i]);
	*counter = (struct cgroup_counter){ 0 };
}

static uint64_t take_growth(uint64_t *last, uint64_t now)
{
	const uint64_t grown = now > *last ? now - *last : 0;

	*last += grown;
	return grown;
}

bool cgroup_counter_read(struct cgroup_counter *counter, struct cgroup_counter_values *grown)
{
	struct {
		uint64_t size, enabled_ns, running_ns, counts[EVENT_LIMIT];
	} now;

	*grown = (struct cgroup_counter_values){ 0 };
	if (!counter->size)
		return true;
	if (read(counter->fds[0], &now, sizeof(now)) <= 0 || now.size != (uint64_t)counter->size)
		return false;
	grown->enabled_ns = take_growth(&counter->last.enabled_ns, now.enabled_ns);
	grown->running_ns = take_growth(&counter->last.running_ns, now.running_ns);
	for (int i = 0; i < counter->size; i++) {
		const int event = counter->events[i];

		grown->counts[event] = take_growth(&counter->last.counts[event], now.counts[i]);
	}
	return true;
}

typedef VEC(int) fd_list;

static bool join_group(fd_list *group, const struct events *events, uint32_t mask, uint32_t cpu)
{
	mask &= events_together(events);
	for (int event = 0; event < events->count; event++) {
		struct perf_event_attr attr = { 0 };

		if (!(mask & 1U << event) || !events_encode(events, event, cpu, &attr))
			continue;
		const int fd = open_event(attr, CGROUP_COUNTER_WHOLE_CPU, cpu,
					  group->len ? group->at[0] : -1);

		if (fd < 0)
			return false;
		vec_push(group, fd);
	}
	return true;
}

/* The kernel refuses a member that makes its group too big for the PMU. This one never runs. */
uint32_t cgroup_counter_room(const struct events *events, uint32_t cpu, uint32_t most)
{
	const uint32_t hardware = events_hardware(events);
	fd_list group = { 0 };
	uint32_t copies = 0;

	/* One counter is left for the NMI watchdog. */
	join_group(&group, events, hardware & -hardware, cpu);
	while (copies < most && join_group(&group, events, hardware, cpu))
		copies++;
	vec_each(fd, &group)
		close(*fd);
	vec_free(&group);
	return copies ? copies : 1;
}
