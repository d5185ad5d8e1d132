/* Small files of sysfs, procfs and cgroupfs. `directory` is an fd or AT_FDCWD. */
#pragma once

#include <fcntl.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Reads up to size - 1 bytes and drops the white space at their end. Returns 0 or -errno. */
int file_read(int directory, const char *path, char *text, size_t size);
/* The number that the file starts with, in decimal or 0x hexadecimal. Returns 0 or -errno. */
int file_read_number(int directory, const char *path, uint64_t *number);

/* The first line, without its newline, that `matches`; allocated, or NULL. Follows no last link. */
char *file_find_line(int directory, const char *path,
		     bool (*matches)(const char *line, const char *wanted), const char *wanted);
