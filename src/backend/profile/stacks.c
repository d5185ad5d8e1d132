#include "backend/profile/stacks.h"

#include <inttypes.h>
#include <linux/perf_event.h>
#include <stdio.h>

#include "backend/profile/symbols/symtab.h"
#include "base/clock.h"
#include "base/hash.h"

/* The tree remembers a removed cgroup for this long at least. */
#define REMOVED_WAIT_NS (2 * NS_PER_S)

enum {
	WAITING_BYTES_LIMIT = 32 << 20,
	TALLY_BYTES_LIMIT = 64 << 20,
};

struct callchain {
	uint64_t cgroup, weight, time_ns;
	char comm[COMM_SIZE];
	size_t depth;
	struct stack_frame frames[]; /* the innermost first */
};

struct stack_entry {
	struct stack stack;
	bool spared; /* its cgroup was not in the tree at the last stacks_take() */
};

struct stack_counts {
	struct idmap entries;
	size_t bytes;
	uint64_t lost;
};

struct stacks {
	struct dsos *dsos;
	const struct tree *tree;
	uint64_t root;
	bool whole;			 /* the tree has every cgroup of the host */
	VEC(struct callchain *) waiting; /* the oldest first */
	size_t waiting_bytes;
	struct stack_counts current, next;
	VEC(char) text;
};

struct stacks *stacks_new(struct dsos *dsos, const struct hierarchy *hierarchy,
			  const struct tree *tree, uint64_t root)
{
	struct stacks *stacks = xcalloc(1, sizeof(*stacks));

	*stacks = (struct stacks){
		.dsos = dsos, .tree = tree, .root = root, .whole = hierarchy_is_whole(hierarchy)
	};
	return stacks;
}

static size_t trace_bytes(size_t depth)
{
	return sizeof(struct callchain) + depth * sizeof(struct stack_frame);
}

static void trace_free(struct callchain *trace)
{
	for (size_t at = 0; at < trace->depth; at++)
		stack_frame_release(&trace->frames[at]);
	free(trace);
}

static void entry_free(void *pointer)
{
	struct stack_entry *entry = pointer;

	free(entry->stack.frames);
	free(entry);
}

void stacks_free(struct stacks *stacks)
{
	vec_each(trace, &stacks->waiting)
		trace_free(*trace);
	vec_free(&stacks->waiting);
	vec_free(&stacks->text);
	idmap_free(&stacks->current.entries, entry_free);
	idmap_free(&stacks->next.entries, entry_free);
	free(stacks);
}

bool stacks_want(const struct stacks *stacks, uint64_t cgroup)
{
	const struct node *node = tree_find(stacks->tree, cgroup);

	if (!node || !stacks->root)
		return true;
	while (node && node->id != stacks->root)
		node = node->parent;
	return node;
}

/* NULL if the tally is full. */
static struct stack_entry *count_add(struct stack_counts *counted, const struct stack *stack)
{
	const size_t length = strlen(stack->frames);
	uint64_t key = hash_bytes(stack->cgroup, stack->frames, length);
	struct stack_entry *entry;

	while ((entry = idmap_get(&counted->entries, key)) &&
	       (entry->stack.cgroup != stack->cgroup || strcmp(entry->stack.frames, stack->frames)))
		key++;
	if (!entry && counted->bytes > TALLY_BYTES_LIMIT) {
		counted->lost += stack->count;
		return NULL;
	}
	if (!entry) {
		entry = idmap_obtain(&counted->entries, key, sizeof(*entry));
		entry->stack = (struct stack){ stack->cgroup, xstrdup(stack->frames), 0 };
		counted->bytes += sizeof(*entry) + length;
	}
	entry->stack.count += stack->count;
	return entry;
}

static void put_name(struct stacks *stacks, const char *name, size_t length)
{
	vec_reserve(&stacks->text, stacks->text.len + length);
	for (size_t at = 0; at < length && at < SYMBOL_NAME_LIMIT; at++)
		stacks->text.at[stacks->text.len++] =
			name[at] == '\t' || name[at] == '\n' ? ' ' : name[at];
}

static void put_text(struct stacks *stacks, const char *text)
{
	put_name(stacks, text, strlen(text));
}

static void put_frame(struct stacks *stacks, const struct stack_frame *frame, uint64_t time_ns)
{
	const char *function = stack_frame_function(frame, time_ns),
		   *dso = stack_frame_object(frame);
	char offset[24];

	vec_push(&stacks->text, '\n');
	if (function) {
		const size_t length = strcspn(function, "\t");

		put_name(stacks, function, length);
		dso = function[length] ? function + length + 1 : dso;
	} else if (stack_frame_has_offset(frame)) {
		snprintf(offset, sizeof(offset), "+0x%" PRIx64, frame->address);
		put_text(stacks, dso);
		put_text(stacks, offset);
	} else {
		put_text(stacks, "[unknown]");
	}
	vec_push(&stacks->text, '\t');
	put_text(stacks, dso);
}

static void count_trace(struct stacks *stacks, struct callchain *trace)
{
	stacks->text.len = 0;
	put_text(stacks, trace->comm);
	for (size_t at = trace->depth; at--;)
		put_frame(stacks, &trace->frames[at], trace->time_ns);
	vec_push(&stacks->text, '\0');
	count_add(&stacks->current,
		  &(struct stack){ trace->cgroup, stacks->text.at, trace->weight });
	trace_free(trace);
}

/* Asks for all that is missing at once, while the process may still be there. */
static bool settle(const struct callchain *trace)
{
	bool settled = true;

	for (size_t at = 0; at < trace->depth; at++)
		settled &= stack_frame_settle(&trace->frames[at], trace->time_ns);
	return settled;
}

static void walk_chain(struct stacks *stacks, struct callchain *trace, const struct record *sample,
		       const struct process *process)
{
	uint64_t context = 0;
	bool caller = false;

	for (size_t at = 0; at < sample->size / sizeof(uint64_t); at++) {
		/* A return address may already belong to the function after the caller. */
		const uint64_t word = sample->data[at], address = word - caller;
		struct stack_frame frame = { 0 };

		if (word >= PERF_CONTEXT_MAX) {
			context = word;
			caller = false;
			continue;
		}
		if (context == PERF_CONTEXT_KERNEL)
			frame = dsos_kernel_frame(stacks->dsos, address);
		else if (context == PERF_CONTEXT_USER)
			frame = dsos_user_frame(stacks->dsos, process, sample, address);
		/* Code without frame pointers sends the kernel's walk astray: the rest is noise. */
		if (!frame.dso && caller)
			return;
		trace->frames[trace->depth++] = frame;
		caller = true;
	}
}

void stacks_add(struct stacks *stacks, const struct record *sample, const struct process *process)
{
	struct callchain *trace = xcalloc(1, trace_bytes(sample->size / sizeof(uint64_t) + 1));

	trace->cgroup = sample->sample.cgroup;
	trace->weight = sample->sample.weight;
	trace->time_ns = sample->time_ns;
	snprintf(trace->comm, COMM_SIZE, "%s", process_comm(process, sample->tid) ?: "[unknown]");
	walk_chain(stacks, trace, sample, process);
	/* A sample taken in a guest has no chain, and gets one unknown frame. */
	trace->depth = trace->depth ?: 1;
	if (settle(trace) || stacks->waiting_bytes > WAITING_BYTES_LIMIT) {
		count_trace(stacks, trace);
		return;
	}
	stacks->waiting_bytes += trace_bytes(trace->depth);
	vec_push(&stacks->waiting, trace);
}

static bool is_in_removed_cgroup(const struct stacks *stacks, const struct callchain *trace)
{
	const struct node *node = tree_find(stacks->tree, trace->cgroup);

	return node && node->removed;
}

static void count_ready(struct stacks *stacks, uint64_t overdue_ns, uint64_t removed_overdue_ns)
{
	size_t kept = 0;

	vec_each(each, &stacks->waiting) {
		struct callchain *trace = *each;
		const bool overdue =
			trace->time_ns <= overdue_ns || (trace->time_ns <= removed_overdue_ns &&
							 is_in_removed_cgroup(stacks, trace));

		if (!overdue && !settle(trace)) {
			stacks->waiting.at[kept++] = trace;
			continue;
		}
		stacks->waiting_bytes -= trace_bytes(trace->depth);
		count_trace(stacks, trace);
	}
	stacks->waiting.len = kept;
}

void stacks_retry(struct stacks *stacks, uint64_t overdue_ns)
{
	count_ready(stacks, overdue_ns, 0);
}

bool stacks_waiting(const struct stacks *stacks)
{
	return stacks->waiting.len > 0;
}

/* Its cgroup is newer than the tree; or it came and went unseen, or is outside our namespace. */
static void place_stray(struct stacks *stacks, const struct stack_entry *entry,
			struct sample *sample)
{
	if (!entry->spared) {
		struct stack_entry *kept = count_add(&stacks->next, &entry->stack);

		if (kept)
			kept->spared = true;
	} else if (stacks->whole) {
		sample->lost_stacks += entry->stack.count;
	}
}

void stacks_take(struct stacks *stacks, struct sample *sample)
{
	const uint64_t now = clock_ns(CLOCK_MONOTONIC);

	/* Better without some names than lost with their cgroup. */
	count_ready(stacks, 0, now > REMOVED_WAIT_NS ? now - REMOVED_WAIT_NS : 0);
	idmap_each(slot, &stacks->current.entries) {
		struct stack_entry *entry = slot->value;

		if (!tree_find(stacks->tree, entry->stack.cgroup)) {
			place_stray(stacks, entry, sample);
		} else if (stacks_want(stacks, entry->stack.cgroup)) {
			vec_push(&sample->stacks, entry->stack);
			entry->stack.frames = NULL;
		}
	}
	sample->lost_stacks += stacks->current.lost;
	idmap_free(&stacks->current.entries, entry_free);
	stacks->current = stacks->next;
	stacks->next = (struct stack_counts){ 0 };
}
