#include "backend/bpf/budget/program.h"

#include <bpf/bpf.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "backend/bpf/loader.h"
#include "backend/descriptors.h"
#include "backend/proc/tasks.h"
#include "base/file.h"
#include "budget.skel.h"

enum {
	/* Slots beyond two for each thread that there is at the start. */
	SPARE_SLOTS = 3072,
	SPARE_SLOTS_PER_CPU = 256,
	CROWDED_PERCENT = 65,
	/* The maps, programs and links, and what libbpf opens on the way. */
	DESCRIPTORS_TO_LOAD = 56,
};

/* A pair of tracepoints around time that belongs to a part. */
static const struct span_hook {
	const char *begin, *end;
	const char *begin_program, *end_program;
	enum budget_part part;
	bool needed; /* without it the part is not measured; others are of one architecture, say */
} span_hooks[] = {
#define HARD(name) name "_entry", name "_exit", "on_hard_entry", "on_hard_exit", PART_INTERRUPT
#define RECLAIM(name) name "_begin", name "_end", "on_reclaim_begin", "on_reclaim_end", PART_MEMORY
	{ "softirq_entry", "softirq_exit", "on_soft_entry", "on_soft_exit", PART_INTERRUPT, true },
	{ HARD("irq_handler"), true },
	{ HARD("local_timer"), false },
	{ HARD("call_function"), false },
	{ HARD("call_function_single"), false },
	{ RECLAIM("mm_vmscan_direct_reclaim"), true },
	{ RECLAIM("mm_vmscan_memcg_reclaim"), false },
	{ "contention_begin", "contention_end", "on_lock_begin", "on_lock_end", PART_LOCK, true },
};

struct budget_program {
	struct budget_bpf *bpf;
	VEC(struct bpf_link *) links;
	struct thread_record *records;
	uint32_t slots, used;
	struct ring_buffer *events;
	struct harvest *harvest;
	struct sample *sample; /* that the events go to, while they are being taken */
	uint32_t unmeasured_parts;
	uint64_t overflows;
};

static int load(struct budget_program *program, const struct programs *programs)
{
	autoclosed struct loader loader;
	struct budget_bpf *bpf = program->bpf = budget_bpf__open_opts(loader_open(&loader));
	const int cpus = libbpf_num_possible_cpus();

	if (!bpf || cpus < 0)
		return bpf ? cpus : -errno;
	program->slots = 2 * tasks_count_threads() + SPARE_SLOTS +
			 SPARE_SLOTS_PER_CPU * (uint32_t)get_nprocs();
	bpf->rodata->config = *programs_config(programs);
	bpf->rodata->config.switch_hook = BUDGET_SWITCH_HOOK;
	bpf->rodata->config.thread_slots = program->slots;
	bpf_map__set_max_entries(bpf->maps.budget_cpus, (uint32_t)cpus);
	bpf_map__set_max_entries(bpf->maps.rings, (uint32_t)cpus);
	bpf_map__set_max_entries(bpf->maps.threads, program->slots);
	bpf_program__set_autoattach(bpf->progs.on_wakeup, false);
	return programs_share_maps(programs, bpf->obj) ?: loader_load(&loader, bpf->skeleton);
}

static int take_event(void *context, void *data, size_t size)
{
	const struct budget_program *program = context;

	(void)size;
	harvest_event(program->harvest, data, program->sample);
	return 0;
}

static int share_memory(struct budget_program *program)
{
	program->records = programs_map_memory(program->bpf->maps.threads);
	if (!program->records)
		return -errno;
	program->events = ring_buffer__new(bpf_map__fd(program->bpf->maps.thread_events),
					   take_event, program, NULL);
	return program->events ? 0 : -errno;
}

static bool attach_tracepoint(struct budget_program *program, const char *name,
			      const char *tracepoint)
{
	struct bpf_link *link = bpf_program__attach_raw_tracepoint(
		bpf_object__find_program_by_name(program->bpf->obj, name), tracepoint);

	if (link)
		vec_push(&program->links, link);
	return link;
}

static int attach_optional_hooks(struct budget_program *program)
{
	struct budget_bpf *bpf = program->bpf;
	char text[256];

	if (!bpf->bss->has_steal)
		program->unmeasured_parts |= PART_BIT(PART_STEAL);
	/* The kernel marks a thread as stalled for memory only while it keeps pressure. */
	if (file_read(AT_FDCWD, "/proc/pressure/memory", text, sizeof(text)))
		program->unmeasured_parts |= PART_BIT(PART_MEMORY);
	for (size_t i = 0; i < ARRAY_SIZE(span_hooks); i++) {
		const struct span_hook *hook = &span_hooks[i];

		if (program->unmeasured_parts & PART_BIT(hook->part))
			continue;
		/* The end first, so that nothing begins that is not seen to end. */
		const bool attached = attach_tracepoint(program, hook->end_program, hook->end) &&
				      attach_tracepoint(program, hook->begin_program, hook->begin);

		if (!attached && hook->needed)
			program->unmeasured_parts |= PART_BIT(hook->part);
	}
	if (!bpf->bss->needs_wakeups)
		return 0;
	bpf->links.on_wakeup = bpf_program__attach(bpf->progs.on_wakeup);
	return bpf->links.on_wakeup ? 0 : -errno;
}

struct budget_program *budget_program_load(const struct programs *programs, const struct tree *tree,
					   struct error *error)
{
	if (descriptors_require(DESCRIPTORS_TO_LOAD, error))
		return NULL;
	struct budget_program *program = xcalloc(1, sizeof(*program));
	const int result = load(program, programs) ?: share_memory(program) ?:
			   budget_bpf__attach(program->bpf) ?: loader_run_iterator(program->bpf->links.on_task) ?:
			   attach_optional_hooks(program);
	struct sample before = { 0 };

	if (result) {
		programs_explain(result,
				 "measure waits, which needs CONFIG_SCHED_INFO and "
				 "CONFIG_FAIR_GROUP_SCHED",
				 error);
		budget_program_free(program);
		return NULL;
	}
	program->harvest = harvest_new(program->records, program->slots, tree);
	budget_program_read(program, &before);
	sample_clear(&before);
	return program;
}

void budget_program_free(struct budget_program *program)
{
	if (!program)
		return;
	vec_each(link, &program->links)
		bpf_link__destroy(*link);
	vec_free(&program->links);
	ring_buffer__free(program->events);
	if (program->records)
		programs_unmap_memory(program->bpf->maps.threads, program->records);
	budget_bpf__destroy(program->bpf);
	harvest_free(program->harvest);
	free(program);
}

void budget_program_take_events(struct budget_program *program, struct sample *sample)
{
	program->sample = sample;
	ring_buffer__consume(program->events);
}

/* Returns the first slot that was not swept, or -errno. */
static int64_t sweep(const struct budget_program *program, struct sweep_request request)
{
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &request, .ctx_size_in = sizeof(request));

	/* Asking for this brings the scheduler's clock on this CPU up to date. */
	if (request.begin)
		clock_ns(CLOCK_THREAD_CPUTIME_ID);
	const int result = bpf_prog_test_run_opts(bpf_program__fd(program->bpf->progs.sweep), &run);

	return result ? result : (int64_t)run.retval;
}

void budget_program_follow_move(struct budget_program *program, uint32_t pid, struct sample *sample)
{
	for (uint32_t slot = 0; slot < program->slots; slot++) {
		if (!program->records[slot].tid || program->records[slot].pid != pid)
			continue;
		sweep(program, (struct sweep_request){ slot, slot + 1, .begin = 1, .moved = 1 });
		budget_program_take_events(program, sample);
	}
}

static void take_slot(struct budget_program *program, uint32_t slot, struct sample *sample)
{
	/* The last totals of the thread that had the slot before must come first. */
	if (!harvest_slot(program->harvest, slot, false, sample)) {
		budget_program_take_events(program, sample);
		harvest_slot(program->harvest, slot, true, sample);
	}
}

void budget_program_read(struct budget_program *program, struct sample *sample)
{
	volatile const struct budget_bpf__bss *globals = program->bpf->bss;

	program->used = 0;
	for (uint32_t slot = 0; slot < program->slots;) {
		const uint64_t time_ns = clock_ns(CLOCK_REALTIME);
		int64_t end = sweep(program,
				    (struct sweep_request){ slot, program->slots, .begin = !slot });

		if (end < 0) {
			sample_warn(
				sample, "late_waits",
				"cannot look for waits that are under way: %s; they count when they end",
				strerror((int)-end));
			end = program->slots;
		} else if (!slot) {
			harvest_set_clock(program->harvest, globals->swept_ns, time_ns);
		}
		budget_program_take_events(program, sample);
		for (; slot < end; slot++) {
			if (!program->records[slot].tid)
				continue;
			program->used++;
			take_slot(program, slot, sample);
		}
	}
	sample->unmeasured_parts = program->unmeasured_parts;
	harvest_finish(program->harvest, sample);
	if (globals->overflows != program->overflows)
		sample_warn(
			sample, "budget_incomplete",
			"more threads came or went than there was room for; budgets lack some of their time");
	program->overflows = globals->overflows;
}

bool budget_program_is_crowded(const struct budget_program *program)
{
	return (uint64_t)program->used * 100 > (uint64_t)program->slots * CROWDED_PERCENT;
}
