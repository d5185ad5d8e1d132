#include "backend/profile/tasks/maps.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/sysmacros.h>

#include "base/hash.h"
#include "base/text.h"

enum {
	/* The kernel's default for all of a process's mappings. No record tells of an unmapping. */
	MAPPING_LIMIT = 65530
};

static enum code_kind classify_mapping(const struct region *region, const char *path)
{
	/* A 32-bit process has another vDSO than ours. */
	if (!strcmp(path, "[vdso]"))
		return region->start > UINT32_MAX ? CODE_VDSO : CODE_FILE;
	if (path[0] != '/' || text_starts_with(path, "//anon") ||
	    text_starts_with(path, "/dev/zero") || text_starts_with(path, "/anon_hugepage") ||
	    text_starts_with(path, "/SYSV") || text_starts_with(path, "/memfd:doublemapper"))
		return CODE_JIT;
	return CODE_FILE;
}

static struct code *code_new(const struct region *region, const char *path)
{
	const char *const deleted = " (deleted)";
	size_t length = strlen(path);

	if (length > strlen(deleted) && !strcmp(path + length - strlen(deleted), deleted))
		length -= strlen(deleted);
	struct code *code = xcalloc(1, sizeof(*code) + length + 1);

	code->references = 1;
	code->kind = classify_mapping(region, path);
	code->key = hash_bytes(hash_mix(region->device, region->inode), path, length);
	memcpy(code->path, path, length);
	return code;
}

static void code_unref(struct code *code)
{
	assert(code->references > 0);
	if (--code->references == 0)
		free(code);
}

static size_t first_ending_after(const mapping_list *maps, uint64_t address)
{
	size_t low = 0, high = maps->len;

	while (low < high) {
		const size_t middle = low + (high - low) / 2;

		if (maps->at[middle].region.end <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Leaves one slot in place of the `count` at `index`. */
static void splice_slot(mapping_list *maps, size_t index, size_t count)
{
	memmove(&maps->at[index + 1], &maps->at[index + count],
		(maps->len - index - count) * sizeof(*maps->at));
	maps->len = maps->len + 1 - count;
}

/* Makes `address` a boundary, and returns the index of the first mapping from there on. */
static size_t split_at(mapping_list *maps, uint64_t address)
{
	const size_t index = first_ending_after(maps, address);

	if (index >= maps->len || maps->at[index].region.start >= address)
		return index;
	splice_slot(maps, index, 0);
	struct mapping *lower = &maps->at[index], *upper = lower + 1;

	*lower = *upper;
	lower->code->references++;
	lower->region.end = upper->region.start = address;
	upper->region.offset += address - lower->region.start;
	return index + 1;
}

void maps_add(mapping_list *maps, const struct region *region, const char *path)
{
	if (region->start >= region->end)
		return;
	if (maps->len >= MAPPING_LIMIT)
		maps_free(maps);
	/* Room for it, and for the two mappings that it may split. */
	vec_reserve(maps, maps->len + 3);
	const size_t first = split_at(maps, region->start), last = split_at(maps, region->end);

	for (size_t at = first; at < last; at++)
		code_unref(maps->at[at].code);
	splice_slot(maps, first, last - first);
	maps->at[first] = (struct mapping){ *region, code_new(region, path) };
}

const struct mapping *maps_find(const mapping_list *maps, uint64_t address)
{
	const size_t index = first_ending_after(maps, address);

	return index < maps->len && maps->at[index].region.start <= address ? &maps->at[index]
									    : NULL;
}

mapping_list maps_copy(const mapping_list *maps)
{
	mapping_list copy = { 0 };

	vec_each(mapping, maps) {
		mapping->code->references++;
		vec_push(&copy, *mapping);
	}
	return copy;
}

void maps_free(mapping_list *maps)
{
	vec_each(mapping, maps)
		code_unref(mapping->code);
	vec_free(maps);
}

const char *maps_parse(const char *line, struct region *region)
{
	unsigned int major, minor;
	const char *modes = strchrnul(line, ' ');
	int path = 0;

	/* Most mappings are not of code, and are not worth parsing. */
	if (strnlen(modes, strlen(" r-x")) < strlen(" r-x") || modes[3] != 'x')
		return NULL;
	if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %*4s %" SCNx64 " %x:%x %" SCNu64 " %n",
		   &region->start, &region->end, &region->offset, &major, &minor, &region->inode,
		   &path) != 6)
		return NULL;
	region->device = makedev(major, minor);
	return line + path;
}
