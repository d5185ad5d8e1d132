/*
 * Where a recorder's bytes go: a file, stdout or a directory. A store only ever appends to a file,
 * and drops old samples a whole file at a time, so that what is on disk is always a recording.
 */
#pragma once

#include "record/frame.h"
#include "record/writer.h"

#define STORE_DIGITS "[0-9][0-9][0-9][0-9]"
/* Of a directory's files, for fnmatch(): a number, then the date and time. */
#define STORE_NAME_PATTERN                                                                 \
	"cgperf-" STORE_DIGITS STORE_DIGITS "-" STORE_DIGITS STORE_DIGITS "T" STORE_DIGITS \
	"[0-9][0-9]Z.cgperf"

enum {
	/* A batch takes at most this share of max_size; the stores' bounds rest on it. */
	STORE_BATCHES_LEAST = 5
};

/* A sample's frame, perhaps after a key frame's. */
struct batch {
	const uint8_t *bytes;
	size_t length;
	uint64_t time_ns;
};

struct store {
	/* Makes room for `length` bytes. Returns 1 if they have to start with a key frame. */
	int (*prepare)(struct store *store, size_t length, struct error *error);
	/* `end` is the frame header for a file that ends before this batch. */
	int (*write)(struct store *store, const struct batch *batch,
		     const uint8_t end[FRAME_HEADER_SIZE], struct error *error);
	/* Frees the store. `end` is NULL if the recording was broken off. */
	int (*close)(struct store *store, const uint8_t *end, struct error *error);
	int stream; /* the descriptor of stdout, a named pipe or a device; else -1 */
};

struct store *store_open_file(const struct recorder_options *options, struct error *error);
struct store *store_open_directory(const struct recorder_options *options, struct error *error);

/* An open file, for the stores themselves. `path` only names it in errors. */
struct appender {
	int fd;
	uint64_t size;
};

int appender_write(struct appender *file, const uint8_t *bytes, size_t length, const char *path,
		   struct error *error);
/* Appends `end`, unless that is NULL or the file is empty. Takes a file that is not open. */
int appender_close(struct appender *file, const uint8_t *end, const char *path,
		   struct error *error);
