#include "backend/profile/stacks.h"

#include <linux/perf_event.h>
#include <sys/param.h>

#include "backend/profile/runtimes.h"
#include "base/clock.h"
#include "base/hash.h"

/* The tree remembers a removed cgroup for this long at least. */
#define REMOVED_WAIT_NS (2 * NS_PER_S)

enum {
	WAITING_BYTES_LIMIT = 32 << 20,
	COUNTS_BYTES_LIMIT = 64 << 20,
};

struct callchain {
	uint64_t cgroup, weight, block, time_ns;
	uint32_t pid, tid;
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
	struct runtime_counts runtimes;
	VEC(char) text;
	block_namer *namer;
	void *namer_context;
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

static size_t callchain_bytes(size_t depth)
{
	return sizeof(struct callchain) + depth * sizeof(struct stack_frame);
}

static void free_callchain(struct callchain *chain)
{
	for (size_t at = 0; at < chain->depth; at++)
		stack_frame_release(&chain->frames[at]);
	free(chain);
}

static void free_entry(void *pointer)
{
	struct stack_entry *entry = pointer;

	free(entry->stack.frames);
	free(entry);
}

void stacks_free(struct stacks *stacks)
{
	vec_each(chain, &stacks->waiting)
		free_callchain(*chain);
	vec_free(&stacks->waiting);
	vec_free(&stacks->text);
	idmap_free(&stacks->current.entries, free_entry);
	idmap_free(&stacks->next.entries, free_entry);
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

bool stacks_losing_cgroup(const struct stacks *stacks, uint64_t cgroup, uint64_t time_ns)
{
	const struct node *node = tree_find(stacks->tree, cgroup);

	return node && node->removed && time_ns + REMOVED_WAIT_NS <= clock_ns(CLOCK_MONOTONIC);
}

static void add_count(struct stack_counts *counted, const struct stack *stack, bool spared)
{
	const size_t length = strlen(stack->frames);
	uint64_t key = hash_bytes(hash_mix(stack->cgroup, stack->tid), stack->frames, length);
	struct stack_entry *entry;

	while ((entry = idmap_get(&counted->entries, key)) &&
	       (entry->stack.cgroup != stack->cgroup || entry->stack.tid != stack->tid ||
		strcmp(entry->stack.frames, stack->frames)))
		key++;
	if (!entry && counted->bytes > COUNTS_BYTES_LIMIT) {
		counted->lost += stack->count;
		return;
	}
	if (!entry) {
		entry = idmap_obtain(&counted->entries, key, sizeof(*entry));
		entry->stack = (struct stack){ stack->cgroup, xstrdup(stack->frames), 0, stack->pid,
					       stack->tid };
		counted->bytes += sizeof(*entry) + length;
	}
	entry->stack.count += stack->count;
	entry->spared |= spared;
}

void stacks_name_blocks(struct stacks *stacks, block_namer *namer, void *context)
{
	stacks->namer = namer;
	stacks->namer_context = context;
}

void stacks_count(struct stacks *stacks, const struct stack *stack)
{
	add_count(&stacks->current, stack, false);
}

void stacks_skip(const struct stacks *stacks, const struct record *sample)
{
	if (sample->sample.block)
		stacks->namer(stacks->namer_context, sample->sample.block, NULL);
}

static void append_name(struct stacks *stacks, const char *name, size_t length)
{
	length = strnlen(name, MIN(length, SYMBOL_NAME_LIMIT));
	vec_reserve(&stacks->text, stacks->text.len + length + 1);
	symtab_copy_name(stacks->text.at + stacks->text.len, name, length);
	stacks->text.len += length;
}

/* Not by printf(): most frames of a stripped program come here, in every sample. */
static void append_offset(struct stacks *stacks, uint64_t offset)
{
	char digits[2 * sizeof(offset)];
	size_t first = sizeof(digits);

	do {
		digits[--first] = "0123456789abcdef"[offset % 16];
		offset /= 16;
	} while (offset);
	append_name(stacks, "+0x", SIZE_MAX);
	append_name(stacks, digits + first, sizeof(digits) - first);
}

/* Code without a name goes by its function's offset, and by `caller`: the nearest with a name. */
static void append_frame(struct stacks *stacks, const struct stack_frame *frame, uint64_t time_ns,
			 const char **caller)
{
	const char *function = stack_frame_function(frame, time_ns),
		   *dso = stack_frame_object(frame);

	vec_push(&stacks->text, '\n');
	if (function) {
		const size_t length = strcspn(function, "\t");

		append_name(stacks, function, length);
		dso = function[length] ? function + length + 1 : dso;
		*caller = function;
	} else if (stack_frame_has_offset(frame)) {
		append_name(stacks, dso, SIZE_MAX);
		append_offset(stacks, stack_frame_start(frame, time_ns));
		if (*caller) {
			append_name(stacks, " under ", SIZE_MAX);
			append_name(stacks, *caller, SIZE_MAX);
		}
	} else {
		append_name(stacks, "[unknown]", SIZE_MAX);
	}
	vec_push(&stacks->text, '\t');
	append_name(stacks, dso, SIZE_MAX);
}

static void count_callchain(struct stacks *stacks, struct callchain *chain)
{
	const char *caller = NULL;

	runtime_counts_add(&stacks->runtimes, chain->frames, chain->depth, chain->pid,
			   chain->time_ns);
	stacks->text.len = 0;
	append_name(stacks, chain->comm, SIZE_MAX);
	for (size_t at = chain->depth; at--;)
		append_frame(stacks, &chain->frames[at], chain->time_ns, &caller);
	vec_push(&stacks->text, '\0');
	if (chain->block)
		stacks->namer(stacks->namer_context, chain->block, stacks->text.at);
	else
		stacks_count(stacks, &(struct stack){ chain->cgroup, stacks->text.at, chain->weight,
						      chain->pid, chain->tid });
	free_callchain(chain);
}

/* Asks for all that is missing at once, while the process may still be there. */
static bool settle_frames(const struct callchain *chain)
{
	bool settled = true;

	for (size_t at = 0; at < chain->depth; at++)
		settled &= stack_frame_settle(&chain->frames[at], chain->time_ns);
	return settled;
}

static void walk_chain(struct stacks *stacks, struct callchain *chain, const struct record *sample,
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
		chain->frames[chain->depth++] = frame;
		caller = true;
	}
}

void stacks_add(struct stacks *stacks, const struct record *sample, const struct process *process)
{
	struct callchain *chain = xcalloc(1, callchain_bytes(sample->size / sizeof(uint64_t) + 1));

	chain->cgroup = sample->sample.cgroup;
	chain->weight = sample->sample.weight;
	chain->block = sample->sample.block;
	chain->time_ns = sample->time_ns;
	chain->pid = sample->pid;
	chain->tid = sample->tid;
	memcpy(chain->comm, sample->sample.comm, COMM_SIZE);
	walk_chain(stacks, chain, sample, process);
	/* A sample taken in a guest has no chain, and gets one unknown frame. */
	chain->depth = chain->depth ?: 1;
	if (settle_frames(chain) || stacks->waiting_bytes > WAITING_BYTES_LIMIT) {
		count_callchain(stacks, chain);
		return;
	}
	stacks->waiting_bytes += callchain_bytes(chain->depth);
	vec_push(&stacks->waiting, chain);
}

void stacks_retry(struct stacks *stacks, uint64_t overdue_ns)
{
	size_t kept = 0;

	vec_each(each, &stacks->waiting) {
		struct callchain *chain = *each;
		/* Better without some names than lost with their cgroup. */
		const bool overdue = chain->time_ns <= overdue_ns ||
				     stacks_losing_cgroup(stacks, chain->cgroup, chain->time_ns);

		if (!overdue && !settle_frames(chain)) {
			stacks->waiting.at[kept++] = chain;
			continue;
		}
		stacks->waiting_bytes -= callchain_bytes(chain->depth);
		count_callchain(stacks, chain);
	}
	stacks->waiting.len = kept;
}

bool stacks_waiting(const struct stacks *stacks)
{
	return stacks->waiting.len > 0;
}

void stacks_take(struct stacks *stacks, struct sample *sample)
{
	stacks_retry(stacks, 0);
	runtime_counts_warn(&stacks->runtimes, sample);
	idmap_each(slot, &stacks->current.entries) {
		struct stack_entry *entry = slot->value;

		if (!tree_find(stacks->tree, entry->stack.cgroup)) {
			/* It is newer than the tree, came and went unseen, or is outside our
			 * namespace. */
			if (!entry->spared)
				add_count(&stacks->next, &entry->stack, true);
			else if (stacks->whole)
				sample->lost_stacks += entry->stack.count;
		} else if (stacks_want(stacks, entry->stack.cgroup)) {
			vec_push(&sample->stacks, entry->stack);
			entry->stack.frames = NULL;
		}
	}
	sample->lost_stacks += stacks->current.lost;
	idmap_free(&stacks->current.entries, free_entry);
	stacks->current = stacks->next;
	stacks->next = (struct stack_counts){ 0 };
}
