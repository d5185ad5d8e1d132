#include "backend/bpf/btf_subset.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/idmap.h"

enum {
	/* sysfs gives no more at a time. */
	READ_SIZE = 4096,
	LONGEST_NAME = 127,
	NESTING_LIMIT = 64,
	KIND_LIMIT = 128,
	SIEVE_BITS = 1 << 16,
};

/* The bytes that follow a type: once, and for each of its members. */
struct kind_layout {
	uint8_t info_size, element_size;
	uint16_t flags;
};

static const struct kind_layout known_kinds[] = {
	[BTF_KIND_INT] = { .info_size = sizeof(uint32_t) },
	[BTF_KIND_ARRAY] = { .info_size = sizeof(struct btf_array) },
	[BTF_KIND_STRUCT] = { .element_size = sizeof(struct btf_member) },
	[BTF_KIND_UNION] = { .element_size = sizeof(struct btf_member) },
	[BTF_KIND_ENUM] = { .element_size = sizeof(struct btf_enum) },
	[BTF_KIND_FUNC_PROTO] = { .element_size = sizeof(struct btf_param) },
	[BTF_KIND_VAR] = { .info_size = sizeof(struct btf_var) },
	[BTF_KIND_DATASEC] = { .element_size = sizeof(struct btf_var_secinfo) },
	[BTF_KIND_DECL_TAG] = { .info_size = sizeof(uint32_t) },
	[BTF_KIND_ENUM64] = { .element_size = 3 * sizeof(uint32_t) },
};

/* The newest kernels describe each kind in the file, so that a new one can be passed over. */
struct file_header {
	struct btf_header common;
	uint32_t layout_offset, layout_size;
};

/* Nearly every string and type is unwanted. A clear bit says so without a search. */
struct sieve {
	uint8_t bits[SIEVE_BITS / 8];
};

static void sieve_add(struct sieve *sieve, uint64_t key)
{
	sieve->bits[key % SIEVE_BITS / 8] |= 1U << key % 8;
}

static bool sieve_may_have(const struct sieve *sieve, uint64_t key)
{
	return sieve->bits[key % SIEVE_BITS / 8] & 1U << key % 8;
}

struct btf_file {
	int fd, failure;
	char buffer[2 * READ_SIZE];
	size_t buffer_start, buffer_size;
	struct btf_header header;
	struct kind_layout kinds[KIND_LIMIT];
	size_t kind_count;
	struct idmap names;	   /* from the offset of a wanted string to its struct btf_name */
	struct sieve name_offsets; /* the keys of that map */
	VEC(uint32_t) offsets;	   /* of each type, from id 1 */
	VEC(uint32_t) wanted;	   /* ids */
	struct idmap copies;	   /* from the kernel's id to an int, the subset's */
	struct btf *subset;
};

struct btf_name *btf_names_find(const btf_name_list *names, const char *text)
{
	vec_each(name, names)
		if (name->text[0] == text[0] && !strcmp(name->text, text))
			return name;
	return NULL;
}

void btf_names_add(btf_name_list *names, const char *text, size_t length)
{
	char *copy = xstrndup(text, length);

	if (length && !btf_names_find(names, copy))
		vec_add(names)->text = copy;
	else
		free(copy);
}

void btf_names_free(btf_name_list *names)
{
	vec_each(name, names)
		free(name->text);
	vec_free(names);
}

static int fail(struct btf_file *file, int cause)
{
	file->failure = file->failure ?: cause;
	return 0;
}

static void fill_buffer(struct btf_file *file, size_t offset, size_t size)
{
	file->buffer_start = offset;
	file->buffer_size = 0;
	while (file->buffer_size < size && !file->failure) {
		const ssize_t got = pread(file->fd, file->buffer + file->buffer_size, READ_SIZE,
					  (off_t)(offset + file->buffer_size));

		if (got > 0)
			file->buffer_size += (size_t)got;
		else
			fail(file, got ? errno : EPROTO);
	}
}

/* At most READ_SIZE bytes, valid until the next call. They are zeros once anything has failed. */
static const void *bytes_at(struct btf_file *file, size_t offset, size_t size)
{
	if (offset < file->buffer_start || offset + size > file->buffer_start + file->buffer_size)
		fill_buffer(file, offset, size);
	if (file->failure)
		return memset(file->buffer, 0, size);
	return file->buffer + (offset - file->buffer_start);
}

#define read_item(file, offset, item) \
	memcpy(item, bytes_at(file, offset, sizeof(*(item))), sizeof(*(item)))

static void read_header(struct btf_file *file)
{
	struct file_header header;

	read_item(file, 0, &header);
	file->header = header.common;
	if (header.common.magic != BTF_MAGIC)
		fail(file, EPROTO);
	if (header.common.hdr_len >= sizeof(header))
		file->kind_count = MIN(header.layout_size / sizeof(*file->kinds), KIND_LIMIT);
	for (size_t kind = 0; kind < file->kind_count; kind++)
		read_item(file,
			  header.common.hdr_len + header.layout_offset +
				  kind * sizeof(*file->kinds),
			  &file->kinds[kind]);
	memcpy(file->kinds, known_kinds, sizeof(known_kinds));
	file->kind_count = MAX(file->kind_count, ARRAY_SIZE(known_kinds));
}

/* Of the length and three bytes, since most strings differ in those. `length` is not 0. */
static uint64_t hash_name(const char *text, size_t length)
{
	const uint8_t first = text[0], middle = text[length / 2], last = text[length - 1];

	return hash_mix(length, first << 16 | middle << 8 | last);
}

static void find_strings(struct btf_file *file, const btf_name_list *names)
{
	const size_t start = (size_t)file->header.hdr_len + file->header.str_off;
	struct sieve wanted = { 0 };

	vec_each(name, names) {
		const size_t length = strlen(name->text);

		if (length > LONGEST_NAME)
			fail(file, ENAMETOOLONG);
		else
			sieve_add(&wanted, hash_name(name->text, length));
	}
	/* A longer string is passed over in pieces, none of which is a name. */
	bool whole = true;

	for (size_t at = 0; at < file->header.str_len && !file->failure;) {
		const size_t size = MIN(LONGEST_NAME + 1, file->header.str_len - at);
		const char *text = bytes_at(file, start + at, size);
		const size_t length = strnlen(text, size);
		const bool ended = length < size;

		if (whole && ended && length && sieve_may_have(&wanted, hash_name(text, length))) {
			struct btf_name *name = btf_names_find(names, text);

			if (name) {
				idmap_put(&file->names, at, name);
				sieve_add(&file->name_offsets, at);
			}
		}
		whole = ended;
		at += length + ended;
	}
}

static void find_types(struct btf_file *file)
{
	const size_t start = (size_t)file->header.hdr_len + file->header.type_off;

	for (size_t at = start; at < start + file->header.type_len && !file->failure;) {
		struct btf_type type;

		read_item(file, at, &type);
		vec_push(&file->offsets, (uint32_t)at);
		const size_t kind = type.info >> 24 & (KIND_LIMIT - 1),
			     count = type.info & 0xffffff;
		const bool is_target = btf_is_typedef(&type) || btf_is_func(&type);
		const bool may_be_wanted =
			is_target || btf_is_composite(&type) || btf_is_any_enum(&type);
		struct btf_name *name =
			may_be_wanted && sieve_may_have(&file->name_offsets, type.name_off)
				? idmap_get(&file->names, type.name_off)
				: NULL;

		if (kind >= file->kind_count)
			fail(file, EOPNOTSUPP);
		else if (name && is_target)
			name->target_id = name->target_id ?: (uint32_t)file->offsets.len;
		else if (name)
			vec_push(&file->wanted, (uint32_t)file->offsets.len);
		at += sizeof(type) + file->kinds[kind].info_size +
		      count * file->kinds[kind].element_size;
	}
}

/* NULL unless the string is wanted. */
static const char *name_at(const struct btf_file *file, uint32_t offset)
{
	const struct btf_name *name = idmap_get(&file->names, offset);

	return name ? name->text : NULL;
}

/* Takes the result of libbpf's btf__add_ functions. */
static int check_added(struct btf_file *file, int result)
{
	return result < 0 ? fail(file, -result) : result;
}

static int copy_type(struct btf_file *file, uint32_t id, int depth);

/* An anonymous member is kept, since a wanted one may be inside it. */
static int copy_composite(struct btf_file *file, const struct btf_type *type, size_t at, int depth)
{
	const char *name = name_at(file, type->name_off);
	VEC(struct btf_member) kept = { 0 };

	for (size_t i = 0; i < btf_vlen(type); i++) {
		struct btf_member member;

		read_item(file, at + i * sizeof(member), &member);
		if (!member.name_off || name_at(file, member.name_off))
			vec_push(&kept, member);
	}
	vec_each(member, &kept)
		member->type = (uint32_t)copy_type(file, member->type, depth + 1);
	const int copy = check_added(
		file, btf_is_union(type) ? btf__add_union(file->subset, name, type->size)
					 : btf__add_struct(file->subset, name, type->size));

	vec_each(member, &kept) {
		const uint32_t bits =
			btf_kflag(type) ? BTF_MEMBER_BITFIELD_SIZE(member->offset) : 0;
		const uint32_t offset =
			btf_kflag(type) ? BTF_MEMBER_BIT_OFFSET(member->offset) : member->offset;

		check_added(file, btf__add_field(file->subset, name_at(file, member->name_off),
						 (int)member->type, offset, bits));
	}
	vec_free(&kept);
	return copy;
}

static int copy_enum(struct btf_file *file, const struct btf_type *type, size_t at)
{
	const char *name = name_at(file, type->name_off);
	const bool is_signed = btf_kflag(type), wide = btf_is_enum64(type);
	const size_t size = file->kinds[btf_kind(type)].element_size;
	const int copy =
		check_added(file, wide ? btf__add_enum64(file->subset, name, type->size, is_signed)
				       : btf__add_enum(file->subset, name, type->size));

	for (size_t i = 0; i < btf_vlen(type); i++) {
		struct {
			uint32_t name_off, low, high;
		} value = { 0 };

		memcpy(&value, bytes_at(file, at + i * size, size), size);
		name = name_at(file, value.name_off);
		if (name && wide)
			check_added(file,
				    btf__add_enum64_value(file->subset, name,
							  (uint64_t)value.high << 32 | value.low));
		else if (name)
			check_added(file,
				    btf__add_enum_value(file->subset, name,
							is_signed ? (int64_t)(int32_t)value.low
								  : (int64_t)value.low));
	}
	return copy;
}

static int copy_array(struct btf_file *file, size_t at, int depth)
{
	struct btf_array array;

	read_item(file, at, &array);
	const int element = copy_type(file, array.type, depth + 1);
	const int index = copy_type(file, array.index_type, depth + 1);

	return check_added(file, btf__add_array(file->subset, index, element, array.nelems));
}

static int copy_int(struct btf_file *file, const struct btf_type *type, size_t at)
{
	uint32_t info;

	read_item(file, at, &info);
	return check_added(
		file, btf__add_int(file->subset, "int", type->size, (int)BTF_INT_ENCODING(info)));
}

static int copy_by_kind(struct btf_file *file, size_t at, int depth)
{
	struct btf_type type;

	read_item(file, at, &type);
	at += sizeof(type);
	if (btf_is_composite(&type))
		return copy_composite(file, &type, at, depth);
	if (btf_is_any_enum(&type))
		return copy_enum(file, &type, at);
	if (btf_is_array(&type))
		return copy_array(file, at, depth);
	if (btf_is_int(&type))
		return copy_int(file, &type, at);
	if (btf_is_float(&type))
		return check_added(file, btf__add_float(file->subset, "float", type.size));
	if (btf_is_ptr(&type))
		return check_added(file, btf__add_ptr(file->subset, 0));
	if (btf_is_mod(&type) || btf_is_typedef(&type))
		return copy_type(file, type.type, depth + 1);
	return 0;
}

/* Returns its id in the subset, where 0 is void. */
static int copy_type(struct btf_file *file, uint32_t id, int depth)
{
	if (id > file->offsets.len || depth > NESTING_LIMIT)
		return fail(file, EPROTO);
	if (!id || file->failure)
		return 0;
	int *copy = idmap_obtain(&file->copies, id, sizeof(*copy));

	if (!*copy)
		*copy = copy_by_kind(file, file->offsets.at[id - 1], depth);
	return *copy;
}

struct btf *btf_subset_read(const char *path, btf_name_list *names)
{
	struct btf_file file = { .fd = open(path, O_RDONLY | O_CLOEXEC) };

	if (file.fd < 0)
		return NULL;
	file.subset = alloc_check(btf__new_empty());
	read_header(&file);
	find_strings(&file, names);
	find_types(&file);
	vec_each(id, &file.wanted)
		copy_type(&file, *id, 0);
	close(file.fd);
	idmap_free(&file.names, NULL);
	idmap_free(&file.copies, free);
	vec_free(&file.offsets);
	vec_free(&file.wanted);
	if (!file.failure)
		return file.subset;
	btf__free(file.subset);
	errno = file.failure;
	return NULL;
}
