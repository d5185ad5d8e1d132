/* Reads the function table of a Go program, "pclntab", in the 64-bit layouts since Go 1.16. */
#include <sys/param.h>

#include "backend/profile/symbols/object.h"

enum {
	MAGIC_1_16 = 0xfffffffa,
	MAGIC_1_18 = 0xfffffff0,
	MAGIC_1_20 = 0xfffffff1,
	WORD = sizeof(uint64_t),
};

struct go_table {
	const uint8_t *bytes;
	size_t size;
	size_t entry_size; /* of a function's address, and of the offset of its description */
	uint64_t quantum;  /* the least size of an instruction */
	uint64_t count, text;
	uint64_t names, pc_values, functions; /* offsets in the table */
};

/* What lies outside the table reads as 0. */
static uint64_t read_number(const struct go_table *table, uint64_t offset, size_t size)
{
	uint64_t number = 0;

	if (offset < table->size && size <= table->size - offset)
		memcpy(&number, table->bytes + offset, size);
	return number;
}

static uint64_t read_varint(const struct go_table *table, uint64_t *offset)
{
	uint64_t number = 0, byte = 0x80;

	for (int shift = 0; shift < 35 && (byte & 0x80); shift += 7) {
		byte = read_number(table, (*offset)++, 1);
		number |= (byte & 0x7f) << shift;
	}
	return number;
}

static uint64_t read_start(const struct go_table *table, uint64_t index)
{
	return table->text + read_number(table, table->functions + 2 * index * table->entry_size,
					 table->entry_size);
}

static bool read_header(struct go_table *table)
{
	const uint64_t magic = read_number(table, 0, sizeof(uint32_t));
	const bool relative = magic == MAGIC_1_18 || magic == MAGIC_1_20;
	/* Words: the magic, two counts, the text if addresses count from it, and five offsets. */
	const uint64_t offsets = (relative ? 4 : 3) * WORD;

	if ((!relative && magic != MAGIC_1_16) || read_number(table, 4, 2) != 0 ||
	    read_number(table, 7, 1) != WORD)
		return false;
	table->quantum = read_number(table, 6, 1);
	table->entry_size = relative ? sizeof(uint32_t) : WORD;
	table->count = read_number(table, WORD, WORD);
	table->text = relative ? read_number(table, 3 * WORD, WORD) : 0;
	table->names = read_number(table, offsets, WORD);
	table->pc_values = read_number(table, offsets + 3 * WORD, WORD);
	table->functions = read_number(table, offsets + 4 * WORD, WORD);
	return table->count > 0 && table->names < table->size && table->functions < table->size &&
	       table->count < (table->size - table->functions) / (2 * table->entry_size);
}

static bool find_table(const struct object *object, struct go_table *table)
{
	static const char *const sections[] = { ".gopclntab", ".data.rel.ro.gopclntab",
						".data.rel.ro" };
	GElf_Shdr header;

	if (!object_section(object, ".go.buildinfo", &header))
		return false;
	/* The system's linker merges it into a larger section. */
	for (size_t at = 0; at < ARRAY_SIZE(sections); at++) {
		const Elf_Data *data = object_section(object, sections[at], &header);

		for (size_t offset = 0; data && offset < data->d_size; offset += WORD) {
			*table = (struct go_table){ .bytes = (const uint8_t *)data->d_buf + offset,
						    .size = data->d_size - offset };
			if (read_header(table))
				return true;
		}
	}
	return false;
}

/*
 * Where the header leaves out the start of the text, the runtime's "moduledata" has it. That holds
 * the first function's address, the end of the last, and then the start.
 */
static uint64_t find_text(const struct object *object, const struct go_table *table)
{
	static const char *const sections[] = { ".go.module", ".noptrdata" };
	const uint64_t first = read_start(table, 0), end = read_start(table, table->count);
	uint64_t words[3], offset;
	GElf_Shdr header;

	for (size_t at = 0; at < ARRAY_SIZE(sections); at++) {
		const Elf_Data *data = object_section(object, sections[at], &header);

		for (size_t place = 0; data && place + sizeof(words) <= data->d_size;
		     place += WORD) {
			memcpy(words, (const char *)data->d_buf + place, sizeof(words));
			if (words[0] == words[2] + first && words[1] == words[2] + end &&
			    object_offset(object, words[2], &offset))
				return words[2];
		}
	}
	return 0;
}

/* A function that never moves the stack pointer sets no frame pointer, which hides its caller. */
static bool is_frameless(const struct go_table *table, uint64_t description, uint64_t size)
{
	/* After its address come its name, the size of its arguments, a defer's address and this.
	 */
	const uint64_t sp_deltas = read_number(
		table, description + table->entry_size + 3 * sizeof(uint32_t), sizeof(uint32_t));
	uint64_t offset = table->pc_values + sp_deltas;
	/* Values start from -1, and change in zig-zag encoding. A change of 0 ends them. */
	const bool starts_at_zero = read_varint(table, &offset) == 2;
	const uint64_t length = read_varint(table, &offset) * table->quantum;

	return sp_deltas && starts_at_zero && length <= size && read_varint(table, &offset) == 0;
}

void object_read_go(const struct object *object)
{
	struct go_table table;

	if (!find_table(object, &table))
		return;
	if (table.entry_size != WORD && !table.text) {
		table.text = find_text(object, &table);
		if (!table.text)
			return;
	}
	for (uint64_t index = 0; index < table.count; index++) {
		const uint64_t address = read_start(&table, index);
		const uint64_t description =
			table.functions +
			read_number(&table, table.functions + (2 * index + 1) * table.entry_size,
				    table.entry_size);
		const uint64_t name =
			table.names +
			read_number(&table, description + table.entry_size, sizeof(uint32_t));
		struct symbol symbol = { .size = read_start(&table, index + 1) - address,
					 .rank = UINT64_MAX };

		/* A description repeats its function's address. */
		if (description > table.size - table.entry_size - sizeof(uint32_t) ||
		    table.text + read_number(&table, description, table.entry_size) != address ||
		    name >= table.size || symbol.size > UINT32_MAX ||
		    !object_offset(object, address, &symbol.start))
			continue;
		autofree char *text = xstrndup((const char *)table.bytes + name,
					       MIN(table.size - name, SYMBOL_NAME_LIMIT));

		symtab_add(object->builder, symbol, text, NULL);
		if (is_frameless(&table, description, symbol.size))
			*vec_add(&object->builder->ranges) =
				(struct unwind_range){ symbol.start, (uint32_t)symbol.size,
						       RANGE_FRAMELESS, address };
	}
}
