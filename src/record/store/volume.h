/*
 * A recording's bytes, to be read at any offset: one regular file, or a directory's files end to
 * end. Each stays open and keeps the size that it had, so a writer may go on adding and deleting.
 * All zeros is an empty volume.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/vec.h"

struct extent {
	int fd;
	uint64_t offset;
	struct stat status;
};

struct volume {
	VEC(struct extent) extents;
	uint64_t size;
};

/* Adds a regular file, or the recordings that `serve --record` wrote in a directory. */
int volume_add(struct volume *volume, int fd, const char *name, struct error *error);
void volume_clear(struct volume *volume);
/* As pread(), which it is for each file: a read stops at the end of one. */
ssize_t volume_read(const struct volume *volume, void *bytes, size_t length, uint64_t offset);
/* Whether `path` names one of its files. */
bool volume_holds(const struct volume *volume, const char *path);
