#include <elfutils/libdwelf.h>
#include <gelf.h>

#include "backend/profile/symbols/demangle.h"
#include "backend/profile/symbols/symbols.h"

enum {
	SEGMENT_LIMIT = 64,
	/* Any number of symbols can share one huge name. */
	MANGLED_LIMIT = 4 * SYMBOL_NAME_LIMIT,
};

typedef VEC(GElf_Phdr) segment_list;

static Elf *open_elf(int fd)
{
	elf_version(EV_CURRENT);
	return fd < 0 ? NULL : elf_begin(fd, ELF_C_READ_MMAP, NULL);
}

static char *read_build_id(Elf *elf)
{
	const void *bytes;
	const ssize_t size = elf ? dwelf_elf_gnu_build_id(elf, &bytes) : 0;

	if (size < 2 || size > BUILD_ID_LIMIT)
		return NULL;
	char *text = xcalloc(2 * (size_t)size + 1, 1);

	for (ssize_t at = 0; at < size; at++)
		snprintf(text + 2 * at, 3, "%02x", ((const uint8_t *)bytes)[at]);
	return text;
}

char *symbols_build_id(int fd)
{
	Elf *elf = open_elf(fd);
	char *id = read_build_id(elf);

	elf_end(elf);
	return id;
}

static segment_list code_segments(Elf *elf)
{
	segment_list segments = { 0 };
	GElf_Phdr header;

	for (int at = 0; segments.len < SEGMENT_LIMIT && gelf_getphdr(elf, at, &header); at++)
		if (header.p_type == PT_LOAD && (header.p_flags & PF_X))
			vec_push(&segments, header);
	return segments;
}

static bool file_offset(const segment_list *segments, uint64_t address, uint64_t *offset)
{
	vec_each(segment, segments) {
		*offset = address - segment->p_vaddr + segment->p_offset;
		if (address >= segment->p_vaddr && address - segment->p_vaddr < segment->p_filesz)
			return true;
	}
	return false;
}

/* The enclosing symbol wins; among aliases, the one that a programmer would have called. */
static uint64_t rank_symbol(const GElf_Sym *symbol, const char *name)
{
	const size_t underscores = strspn(name, "_");
	const bool exported = GELF_ST_BIND(symbol->st_info) != STB_LOCAL;

	return symbol->st_size << 16 | (uint64_t)exported << 15 |
	       (underscores < 3 ? 3 - underscores : 0) << 12 | (1024 - strnlen(name, 1024));
}

static void read_section(struct symtab_builder *builder, Elf *elf, Elf_Data *data, size_t strings,
			 const segment_list *segments)
{
	struct demangler *demangler = demangler_new();
	struct symbol range = { 0 };
	GElf_Sym symbol;

	for (int at = 0; gelf_getsym(data, at, &symbol); at++) {
		const int type = GELF_ST_TYPE(symbol.st_info);

		if ((type != STT_FUNC && type != STT_GNU_IFUNC) || symbol.st_shndx == SHN_UNDEF ||
		    !file_offset(segments, symbol.st_value, &range.start))
			continue;
		autofree char *name =
			xstrndup(elf_strptr(elf, strings, symbol.st_name) ?: "", MANGLED_LIMIT);

		name[strcspn(name, "@")] = '\0';
		range.size = symbol.st_size;
		range.rank = rank_symbol(&symbol, name);
		symtab_add(builder, range, demangler_name(demangler, name), NULL);
	}
	demangler_free(demangler);
}

/* Returns whether the file has a table of that type. */
static bool read_table(struct symtab_builder *builder, Elf *elf, uint32_t type,
		       const segment_list *segments)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (gelf_getshdr(section, &header) && header.sh_type == type) {
			read_section(builder, elf, elf_getdata(section, NULL), header.sh_link,
				     segments);
			return true;
		}
	}
	return false;
}

void symbols_read_elf(struct symtab_builder *builder, int fd, int debug_fd)
{
	Elf *elf = open_elf(fd), *debug = open_elf(debug_fd);
	autofree char *id = read_build_id(elf), *debug_id = read_build_id(debug);
	/* A debug file's own segments are empty, so addresses go by those of the mapped file. */
	segment_list segments = code_segments(elf);
	const bool matching = id && debug_id && !strcmp(id, debug_id);

	if (!(matching && read_table(builder, debug, SHT_SYMTAB, &segments)) &&
	    !read_table(builder, elf, SHT_SYMTAB, &segments))
		read_table(builder, elf, SHT_DYNSYM, &segments);
	vec_free(&segments);
	elf_end(debug);
	elf_end(elf);
}
