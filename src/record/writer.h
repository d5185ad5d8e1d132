/*
 * Writes recordings (docs/development/recording-format.md). Each sample is in the file when
 * recorder_write() returns, so the process may be killed at any point. Only its owner can read a
 * file.
 */
#pragma once

#include "base/error.h"
#include "sample/sample.h"

enum {
	RECORDER_SIZE_LEAST = 8 << 10
};

struct recorder_options {
	const char *path; /* "-" is stdout */
	int fd;		  /* unless 0, an open file to write to; `path` then only names it */
	bool force;	  /* replace a file that exists, at the first sample */
	/* Unless 0, the most bytes on disk at any time; the oldest samples make room. */
	uint64_t max_size;
	/* `path` is a directory, made if need be, whose recordings share max_size across runs. */
	bool directory;
	bool command_lines; /* they may hold secrets, and are otherwise left out */
};

struct recorder;

struct recorder *recorder_open(const struct recorder_options *options, struct error *error);
/* The descriptor that it writes to, if that is stdout, a named pipe or a device; else -1. */
int recorder_stream(const struct recorder *recorder);
/* Takes samples as a sink gets them. After a failure, only close it: what was written stays. */
int recorder_write(struct recorder *recorder, const struct sample *sample, struct error *error);
/* Marks the end and frees the recorder, also on failure. Takes NULL. */
int recorder_close(struct recorder *recorder, struct error *error);
