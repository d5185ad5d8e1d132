/*
 * Lists the entries of .eh_frame, and wraps the section in an ELF image that holds nothing else.
 * The helper that unwinds is given that image, so it never waits for a program's file system.
 */
#include <dwarf.h>
#include <elfutils/libdw.h>

#include "backend/profile/symbols/object.h"

#define SECTION_NAMES "\0.eh_frame_hdr\0.eh_frame"

enum {
	EH_FRAME_LIMIT = 64 << 20,
	ENCODING_FORMAT = 0x0f,
	ENCODING_BASE = 0xf0,
};

/* Of the table in .eh_frame_hdr. Both count from the start of .eh_frame. */
struct index_entry {
	int32_t address, fde;
};

/* The index follows it, and then .eh_frame. Static programs have no index of their own. */
struct cfi_image {
	Elf64_Ehdr header;
	Elf64_Shdr sections[4];
	char names[32];
	struct __attribute__((packed)) {
		uint8_t version, address_encoding, count_encoding, entry_encoding;
		uint64_t address;
		uint32_t count;
	} index;
};

struct cie {
	Dwarf_Off offset;
	uint8_t encoding; /* of its entries' addresses; DW_EH_PE_omit if it is of no use */
	bool signal;
};

/* Moves `*at` past the value. Linkers write only the formats of a fixed size. */
static bool read_encoded(const uint8_t **at, const uint8_t *end, uint8_t encoding, uint64_t *value)
{
	const uint8_t format = encoding & ENCODING_FORMAT;
	const bool narrow = format == DW_EH_PE_udata4 || format == DW_EH_PE_sdata4;
	const ptrdiff_t size = narrow ? sizeof(uint32_t) : sizeof(uint64_t);

	if (end - *at < size || (!narrow && format != DW_EH_PE_absptr &&
				 format != DW_EH_PE_udata8 && format != DW_EH_PE_sdata8))
		return false;
	*value = 0;
	memcpy(value, *at, (size_t)size);
	if (format == DW_EH_PE_sdata4)
		*value = (uint64_t)(int32_t)*value;
	*at += size;
	return true;
}

static struct cie read_cie(const unsigned char *ident, Elf_Data *data, Dwarf_Off offset)
{
	const struct cie useless = { offset, DW_EH_PE_omit, false };
	struct cie cie = { offset, DW_EH_PE_absptr, false };
	Dwarf_CFI_Entry entry;
	Dwarf_Off next;
	uint64_t personality;

	if (dwarf_next_cfi(ident, data, true, offset, &next, &entry) != 0 ||
	    !dwarf_cfi_cie_p(&entry) || entry.cie.augmentation[0] != 'z')
		return useless;
	const uint8_t *at = entry.cie.augmentation_data, *end = entry.cie.initial_instructions_end;

	/* A letter each for the addresses, the handler's data, the personality and a signal. */
	for (const char *letter = entry.cie.augmentation + 1; *letter && strchr("RLPS", *letter);
	     letter++) {
		if (*letter == 'S') {
			cie.signal = true;
			continue;
		}
		if (at >= end)
			return useless;
		const uint8_t encoding = *at++;

		if (*letter == 'R')
			cie.encoding = encoding;
		if (*letter == 'P' && !read_encoded(&at, end, encoding, &personality))
			return useless;
	}
	return cie;
}

static bool read_range(const Dwarf_FDE *fde, const struct cie *cie, uint64_t own_address,
		       struct unwind_range *range)
{
	const uint8_t base = cie->encoding & ENCODING_BASE, *at = fde->start;
	uint64_t size;

	if ((base != DW_EH_PE_absptr && base != DW_EH_PE_pcrel) ||
	    !read_encoded(&at, fde->end, cie->encoding, &range->address) ||
	    !read_encoded(&at, fde->end, cie->encoding, &size) || size == 0 || size > UINT32_MAX)
		return false;
	if (base == DW_EH_PE_pcrel)
		range->address += own_address;
	range->size = (uint32_t)size;
	range->kind = cie->signal ? RANGE_SIGNAL : RANGE_CFI;
	return true;
}

static int by_address(const void *left, const void *right)
{
	const struct index_entry *a = left, *b = right;

	return COMPARE(a->address, b->address);
}

static void write_image(struct symtab_builder *builder, uint64_t address, const Elf_Data *data,
			const struct index_entry *entries, uint32_t count)
{
	const size_t entries_size = count * sizeof(*entries);
	const struct cfi_image image = {
		.header = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
					 ELFDATA2LSB, EV_CURRENT },
			    .e_type = ET_EXEC,
			    .e_machine = OBJECT_MACHINE,
			    .e_version = EV_CURRENT,
			    .e_shoff = offsetof(struct cfi_image, sections),
			    .e_shentsize = sizeof(Elf64_Shdr),
			    .e_shnum = ARRAY_SIZE(image.sections),
			    .e_shstrndx = 1 },
		.sections[1] = { .sh_type = SHT_STRTAB,
				 .sh_offset = offsetof(struct cfi_image, names),
				 .sh_size = sizeof(SECTION_NAMES) },
		.sections[2] = { .sh_name = 1,
				 .sh_type = SHT_PROGBITS,
				 .sh_addr = address,
				 .sh_offset = offsetof(struct cfi_image, index),
				 .sh_size = sizeof(image.index) + entries_size },
		.sections[3] = { .sh_name = 1 + sizeof(".eh_frame_hdr"),
				 .sh_type = SHT_PROGBITS,
				 .sh_addr = address,
				 .sh_offset = sizeof(image) + entries_size,
				 .sh_size = data->d_size },
		.names = SECTION_NAMES,
		.index = { 1, DW_EH_PE_udata8, DW_EH_PE_udata4, DW_EH_PE_datarel | DW_EH_PE_sdata4,
			   address, count },
	};

	symtab_add_cfi(builder, &image, sizeof(image));
	symtab_add_cfi(builder, entries, entries_size);
	symtab_add_cfi(builder, data->d_buf, data->d_size);
}

void object_read_eh_frame(const struct object *object)
{
	struct cie cie = { .offset = UINT64_MAX, .encoding = DW_EH_PE_omit };
	VEC(struct index_entry) index = { 0 };
	Dwarf_CFI_Entry entry;
	GElf_Ehdr file;
	GElf_Shdr section;
	Elf_Data *data = object_section(object, ".eh_frame", &section);

	if (!data || data->d_size > EH_FRAME_LIMIT || !gelf_getehdr(object->elf, &file) ||
	    file.e_machine != OBJECT_MACHINE || file.e_ident[EI_CLASS] != ELFCLASS64)
		return;
	for (Dwarf_Off offset = 0, next;
	     dwarf_next_cfi(file.e_ident, data, true, offset, &next, &entry) == 0 && next > offset;
	     offset = next) {
		struct unwind_range range;

		if (dwarf_cfi_cie_p(&entry))
			continue;
		if (entry.fde.CIE_pointer != cie.offset)
			cie = read_cie(file.e_ident, data, entry.fde.CIE_pointer);
		const uint64_t position =
			(uint64_t)(entry.fde.start - (const uint8_t *)data->d_buf);

		if (!read_range(&entry.fde, &cie, section.sh_addr + position, &range) ||
		    !object_offset(object, range.address, &range.start))
			continue;
		const int64_t distance = (int64_t)(range.address - section.sh_addr);

		if (distance != (int32_t)distance)
			continue;
		*vec_add(&index) = (struct index_entry){ (int32_t)distance, (int32_t)offset };
		vec_push(&object->builder->ranges, range);
		symtab_add_unnamed(object->builder, range.start, range.size);
	}
	vec_sort(&index, by_address);
	if (index.len)
		write_image(object->builder, section.sh_addr, data, index.at, (uint32_t)index.len);
	vec_free(&index);
}
