/*
 * Steps from a frame to its caller with elfutils' unwinder, by one file's call frame information.
 * That is untrusted: use this in a confined helper.
 *
 * Each file has an unwinder of its own, in which it lies at its own addresses. So the processes
 * that map a file share all that elfutils has learnt of it.
 */
#pragma once

#include "backend/profile/symbols/symtab.h"
#include "backend/profile/unwind/stack_copy.h"

struct cfi;

enum cfi_step {
	CFI_STEPPED,
	CFI_OUTERMOST,
	CFI_STUCK, /* the caller is beyond the copy of the stack, or the file is damaged */
};

/* The table outlives it. */
struct cfi *cfi_new(const struct symtab *table);
void cfi_free(struct cfi *cfi);
/* `address` is the frame's, as the file is linked. Turns `registers` into those of the caller. */
enum cfi_step cfi_step(struct cfi *cfi, const struct stack_copy *stack, uint64_t address,
		       uint64_t registers[static REGISTER_COUNT]);
