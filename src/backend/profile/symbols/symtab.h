/*
 * The names of some code, and how to unwind it, by address. A helper process writes the table and
 * cgperf maps it. The helper has read untrusted files, so the reader relies on nothing in it: a
 * damaged table gives no name.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vec.h"

enum {
	SYMBOL_NAME_LIMIT = 1024
};

struct symbol {
	uint64_t start, size, rank;
	uint32_t name;
	bool open_ended; /* `size` is only a limit, and it ends where anything else starts */
};

enum range_kind {
	RANGE_CFI,
	RANGE_SIGNAL,	 /* by CFI too; its caller was interrupted */
	RANGE_FRAMELESS, /* the return address is where the call left it */
};

struct unwind_range {
	uint64_t start;
	uint32_t size, kind;
	uint64_t address; /* of its start, as the file is linked */
};

/* A table being made. All zeros is an empty one. */
struct symtab_builder {
	VEC(struct symbol) symbols;
	VEC(struct unwind_range) ranges;
	VEC(char) cfi, names;
};

/*
 * Where symbols overlap, the one of the higher rank wins. The other keeps what comes before the
 * winner and, if the winner lies inside it, what comes after. Tabs and newlines in a name become
 * spaces. `owner`, unless it is NULL, is kept after the name and a tab.
 */
void symtab_add(struct symtab_builder *builder, struct symbol symbol, const char *name,
		const char *owner);
/* A function of the lowest rank, which has a start but no name. */
void symtab_add_unnamed(struct symtab_builder *builder, uint64_t start, uint32_t size);
/* Appends to the ELF image that holds the call frame information. */
void symtab_add_cfi(struct symtab_builder *builder, const void *bytes, size_t size);
/* Puts the symbols in order of address. */
void symtab_sort(struct symtab_builder *builder);
/* Copies `length` bytes and adds a NUL. Tabs and newlines, which separate names, become spaces. */
void symtab_copy_name(char *copy, const char *name, size_t length);
/* Writes the table at the file's position, a multiple of 8, and leaves the builder empty. */
bool symtab_write(struct symtab_builder *builder, int fd);

struct symtab;

/* The table that starts at `offset`, or NULL. Nothing may write to the file any more. */
struct symtab *symtab_map(int fd, size_t offset);
/* These take NULL as the empty table. */
void symtab_free(struct symtab *table);
const char *symtab_find(const struct symtab *table, uint64_t address);
/* The start of the function at that address, or else the address itself. */
uint64_t symtab_find_start(const struct symtab *table, uint64_t address);
const struct unwind_range *symtab_find_range(const struct symtab *table, uint64_t address);
size_t symtab_count(const struct symtab *table);
size_t symtab_bytes(const struct symtab *table);
bool symtab_equal(const struct symtab *a, const struct symtab *b);
/* Of a table that has a range. Only a confined helper may parse it. */
const void *symtab_cfi(const struct symtab *table, size_t *size);
