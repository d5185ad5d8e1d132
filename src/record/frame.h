/*
 * The skippable zstd frame that precedes each line's own frame. It lets a reader find its place
 * from any offset without decompressing. Its layout is the same in every version of the format.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	MARKER_SIZE = 44,
	/* The most bytes of lines that a byte of frames may hold, taken over many frames. */
	MARKER_EXPANSION_LIMIT = 256,
};

enum marker_kind {
	MARKER_KEY = 1,
	MARKER_SAMPLE,
	MARKER_END, /* no frame follows */
};

struct marker {
	uint16_t version;
	uint32_t kind;
	uint32_t length;  /* of the frame that follows */
	uint64_t time_ns; /* a sample's end; for a key frame, the next sample's start */
	uint64_t back;	  /* bytes since the start of the last key frame's marker; 0 in that one */
};

void marker_encode(const struct marker *marker, uint8_t bytes[MARKER_SIZE]);
/* False unless the bytes are an intact marker. */
bool marker_decode(const uint8_t bytes[MARKER_SIZE], struct marker *marker);
/* The offset of the first whole, intact marker, or `length`. */
size_t marker_find(const uint8_t *bytes, size_t length);
/* Whether bytes, however few, start as a marker does. */
bool marker_begins(const uint8_t *bytes, size_t length);
