#include "backend/profile/unwind/walk.h"

#include <ucontext.h>
#include <unistd.h>

#include "backend/profile/helper.h"
#include "backend/profile/runtimes.h"
#include "backend/profile/unwind/cfi.h"
#include "base/text.h"

/* A file's share of CPU time. A whole sample usually takes some tens of microseconds. */
#define FILE_NS (300 * NS_PER_MS)
#define SAMPLE_NS (500 * NS_PER_US)

enum {
	WORD = sizeof(uint64_t)
};

struct walked_file {
	struct cfi *cfi;
	const struct record *sample; /* the latest to pass through it */
	volatile uint64_t allowed_ns, used_ns;
};

struct walker {
	struct dsos *dsos;
	struct idmap files; /* by the address of their table */
	struct helper_ticker ticker;
	struct walked_file *volatile busy_file;
	volatile uint64_t *busy_address;
	uint64_t address_mask;
};

/* Where a walk has got to. */
struct cursor {
	const struct record *sample;
	uint64_t registers[REGISTER_COUNT];
	bool interrupted; /* the pc is where it ran, and not where it will return to */
	bool exact_sp;
	bool after_python; /* the frame before was one of CPython's evaluator */
};

static void on_tick(int number, siginfo_t *info, void *context)
{
	(void)number;
	(void)context;
	if (info->si_code != SI_TIMER)
		return;
	const struct walker *walker = info->si_value.sival_ptr;
	struct walked_file *file = walker->busy_file;

	if (!file)
		return;
	file->used_ns += HELPER_TICK_NS;
	if (file->used_ns > file->allowed_ns)
		_exit(EXIT_FAILURE);
}

struct walker *walker_new(struct dsos *dsos, volatile uint64_t *busy_address)
{
	struct walker *walker = xcalloc(1, sizeof(*walker));

	walker->dsos = dsos;
	walker->busy_address = busy_address;
	walker->address_mask = UINT64_MAX;
#ifdef __aarch64__
	/* Pointer authentication signs the bits above user space, at whose top our own stack is. */
	walker->address_mask >>= __builtin_clzll((uintptr_t)__builtin_frame_address(0));
#endif
	helper_start_ticker(&walker->ticker, on_tick, walker);
	return walker;
}

static void free_file(void *pointer)
{
	struct walked_file *file = pointer;

	cfi_free(file->cfi);
	free(file);
}

void walker_free(struct walker *walker)
{
	helper_stop_ticker(&walker->ticker);
	idmap_free(&walker->files, free_file);
	free(walker);
}

static enum cfi_step step_by_cfi(struct walker *walker, struct cursor *cursor,
				 const struct symtab *table, uint64_t address)
{
	struct walked_file *file = idmap_obtain(&walker->files, (uintptr_t)table, sizeof(*file));
	const uint64_t sp = cursor->registers[REGISTER_SP];

	if (file->sample != cursor->sample)
		file->allowed_ns += file->sample ? SAMPLE_NS : FILE_NS;
	file->sample = cursor->sample;
	*walker->busy_address = cursor->registers[REGISTER_PC] - !cursor->interrupted;
	walker->busy_file = file;
	file->cfi = file->cfi ?: cfi_new(table);
	const enum cfi_step step =
		cfi_step(file->cfi, cursor->sample->sample.stack, address, cursor->registers);

	walker->busy_file = NULL;
	*walker->busy_address = 0;
	/* Only a function that has called none can do without stack, on arm64. */
	if (step == CFI_STEPPED && !cursor->interrupted && cursor->registers[REGISTER_SP] == sp)
		return CFI_OUTERMOST;
	return step;
}

/* For a frame that ends with its return address, `bytes` above the stack pointer. */
static bool pop_frame(struct cursor *cursor, uint64_t bytes)
{
	uint64_t *registers = cursor->registers;

	if (!stack_copy_read(cursor->sample->sample.stack, registers[REGISTER_SP] + bytes - WORD,
			     &registers[REGISTER_PC]))
		return false;
	registers[REGISTER_SP] += bytes;
	return true;
}

static bool leave_frameless(struct cursor *cursor)
{
#ifdef __aarch64__
	cursor->registers[REGISTER_PC] = cursor->registers[REGISTER_LR];
	return true;
#else
	return pop_frame(cursor, WORD);
#endif
}

/* On arm64, a signal handler returns to the first instruction of this, which has no CFI. */
static bool is_sigreturn(const struct symtab *table, const struct stack_frame *frame)
{
	return !strcmp(stack_frame_object(frame), "[vdso]") &&
	       text_equal(symtab_find(table, frame->address + 1), "__kernel_rt_sigreturn");
}

static bool leave_signal_frame(struct cursor *cursor)
{
#ifdef __aarch64__
	/* x0 to x30, sp and pc. */
	const uint64_t saved = cursor->registers[REGISTER_SP] + sizeof(siginfo_t) +
			       offsetof(ucontext_t, uc_mcontext.regs);

	for (size_t at = 0; at < REGISTER_COUNT; at++)
		if (!stack_copy_read(cursor->sample->sample.stack, saved + at * WORD,
				     &cursor->registers[at]))
			return false;
	return true;
#else
	(void)cursor;
	return false;
#endif
}

static bool follow_frame_pointer(struct cursor *cursor)
{
	const struct stack_copy *stack = cursor->sample->sample.stack;
	uint64_t *registers = cursor->registers;
	const uint64_t fp = registers[REGISTER_FP];

	if (fp < registers[REGISTER_SP] || fp % WORD ||
	    !stack_copy_read(stack, fp + WORD, &registers[REGISTER_PC]))
		return false;
	stack_copy_read(stack, fp, &registers[REGISTER_FP]);
	registers[REGISTER_SP] = fp + 2 * WORD;
#ifdef __aarch64__
	/* The frame record can be anywhere in its frame, so only frame pointers lead further. */
	cursor->exact_sp = false;
#endif
	return true;
}

/*
 * The kernel has followed frame pointers through the whole stack, and not only the copy. Its chain
 * is used from the frame that the cursor is in, if it passes through that one.
 */
static void append_kernel_chain(const struct cursor *cursor, const struct process *process,
				bool keeps_frame_pointer, struct walk *walk)
{
	const struct record *sample = cursor->sample;
	const size_t first = record_user_chain(sample), end = sample->size / WORD;
	uint64_t fp = sample->sample.stack->registers[REGISTER_FP];
	size_t at = first + 1;

	for (; at < end && fp != cursor->registers[REGISTER_FP]; at++)
		if (!stack_copy_read(sample->sample.stack, fp, &fp))
			return;
	if (at >= end ||
	    (!keeps_frame_pointer && sample->data[at - 1] != cursor->registers[REGISTER_PC]))
		return;
	for (; at < end && walk->depth < WALK_DEPTH_LIMIT &&
	       maps_find(&process->maps, sample->data[at] - 1);
	     at++)
		walk->addresses[walk->depth++] = sample->data[at];
}

/* Moves the cursor from `frame` to its caller. Returns false once the walk is at its end. */
static bool step_to_caller(struct walker *walker, struct cursor *cursor,
			   const struct stack_frame *frame, const struct process *process,
			   struct walk *walk)
{
	const struct symtab *table = stack_frame_unwind_table(frame, cursor->sample->time_ns);
	const struct unwind_range *range =
		cursor->exact_sp ? symtab_find_range(table, frame->address) : NULL;
	const bool by_cfi = range && range->kind != RANGE_FRAMELESS;
	const bool sigreturn =
		!cursor->interrupted && cursor->exact_sp && is_sigreturn(table, frame);
	bool stepped;

	if (sigreturn) {
		walk->addresses[walk->depth - 1]++;
		stepped = leave_signal_frame(cursor);
	} else if (by_cfi) {
		const uint64_t address = frame->address - range->start + range->address;
		const enum cfi_step step = step_by_cfi(walker, cursor, table, address);

		if (step == CFI_OUTERMOST)
			return false;
		stepped = step == CFI_STEPPED;
	} else if (range && cursor->interrupted) {
		stepped = leave_frameless(cursor);
	} else if (cursor->after_python && stack_frame_is_jit(frame)) {
		/* The trampoline that names a Python function sets no frame pointer. */
		stepped = pop_frame(cursor, 2 * WORD);
	} else {
		stepped = follow_frame_pointer(cursor);
	}
	if (!stepped)
		append_kernel_chain(cursor, process, !by_cfi, walk);
	cursor->registers[REGISTER_PC] &= walker->address_mask;
	cursor->interrupted = sigreturn || (by_cfi && range->kind == RANGE_SIGNAL);
	cursor->after_python = runtime_is_evaluator(frame, cursor->sample->time_ns);
	return stepped;
}

void walker_walk(struct walker *walker, const struct record *sample, const struct process *process,
		 struct walk *walk)
{
	struct cursor cursor = { .sample = sample, .interrupted = true, .exact_sp = true };

	memcpy(cursor.registers, sample->sample.stack->registers, sizeof(cursor.registers));
	walk->depth = 0;
	walk->waiting = false;
	for (bool more = true; more && walk->depth < WALK_DEPTH_LIMIT;) {
		/* A return address may already belong to the function after the caller. */
		const uint64_t address = cursor.registers[REGISTER_PC] - !cursor.interrupted;
		struct stack_frame frame = dsos_user_frame(walker->dsos, process, sample, address);

		if (!frame.dso)
			return;
		walk->addresses[walk->depth] = address + (walk->depth > 0);
		walk->depth++;
		walk->waiting =
			!stack_frame_is_jit(&frame) && !stack_frame_settle(&frame, sample->time_ns);
		more = !walk->waiting && step_to_caller(walker, &cursor, &frame, process, walk);
		stack_frame_release(&frame);
	}
}
