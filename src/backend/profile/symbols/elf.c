#include <elfutils/libdwelf.h>
#include <lzma.h>
#include <zlib.h>

#include "backend/profile/symbols/demangle.h"
#include "backend/profile/symbols/object.h"
#include "backend/profile/symbols/symbols.h"

enum {
	SEGMENT_LIMIT = 64,
	MINI_DEBUG_LIMIT = 128 << 20, /* for the contents, and again for the decoder */
	/* Any number of symbols can share one huge name. */
	MANGLED_LIMIT = 4 * SYMBOL_NAME_LIMIT,
};

static Elf *open_elf(int fd)
{
	elf_version(EV_CURRENT);
	return elf_begin(fd, ELF_C_READ_MMAP, NULL);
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

void symbols_find_debug_names(int fd, char **build_id, char **link)
{
	Elf *elf = open_elf(fd);
	GElf_Word crc;

	*build_id = read_build_id(elf);
	*link = elf ? xstrdup(dwelf_elf_gnu_debuglink(elf, &crc)) : NULL;
	elf_end(elf);
}

bool object_offset(const struct object *object, uint64_t address, uint64_t *offset)
{
	vec_each(segment, &object->code) {
		*offset = address - segment->p_vaddr + segment->p_offset;
		if (address >= segment->p_vaddr && address - segment->p_vaddr < segment->p_filesz)
			return true;
	}
	return false;
}

Elf_Data *object_section(const struct object *object, const char *name, GElf_Shdr *header)
{
	size_t names;

	if (elf_getshdrstrndx(object->elf, &names) != 0)
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(object->elf, section));) {
		if (gelf_getshdr(section, header) &&
		    !strcmp(elf_strptr(object->elf, names, header->sh_name) ?: "", name)) {
			Elf_Data *data = elf_rawdata(section, NULL);

			return data && data->d_buf ? data : NULL;
		}
	}
	return NULL;
}

/* The enclosing symbol wins; among aliases, the one that a programmer would have called. */
static uint64_t rank_symbol(const GElf_Sym *symbol, const char *name)
{
	const size_t underscores = strspn(name, "_");
	const bool exported = GELF_ST_BIND(symbol->st_info) != STB_LOCAL;

	return (symbol->st_size + 1) << 16 | (uint64_t)exported << 15 |
	       (underscores < 3 ? 3 - underscores : 0) << 12 | (1024 - strnlen(name, 1024));
}

/* Assembly often gives its functions no size or type. 0 unless it is inside a section of code. */
static uint64_t find_rest_of_section(Elf *elf, const GElf_Sym *symbol)
{
	GElf_Shdr header;

	if (!gelf_getshdr(elf_getscn(elf, symbol->st_shndx), &header) ||
	    !(header.sh_flags & SHF_EXECINSTR) ||
	    symbol->st_value - header.sh_addr >= header.sh_size)
		return 0;
	return header.sh_addr + header.sh_size - symbol->st_value;
}

static void read_symbols(const struct object *object, Elf *elf, Elf_Data *data, size_t strings)
{
	struct demangler *demangler = demangler_new();
	struct symbol range = { 0 };
	GElf_Sym symbol;

	for (int at = 0; gelf_getsym(data, at, &symbol); at++) {
		const int type = GELF_ST_TYPE(symbol.st_info);

		if ((type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE) ||
		    symbol.st_shndx == SHN_UNDEF ||
		    !object_offset(object, symbol.st_value, &range.start))
			continue;
		autofree char *name =
			xstrndup(elf_strptr(elf, strings, symbol.st_name) ?: "", MANGLED_LIMIT);

		/* Marks that assemblers leave for other tools, such as $x and .annobin_main. */
		if (type == STT_NOTYPE && (name[0] == '$' || name[0] == '.'))
			continue;
		name[strcspn(name, "@")] = '\0';
		range.open_ended = symbol.st_size == 0;
		range.size = symbol.st_size ?: find_rest_of_section(elf, &symbol);
		range.rank = rank_symbol(&symbol, name);
		symtab_add(object->builder, range, demangler_name(demangler, name), NULL);
	}
	demangler_free(demangler);
}

/*
 * Returns whether `elf` has a table of that type. A debug file's own segments are empty, so
 * addresses go by those of the object.
 */
static bool read_table(const struct object *object, Elf *elf, uint32_t type)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (gelf_getshdr(section, &header) && header.sh_type == type) {
			read_symbols(object, elf, elf_getdata(section, NULL), header.sh_link);
			return true;
		}
	}
	return false;
}

static bool is_debug_file_of(Elf *debug, Elf *elf)
{
	autofree char *id = read_build_id(elf), *debug_id = read_build_id(debug);
	GElf_Word crc;
	size_t size;

	if (id)
		return debug_id && !strcmp(id, debug_id);
	const char *bytes = elf_rawfile(debug, &size);

	return bytes && dwelf_elf_gnu_debuglink(elf, &crc) &&
	       crc32_z(0, (const Bytef *)bytes, size) == crc;
}

static bool read_debug_file(const struct object *object, int fd)
{
	Elf *debug = open_elf(fd);
	const bool read = debug && is_debug_file_of(debug, object->elf) &&
			  read_table(object, debug, SHT_SYMTAB);

	elf_end(debug);
	return read;
}

/* MiniDebugInfo is an ELF file, packed with xz, of the symbols that .dynsym lacks. */
static void read_mini_debug_info(const struct object *object)
{
	uint64_t decoder_limit = MINI_DEBUG_LIMIT;
	size_t used = 0, size = 0;
	GElf_Shdr header;
	const Elf_Data *packed = object_section(object, ".gnu_debugdata", &header);

	if (!packed)
		return;
	/* Only the pages that are written take memory. */
	autofree char *image = xreallocarray(NULL, MINI_DEBUG_LIMIT, 1);

	if (lzma_stream_buffer_decode(&decoder_limit, 0, NULL, packed->d_buf, &used, packed->d_size,
				      (uint8_t *)image, &size, MINI_DEBUG_LIMIT) != LZMA_OK)
		return;
	Elf *mini = elf_memory(image, size);

	read_table(object, mini, SHT_SYMTAB);
	elf_end(mini);
}

void symbols_read_elf(struct symtab_builder *builder, int fd, const int *debug_fds, size_t count)
{
	struct object object = { .builder = builder, .elf = open_elf(fd) };
	bool whole = false;
	GElf_Phdr header;

	if (!object.elf)
		return;
	for (int at = 0; object.code.len < SEGMENT_LIMIT && gelf_getphdr(object.elf, at, &header);
	     at++)
		if (header.p_type == PT_LOAD && (header.p_flags & PF_X))
			vec_push(&object.code, header);
	for (size_t at = 0; at < count && !whole; at++)
		whole = read_debug_file(&object, debug_fds[at]);
	if (!whole && !read_table(&object, object.elf, SHT_SYMTAB)) {
		read_table(&object, object.elf, SHT_DYNSYM);
		read_mini_debug_info(&object);
	}
	object_read_go(&object);
	object_read_eh_frame(&object);
	vec_free(&object.code);
	elf_end(object.elf);
}
