/*
 * The host's files, which anyone may have made. Only regular files of a bounded size are read, a
 * link is never the last part of a path, and no path leads out of the directory it starts from.
 * Every failure is the same: there is nothing to read.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>

struct host_dir {
	int fd; /* may be negative: then it holds nothing */
	/* A user decides what is below it, so links and mounts are not entered at all. */
	bool untrusted;
	size_t *spent; /* if not NULL, the bytes read so far against one user's allowance */
};

/* Each returns an fd, an allocation or a reference; else a negative number or NULL. */
int host_open_directory(struct host_dir base, const char *path);
char *host_read(struct host_dir base, const char *path);
/* For a file that may hold NUL. One more follows its last byte. */
char *host_read_bytes(struct host_dir base, const char *path, size_t *size);
json_t *host_read_json(struct host_dir base, const char *path);
/* The text of the link `name` in `directory`. It is not followed. */
char *host_read_link(struct host_dir base, const char *directory, const char *name);
void host_list(struct host_dir base, const char *path,
	       void (*visit)(const char *name, json_t *into), json_t *into);

/* A member that is a string and not empty, or NULL. Takes any value, and NULL. */
const char *host_string(const json_t *object, const char *key);
