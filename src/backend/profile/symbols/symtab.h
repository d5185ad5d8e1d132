/*
 * Names by address. A helper process writes the table and cgperf maps it. The helper has read
 * untrusted files, so the reader relies on nothing in it: a damaged table gives no name.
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
};

/* A table being made. All zeros is an empty one. */
struct symtab_builder {
	VEC(struct symbol) symbols;
	VEC(char) names;
};

/*
 * Of symbols that overlap, the one of the highest rank stays. Tabs and newlines in a name become
 * spaces. `owner`, unless it is NULL, is kept after the name and a tab.
 */
void symtab_add(struct symtab_builder *builder, struct symbol symbol, const char *name,
		const char *owner);
/* Writes the table at the file's position, a multiple of 8, and leaves the builder empty. */
bool symtab_write(struct symtab_builder *builder, int fd);

struct symtab;

/* The table that starts at `offset`, or NULL. Nothing may write to the file any more. */
struct symtab *symtab_map(int fd, size_t offset);
/* These take NULL as the empty table. */
void symtab_free(struct symtab *table);
const char *symtab_find(const struct symtab *table, uint64_t address);
size_t symtab_count(const struct symtab *table);
size_t symtab_bytes(const struct symtab *table);
bool symtab_equal(const struct symtab *a, const struct symtab *b);
