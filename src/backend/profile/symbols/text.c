#include <inttypes.h>
#include <sys/param.h>

#include "backend/profile/symbols/symbols.h"
#include "base/text.h"

enum {
	JIT_READ_LIMIT = 64 << 20,
	KERNEL_FUNCTION_LIMIT = 256 << 10,
	SMALLEST_PAGE = 4096,
};

static const char *find_owner(const struct symtab_builder *builder, const struct symbol *symbol)
{
	return strchrnul(builder->names.at + symbol->name, '\t');
}

/* No sizes are given. A symbol ends at the next, but must not claim the space between modules. */
static uint64_t measure_kernel_symbol(const struct symtab_builder *builder,
				      const struct symbol *symbol)
{
	const uint64_t rest_of_page = SMALLEST_PAGE - symbol->start % SMALLEST_PAGE;
	const struct symbol *next = symbol, *end = builder->symbols.at + builder->symbols.len;

	while (next < end && next->start == symbol->start)
		next++;
	const uint64_t gap = next < end ? next->start - symbol->start : UINT64_MAX;

	if (gap <= KERNEL_FUNCTION_LIMIT &&
	    !strcmp(find_owner(builder, symbol), find_owner(builder, next)))
		return gap;
	return MIN(gap, rest_of_page);
}

void symbols_read_kernel(struct symtab_builder *builder, FILE *file)
{
	bool after_code = false;
	char line[1024];

	/* "ADDRESS TYPE NAME", and perhaps a tab and the owner. */
	while (fgets(line, sizeof(line), file)) {
		char *rest;
		struct symbol symbol = { .start = strtoull(line, &rest, 16), .size = 1 };

		/* Addresses that we may not know read as zero. __pfx_ marks a function's padding.
		 */
		if (!symbol.start || strlen(rest) < 4 || text_starts_with(rest + 3, "__pfx_"))
			continue;
		const bool code = strchr("tTwW", rest[1]);

		rest += 3;
		rest[strcspn(rest, "\n")] = '\0';
		const char *name = strsep(&rest, "\t");

		/* Section markers such as _stext share an address with a function. */
		symbol.rank = code ? UINT64_MAX - strspn(name, "_") : 0;
		/* Data only ends the code before it. The lines of modules are in no order. */
		if (code || after_code || rest)
			symtab_add(builder, symbol, name, rest);
		after_code = code;
	}
	symtab_sort(builder);
	vec_each(symbol, &builder->symbols)
		symbol->size = symbol->rank ? measure_kernel_symbol(builder, symbol) : 0;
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
