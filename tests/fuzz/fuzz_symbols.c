/*
 * Whatever an unwind table, a Go table, a JIT map or a list of kernel symbols holds, reading it
 * stays inside it and makes a table whose answers agree. The first byte says which it is.
 */
#include "../unit/support/section.h"
#include "backend/profile/symbols/symbols.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct symtab *read_text(void (*reader)(struct symtab_builder *, FILE *),
				const uint8_t *text, size_t size)
{
	FILE *file = alloc_check(fmemopen((void *)text, size, "r"));
	struct symtab_builder builder = { 0 };

	reader(&builder, file);
	fclose(file);
	return section_table(&builder);
}

static struct symtab *read_any(uint8_t kind, const uint8_t *data, size_t size)
{
	switch (kind % 4) {
	case 0:
		return section_read(object_read_eh_frame, ".eh_frame", data, size);
	case 1:
		return section_read(object_read_go, ".gopclntab", data, size);
	case 2:
		return read_text(symbols_read_jit, data, size);
	default:
		return read_text(symbols_read_kernel, data, size);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size < 2)
		return 0;
	struct symtab *table = read_any(data[0], data + 1, size - 1);

	/* The seeds have their functions here. */
	for (uint64_t address = 0x1000; address < 0x1400; address += 8) {
		const uint64_t start = symtab_find_start(table, address);
		const char *name = symtab_find(table, address);

		if (start > address || symtab_find(table, start) != name ||
		    (name && strchr(name, '\n')))
			abort();
	}
	symtab_free(table);
	return 0;
}
