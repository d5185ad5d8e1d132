#include "backend/profile/sampling/ring.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <perf/core.h>
#include <perf/cpumap.h>
#include <perf/evlist.h>
#include <perf/evsel.h>
#include <perf/threadmap.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "backend/pmu/perf_fd.h"
#include "base/clock.h"

enum {
	LARGEST_TASK_RECORD = 8 << 10,
	ADJUST_SAMPLES = 256,
	LEAST_RATE = 100,
	WEIGHT_LIMIT = 1 << 16,
	ROOT_CGROUP = 1,
};

/* What follows the header of each kind of record, given the attributes in add_events(). */
struct raw_sample {
	uint32_t pid, tid;
	uint64_t time_ns, depth;
	uint64_t chain[]; /* then any registers and stack; last the cgroup, unless it is tagged */
};

struct raw_user {
	uint64_t abi, registers[REGISTER_COUNT];
	uint64_t room;
	char stack[]; /* then how much of the room was filled */
};

struct raw_tag {
	uint32_t size;
	char cgroup[sizeof(uint64_t)], padding[4];
};

union raw_record {
	struct {
		uint32_t pid, parent_pid, tid, parent_tid;
	} task;
	struct {
		uint32_t pid, tid;
		char name[COMM_SIZE];
	} comm;
	struct {
		uint32_t pid, tid;
		uint64_t start, size, offset;
		uint32_t major, minor;
		uint64_t inode, generation;
		uint32_t protection, flags;
		char path[PATH_MAX];
	} map;
	struct {
		uint64_t id, count;
	} lost;
};

struct ring {
	struct perf_evlist *list;
	struct perf_evsel *sampling, *tags;
	struct perf_event_mmap_page *control; /* the buffer follows its page */
	struct ring_config config;
	uint64_t tag, latest_ns;
	uint64_t weight;
	uint64_t adjusted_ns, samples; /* since the period was last reviewed */
	uint64_t enabled_ns, running_ns;
};

static struct perf_evsel *add_event(struct ring *ring, struct perf_event_attr attr)
{
	attr.size = sizeof(attr);
	attr.use_clockid = 1;
	attr.clockid = CLOCK_MONOTONIC;
	struct perf_evsel *event = alloc_check(perf_evsel__new(&attr));

	perf_evlist__add(ring->list, event);
	return event;
}

static void add_events(struct ring *ring)
{
	const struct ring_config *config = &ring->config;
	struct perf_event_attr attr = config->event;

	attr.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
	attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	attr.disabled = attr.sample_id_all = 1;
	if (attr.sample_period) {
		attr.sample_type |=
			PERF_SAMPLE_CALLCHAIN | (config->tagger ? 0 : PERF_SAMPLE_CGROUP);
		/* Some PMUs refuse this. */
		attr.exclude_idle = attr.type == PERF_TYPE_SOFTWARE;
	} else {
		attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = 1;
	}
	if (config->copies_stack) {
		attr.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
		attr.sample_regs_user = STACK_COPY_REGISTERS;
		attr.sample_stack_user = STACK_COPY_BYTES;
	}
	ring->sampling = add_event(ring, attr);
	if (config->tagger)
		ring->tags = add_event(ring, (struct perf_event_attr){
						     .type = PERF_TYPE_SOFTWARE,
						     .config = PERF_COUNT_SW_BPF_OUTPUT,
						     .sample_type = PERF_SAMPLE_RAW,
						     .sample_period = 1,
					     });
}

static int open_events(struct ring *ring)
{
	const struct ring_config *config = &ring->config;
	autofree char *number = xasprintf("%u", config->cpu);
	struct perf_cpu_map *cpus = alloc_check(perf_cpu_map__new(number));
	struct perf_thread_map *threads = alloc_check(perf_thread_map__new_dummy());

	perf_evlist__set_maps(ring->list, cpus, threads);
	perf_cpu_map__put(cpus);
	perf_thread_map__put(threads);
	const int result = perf_evlist__open(ring->list);

	if (result < 0)
		return result;
	const int fd = perf_fd_of(ring->sampling);

	fcntl(fd, F_SETFD, FD_CLOEXEC);
	/* Not through libperf: that of Linux 6.1 keeps only 4 KiB of a record that wraps around. */
	void *mapping = mmap(NULL, (size_t)getpagesize() + config->bytes, PROT_READ | PROT_WRITE,
			     MAP_SHARED, fd, 0);

	if (mapping == MAP_FAILED)
		return errno == EPERM ? -ENOMEM : -errno;
	ring->control = mapping;
	if (!config->tagger)
		return 0;
	fcntl(perf_fd_of(ring->tags), F_SETFD, FD_CLOEXEC);
	if (ioctl(perf_fd_of(ring->tags), PERF_EVENT_IOC_SET_OUTPUT, fd) < 0)
		return -errno;
	return tagger_attach(config->tagger, config->cpu, fd, perf_fd_of(ring->tags));
}

int ring_open(const struct ring_config *config, struct ring **opened)
{
	struct ring *ring = xcalloc(1, sizeof(*ring));

	*ring = (struct ring){ .list = alloc_check(perf_evlist__new()),
			       .config = *config,
			       .weight = 1,
			       .adjusted_ns = clock_ns(CLOCK_MONOTONIC) };
	add_events(ring);
	const int result = open_events(ring);

	if (result)
		ring_close(ring);
	else
		perf_evsel__enable(ring->sampling);
	*opened = result ? NULL : ring;
	return result;
}

void ring_close(struct ring *ring)
{
	if (!ring)
		return;
	if (ring->control)
		munmap(ring->control, (size_t)getpagesize() + ring->config.bytes);
	/* Deleting the list alone would leak each event's hold on the maps. */
	perf_evlist__set_maps(ring->list, NULL, NULL);
	perf_evlist__delete(ring->list);
	free(ring);
}

/* Kernel threads have no user registers, and 32-bit programs are left to frame pointers. */
static struct stack_copy *copy_stack(struct stack_pool *pool, const struct raw_user *user)
{
	if (user->abi != PERF_SAMPLE_REGS_ABI_64 || !user->room)
		return NULL;
	return stack_copy_new(pool, user->registers, user->stack,
			      *(const uint64_t *)(user->stack + user->room));
}

static uint64_t read_last_word(const struct perf_event_header *header)
{
	return ((const uint64_t *)header)[header->size / sizeof(uint64_t) - 1];
}

static struct record *decode_sample(struct ring *ring, const struct perf_event_header *header,
				    const struct ring_sink *sink)
{
	const struct raw_sample *raw = (const void *)(header + 1);

	if (header->size == sizeof(*header) + sizeof(struct raw_tag)) {
		memcpy(&ring->tag, ((const struct raw_tag *)(header + 1))->cgroup,
		       sizeof(ring->tag));
		return NULL;
	}
	struct record head = { .kind = RECORD_SAMPLE,
			       .pid = raw->pid,
			       .tid = raw->tid,
			       .time_ns = raw->time_ns + (uint64_t)ring->config.clock_offset_ns,
			       .sample = { .cgroup =
						   ring->tags ? ring->tag : read_last_word(header),
					   .weight = ring->weight } };

	ring->samples++;
	/* In another cgroup, pid 0 is a task outside our PID namespace. */
	if ((head.pid == 0 && head.sample.cgroup == ROOT_CGROUP) ||
	    !sink->wants(&head, sink->context))
		return NULL;
	if (ring->config.copies_stack && head.pid)
		head.sample.stack = copy_stack(sink->pool, (const void *)(raw->chain + raw->depth));
	return record_new(head, raw->chain, raw->depth * sizeof(*raw->chain));
}

static struct record *decode_record(struct ring *ring, const struct perf_event_header *header,
				    const struct ring_sink *sink, struct ring_losses *losses)
{
	const union raw_record *raw = (const void *)(header + 1);

	if (header->type == PERF_RECORD_SAMPLE)
		return decode_sample(ring, header, sink);
	if (header->type == PERF_RECORD_LOST) {
		if (ring->config.event.sample_period)
			losses->samples += raw->lost.count;
		return NULL;
	}
	/* The other records of the sampling event end with their time. */
	ring->latest_ns = read_last_word(header) + (uint64_t)ring->config.clock_offset_ns;
	struct record head = { .pid = raw->task.pid, .time_ns = ring->latest_ns };

	switch (header->type) {
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		head.kind = header->type == PERF_RECORD_FORK ? RECORD_FORK : RECORD_EXIT;
		head.tid = raw->task.tid;
		head.parent.pid = raw->task.parent_pid;
		head.parent.tid = raw->task.parent_tid;
		return record_with_text(head, "");
	case PERF_RECORD_COMM:
		head.kind = header->misc & PERF_RECORD_MISC_COMM_EXEC ? RECORD_EXEC : RECORD_COMM;
		head.tid = raw->comm.tid;
		return record_with_text(head, raw->comm.name);
	case PERF_RECORD_MMAP2:
		head.kind = RECORD_MAP;
		head.region = (struct region){ .start = raw->map.start,
					       .end = raw->map.start + raw->map.size,
					       .offset = raw->map.offset,
					       .device = makedev(raw->map.major, raw->map.minor),
					       .inode = raw->map.inode,
					       .mapped_ns = head.time_ns };
		return record_with_text(head, raw->map.path);
	default:
		losses->throttles += header->type == PERF_RECORD_THROTTLE;
		return NULL;
	}
}

static void adjust_period(struct ring *ring, uint64_t now)
{
	const uint64_t elapsed_ns = now - ring->adjusted_ns;

	if (!elapsed_ns || (ring->samples < ADJUST_SAMPLES && elapsed_ns < NS_PER_S))
		return;
	uint64_t rate = ring->samples * NS_PER_S / elapsed_ns, weight = ring->weight;

	for (; rate > ring->config.most_rate && weight < WEIGHT_LIMIT; rate /= 2)
		weight *= 2;
	for (; rate < ring->config.most_rate / 8 && weight > 1; rate *= 2)
		weight /= 2;
	if (weight != ring->weight &&
	    ioctl(perf_fd_of(ring->sampling), PERF_EVENT_IOC_PERIOD,
		  &(uint64_t){ ring->config.event.sample_period * weight }) == 0)
		ring->weight = weight;
	ring->adjusted_ns = now;
	ring->samples = 0;
}

void ring_sink_push(struct ring_sink *sink, struct record *record)
{
	if (!record)
		return;
	record->order = sink->order++;
	vec_push(sink->records, record);
}

void ring_drain(struct ring *ring, struct ring_sink *sink, struct ring_losses *losses)
{
	const char *buffer = (const char *)ring->control + getpagesize();
	const uint64_t throttles = losses->throttles, bytes = ring->config.bytes;
	const uint64_t first = ring->control->data_tail;
	const uint64_t end = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
	uint64_t joined[UINT16_MAX / sizeof(uint64_t) + 1];

	for (uint64_t position = first; position < end;) {
		const struct perf_event_header *header = (const void *)(buffer + position % bytes);
		const size_t size = header->size, before_wrap = bytes - position % bytes;

		if (size > before_wrap) {
			memcpy(joined, header, before_wrap);
			memcpy((char *)joined + before_wrap, buffer, size - before_wrap);
			header = (const void *)joined;
		}
		ring_sink_push(sink, decode_record(ring, header, sink, losses));
		if (size > before_wrap)
			explicit_bzero(joined, size);
		position += size;
	}
	__atomic_store_n(&ring->control->data_tail, end, __ATOMIC_RELEASE);
	if (!ring->config.event.sample_period) {
		/* The kernel tells of a loss only with its next record, too late to stop wrong
		 * names. */
		if (__atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE) - first >
		    bytes - LARGEST_TASK_RECORD)
			ring_sink_push(sink, record_gap(ring->latest_ns));
		return;
	}
	/* The kernel lowers its own limit when interrupts are slow, as they are in some guests. */
	if (losses->throttles > throttles && ring->config.most_rate / 2 >= LEAST_RATE)
		ring->config.most_rate /= 2;
	adjust_period(ring, clock_ns(CLOCK_MONOTONIC));
}

enum ring_health ring_check(struct ring *ring)
{
	struct perf_counts_values earlier = { 0 }, values = { 0 };

	/* The only sign that its CPU has been offline is that its clock has stopped. */
	if (perf_evsel__read(ring->sampling, 0, 0, &earlier) < 0 ||
	    perf_evsel__read(ring->sampling, 0, 0, &values) < 0 || values.ena <= earlier.ena)
		return RING_DEAD;
	const uint64_t enabled_ns = values.ena - ring->enabled_ns;
	const uint64_t running_ns = values.run - ring->running_ns;

	ring->enabled_ns = values.ena;
	ring->running_ns = values.run;
	if (!running_ns)
		return RING_OFF;
	return running_ns < enabled_ns - enabled_ns / 100 ? RING_SHARED : RING_WHOLE;
}
