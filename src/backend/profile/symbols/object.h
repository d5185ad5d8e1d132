/* An ELF file that is being read into a table. It is untrusted: this is for a confined helper. */
#pragma once

#include <gelf.h>

#include "backend/profile/symbols/symtab.h"

/* The only one whose code can be unwound. */
#ifdef __aarch64__
#define OBJECT_MACHINE EM_AARCH64
#else
#define OBJECT_MACHINE EM_X86_64
#endif

struct object {
	struct symtab_builder *builder;
	Elf *elf;
	VEC(GElf_Phdr) code; /* its executable segments */
};

/* False unless the address, as the file is linked, is in its code. */
bool object_offset(const struct object *object, uint64_t address, uint64_t *offset);
/* The contents of the first section of that name, or NULL. */
Elf_Data *object_section(const struct object *object, const char *name, GElf_Shdr *header);

/* Adds the functions that .eh_frame describes, without names, and the means to unwind them. */
void object_read_eh_frame(const struct object *object);
/* Adds the functions in the table that Go's runtime keeps, which stripping leaves. */
void object_read_go(const struct object *object);
