#include "backend/profile/symbols/dso.h"

#include <sys/sysmacros.h>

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

struct object {
	uint64_t key;
	enum code_kind kind;
	char *path;
	struct witness witness; /* the latest, who is the likeliest to be alive */
	struct symtab *table;
	struct stamp stamp;
	uint64_t since_ns, confirmed_ns; /* the file had the table's contents between these */
	uint64_t tried_ns;		 /* the start of the last load that has ended */
	uint64_t due_ns, pause_ns, used_ns;
	uint32_t frames, failures;
	enum load_outcome outcome; /* of the last load that has ended */
	bool wanted, loading;
};

struct loading {
	struct object *object;
	struct helper *helper;
	uint64_t started_ns;
};

struct objects {
	const struct hierarchy *hierarchy;
	const struct tree *tree;
	struct event_base *loop;
	struct idmap by_key;
	struct object kernel;
	VEC(struct loading) loads;
};

struct objects *objects_new(const struct hierarchy *hierarchy, const struct tree *tree,
			    struct event_base *loop)
{
	struct objects *objects = xcalloc(1, sizeof(*objects));

	objects->hierarchy = hierarchy;
	objects->tree = tree;
	objects->loop = loop;
	objects->kernel = (struct object){ .kind = CODE_KERNEL, .wanted = true };
	return objects;
}

static void object_free(void *pointer)
{
	struct object *object = pointer;

	symtab_free(object->table);
	free(object->path);
	free(object);
}

void objects_free(struct objects *objects)
{
	vec_each(load, &objects->loads)
		helper_free(load->helper, objects->loop);
	vec_free(&objects->loads);
	idmap_free(&objects->by_key, object_free);
	symtab_free(objects->kernel.table);
	free(objects);
}

struct frame objects_kernel_frame(struct objects *objects, uint64_t address)
{
	objects->kernel.frames++;
	return (struct frame){ .object = &objects->kernel, .address = address };
}

static uint64_t key_of(const struct mapping *mapping, const struct process *process,
		       uint64_t cgroup)
{
	if (mapping->code->kind == CODE_JIT)
		return hash_mix(CODE_JIT, process->serial);
	/* Snapshots of a btrfs volume, one for each container, repeat its device and inodes. */
	if (mapping->code->kind == CODE_FILE && major(mapping->region.device) == 0)
		return hash_mix(mapping->code->key, cgroup);
	return mapping->code->key;
}

static void note_witness(struct object *object, const struct process *process,
			 const struct record *sample, const struct region *region)
{
	struct witness *witness = &object->witness;

	witness->pid = process->pid;
	memcpy(witness->ancestors, process->ancestors, sizeof(witness->ancestors));
	witness->cgroup = sample->sample.cgroup;
	witness->region = *region;
	object->used_ns = sample->time_ns;
}

struct frame objects_user_frame(struct objects *objects, const struct process *process,
				const struct record *sample, uint64_t address)
{
	const struct mapping *mapping = process ? maps_find(&process->maps, address) : NULL;

	if (!mapping)
		return (struct frame){ 0 };
	const uint64_t key = key_of(mapping, process, sample->sample.cgroup);
	struct object *object = idmap_obtain(&objects->by_key, key, sizeof(*object));

	if (!object->path)
		*object = (struct object){ .key = key,
					   .kind = mapping->code->kind,
					   .path = xstrdup(mapping->code->path) };
	note_witness(object, process, sample, &mapping->region);
	object->frames++;
	if (object->kind != CODE_JIT)
		address -= mapping->region.start;
	if (object->kind == CODE_FILE)
		address += mapping->region.offset;
	return (struct frame){ object, address, mapping->region.mapped_ns };
}

/* Busy code is checked ever less often, and a large JIT map by how long it takes to read. */
static uint64_t next_pause(const struct object *object, uint64_t took_ns)
{
	const uint64_t doubled = object->pause_ns ? 2 * object->pause_ns : FIRST_PAUSE_NS;
	uint64_t most = LONGEST_PAUSE_NS;

	if (failures[object->outcome].lasting)
		return BROKEN_PAUSE_NS;
	if (object->failures >= FAILURE_LIMIT)
		most = MISSING_PAUSE_NS;
	else if (object->kind == CODE_JIT && 10 * took_ns > 2 * most)
		return 10 * took_ns < MISSING_PAUSE_NS ? 10 * took_ns : MISSING_PAUSE_NS;
	return doubled < most ? doubled : most;
}

static void take_table(struct object *object, struct symtab *table,
		       const struct load_result *result)
{
	/* A change of mode or links leaves the names as they were. */
	if ((table && !symtab_equal(table, object->table)) || result->since_ns < object->since_ns)
		object->since_ns = result->since_ns;
	if (table) {
		symtab_free(object->table);
		object->table = table;
		object->stamp = result->stamp;
	}
}

static void end_load(const struct loading *load, struct symtab *table,
		     const struct load_result *result)
{
	const uint64_t now = clock_ns(CLOCK_MONOTONIC);
	struct object *object = load->object;

	object->loading = object->wanted = false;
	object->tried_ns = load->started_ns;
	object->outcome = result->outcome;
	if (result->outcome == LOAD_READ || result->outcome == LOAD_UNCHANGED) {
		take_table(object, table, result);
		object->confirmed_ns = load->started_ns;
		object->failures = 0;
	} else {
		object->failures += failures[object->outcome].lasting ? FAILURE_LIMIT : 1;
	}
	object->pause_ns = next_pause(object, now - load->started_ns);
	object->due_ns = now + object->pause_ns;
}

bool objects_collect(struct objects *objects)
{
	const size_t before = objects->loads.len;

	for (size_t at = before; at--;) {
		struct loading *load = &objects->loads.at[at];
		struct load_result result = { .outcome = LOAD_MISSING };

		if (load->helper && helper_poll(load->helper) == HELPER_RUNNING)
			continue;
		end_load(load, load_finish(load->helper, &result), &result);
		helper_free(load->helper, objects->loop);
		*load = objects->loads.at[--objects->loads.len];
	}
	return objects->loads.len < before;
}

static void start_load(struct objects *objects, struct object *object)
{
	const uint64_t now = clock_ns(CLOCK_MONOTONIC);
	const struct load_request request = {
		.kind = object->kind,
		.path = object->path,
		.witness = object->witness,
		.known = object->stamp,
		.hierarchy = objects->hierarchy,
		.node = tree_find(objects->tree, object->witness.cgroup),
	};

	object->loading = true;
	*vec_add(&objects->loads) = (struct loading){ object, load_start(&request), now };
}

static void consider(struct objects *objects, struct object *object, bool hurry, uint64_t now)
{
	if (object->wanted && !object->loading && objects->loads.len < LOAD_LIMIT &&
	    (now >= object->due_ns || (hurry && object->failures < FAILURE_LIMIT)))
		start_load(objects, object);
}

void objects_load(struct objects *objects, bool hurry)
{
	const uint64_t now = clock_ns(CLOCK_MONOTONIC);

	consider(objects, &objects->kernel, hurry, now);
	idmap_each(slot, &objects->by_key)
		consider(objects, slot->value, hurry, now);
}

static int latest_first(const void *left, const void *right)
{
	const struct object *const *a = left, *const *b = right;

	return COMPARE((*b)->used_ns, (*a)->used_ns);
}

void objects_sweep(struct objects *objects)
{
	const uint64_t now = clock_ns(CLOCK_MONOTONIC);
	VEC(struct object *) all = { 0 };
	size_t bytes = 0;

	idmap_each(slot, &objects->by_key)
		vec_push(&all, slot->value);
	vec_sort(&all, latest_first);
	for (size_t at = 0; at < all.len; at++) {
		struct object *object = all.at[at];

		bytes += symtab_bytes(object->table);
		if (!object->frames && !object->loading &&
		    (at >= OBJECT_LIMIT || bytes > TABLE_BYTES_LIMIT ||
		     object->used_ns + UNUSED_NS < now))
			object_free(idmap_take(&objects->by_key, object->key));
	}
	vec_free(&all);
}

static void warn_of_failure(const struct object *object, struct sample *sample)
{
	if (failures[object->outcome].explanation)
		sample_warn(sample, "unreadable_symbols", "the symbols of %s are missing: %s",
			    object->kind == CODE_JIT ? "a JIT map" : object->path,
			    failures[object->outcome].explanation);
}

static void warn_of_kernel(const struct object *kernel, struct sample *sample)
{
	if (!kernel->tried_ns || symtab_count(kernel->table))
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

void objects_warn(const struct objects *objects, struct sample *sample)
{
	warn_of_kernel(&objects->kernel, sample);
	idmap_each(slot, &objects->by_key)
		warn_of_failure(slot->value, sample);
}

static bool table_applies(const struct frame *frame, uint64_t time_ns)
{
	const struct object *object = frame->object;

	if (object->kind != CODE_FILE)
		return object->table;
	/* A census can find a mapping after the sample that was taken in it. */
	const uint64_t mapped_ns = frame->mapped_ns;

	return object->table && mapped_ns <= object->confirmed_ns &&
	       object->since_ns <= (time_ns > mapped_ns ? time_ns : mapped_ns);
}

static bool needs_load(const struct frame *frame, uint64_t time_ns)
{
	const struct object *object = frame->object;

	if (object->kind == CODE_JIT || !table_applies(frame, time_ns))
		return object->tried_ns < time_ns || object->tried_ns < frame->mapped_ns;
	if (object->kind != CODE_KERNEL || object->tried_ns + MODULES_AGE_NS > time_ns)
		return false;
	/* Modules and BPF programs come and go. */
	const char *name = symtab_find(object->table, frame->address);

	return !name || strchr(name, '\t');
}

bool frame_settle(const struct frame *frame, uint64_t time_ns)
{
	if (!frame->object || !needs_load(frame, time_ns))
		return true;
	frame->object->wanted = true;
	return frame->object->failures >= FAILURE_LIMIT;
}

const char *frame_function(const struct frame *frame, uint64_t time_ns)
{
	if (!frame->object || !table_applies(frame, time_ns))
		return NULL;
	return symtab_find(frame->object->table, frame->address);
}

const char *frame_object(const struct frame *frame)
{
	if (!frame->object)
		return "[unknown]";
	if (frame->object->kind == CODE_KERNEL)
		return "[kernel]";
	return frame->object->kind == CODE_JIT ? "[jit]" : basename(frame->object->path);
}

bool frame_has_offset(const struct frame *frame)
{
	return frame->object &&
	       (frame->object->kind == CODE_FILE || frame->object->kind == CODE_VDSO);
}

void frame_release(struct frame *frame)
{
	if (frame->object)
		frame->object->frames--;
}
