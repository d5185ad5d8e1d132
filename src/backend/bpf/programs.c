#include "backend/bpf/programs.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "backend/bpf/btf_subset.h"
#include "backend/bpf/loader.h"
#include "backend/descriptors.h"
#include "backend/pmu/events.h"
#include "split.skel.h"

/* Entries in one page: plenty on a small host, and about 50 MB in all with 256 CPUs. */
enum {
	MOST_ENTRIES = 4096,
	FEWEST_ENTRIES = 512,
	ENTRIES_FOR_HOST = 32768,
	/* Firmware may list hundreds of CPUs that could be added, and hardly ever are. */
	ENTRIES_IF_ABSENT = 64
};

/* The maps, programs and links, and what libbpf opens on the way. */
enum {
	DESCRIPTORS_TO_LOAD = 32
};

#define SEE_MORE "--verbose shows the kernel's reasons, and `cgperf doctor` the remedy"

/* One hook, over all CPUs. */
struct hook_price {
	struct hook_cost total; /* as last seen */
	double run_ns;
};

struct programs {
	struct split_bpf *split;
	struct ring_buffer *ring_events;
	struct accounts_config config;
	struct accounts accounts;
	uint32_t cpu_limit;
	VEC(uint32_t) page_entries; /* by CPU; 0 if it is not counted */
	struct hook_price prices[HOOK_COUNT];
	uint64_t read_ns; /* the allowances' spent_ns, as last seen */
	ring_event_handler *handle;
	void *handler_context;
};

__attribute__((format(printf, 2, 0))) static int print_log(enum libbpf_print_level level,
							   const char *format, va_list arguments)
{
	return level == LIBBPF_DEBUG ? 0 : vfprintf(stderr, format, arguments);
}

int programs_explain(int result, const char *step, struct error *error)
{
	if (result == -EMFILE || result == -ENFILE)
		return error_set(error, "cannot %s: too few file descriptors; raise `ulimit -n`",
				 step);
	if (result == -EPERM && geteuid())
		return error_set(error, "cannot %s: permission denied; run it with sudo", step);
	return error_set(error, "cannot %s: %s; " SEE_MORE, step, loader_strerror(result));
}

/* Where a v1 controller sits in css_set.subsys depends on how the kernel was configured. */
static int find_subsystem(const char *controller, __u32 *index, struct error *error)
{
	autofree char *wanted =
		xasprintf("%s_cgrp_id", strcmp(controller, "blkio") ? controller : "io");
	btf_name_list names = { 0 };

	btf_names_add(&names, "cgroup_subsys_id", strlen("cgroup_subsys_id"));
	btf_names_add(&names, wanted, strlen(wanted));
	struct btf *types = btf_subset_read(VMLINUX_BTF, &names);
	const int id =
		types ? btf__find_by_name_kind(types, "cgroup_subsys_id", BTF_KIND_ENUM) : -1;
	const struct btf_type *type = id > 0 ? btf__type_by_id(types, (__u32)id) : NULL;
	bool found = false;

	for (int i = 0; type && i < btf_vlen(type) && !found; i++) {
		found = !strcmp(btf__name_by_offset(types, btf_enum(type)[i].name_off), wanted);
		*index = (__u32)btf_enum(type)[i].val;
	}
	btf__free(types);
	btf_names_free(&names);
	return found ? 0
		     : error_set(
			       error,
			       "the kernel's BTF does not describe the %s controller; choose another --hierarchy",
			       controller);
}

static void size_pages(struct programs *programs, const struct backend_context *context)
{
	cpu_list present = { 0 };
	uint32_t counted = 0, entries = MOST_ENTRIES;

	topology_present(context->topology, &present);
	vec_each(cpu, &context->cpus)
		counted += cpu_list_has(&present, *cpu);
	while (entries > FEWEST_ENTRIES && entries * counted > ENTRIES_FOR_HOST)
		entries /= 2;
	for (uint32_t cpu = 0; cpu < programs->cpu_limit; cpu++) {
		const uint32_t size = cpu_list_has(&present, cpu) ? entries : ENTRIES_IF_ABSENT;

		vec_push(&programs->page_entries, cpu_list_has(&context->cpus, cpu) ? size : 0);
	}
	vec_free(&present);
}

/* Where a CPU's pages start, which is after those of the CPUs before it. */
static uint32_t first_entry_of(const struct programs *programs, uint32_t cpu)
{
	uint32_t first = 0;

	for (uint32_t before = 0; before < cpu; before++)
		first += 2 * programs->page_entries.at[before];
	return first;
}

static int configure(struct programs *programs, const struct backend_context *context,
		     struct error *error)
{
	struct accounts_config *config = &programs->config;

	programs->cpu_limit = *vec_last(&context->cpus) + 1;
	config->event_count = (__u32)events_most_counters(context->events);
	config->hierarchy = context->hierarchy->id;
	config->max_cost_ppm = events_hardware(context->events) ? context->max_cost_ppm : 0;
	size_pages(programs, context);
	if (access(VMLINUX_BTF, R_OK))
		return error_set(
			error,
			"this kernel has no BTF (CONFIG_DEBUG_INFO_BTF); use --backend cgroup-fd");
	if (config->hierarchy)
		return find_subsystem(context->hierarchy->name, &config->subsystem, error);
	return 0;
}

static int load(struct programs *programs)
{
	autoclosed struct loader loader;
	struct split_bpf *split = programs->split = split_bpf__open_opts(loader_open(&loader));
	const uint32_t cpus = programs->cpu_limit;

	if (!split)
		return -errno;
	split->rodata->config = programs->config;
	bpf_map__set_max_entries(split->maps.cpus, cpus);
	bpf_map__set_max_entries(split->maps.entries, first_entry_of(programs, cpus));
	bpf_map__set_max_entries(split->maps.counters, cpus * programs->config.event_count);
	/* A kernel without kprobes refuses to load such a program at all. */
	bpf_program__set_autoload(split->progs.on_perf_move,
				  !access("/sys/bus/event_source/devices/kprobe", F_OK));
	bpf_program__set_autoattach(split->progs.on_perf_move, false);
	bpf_program__set_autoattach(split->progs.on_interrupt, false);
	bpf_program__set_autoattach(split->progs.on_arrival, false);
	return loader_load(&loader, split->skeleton);
}

static int attach(struct split_bpf *split)
{
	const int result = split_bpf__attach(split);

	if (result)
		return result;
	/* Without either, a move from another CPU is settled when userspace hears of it. */
	split->links.on_interrupt = bpf_program__attach(split->progs.on_interrupt);
	if (!split->links.on_interrupt && bpf_program__autoload(split->progs.on_perf_move))
		split->links.on_perf_move = bpf_program__attach(split->progs.on_perf_move);
	return 0;
}

static size_t map_bytes(const struct bpf_map *map)
{
	return (size_t)bpf_map__max_entries(map) * bpf_map__value_size(map);
}

void *programs_map_memory(const struct bpf_map *map)
{
	void *memory =
		mmap(NULL, map_bytes(map), PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map), 0);

	if (memory == MAP_FAILED)
		return NULL;
	/* A mapping keeps its map alive, and a forked child must not. */
	madvise(memory, map_bytes(map), MADV_DONTFORK);
	return memory;
}

void programs_unmap_memory(const struct bpf_map *map, volatile void *memory)
{
	munmap((void *)memory, map_bytes(map));
}

static int take_ring_event(void *context, void *data, size_t size)
{
	const struct programs *programs = context;
	const struct ring_event *ring_event = data;
	struct split_bpf *split = programs->split;

	/* That hook costs at every switch, so only a host that needs it has it. */
	if (ring_event->kind == RING_EVENT_UNSEEN)
		split->links.on_arrival =
			split->links.on_arrival ?: bpf_program__attach(split->progs.on_arrival);
	else
		programs->handle(programs->handler_context, ring_event,
				 size > sizeof(*ring_event) ? (const char *)(ring_event + 1) : "");
	return 0;
}

static int share_memory(struct programs *programs)
{
	struct accounts *accounts = &programs->accounts;

	accounts->cpus = programs_map_memory(programs->split->maps.cpus);
	accounts->entries = programs_map_memory(programs->split->maps.entries);
	if (!accounts->cpus || !accounts->entries)
		return -errno;
	for (uint32_t cpu = 0; cpu < programs->cpu_limit; cpu++) {
		accounts->cpus[cpu].first_entry = first_entry_of(programs, cpu);
		accounts->cpus[cpu].page_entries = programs->page_entries.at[cpu];
	}
	programs->ring_events =
		ring_buffer__new(programs_ring_event_fd(programs), take_ring_event, programs, NULL);
	return programs->ring_events ? 0 : -errno;
}

struct programs *programs_load(const struct backend_context *context, ring_event_handler *handle,
			       void *handler_context, struct error *error)
{
	struct programs *programs = xcalloc(1, sizeof(*programs));
	int result;

	programs->handle = handle;
	programs->handler_context = handler_context;
	libbpf_set_print(context->verbose ? print_log : NULL);
	if (descriptors_require(DESCRIPTORS_TO_LOAD, error) || configure(programs, context, error))
		goto fail;
	result = load(programs) ?: share_memory(programs) ?: attach(programs->split);
	if (!result)
		return programs;
	programs_explain(result, "load the BPF programs", error);
fail:
	programs_free(programs);
	return NULL;
}

void programs_free(struct programs *programs)
{
	if (!programs)
		return;
	ring_buffer__free(programs->ring_events);
	if (programs->accounts.cpus)
		programs_unmap_memory(programs->split->maps.cpus, programs->accounts.cpus);
	if (programs->accounts.entries)
		programs_unmap_memory(programs->split->maps.entries, programs->accounts.entries);
	split_bpf__destroy(programs->split);
	vec_free(&programs->page_entries);
	free(programs);
}

const struct accounts *programs_accounts(const struct programs *programs)
{
	return &programs->accounts;
}

int programs_set_counter(const struct programs *programs, uint32_t cpu, int event, int fd)
{
	const int map = bpf_map__fd(programs->split->maps.counters);
	const uint32_t key = cpu * programs->config.event_count + (uint32_t)event;

	return fd < 0 ? bpf_map_delete_elem(map, &key)
		      : bpf_map_update_elem(map, &key, &fd, BPF_ANY);
}

int programs_flush(const struct programs *programs, uint32_t cpu,
		   const struct flush_request *request)
{
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = request, .ctx_size_in = sizeof(*request),
		    .flags = BPF_F_TEST_RUN_ON_CPU, .cpu = cpu);

	int result;

	do
		result =
			bpf_prog_test_run_opts(bpf_program__fd(programs->split->progs.flush), &run);
	while (!result && run.retval == FLUSH_AGAIN);
	return result;
}

static double take_hook_cost(struct programs *programs, enum hook hook)
{
	const double memory = 8; /* timed runs that the price so far is worth */
	struct hook_price *price = &programs->prices[hook];
	const struct hook_cost before = price->total;
	struct hook_cost total = { 0 };

	for (uint32_t cpu = 0; cpu < programs->cpu_limit; cpu++) {
		volatile const struct hook_cost *cost = &programs->accounts.cpus[cpu].hooks[hook];

		total.runs += cost->runs;
		total.timed_runs += cost->timed_runs;
		total.timed_ns += cost->timed_ns;
	}
	price->total = total;
	if (total.timed_runs > before.timed_runs) {
		const double weight = price->run_ns > 0 ? memory : 0;

		price->run_ns =
			(price->run_ns * weight + (double)(total.timed_ns - before.timed_ns)) /
			(weight + (double)(total.timed_runs - before.timed_runs));
	}
	return price->run_ns * (double)(total.runs - before.runs);
}

uint64_t programs_take_cost(struct programs *programs)
{
	const uint64_t read_before_ns = programs->read_ns;
	double hooks_ns = 0;

	for (enum hook hook = 0; hook < HOOK_COUNT; hook++)
		hooks_ns += take_hook_cost(programs, hook);
	programs->read_ns = 0;
	for (uint32_t cpu = 0; cpu < programs->cpu_limit; cpu++)
		programs->read_ns += programs->accounts.cpus[cpu].allowance.spent_ns;
	return (uint64_t)hooks_ns + programs->read_ns - read_before_ns;
}

const struct accounts_config *programs_config(const struct programs *programs)
{
	return &programs->config;
}

int programs_hook_switch(struct programs *programs, bool hook)
{
	struct split_bpf *split = programs->split;

	bpf_link__destroy(split->links.on_switch);
	split->links.on_switch = hook ? bpf_program__attach(split->progs.on_switch) : NULL;
	return hook && !split->links.on_switch ? -errno : 0;
}

int programs_share_maps(const struct programs *programs, struct bpf_object *object)
{
	const struct split_bpf *split = programs->split;
	const struct bpf_map *const maps[] = { split->maps.cpus, split->maps.entries,
					       split->maps.counters, split->maps.ring_events };
	int result = 0;

	for (size_t i = 0; i < ARRAY_SIZE(maps) && !result; i++)
		result = bpf_map__reuse_fd(
			bpf_object__find_map_by_name(object, bpf_map__name(maps[i])),
			bpf_map__fd(maps[i]));
	return result;
}

int programs_ring_event_fd(const struct programs *programs)
{
	return bpf_map__fd(programs->split->maps.ring_events);
}

uint64_t programs_take_ring_events(const struct programs *programs)
{
	ring_buffer__consume(programs->ring_events);
	return *(volatile __u64 *)&programs->split->bss->lost_ring_events;
}
