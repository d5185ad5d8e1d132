/* Reads one section, wrapped in a synthetic ELF file whose code is at the addresses of its offsets.
 */
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include "backend/profile/symbols/object.h"

#define SECTION_ADDRESS UINT64_C(0x100000)

struct section_image {
	Elf64_Ehdr header;
	Elf64_Shdr sections[4];
	char names[64];
	uint8_t contents[]; /* last, so that a sanitizer sees a read past their end */
};

static inline struct symtab *section_table(struct symtab_builder *builder)
{
	const int fd = memfd_create("table", 0);
	struct symtab *table = symtab_write(builder, fd) ? symtab_map(fd, 0) : NULL;

	close(fd);
	return alloc_check(table);
}

static inline struct symtab *section_read(void (*reader)(const struct object *), const char *name,
					  const void *contents, size_t size)
{
	static const char other_names[] = "\0.go.buildinfo";
	struct section_image *image = xcalloc(1, sizeof(*image) + size);
	struct symtab_builder builder = { 0 };

	*image = (struct section_image){
		.header = { .e_ident = { ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB,
					 EV_CURRENT },
			    .e_machine = OBJECT_MACHINE,
			    .e_version = EV_CURRENT,
			    .e_shoff = offsetof(struct section_image, sections),
			    .e_shentsize = sizeof(Elf64_Shdr),
			    .e_shnum = ARRAY_SIZE(image->sections),
			    .e_shstrndx = 1 },
		.sections[1] = { .sh_type = SHT_STRTAB,
				 .sh_offset = offsetof(struct section_image, names),
				 .sh_size = sizeof(image->names) },
		.sections[2] = { .sh_name = 1, .sh_type = SHT_PROGBITS, .sh_size = 1 },
		.sections[3] = { .sh_name = sizeof(other_names),
				 .sh_type = SHT_PROGBITS,
				 .sh_addr = SECTION_ADDRESS,
				 .sh_offset = sizeof(*image),
				 .sh_size = size },
	};
	strcpy(mempcpy(image->names, other_names, sizeof(other_names)), name);
	memcpy(image->contents, contents, size);
	elf_version(EV_CURRENT);
	struct object object = { .builder = &builder,
				 .elf = elf_memory((char *)image, sizeof(*image) + size) };

	vec_add(&object.code)->p_filesz = UINT32_MAX;
	reader(&object);
	vec_free(&object.code);
	elf_end(object.elf);
	free(image);
	return section_table(&builder);
}
