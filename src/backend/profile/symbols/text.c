#include <inttypes.h>

#include "backend/profile/symbols/symbols.h"

enum {
	JIT_READ_LIMIT = 64 << 20,
	KERNEL_FUNCTION_LIMIT = 256 << 10,
	SMALLEST_PAGE = 4096,
};

struct kernel_symbol {
	uint64_t address;
	char type;
	char *name, *owner;
};

typedef VEC(struct kernel_symbol) kernel_symbol_list;

static int by_address(const void *left, const void *right)
{
	const struct kernel_symbol *a = left, *b = right;

	return COMPARE(a->address, b->address);
}

static kernel_symbol_list list_kernel_symbols(FILE *file)
{
	kernel_symbol_list symbols = { 0 };
	char line[1024], name[512], owner[128], type;
	uint64_t address;

	while (fgets(line, sizeof(line), file)) {
		const int fields =
			sscanf(line, "%" SCNx64 " %c %511s %127s", &address, &type, name, owner);

		/* Addresses that we may not know read as zero. */
		if (fields >= 3 && address)
			*vec_add(&symbols) =
				(struct kernel_symbol){ address, type, xstrdup(name),
							fields == 4 ? xstrdup(owner) : NULL };
	}
	vec_sort(&symbols, by_address);
	return symbols;
}

/* No sizes are given. A symbol ends at the next, but must not claim the space between modules. */
static uint64_t kernel_symbol_size(const struct kernel_symbol *symbol,
				   const struct kernel_symbol *end)
{
	const uint64_t rest_of_page = SMALLEST_PAGE - symbol->address % SMALLEST_PAGE;
	const struct kernel_symbol *next = symbol;

	while (next < end && next->address == symbol->address)
		next++;
	const uint64_t gap = next < end ? next->address - symbol->address : UINT64_MAX;

	if (gap <= KERNEL_FUNCTION_LIMIT && !strcmp(symbol->owner ?: "", next->owner ?: ""))
		return gap;
	return gap < rest_of_page ? gap : rest_of_page;
}

void symbols_read_kernel(struct symtab_builder *builder, FILE *file)
{
	kernel_symbol_list symbols = list_kernel_symbols(file);

	vec_each(symbol, &symbols) {
		const struct symbol range = {
			.start = symbol->address,
			.size = kernel_symbol_size(symbol, symbols.at + symbols.len),
			/* Section markers such as _stext share an address with a function. */
			.rank = UINT64_MAX - strspn(symbol->name, "_"),
		};

		if (strchr("tTwW", symbol->type))
			symtab_add(builder, range, symbol->name, symbol->owner);
		free(symbol->name);
		free(symbol->owner);
	}
	vec_free(&symbols);
}

void symbols_read_jit(struct symtab_builder *builder, FILE *file)
{
	fseeko(file, 0, SEEK_END);
	const off_t size = ftello(file);
	const size_t wanted = size < 0 ? 0 : size < JIT_READ_LIMIT ? (size_t)size : JIT_READ_LIMIT;
	autofree char *text = xcalloc(wanted + 1, 1);

	fseeko(file, size - (off_t)wanted, SEEK_SET);
	const char *end = text + fread(text, 1, wanted, file);

	/* A line without its newline is still being written; the first may have lost its start. */
	for (char *line = text, *stop; (stop = memchr(line, '\n', (size_t)(end - line)));
	     line = stop + 1) {
		/* Code is written over older code, so the later line wins. */
		struct symbol range = { .rank = (uint64_t)(line - text) };
		int name = 0;

		line[strcspn(line, "\r\n")] = '\0';
		sscanf(line, "%" SCNx64 "%*[ \t]%" SCNx64 "%*[ \t]%n", &range.start, &range.size,
		       &name);
		if (name && (line != text || size <= JIT_READ_LIMIT))
			symtab_add(builder, range, line + name, NULL);
	}
}
