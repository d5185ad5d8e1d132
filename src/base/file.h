/* Small files of sysfs, procfs and cgroupfs. `directory` is an fd or AT_FDCWD. */
#pragma once

#include <fcntl.h>
#include <stddef.h>
#include <stdint.h>

/* Reads up to size - 1 bytes and drops the white space at their end. Returns 0 or -errno. */
int file_read(int directory, const char *path, char *text, size_t size);
/* The number that the file starts with, in decimal or 0x hexadecimal. Returns 0 or -errno. */
int file_read_number(int directory, const char *path, uint64_t *number);
