#include "backend/profile/symbols/symtab.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* The file holds a 64-bit count, that many entries in order of address, and their names. */
struct symtab_entry {
	uint64_t start;
	uint32_t size, name;
};

struct symtab {
	void *mapping;
	size_t bytes, count, names_size;
	const struct symtab_entry *entries;
	const char *names;
};

static void add_text(struct symtab_builder *builder, const char *text, char end)
{
	for (size_t at = 0; text[at] && at < SYMBOL_NAME_LIMIT; at++)
		vec_push(&builder->names, text[at] == '\t' || text[at] == '\n' ? ' ' : text[at]);
	vec_push(&builder->names, end);
}

void symtab_add(struct symtab_builder *builder, struct symbol symbol, const char *name,
		const char *owner)
{
	if (!*name || !symbol.size || symbol.size > UINT32_MAX ||
	    symbol.start > UINT64_MAX - symbol.size || builder->names.len > INT32_MAX)
		return;
	symbol.name = (uint32_t)builder->names.len;
	vec_push(&builder->symbols, symbol);
	add_text(builder, name, owner ? '\t' : '\0');
	if (owner)
		add_text(builder, owner, '\0');
}

static int by_start(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	return COMPARE(a->start, b->start) ?: COMPARE(a->name, b->name);
}

static void drop_overlaps(struct symtab_builder *builder)
{
	struct symbol *last = NULL;

	vec_sort(&builder->symbols, by_start);
	vec_each(symbol, &builder->symbols) {
		if (!last || symbol->start >= last->start + last->size)
			last = last ? last + 1 : builder->symbols.at;
		else if (symbol->rank <= last->rank)
			continue;
		*last = *symbol;
	}
	builder->symbols.len = last ? (size_t)(last - builder->symbols.at) + 1 : 0;
}

static bool write_whole(int fd, const void *bytes, size_t size)
{
	return !size || write(fd, bytes, size) == (ssize_t)size;
}

bool symtab_write(struct symtab_builder *builder, int fd)
{
	VEC(struct symtab_entry) entries = { 0 };

	drop_overlaps(builder);
	vec_each(symbol, &builder->symbols)
		*vec_add(&entries) = (struct symtab_entry){ symbol->start, (uint32_t)symbol->size,
							    symbol->name };
	vec_push(&builder->names, '\0');
	const uint64_t count = entries.len;
	const bool written = write_whole(fd, &count, sizeof(count)) &&
			     write_whole(fd, entries.at, count * sizeof(struct symtab_entry)) &&
			     write_whole(fd, builder->names.at, builder->names.len);

	vec_free(&entries);
	vec_free(&builder->symbols);
	vec_free(&builder->names);
	return written;
}

struct symtab *symtab_map(int fd, size_t offset)
{
	struct stat status;

	if (fstat(fd, &status) < 0 || (size_t)status.st_size <= offset + sizeof(uint64_t))
		return NULL;
	void *mapping = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);

	if (mapping == MAP_FAILED)
		return NULL;
	struct symtab *table = xcalloc(1, sizeof(*table));

	table->mapping = mapping;
	table->bytes = (size_t)status.st_size;
	const uint64_t *count = (const uint64_t *)((const char *)mapping + offset);
	const char *end = (const char *)mapping + table->bytes;
	const size_t room = table->bytes - offset - sizeof(*count);

	if (*count > (room - 1) / sizeof(struct symtab_entry) || end[-1] != '\0') {
		symtab_free(table);
		return NULL;
	}
	table->count = *count;
	table->entries = (const struct symtab_entry *)(count + 1);
	table->names = (const char *)(table->entries + *count);
	table->names_size = (size_t)(end - table->names);
	return table;
}

void symtab_free(struct symtab *table)
{
	if (table)
		munmap(table->mapping, table->bytes);
	free(table);
}

static int compare_address(const void *key, const void *item)
{
	const uint64_t *address = key;
	const struct symtab_entry *entry = item;

	return *address < entry->start ? -1 : *address - entry->start >= entry->size;
}

const char *symtab_find(const struct symtab *table, uint64_t address)
{
	const struct symtab_entry *entry = table ? bsearch(&address, table->entries, table->count,
							   sizeof(*entry), compare_address)
						 : NULL;

	return entry && entry->name < table->names_size ? table->names + entry->name : NULL;
}

size_t symtab_count(const struct symtab *table)
{
	return table ? table->count : 0;
}

size_t symtab_bytes(const struct symtab *table)
{
	return table ? table->bytes : 0;
}

bool symtab_equal(const struct symtab *a, const struct symtab *b)
{
	return a && b && a->count == b->count && a->names_size == b->names_size &&
	       !memcmp(a->entries, b->entries,
		       a->count * sizeof(struct symtab_entry) + a->names_size);
}
