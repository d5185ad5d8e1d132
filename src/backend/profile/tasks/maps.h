/* The executable mappings of one process. They are in order and never overlap. */
#pragma once

#include "backend/profile/record.h"

enum code_kind {
	CODE_FILE,
	CODE_JIT,
	CODE_VDSO,
	CODE_KERNEL,
};

/* Shared between the mappings that a fork or a split makes of one. */
struct code {
	uint32_t references;
	enum code_kind kind;
	uint64_t key; /* a hash of the device, inode and path */
	char path[];
};

struct mapping {
	struct region region;
	struct code *code;
};

typedef VEC(struct mapping) mapping_list;

/* Replaces whatever was at those addresses. `path` is as the kernel shows it. */
void maps_add(mapping_list *maps, const struct region *region, const char *path);
const struct mapping *maps_find(const mapping_list *maps, uint64_t address);
mapping_list maps_copy(const mapping_list *maps);
void maps_free(mapping_list *maps);
/* Reads a line of /proc/PID/maps, without its newline. Returns the path if it is executable. */
const char *maps_parse(const char *line, struct region *region);
