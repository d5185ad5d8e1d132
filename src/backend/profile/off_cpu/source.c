#include "backend/profile/off_cpu/source.h"

#include <bpf/bpf.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "backend/bpf/loader.h"
#include "backend/proc/tasks.h"
#include "off_cpu.skel.h"
#include "sample/off_cpu.h"

enum {
	SPARE_THREADS = 8192,
	/* Stacks in a window, for each of the two kinds of thread. */
	HOST_QUOTA = 400,
	MOST_CPU_QUOTA = 100,
	LEAST_CPU_QUOTA = 2,
	ALL_REASONS = (1 << BLOCK_REASON_COUNT) - 1,
};

/* Words of the kernel's pt_regs. */
#ifdef __aarch64__
enum {
	WORD_SP = 31,
	WORD_PC,
	WORD_MODE,
	WORD_COUNT,
	MODE_32_BIT = 0x10,
};
#else
enum {
	WORD_PC = 16,
	WORD_MODE,
	WORD_SP = 19,
	WORD_COUNT,
	MODE_64_BIT = 0x33,
};
#endif

static const enum budget_part reason_parts[BLOCK_REASON_COUNT] = {
	[BLOCK_MEMORY] = PART_MEMORY,
	[BLOCK_IO] = PART_IO,
	[BLOCK_LOCK] = PART_LOCK,
	[BLOCK_SLEEP] = PART_SLEEP,
};

struct block_source {
	struct off_cpu_bpf *bpf;
	VEC(struct bpf_link *) links;
	/* The ring: how far we have read, and how far it is written, with its bytes a page on. */
	uint64_t *consumed, *produced;
	int64_t clock_offset_ns;
	uint64_t lost_us, untracked;
	bool sweep_failed;
};

static uint32_t parse_reasons(const char *event)
{
	const char *colon = strchr(event, ':');

	for (enum block_reason reason = 0; colon && reason < BLOCK_REASON_COUNT; reason++)
		if (!strcmp(colon + 1, budget_part_names[reason_parts[reason]]))
			return 1 << reason;
	return colon ? 0 : ALL_REASONS;
}

static int load_programs(struct block_source *source, const struct block_config *config)
{
	autoclosed struct loader loader;
	struct off_cpu_bpf *bpf = source->bpf = off_cpu_bpf__open_opts(loader_open(&loader));

	if (!bpf)
		return -errno;
	const bool reclaims = config->reasons == 1 << BLOCK_MEMORY &&
			      libbpf_probe_bpf_helper(BPF_PROG_TYPE_RAW_TRACEPOINT,
						      BPF_FUNC_get_current_task_btf, NULL) > 0;

	bpf->rodata->config = *config;
	bpf_program__set_autoload(bpf->progs.on_reclaim, reclaims);
	bpf_program__set_autoload(bpf->progs.on_reclaimed, reclaims);
	bpf_map__set_max_entries(bpf->maps.threads, MIN(2 * tasks_count_threads() + SPARE_THREADS,
							BLOCK_THREAD_LIMIT));
	return loader_load(&loader, bpf->skeleton);
}

static size_t produced_bytes(void)
{
	return (size_t)getpagesize() + 2 * (size_t)BLOCK_RING_BYTES;
}

/* Not through libbpf, whose mapping every helper would inherit, with the stacks that are in it. */
static int map_ring(struct block_source *source)
{
	const int fd = bpf_map__fd(source->bpf->maps.messages), page = getpagesize();
	void *mapping = mmap(NULL, (size_t)page, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (mapping == MAP_FAILED)
		return -errno;
	source->consumed = mapping;
	mapping = mmap(NULL, produced_bytes(), PROT_READ, MAP_SHARED, fd, page);
	if (mapping == MAP_FAILED)
		return -errno;
	source->produced = mapping;
	return madvise(mapping, produced_bytes(), MADV_DONTFORK) < 0 ? -errno : 0;
}

/* Where the kernel has them. The end first, so that nothing begins that is not seen to end. */
static bool attach_span(struct block_source *source, const char *name, struct bpf_program *begin,
			struct bpf_program *end)
{
	autofree char *end_name = xasprintf("%s_end", name),
		      *begin_name = xasprintf("%s_begin", name);
	struct bpf_link *link = bpf_program__attach_raw_tracepoint(end, end_name);

	if (link) {
		vec_push(&source->links, link);
		link = bpf_program__attach_raw_tracepoint(begin, begin_name);
	}
	if (link)
		vec_push(&source->links, link);
	return link;
}

static int attach_programs(struct block_source *source, uint32_t reasons)
{
	struct off_cpu_bpf *bpf = source->bpf;

	if (bpf_program__autoload(bpf->progs.on_reclaim)) {
		attach_span(source, "mm_vmscan_direct_reclaim", bpf->progs.on_reclaim,
			    bpf->progs.on_reclaimed);
		attach_span(source, "mm_vmscan_memcg_reclaim", bpf->progs.on_reclaim,
			    bpf->progs.on_reclaimed);
	}
	if ((reasons == 1 << BLOCK_LOCK || reasons == 1 << BLOCK_SLEEP) &&
	    !attach_span(source, "contention", bpf->progs.on_lock_wait, bpf->progs.on_lock_taken) &&
	    reasons == 1 << BLOCK_LOCK)
		return -EOPNOTSUPP;
	bpf->links.on_unblock = bpf_program__attach(bpf->progs.on_unblock);
	return bpf->links.on_unblock ? off_cpu_bpf__attach(bpf) : -errno;
}

struct block_source *block_source_open(const struct backend_context *context,
				       const struct demand *demand, int64_t clock_offset_ns,
				       struct error *error)
{
	struct stat namespace = { 0 };

	stat("/proc/self/ns/pid", &namespace);
	const struct block_config config = {
		.root = demand->detail_root,
		.hierarchy = context->hierarchy->id,
		.pid_namespace = (uint32_t) namespace.st_ino,
		.reasons = parse_reasons(demand->stack_event),
		.quota = (uint32_t)MAX(MIN(HOST_QUOTA / get_nprocs(), MOST_CPU_QUOTA),
				       LEAST_CPU_QUOTA),
		.register_words = WORD_COUNT,
		.sp_word = WORD_SP,
	};

	if (!config.reasons) {
		error_usage(
			error,
			"'%s' names no part in which a thread is blocked; end it with :io, :lock, :memory or :sleep",
			demand->stack_event);
		return NULL;
	}
	if (context->cpus_chosen) {
		error_usage(error, "a blocked thread is on no CPU; leave out -C");
		return NULL;
	}
	struct block_source *source = xcalloc(1, sizeof(*source));

	if (!context->verbose)
		libbpf_set_print(NULL);
	source->clock_offset_ns = clock_offset_ns;
	const int result = load_programs(source, &config) ?: map_ring(source) ?: attach_programs(source, config.reasons);

	if (!result)
		return source;
	if (result == -EOPNOTSUPP && config.reasons == 1 << BLOCK_LOCK)
		error_set(error,
			  "kernel locks cannot be told apart before Linux 5.19; use --off-cpu");
	else
		error_set(
			error,
			"cannot profile off the CPU: its BPF program does not load (%s); see `cgperf doctor`",
			loader_strerror(result));
	block_source_close(source);
	return NULL;
}

void block_source_close(struct block_source *source)
{
	vec_each(link, &source->links)
		bpf_link__destroy(*link);
	vec_free(&source->links);
	if (source->consumed)
		munmap(source->consumed, (size_t)getpagesize());
	if (source->produced)
		munmap(source->produced, produced_bytes());
	off_cpu_bpf__destroy(source->bpf);
	free(source);
}

void block_source_sweep(struct block_source *source)
{
	source->sweep_failed |= loader_run_iterator(source->bpf->links.sweep_blocks) != 0;
}

void block_source_drain(struct block_source *source, const struct block_handler *handler)
{
	const char *bytes = (const char *)source->produced + getpagesize();
	const uint64_t last = __atomic_load_n(source->produced, __ATOMIC_ACQUIRE);
	const uint64_t offset_ns = (uint64_t)source->clock_offset_ns;

	for (uint64_t position = *source->consumed; position < last;) {
		/* The kernel maps the bytes twice over, so no message wraps around. */
		const char *header = bytes + position % BLOCK_RING_BYTES;
		const uint32_t size = __atomic_load_n((const uint32_t *)header, __ATOMIC_ACQUIRE);
		const struct block_start *start = (const void *)(header + BPF_RINGBUF_HDR_SZ);
		const struct block_end *end = (const void *)start;

		if (size & BPF_RINGBUF_BUSY_BIT)
			return;
		if (size == sizeof(*end))
			handler->end(handler->context, end->thread, end->time_ns + offset_ns);
		else
			handler->start(handler->context, start, start->start_ns + offset_ns);
		position += BPF_RINGBUF_HDR_SZ + roundup(size, sizeof(uint64_t));
		__atomic_store_n(source->consumed, position, __ATOMIC_RELEASE);
	}
}

void block_source_report(struct block_source *source, struct sample *sample)
{
	volatile const struct off_cpu_bpf__bss *globals = source->bpf->bss;
	const uint64_t lost_us = globals->lost_ns / NS_PER_US, untracked = globals->untracked;

	sample->lost_stacks += lost_us - source->lost_us;
	if (untracked != source->untracked)
		sample_warn(
			sample, "profile_incomplete",
			"there are more threads than there is room to follow, so the time of some is missing; start the profile again");
	else if (source->sweep_failed)
		sample_warn(
			sample, "profile_incomplete",
			"the threads could not be listed, so some that were already blocked are missing");
	source->lost_us = lost_us;
	source->untracked = untracked;
	source->sweep_failed = false;
}

/* Puts them in perf's order. Returns false for a 32-bit program. */
static bool convert_registers(const __u64 *words, uint64_t registers[static REGISTER_COUNT])
{
#ifdef __aarch64__
	memcpy(registers, words, REGISTER_COUNT * sizeof(*registers));
	return !(words[WORD_MODE] & MODE_32_BIT);
#else
	/* ax, bx, cx, dx, si, di, bp, sp, ip, and r8 to r15. */
	static const uint8_t places[REGISTER_COUNT] = { 10, 5, 11, 12, 13, 14, 4, WORD_SP, WORD_PC,
							9,  8, 7,  6,  3,  2,  1, 0 };

	for (size_t at = 0; at < REGISTER_COUNT; at++)
		registers[at] = words[places[at]];
	return (uint16_t)words[WORD_MODE] == MODE_64_BIT;
#endif
}

struct record *block_make_sample(const struct block_start *message, struct stack_pool *pool)
{
	static const char unread[STACK_COPY_BYTES];
	uint64_t chain[BLOCK_KERNEL_DEPTH + 3] = { PERF_CONTEXT_KERNEL }, registers[REGISTER_COUNT];
	struct record head = { .kind = RECORD_SAMPLE,
			       .pid = message->pid,
			       .tid = message->tid,
			       .sample.cgroup = message->cgroup };
	size_t length = 1 + message->kernel_depth;

	memcpy(chain + 1, message->kernel, message->kernel_depth * sizeof(*chain));
	/* A worker of io_uring has memory, but has never run in it. */
	if (!message->has_registers || !message->registers[WORD_PC])
		return record_new(head, chain, length * sizeof(*chain));
	chain[length++] = PERF_CONTEXT_USER;
	chain[length++] = message->registers[WORD_PC];
	if (pool && message->pid && convert_registers(message->registers, registers))
		head.sample.stack =
			message->swept ? stack_copy_new(pool, registers, unread, sizeof(unread))
				       : stack_copy_new(pool, registers, message + 1,
							message->stack_bytes);
	return record_new(head, chain, length * sizeof(*chain));
}
