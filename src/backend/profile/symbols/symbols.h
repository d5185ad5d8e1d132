/* Reads the three kinds of symbol file. They are untrusted: call these in a confined helper. */
#pragma once

#include <stdio.h>

#include "backend/profile/symbols/symtab.h"

enum {
	BUILD_ID_LIMIT = 64 /* bytes */
};

/* Allocated, or NULL: an ELF file's build id in hexadecimal, and the name in its .gnu_debuglink. */
void symbols_find_debug_names(int fd, char **build_id, char **link);
/*
 * Functions by offset in the file, demangled, and how to unwind them. A debug file is passed over
 * unless it has the file's build id or, failing one, the checksum that is in its .gnu_debuglink.
 */
void symbols_read_elf(struct symtab_builder *builder, int fd, const int *debug_fds, size_t count);
/* /proc/kallsyms. Only the symbols of modules and BPF programs have an owner. */
void symbols_read_kernel(struct symtab_builder *builder, FILE *file);
/* perf-PID.map: "START SIZE NAME" in hexadecimal. Of a huge one, only the end is read. */
void symbols_read_jit(struct symtab_builder *builder, FILE *file);
