/* The part of tar's format that the relay uses: plain files, each a header and padded blocks. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum {
	TAR_BLOCK = 512,
	TAR_NAME_SIZE = 101
};

/* What `size` bytes take in the stream, after their header. */
uint64_t tar_padded(uint64_t size);
/* Writes one file, and flushes the stream. False if the reader has gone. */
bool tar_write(FILE *stream, const char *name, const void *bytes, size_t size);
/* False if the block is no header. */
bool tar_read_header(const char block[TAR_BLOCK], char name[TAR_NAME_SIZE], uint64_t *size);
