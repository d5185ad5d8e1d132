/*
 * Replaces a file by rename, so that a reader never sees part of it. The draft is a hidden file
 * beside it, with a name that no textfile collector reads. Failures leave their cause in errno.
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* False for what can only be written: a device, a FIFO, this process's own output. */
bool replace_applies(const char *path);
/* Allocated: the file behind any link. NULL if no draft can be made beside it. */
char *replace_prepare(const char *path);
/* Keeps the file's mode and owner; a new one gets the umask's. Returns 0 or -1. */
int replace_file(const char *path, void (*fill)(FILE *stream, const void *context),
		 const void *context);
