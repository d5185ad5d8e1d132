#include "backend/profile/sampling/ring.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <perf/core.h>
#include <perf/cpumap.h>
#include <perf/evlist.h>
#include <perf/evsel.h>
#include <perf/mmap.h>
#include <perf/threadmap.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "backend/pmu/perf_fd.h"
#include "base/clock.h"

enum {
	RING_BYTES = 512 << 10, /* what kernel.perf_event_mlock_kb allows by default */
	LARGEST_RECORD = 8 << 10,
	ADJUST_SAMPLES = 256,
	LEAST_RATE = 100,
	WEIGHT_LIMIT = 1 << 16,
	ROOT_CGROUP = 1,
};

/* What follows the header of each kind of record, given the attributes in add_events(). */
struct raw_sample {
	uint32_t pid, tid;
	uint64_t time_ns, depth;
	uint64_t chain[]; /* then the cgroup, unless there is a tagger */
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
	struct perf_mmap *buffer;
	uint64_t tag, latest_ns;
	int64_t clock_offset_ns;
	uint64_t period, weight, most_rate;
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

static void add_events(struct ring *ring, struct perf_event_attr attr, bool tagged)
{
	attr.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN |
			   (tagged ? 0 : PERF_SAMPLE_CGROUP);
	attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	attr.disabled = attr.sample_id_all = 1;
	attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = 1;
	/* Some PMUs refuse this. */
	attr.exclude_idle = attr.type == PERF_TYPE_SOFTWARE;
	ring->sampling = add_event(ring, attr);
	if (tagged)
		ring->tags = add_event(ring, (struct perf_event_attr){
						     .type = PERF_TYPE_SOFTWARE,
						     .config = PERF_COUNT_SW_BPF_OUTPUT,
						     .sample_type = PERF_SAMPLE_RAW,
						     .sample_period = 1,
					     });
}

static int open_events(struct ring *ring, uint32_t cpu, const struct tagger_bpf *tagger)
{
	autofree char *number = xasprintf("%u", cpu);
	struct perf_cpu_map *cpus = alloc_check(perf_cpu_map__new(number));
	struct perf_thread_map *threads = alloc_check(perf_thread_map__new_dummy());

	perf_evlist__set_maps(ring->list, cpus, threads);
	perf_cpu_map__put(cpus);
	perf_thread_map__put(threads);
	const int result = perf_evlist__open(ring->list);

	if (result < 0)
		return result;
	fcntl(perf_fd_of(ring->sampling), F_SETFD, FD_CLOEXEC);
	/* Both events write to the one buffer. EPERM here is about locked memory. */
	if (perf_evlist__mmap(ring->list, RING_BYTES / getpagesize()) < 0)
		return errno == EPERM ? -ENOMEM : -errno;
	ring->buffer = perf_evlist__next_mmap(ring->list, NULL, false);
	if (!tagger)
		return 0;
	fcntl(perf_fd_of(ring->tags), F_SETFD, FD_CLOEXEC);
	return tagger_attach(tagger, cpu, perf_fd_of(ring->sampling), perf_fd_of(ring->tags));
}

int ring_open(const struct perf_event_attr *event, uint32_t cpu, uint32_t most_rate,
	      int64_t clock_offset_ns, const struct tagger_bpf *tagger, struct ring **opened)
{
	struct ring *ring = xcalloc(1, sizeof(*ring));

	/* This is where libperf learns the page size. */
	libperf_init(NULL);
	*ring = (struct ring){ .list = alloc_check(perf_evlist__new()),
			       .period = event->sample_period,
			       .weight = 1,
			       .clock_offset_ns = clock_offset_ns,
			       .most_rate = most_rate,
			       .adjusted_ns = clock_ns(CLOCK_MONOTONIC) };
	add_events(ring, *event, tagger);
	const int result = open_events(ring, cpu, tagger);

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
	/* Deleting the list alone would leak each event's hold on the maps. */
	perf_evlist__set_maps(ring->list, NULL, NULL);
	perf_evlist__delete(ring->list);
	free(ring);
}

static struct record *decode_sample(struct ring *ring, const struct perf_event_header *header)
{
	const struct raw_sample *raw = (const void *)(header + 1);

	if (header->size == sizeof(*header) + sizeof(struct raw_tag)) {
		memcpy(&ring->tag, ((const struct raw_tag *)(header + 1))->cgroup,
		       sizeof(ring->tag));
		return NULL;
	}
	const uint64_t cgroup = ring->tags ? ring->tag : raw->chain[raw->depth];

	ring->samples++;
	ring->latest_ns = raw->time_ns + (uint64_t)ring->clock_offset_ns;
	/* In another cgroup, pid 0 is a task outside our PID namespace. */
	if (raw->pid == 0 && cgroup == ROOT_CGROUP)
		return NULL;
	return record_new((struct record){ .kind = RECORD_SAMPLE,
					   .pid = raw->pid,
					   .tid = raw->tid,
					   .time_ns = ring->latest_ns,
					   .sample = { cgroup, ring->weight } },
			  raw->chain, raw->depth * sizeof(*raw->chain));
}

static struct record *decode_record(struct ring *ring, const struct perf_event_header *header,
				    struct ring_losses *losses)
{
	const union raw_record *raw = (const void *)(header + 1);

	if (header->type == PERF_RECORD_SAMPLE)
		return decode_sample(ring, header);
	if (header->type == PERF_RECORD_LOST) {
		losses->records += raw->lost.count;
		return NULL;
	}
	/* The other records of the sampling event end with their time. */
	ring->latest_ns = ((const uint64_t *)header)[header->size / sizeof(uint64_t) - 1] +
			  (uint64_t)ring->clock_offset_ns;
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

	for (; rate > ring->most_rate && weight < WEIGHT_LIMIT; rate /= 2)
		weight *= 2;
	for (; rate < ring->most_rate / 8 && weight > 1; rate *= 2)
		weight /= 2;
	if (weight != ring->weight && ioctl(perf_fd_of(ring->sampling), PERF_EVENT_IOC_PERIOD,
					    &(uint64_t){ ring->period * weight }) == 0)
		ring->weight = weight;
	ring->adjusted_ns = now;
	ring->samples = 0;
}

void ring_drain(struct ring *ring, record_list *records, struct ring_losses *losses)
{
	const uint64_t throttles = losses->throttles;
	uint64_t full_ns = 0;
	size_t bytes = 0;
	const void *event;

	if (perf_mmap__read_init(ring->buffer) == 0) {
		while (bytes < 2 * RING_BYTES && (event = perf_mmap__read_event(ring->buffer))) {
			const struct perf_event_header *header = event;
			struct record *record = decode_record(ring, header, losses);

			if (record)
				vec_push(records, record);
			bytes += header->size;
			if (!full_ns && bytes > RING_BYTES - LARGEST_RECORD)
				full_ns = ring->latest_ns;
			perf_mmap__consume(ring->buffer);
		}
		perf_mmap__read_done(ring->buffer);
	}
	/* The kernel tells of a loss only with its next record, too late to stop wrong names. */
	if (full_ns)
		vec_push(records, record_gap(full_ns));
	/* The kernel lowers its own limit when interrupts are slow, as they are in some guests. */
	if (losses->throttles > throttles && ring->most_rate / 2 >= LEAST_RATE)
		ring->most_rate /= 2;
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
