/* Reads the three kinds of symbol file. They are untrusted: call these in a confined helper. */
#pragma once

#include <stdio.h>

#include "backend/profile/symbols/symtab.h"

enum {
	BUILD_ID_LIMIT = 64 /* bytes */
};

/* Allocated: an ELF file's build id in hexadecimal. NULL if it has none. */
char *symbols_build_id(int fd);
/*
 * Functions by offset in the file, demangled. `debug_fd` may be -1, and is passed over unless its
 * build id is the file's.
 */
void symbols_read_elf(struct symtab_builder *builder, int fd, int debug_fd);
/* /proc/kallsyms. Only the symbols of modules and BPF programs have an owner. */
void symbols_read_kernel(struct symtab_builder *builder, FILE *file);
/* perf-PID.map: "START SIZE NAME" in hexadecimal. Of a huge one, only the end is read. */
void symbols_read_jit(struct symtab_builder *builder, FILE *file);
