#include "backend/profile/symbols/symtab.h"

#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define NO_NAME UINT32_MAX

/* The entries and the ranges follow it, each in order of address; then the CFI, and the names. */
struct symtab_header {
	uint64_t entries, ranges, cfi_bytes;
};

struct symtab_entry {
	uint64_t start;
	uint32_t size, name;
};

typedef VEC(struct symtab_entry) entry_list;

struct symtab {
	void *mapping;
	size_t bytes, names_size;
	const struct symtab_header *header;
	const struct symtab_entry *entries;
	const struct unwind_range *ranges;
	const char *cfi, *names;
};

void symtab_copy_name(char *copy, const char *name, size_t length)
{
	/* Few names have either, and memchr() is the quickest way to tell. */
	const bool plain = !memchr(name, '\t', length) && !memchr(name, '\n', length);

	*(char *)mempcpy(copy, name, length) = '\0';
	while (!plain && (copy = strpbrk(copy, "\t\n")))
		*copy = ' ';
}

static void add_text(struct symtab_builder *builder, const char *text, char end)
{
	const size_t length = strnlen(text, SYMBOL_NAME_LIMIT);

	vec_reserve(&builder->names, builder->names.len + length + 1);
	char *copy = builder->names.at + builder->names.len;

	symtab_copy_name(copy, text, length);
	copy[length] = end;
	builder->names.len += length + 1;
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

void symtab_add_unnamed(struct symtab_builder *builder, uint64_t start, uint32_t size)
{
	if (start <= UINT64_MAX - size)
		*vec_add(&builder->symbols) =
			(struct symbol){ .start = start, .size = size, .name = NO_NAME };
}

void symtab_add_cfi(struct symtab_builder *builder, const void *bytes, size_t size)
{
	vec_reserve(&builder->cfi, builder->cfi.len + size);
	memcpy(builder->cfi.at + builder->cfi.len, bytes, size);
	builder->cfi.len += size;
}

/* Of those that start together, the first encloses the others. */
static int outer_first(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	return COMPARE(a->start, b->start) ?: COMPARE(a->open_ended, b->open_ended) ?: COMPARE(b->size, a->size) ?: COMPARE(b->rank, a->rank) ?: COMPARE(a->name, b->name);
}

/* How many of the first symbols go by address already, and start before all of the others. */
static size_t count_placed(const struct symbol *symbols, size_t count)
{
	size_t placed = 1;

	while (placed < count && symbols[placed - 1].start <= symbols[placed].start)
		placed++;
	for (size_t at = placed; at < count; at++)
		while (placed && symbols[placed - 1].start >= symbols[at].start)
			placed--;
	return placed;
}

/* The kernel lists its hundred thousand symbols by address, so few of those need sorting. */
void symtab_sort(struct symtab_builder *builder)
{
	struct symbol *symbols = builder->symbols.at;
	const size_t count = builder->symbols.len, placed = count_placed(symbols, count);

	for (size_t first = 0, next = 0; first < count; first = next) {
		while (next < count &&
		       (first >= placed || symbols[next].start == symbols[first].start))
			next++;
		if (next - first > 1)
			qsort(symbols + first, next - first, sizeof(*symbols), outer_first);
	}
}

static int by_start(const void *left, const void *right)
{
	const struct unwind_range *a = left, *b = right;

	return COMPARE(a->start, b->start);
}

static void close_open_ends(struct symtab_builder *builder)
{
	struct symbol *symbols = builder->symbols.at;

	for (size_t first = 0, next = 0; first < builder->symbols.len; first = next) {
		uint64_t most = symbols[first].size;

		while (next < builder->symbols.len && symbols[next].start == symbols[first].start)
			next++;
		if (next < builder->symbols.len)
			most = MIN(most, symbols[next].start - symbols[first].start);
		for (size_t at = first; at < next; at++)
			if (symbols[at].open_ended)
				symbols[at].size = MIN(symbols[at].size, most);
	}
}

static uint64_t end_of(const struct symbol *symbol)
{
	return symbol->start + symbol->size;
}

/* Gives the symbol the addresses between the last entry and `end`. */
static void extend_entries(entry_list *entries, const struct symbol *symbol, uint64_t end)
{
	const uint64_t taken =
		entries->len ? vec_last(entries)->start + vec_last(entries)->size : 0;
	const uint64_t start = MAX(symbol->start, taken);

	if (start < end)
		*vec_add(entries) =
			(struct symtab_entry){ start, (uint32_t)(end - start), symbol->name };
}

static entry_list resolve_overlaps(const struct symtab_builder *builder)
{
	VEC(const struct symbol *)
	open = { 0 }; /* each inside the one before, and of higher rank */
	entry_list entries = { 0 };

	vec_each(symbol, &builder->symbols) {
		for (; open.len && end_of(*vec_last(&open)) <= symbol->start; open.len--)
			extend_entries(&entries, *vec_last(&open), end_of(*vec_last(&open)));
		if (open.len && symbol->rank <= (*vec_last(&open))->rank)
			continue;
		if (open.len)
			extend_entries(&entries, *vec_last(&open), symbol->start);
		while (open.len && end_of(*vec_last(&open)) <= end_of(symbol))
			open.len--;
		vec_push(&open, symbol);
	}
	for (; open.len; open.len--)
		extend_entries(&entries, *vec_last(&open), end_of(*vec_last(&open)));
	vec_free(&open);
	return entries;
}

static bool write_whole(int fd, const void *bytes, size_t size)
{
	return !size || write(fd, bytes, size) == (ssize_t)size;
}

bool symtab_write(struct symtab_builder *builder, int fd)
{
	symtab_sort(builder);
	vec_sort(&builder->ranges, by_start);
	close_open_ends(builder);
	entry_list entries = resolve_overlaps(builder);
	const struct symtab_header header = { entries.len, builder->ranges.len, builder->cfi.len };

	vec_free(&builder->symbols);
	vec_push(&builder->names, '\0');
	const bool written =
		write_whole(fd, &header, sizeof(header)) &&
		write_whole(fd, entries.at, entries.len * sizeof(struct symtab_entry)) &&
		write_whole(fd, builder->ranges.at,
			    builder->ranges.len * sizeof(struct unwind_range)) &&
		write_whole(fd, builder->cfi.at, builder->cfi.len) &&
		write_whole(fd, builder->names.at, builder->names.len);

	vec_free(&entries);
	vec_free(&builder->ranges);
	vec_free(&builder->cfi);
	vec_free(&builder->names);
	return written;
}

struct symtab *symtab_map(int fd, size_t offset)
{
	struct stat status;

	if (fstat(fd, &status) < 0 ||
	    (size_t)status.st_size <= offset + sizeof(struct symtab_header))
		return NULL;
	void *mapping = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);

	if (mapping == MAP_FAILED)
		return NULL;
	struct symtab *table = xcalloc(1, sizeof(*table));

	table->mapping = mapping;
	table->bytes = (size_t)status.st_size;
	const struct symtab_header *header = (const void *)((const char *)mapping + offset);
	const char *end = (const char *)mapping + table->bytes;
	const size_t room = table->bytes - offset - sizeof(*header);

	if (header->entries > room || header->ranges > room || header->cfi_bytes > room ||
	    end[-1] != '\0' ||
	    header->entries * sizeof(*table->entries) + header->ranges * sizeof(*table->ranges) +
			    header->cfi_bytes >=
		    room) {
		symtab_free(table);
		return NULL;
	}
	table->header = header;
	table->entries = (const struct symtab_entry *)(header + 1);
	table->ranges = (const struct unwind_range *)(table->entries + header->entries);
	table->cfi = (const char *)(table->ranges + header->ranges);
	table->names = table->cfi + header->cfi_bytes;
	table->names_size = (size_t)(end - table->names);
	return table;
}

void symtab_free(struct symtab *table)
{
	if (table)
		munmap(table->mapping, table->bytes);
	free(table);
}

static int compare_to_entry(const void *key, const void *item)
{
	const uint64_t *address = key;
	const struct symtab_entry *entry = item;

	return *address < entry->start ? -1 : *address - entry->start >= entry->size;
}

static int compare_to_range(const void *key, const void *item)
{
	const struct unwind_range *range = item;

	return compare_to_entry(
		key, &(struct symtab_entry){ .start = range->start, .size = range->size });
}

static const struct symtab_entry *find_entry(const struct symtab *table, uint64_t address)
{
	if (!table)
		return NULL;
	return bsearch(&address, table->entries, table->header->entries, sizeof(*table->entries),
		       compare_to_entry);
}

const char *symtab_find(const struct symtab *table, uint64_t address)
{
	const struct symtab_entry *entry = find_entry(table, address);

	return entry && entry->name < table->names_size ? table->names + entry->name : NULL;
}

uint64_t symtab_find_start(const struct symtab *table, uint64_t address)
{
	const struct symtab_entry *entry = find_entry(table, address);

	return entry ? entry->start : address;
}

const struct unwind_range *symtab_find_range(const struct symtab *table, uint64_t address)
{
	if (!table)
		return NULL;
	return bsearch(&address, table->ranges, table->header->ranges, sizeof(*table->ranges),
		       compare_to_range);
}

size_t symtab_count(const struct symtab *table)
{
	return table ? table->header->entries : 0;
}

size_t symtab_bytes(const struct symtab *table)
{
	return table ? table->bytes : 0;
}

bool symtab_equal(const struct symtab *a, const struct symtab *b)
{
	if (!a || !b || a->bytes != b->bytes)
		return false;
	return !memcmp(a->header, b->header,
		       (size_t)(a->names - (const char *)a->header) + a->names_size);
}

const void *symtab_cfi(const struct symtab *table, size_t *size)
{
	*size = table->header->cfi_bytes;
	return table->cfi;
}
