/*
 * The skippable zstd frame that precedes each line's own frame. It lets a reader find its place
 * from any offset without decompressing. Its layout is the same in every version of the format.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	FRAME_HEADER_SIZE = 44,
	/* The most bytes of lines that a byte of frames may hold, taken over many frames. */
	FRAME_EXPANSION_LIMIT = 256,
};

enum frame_kind {
	FRAME_KEY = 1,
	FRAME_SAMPLE,
	FRAME_END, /* no frame follows */
};

struct frame_header {
	uint16_t version;
	uint32_t kind;
	uint32_t length;  /* of the frame that follows */
	uint64_t time_ns; /* a sample's end; for a key frame, the next sample's start */
	uint64_t back;	  /* bytes since the last key frame's header began; 0 in that one */
};

void frame_header_encode(const struct frame_header *header, uint8_t bytes[FRAME_HEADER_SIZE]);
/* False unless the bytes are an intact frame header. */
bool frame_header_decode(const uint8_t bytes[FRAME_HEADER_SIZE], struct frame_header *header);
/* The offset of the first whole, intact frame header, or `length`. */
size_t frame_header_find(const uint8_t *bytes, size_t length);
/* Whether bytes, however few, start as a frame header does. */
bool frame_header_begins(const uint8_t *bytes, size_t length);
