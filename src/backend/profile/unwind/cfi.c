#include "backend/profile/unwind/cfi.h"

#include <elfutils/libdwfl.h>

/* Most of what elfutils passes to its callbacks is of no use to them. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

enum {
	ONLY_THREAD = 1
};

struct cfi {
	Dwfl *dwfl;
	Elf *elf;
	bool given; /* the Dwfl has asked for the Elf, and now owns it */
	bool attached;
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

	cfi->given = true;
	*elf = cfi->elf;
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

struct cfi *cfi_new(const struct symtab *table)
{
	static const Dwfl_Callbacks file_callbacks = { .find_elf = find_elf,
						       .find_debuginfo = find_no_debug_file };
	static const Dwfl_Thread_Callbacks thread_callbacks = {
		.next_thread = list_no_thread,
		.get_thread = get_thread,
		.memory_read = read_memory,
		.set_initial_registers = set_registers,
	};
	struct cfi *cfi = xcalloc(1, sizeof(*cfi));
	void **context;
	size_t size;
	const char *image = symtab_cfi(table, &size);

	cfi->dwfl = alloc_check(dwfl_begin(&file_callbacks));
	cfi->elf = elf_memory((char *)image, size);
	dwfl_module_info(alloc_check(dwfl_report_module(cfi->dwfl, "", 0, INT64_MAX)), &context,
			 NULL, NULL, NULL, NULL, NULL, NULL);
	*context = cfi;
	dwfl_report_end(cfi->dwfl, NULL, NULL);
	cfi->attached = cfi->elf &&
			dwfl_attach_state(cfi->dwfl, cfi->elf, ONLY_THREAD, &thread_callbacks, cfi);
	return cfi;
}

void cfi_free(struct cfi *cfi)
{
	dwfl_end(cfi->dwfl);
	if (!cfi->given)
		elf_end(cfi->elf);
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

enum cfi_step cfi_step(struct cfi *cfi, const struct stack_copy *stack, uint64_t address,
		       uint64_t registers[static REGISTER_COUNT])
{
	if (!cfi->attached)
		return CFI_STUCK;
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
