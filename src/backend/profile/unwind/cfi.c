#include "backend/profile/unwind/cfi.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>

#include "base/idmap.h"

/* Most of what elfutils passes to its callbacks is of no use to them. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

enum {
	ONLY_THREAD = 1,
#ifdef __aarch64__
	RETURN_COLUMN = REGISTER_LR,
#else
	RETURN_COLUMN = REGISTER_PC,
#endif
};

/*
 * What elfutils has worked out for one address, which most samples come back to. A plain rule puts
 * the frame at a distance from one register, and each saved register at a distance from the frame.
 */
struct frame_rule {
	bool plain, outermost;
	uint8_t base, saved_count;
	uint64_t distance;
	struct {
		uint8_t number;
		int32_t distance;
	} saved[REGISTER_COUNT];
};

struct cfi {
	char *image;
	size_t size;
	Elf *elf;
	Dwarf_CFI *entries; /* NULL if the image is damaged */
	struct idmap rules; /* by address */
	Dwfl *dwfl;	    /* NULL until a rule is not plain */
	/* The step under way. */
	const struct stack_copy *stack;
	uint64_t address, *registers;
	uint32_t frames;
	bool beyond_copy;
};

static int find_elf(Dwfl_Module *module, void **context, const char *name, Dwarf_Addr base,
		    char **path, Elf **elf)
{
	struct cfi *cfi = *context;

	*elf = elf_memory(cfi->image, cfi->size);
	return -1;
}

static int find_no_debug_file(Dwfl_Module *module, void **context, const char *name,
			      Dwarf_Addr base, const char *path, const char *link, GElf_Word crc,
			      char **debug_path)
{
	return -1;
}

static pid_t list_no_thread(Dwfl *dwfl, void *context, void **thread_context)
{
	return 0;
}

static bool get_thread(Dwfl *dwfl, pid_t tid, void *context, void **thread_context)
{
	*thread_context = context;
	return true;
}

static bool read_memory(Dwfl *dwfl, Dwarf_Addr address, Dwarf_Word *word, void *context)
{
	struct cfi *cfi = context;
	const bool copied = stack_copy_read(cfi->stack, address, word);

	cfi->beyond_copy |= !copied;
	return copied;
}

static bool set_registers(Dwfl_Thread *thread, void *context)
{
	const struct cfi *cfi = context;

	dwfl_thread_state_register_pc(thread, cfi->address);
	return dwfl_thread_state_registers(thread, 0, REGISTER_COUNT, cfi->registers);
}

static void start_dwfl(struct cfi *cfi)
{
	static const Dwfl_Callbacks file_callbacks = { .find_elf = find_elf,
						       .find_debuginfo = find_no_debug_file };
	static const Dwfl_Thread_Callbacks thread_callbacks = {
		.next_thread = list_no_thread,
		.get_thread = get_thread,
		.memory_read = read_memory,
		.set_initial_registers = set_registers,
	};
	void **context;

	cfi->dwfl = alloc_check(dwfl_begin(&file_callbacks));
	dwfl_module_info(alloc_check(dwfl_report_module(cfi->dwfl, "", 0, INT64_MAX)), &context,
			 NULL, NULL, NULL, NULL, NULL, NULL);
	*context = cfi;
	dwfl_report_end(cfi->dwfl, NULL, NULL);
	dwfl_attach_state(cfi->dwfl, cfi->elf, ONLY_THREAD, &thread_callbacks, cfi);
}

struct cfi *cfi_new(const struct symtab *table)
{
	struct cfi *cfi = xcalloc(1, sizeof(*cfi));

	cfi->image = (char *)symtab_cfi(table, &cfi->size);
	elf_version(EV_CURRENT);
	cfi->elf = elf_memory(cfi->image, cfi->size);
	cfi->entries = cfi->elf ? dwarf_getcfi_elf(cfi->elf) : NULL;
	return cfi;
}

void cfi_free(struct cfi *cfi)
{
	dwfl_end(cfi->dwfl);
	dwarf_cfi_end(cfi->entries);
	elf_end(cfi->elf);
	idmap_free(&cfi->rules, free);
	free(cfi);
}

static int take_caller(Dwfl_Frame *frame, void *context)
{
	struct cfi *cfi = context;

	if (cfi->frames++ == 0)
		return DWARF_CB_OK;
	/*
	 * A register that elfutils does not know keeps its value. That is right for one that an
	 * epilogue has already restored, whose saved copy is then below the stack pointer.
	 */
	for (unsigned int number = 0; number < REGISTER_PC; number++) {
		Dwarf_Word value;

		if (dwfl_frame_reg(frame, number, &value) == 0)
			cfi->registers[number] = value;
	}
	dwfl_frame_pc(frame, &cfi->registers[REGISTER_PC], NULL);
	return DWARF_CB_ABORT;
}

static enum cfi_step step_by_dwfl(struct cfi *cfi, const struct stack_copy *stack, uint64_t address,
				  uint64_t registers[static REGISTER_COUNT])
{
	if (!cfi->dwfl)
		start_dwfl(cfi);
	cfi->stack = stack;
	cfi->address = address;
	cfi->registers = registers;
	cfi->frames = 0;
	cfi->beyond_copy = false;
	const int result = dwfl_getthread_frames(cfi->dwfl, ONLY_THREAD, take_caller, cfi);

	if (result == DWARF_CB_ABORT)
		return CFI_STEPPED;
	return result == 0 && !cfi->beyond_copy ? CFI_OUTERMOST : CFI_STUCK;
}

/* Returns whether the rule is plain. */
static bool read_rule(Dwarf_Frame *frame, struct frame_rule *rule)
{
	Dwarf_Op room[3], *ops;
	size_t count;

	if (dwarf_frame_info(frame, NULL, NULL, NULL) != RETURN_COLUMN ||
	    dwarf_frame_cfa(frame, &ops, &count) != 0 || count != 1 || ops->atom != DW_OP_bregx ||
	    ops->number >= REGISTER_PC)
		return false;
	rule->base = (uint8_t)ops->number;
	rule->distance = ops->number2;
	for (int number = 0; number < REGISTER_COUNT; number++) {
		if (dwarf_frame_register(frame, number, room, &ops, &count) != 0)
			return false;
		/* With no operations, it is undefined if there is a list, and else unchanged. */
		if (count == 0) {
			rule->outermost |= number == RETURN_COLUMN && ops;
			continue;
		}
		if (count != 2 || ops != room || ops[0].atom != DW_OP_call_frame_cfa)
			return false;
		if (number == REGISTER_SP && ops[1].atom == DW_OP_stack_value)
			continue;
		if (ops[1].atom != DW_OP_plus_uconst)
			return false;
		rule->saved[rule->saved_count].number = (uint8_t)number;
		rule->saved[rule->saved_count++].distance = (int32_t)ops[1].number;
	}
	return true;
}

/* NULL if the file has none that can be read. */
static const struct frame_rule *find_rule(struct cfi *cfi, uint64_t address)
{
	struct frame_rule *rule = idmap_get(&cfi->rules, address);
	Dwarf_Frame *frame;

	if (rule || !cfi->entries || dwarf_cfi_addrframe(cfi->entries, address, &frame) != 0)
		return rule;
	rule = idmap_obtain(&cfi->rules, address, sizeof(*rule));
	rule->plain = read_rule(frame, rule);
	free(frame);
	return rule;
}

enum cfi_step cfi_step(struct cfi *cfi, const struct stack_copy *stack, uint64_t address,
		       uint64_t registers[static REGISTER_COUNT])
{
	const struct frame_rule *rule = find_rule(cfi, address);
	uint64_t caller[REGISTER_COUNT];

	if (!rule)
		return CFI_STUCK;
	if (!rule->plain)
		return step_by_dwfl(cfi, stack, address, registers);
	if (rule->outermost)
		return CFI_OUTERMOST;
	const uint64_t frame = registers[rule->base] + rule->distance;

	memcpy(caller, registers, sizeof(caller));
	caller[REGISTER_SP] = frame;
	for (size_t at = 0; at < rule->saved_count; at++) {
		const uint8_t number = rule->saved[at].number;

		if (!stack_copy_read(stack, frame + (uint64_t)rule->saved[at].distance,
				     &caller[number]) &&
		    number == RETURN_COLUMN)
			return CFI_STUCK;
	}
	caller[REGISTER_PC] = caller[RETURN_COLUMN];
	memcpy(registers, caller, sizeof(caller));
	return CFI_STEPPED;
}
