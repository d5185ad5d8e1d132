/*
 * Where a file's key frames are, and the times between them. It is built from the file's end: any
 * marker leads back to its key frame, so only two places are read for each.
 */
#pragma once

#include "sample/recording/scanner.h"

/* A key frame and the samples up to the next. */
struct segment {
	uint64_t offset, first_ns, last_ns;
};

struct index {
	VEC(struct segment) segments; /* in no set order */
	uint64_t first_ns, last_ns;
	bool cut; /* the file does not close with an end marker */
};

void index_frames(struct index *index, int fd, uint64_t size);
/* Plain lines have no markers, so this reads them all. */
void index_lines(struct index *index, struct scanner *scanner);
/* The segment that covers the time, or else the next one, or else the last. */
uint64_t index_offset(const struct index *index, uint64_t time_ns);
