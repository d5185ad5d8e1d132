#include "backend/profile/symbols/dso.h"

#include <assert.h>
#include <sys/param.h>
#include <sys/sysmacros.h>

#include "backend/profile/runtimes.h"
#include "backend/profile/symbols/load.h"
#include "base/clock.h"
#include "base/hash.h"

#define FIRST_PAUSE_NS (10 * NS_PER_MS)
#define LONGEST_PAUSE_NS (200 * NS_PER_MS)
#define MISSING_PAUSE_NS (4 * NS_PER_S)
#define BROKEN_PAUSE_NS (60 * NS_PER_S)
#define MODULES_AGE_NS (30 * NS_PER_S)
#define UNUSED_NS (60 * NS_PER_S)

enum {
	LOAD_LIMIT = 8,
	FAILURE_LIMIT = 3, /* after so many in a row, frames stop waiting for the next try */
	OBJECT_LIMIT = 8192,
	TABLE_BYTES_LIMIT = 512 << 20,
};

static const struct {
	const char *explanation; /* NULL if it needs no warning */
	bool lasting;		 /* another try would end the same way */
} failures[LOAD_OUTCOME_COUNT] = {
	[LOAD_STILL_ROOT] = { "cgperf parses no program's files as root, and cannot become uid 65534; give it CAP_SETUID and CAP_SETGID, and map that user in its namespace",
			      true },
	[LOAD_CRASHED] = { "the process that read them failed; the file may be damaged or too large",
			   true },
	[LOAD_TIMED_OUT] = { "reading them timed out; the file system may be slow, or cgperf short of CPU",
			     true },
	[LOAD_NOT_STARTED] = { "no process could be started to read them; check the limits on cgperf's tasks, memory and files",
			       false },
};

struct dated_table {
	struct symtab *table;
	uint64_t since_ns, confirmed_ns; /* the file had the table's contents between these */
};

struct dso {
	uint64_t key;
	enum code_kind kind;
	enum runtime runtime;
	char *path;
	struct dso_user user; /* the latest, who is the likeliest to be alive */
	struct dated_table current;
	struct dated_table former; /* for the samples that still waited when the file changed */
	struct file_version version;
	uint64_t tried_ns; /* the start of the last load that has ended */
	uint64_t due_ns, pause_ns, used_ns;
	uint32_t frames, failures;
	enum load_outcome outcome; /* of the last load that has ended */
	bool wanted, loading;
	bool distrusted; /* unwinding by this table has crashed, or taken too long */
};

struct dso_load {
	struct dso *dso;
	struct helper *helper;
	uint64_t started_ns;
};

struct dsos {
	const struct hierarchy *hierarchy;
	const struct tree *tree;
	struct event_base *loop;
	struct idmap by_key;
	struct dso kernel;
	VEC(struct dso_load) loads;
};

struct dsos *dsos_new(const struct hierarchy *hierarchy, const struct tree *tree,
		      struct event_base *loop)
{
	struct dsos *dsos = xcalloc(1, sizeof(*dsos));

	dsos->hierarchy = hierarchy;
	dsos->tree = tree;
	dsos->loop = loop;
	dsos->kernel = (struct dso){ .kind = CODE_KERNEL, .wanted = true };
	return dsos;
}

static void free_dso(void *pointer)
{
	struct dso *dso = pointer;

	symtab_free(dso->current.table);
	symtab_free(dso->former.table);
	free(dso->path);
	free(dso);
}

void dsos_free(struct dsos *dsos)
{
	vec_each(load, &dsos->loads)
		helper_free(load->helper, dsos->loop);
	vec_free(&dsos->loads);
	idmap_free(&dsos->by_key, free_dso);
	symtab_free(dsos->kernel.current.table);
	free(dsos);
}

struct stack_frame dsos_kernel_frame(struct dsos *dsos, uint64_t address)
{
	dsos->kernel.frames++;
	return (struct stack_frame){ .dso = &dsos->kernel, .address = address };
}

static uint64_t choose_key(const struct mapping *mapping, const struct process *process,
			   uint64_t cgroup)
{
	if (mapping->code->kind == CODE_JIT)
		return hash_mix(CODE_JIT, process->serial);
	/* Snapshots of a btrfs volume, one for each container, repeat its device and inodes. */
	if (mapping->code->kind == CODE_FILE && major(mapping->region.device) == 0)
		return hash_mix(mapping->code->key, cgroup);
	return mapping->code->key;
}

static enum runtime find_runtime(const struct mapping *mapping, const struct process *process)
{
	if (mapping->code->kind != CODE_JIT)
		return runtime_of_file(mapping->code->path);
	vec_each(other, &process->maps)
		if (runtime_of_file(other->code->path))
			return runtime_of_file(other->code->path);
	return RUNTIME_NONE;
}

struct stack_frame dsos_user_frame(struct dsos *dsos, const struct process *process,
				   const struct record *sample, uint64_t address)
{
	const struct mapping *mapping = process ? maps_find(&process->maps, address) : NULL;

	if (!mapping)
		return (struct stack_frame){ 0 };
	const uint64_t key = choose_key(mapping, process, sample->sample.cgroup);
	struct dso *dso = idmap_obtain(&dsos->by_key, key, sizeof(*dso));

	if (!dso->path)
		*dso = (struct dso){ .key = key,
				     .kind = mapping->code->kind,
				     .runtime = find_runtime(mapping, process),
				     .path = xstrdup(mapping->code->path) };
	dso->user = (struct dso_user){ .pid = process->pid,
				       .region = mapping->region,
				       .cgroup = sample->sample.cgroup };
	memcpy(dso->user.ancestors, process->ancestors, sizeof(process->ancestors));
	dso->used_ns = sample->time_ns;
	dso->frames++;
	if (dso->kind != CODE_JIT)
		address -= mapping->region.start;
	if (dso->kind == CODE_FILE)
		address += mapping->region.offset;
	return (struct stack_frame){ dso, address, mapping->region.mapped_ns };
}

/* Busy code is checked ever less often, and a large JIT map by how long it takes to read. */
static uint64_t next_pause(const struct dso *dso, uint64_t took_ns)
{
	const uint64_t doubled = dso->pause_ns ? 2 * dso->pause_ns : FIRST_PAUSE_NS;
	uint64_t most = LONGEST_PAUSE_NS;

	if (failures[dso->outcome].lasting)
		return BROKEN_PAUSE_NS;
	if (dso->failures >= FAILURE_LIMIT)
		most = MISSING_PAUSE_NS;
	else if (dso->kind == CODE_JIT && 10 * took_ns > 2 * most)
		return MIN(10 * took_ns, MISSING_PAUSE_NS);
	return MIN(doubled, most);
}

static void replace_table(struct dso *dso, struct symtab *table, const struct load_result *result)
{
	struct symtab *unwanted = dso->current.table;

	/* A change of mode or links leaves the names as they were. */
	if (!symtab_equal(table, dso->current.table)) {
		if (dso->kind == CODE_FILE && !dso->distrusted) {
			unwanted = dso->former.table;
			dso->former = dso->current;
		}
		dso->current.since_ns = result->since_ns;
		dso->distrusted = false;
	}
	symtab_free(unwanted);
	dso->current.table = table;
	dso->version = result->version;
}

static void end_load(const struct dso_load *load, struct symtab *table,
		     const struct load_result *result)
{
	const uint64_t now = clock_ns(CLOCK_MONOTONIC);
	struct dso *dso = load->dso;

	dso->loading = dso->wanted = false;
	dso->tried_ns = load->started_ns;
	dso->outcome = result->outcome;
	if (result->outcome == LOAD_READ || result->outcome == LOAD_UNCHANGED) {
		if (table)
			replace_table(dso, table, result);
		dso->current.since_ns = MIN(dso->current.since_ns, result->since_ns);
		dso->current.confirmed_ns = load->started_ns;
		dso->failures = 0;
	} else {
		dso->failures += failures[dso->outcome].lasting ? FAILURE_LIMIT : 1;
	}
	dso->pause_ns = next_pause(dso, now - load->started_ns);
	dso->due_ns = now + dso->pause_ns;
}

bool dsos_collect(struct dsos *dsos)
{
	const size_t before = dsos->loads.len;

	for (size_t at = before; at--;) {
		struct dso_load *load = &dsos->loads.at[at];
		struct load_result result = { .outcome = LOAD_MISSING };

		if (load->helper && helper_poll(load->helper) == HELPER_RUNNING)
			continue;
		end_load(load, load_finish(load->helper, &result), &result);
		helper_free(load->helper, dsos->loop);
		*load = dsos->loads.at[--dsos->loads.len];
	}
	return dsos->loads.len < before;
}

static void start_load_if_due(struct dsos *dsos, struct dso *dso, bool hurry, uint64_t now)
{
	const bool due = now >= dso->due_ns || (hurry && dso->failures < FAILURE_LIMIT);

	if (!due || !dso->wanted || dso->loading || dsos->loads.len >= LOAD_LIMIT)
		return;
	const struct load_request request = {
		.kind = dso->kind,
		.path = dso->path,
		.user = dso->user,
		.known = dso->version,
		.hierarchy = dsos->hierarchy,
		.node = tree_find(dsos->tree, dso->user.cgroup),
	};

	dso->loading = true;
	*vec_add(&dsos->loads) = (struct dso_load){ dso, load_start(&request), now };
}

void dsos_load(struct dsos *dsos, bool hurry)
{
	const uint64_t now = clock_ns(CLOCK_MONOTONIC);

	start_load_if_due(dsos, &dsos->kernel, hurry, now);
	idmap_each(slot, &dsos->by_key)
		start_load_if_due(dsos, slot->value, hurry, now);
}

static int latest_first(const void *left, const void *right)
{
	const struct dso *const *a = left, *const *b = right;

	return COMPARE((*b)->used_ns, (*a)->used_ns);
}

void dsos_sweep(struct dsos *dsos)
{
	const uint64_t now = clock_ns(CLOCK_MONOTONIC);
	VEC(struct dso *) all = { 0 };
	size_t bytes = 0;

	idmap_each(slot, &dsos->by_key)
		vec_push(&all, slot->value);
	vec_sort(&all, latest_first);
	for (size_t at = 0; at < all.len; at++) {
		struct dso *dso = all.at[at];

		bytes += symtab_bytes(dso->current.table) + symtab_bytes(dso->former.table);
		if (!dso->frames && !dso->loading &&
		    (at >= OBJECT_LIMIT || bytes > TABLE_BYTES_LIMIT ||
		     dso->used_ns + UNUSED_NS < now))
			free_dso(idmap_take(&dsos->by_key, dso->key));
	}
	vec_free(&all);
}

static void warn_of_kernel(const struct dso *kernel, struct sample *sample)
{
	if (!kernel->tried_ns || symtab_count(kernel->current.table))
		return;
	if (kernel->outcome == LOAD_READ)
		sample_warn(sample, "no_kernel_symbols",
			    "kernel functions have no names, as /proc/kallsyms gives no addresses; "
			    "run as root, with kernel.kptr_restrict below 2");
	else
		sample_warn(
			sample, "no_kernel_symbols", "kernel functions have no names: %s",
			failures[kernel->outcome].explanation
				?: "/proc/kallsyms cannot be opened; run cgperf where it is readable");
}

void dsos_warn(const struct dsos *dsos, struct sample *sample)
{
	warn_of_kernel(&dsos->kernel, sample);
	idmap_each(slot, &dsos->by_key) {
		const struct dso *dso = slot->value;

		if (dso->distrusted)
			sample_warn(
				sample, "callers_missing",
				"the unwind table of %s is damaged or too slow to read, so its callers come from frame pointers alone",
				dso->path);
		if (failures[dso->outcome].explanation)
			sample_warn(sample, "unreadable_symbols",
				    "the symbols of %s are missing: %s",
				    dso->kind == CODE_JIT ? "a JIT map" : dso->path,
				    failures[dso->outcome].explanation);
	}
}

static bool table_applies(const struct dated_table *dated, const struct stack_frame *frame,
			  uint64_t time_ns)
{
	/* A synthesis can find a mapping after the sample that was taken in it. */
	return dated->table && frame->mapped_ns <= dated->confirmed_ns &&
	       dated->since_ns <= MAX(time_ns, frame->mapped_ns);
}

static const struct symtab *find_table(const struct stack_frame *frame, uint64_t time_ns)
{
	const struct dso *dso = frame->dso;

	if (!dso)
		return NULL;
	if (dso->kind != CODE_FILE || table_applies(&dso->current, frame, time_ns))
		return dso->current.table;
	return table_applies(&dso->former, frame, time_ns) ? dso->former.table : NULL;
}

static bool needs_load(const struct stack_frame *frame, uint64_t time_ns)
{
	const struct dso *dso = frame->dso;

	if (dso->kind == CODE_JIT || !find_table(frame, time_ns))
		return dso->tried_ns < time_ns || dso->tried_ns < frame->mapped_ns;
	if (dso->kind != CODE_KERNEL || dso->tried_ns + MODULES_AGE_NS > time_ns)
		return false;
	/* Modules and BPF programs come and go. */
	const char *name = symtab_find(dso->current.table, frame->address);

	return !name || strchr(name, '\t');
}

bool stack_frame_settle(const struct stack_frame *frame, uint64_t time_ns)
{
	if (!frame->dso || !needs_load(frame, time_ns))
		return true;
	frame->dso->wanted = true;
	return frame->dso->failures >= FAILURE_LIMIT;
}

const char *stack_frame_function(const struct stack_frame *frame, uint64_t time_ns)
{
	const struct symtab *table = find_table(frame, time_ns);

	return table ? symtab_find(table, frame->address) : NULL;
}

const char *stack_frame_object(const struct stack_frame *frame)
{
	if (!frame->dso)
		return "[unknown]";
	if (frame->dso->kind == CODE_KERNEL)
		return "[kernel]";
	return frame->dso->kind == CODE_JIT ? "[jit]" : basename(frame->dso->path);
}

bool stack_frame_has_offset(const struct stack_frame *frame)
{
	return frame->dso && (frame->dso->kind == CODE_FILE || frame->dso->kind == CODE_VDSO);
}

uint64_t stack_frame_start(const struct stack_frame *frame, uint64_t time_ns)
{
	return symtab_find_start(find_table(frame, time_ns), frame->address);
}

bool stack_frame_is_jit(const struct stack_frame *frame)
{
	return frame->dso && frame->dso->kind == CODE_JIT;
}

enum runtime stack_frame_runtime(const struct stack_frame *frame)
{
	return frame->dso ? frame->dso->runtime : RUNTIME_NONE;
}

const struct symtab *stack_frame_unwind_table(const struct stack_frame *frame, uint64_t time_ns)
{
	return frame->dso && !frame->dso->distrusted ? find_table(frame, time_ns) : NULL;
}

bool stack_frame_distrust(const struct stack_frame *frame)
{
	if (!frame->dso || frame->dso->distrusted)
		return false;
	frame->dso->distrusted = true;
	return true;
}

void stack_frame_release(struct stack_frame *frame)
{
	assert(!frame->dso || frame->dso->frames > 0);
	if (frame->dso)
		frame->dso->frames--;
}
