/*
 * Splits a recording's bytes into frames whose checksums hold, and finds the next one after bytes
 * that are none. A recording that was decompressed has a frame for each line, and no checksums.
 */
#pragma once

#include "base/error.h"
#include "record/frame.h"
#include "record/store/volume.h"
#include "sample/codec/codec.h"

enum frame_result {
	FRAME_READ_FAILED = -1,
	FRAME_READ,
	FRAME_READ_DAMAGE,  /* some bytes were passed over */
	FRAME_READ_PARTIAL, /* the same, because the input ends inside a frame */
	FRAME_READ_WAIT,
	FRAME_READ_EOF,
};

struct frame {
	uint64_t offset;
	struct frame_header header;
	json_t *object; /* the frame reader's, until the next call; NULL for FRAME_END */
};

struct frame_reader;

/* Reads the volume, or the pipe `fd` if the volume has no file. Both stay the caller's. */
struct frame_reader *frame_reader_new(int fd, const struct volume *volume);
void frame_reader_free(struct frame_reader *frames);
/* Without `wait` it reads only what is there. */
enum frame_result frame_reader_next(struct frame_reader *frames, bool wait, struct frame *frame,
				    struct error *error);
/* Regular files only. */
void frame_reader_seek(struct frame_reader *frames, uint64_t offset);
/* Whether the input has turned out to be plain lines. */
bool frame_reader_is_plain(const struct frame_reader *frames);
/* Why input that has ended yielded no sample. Returns -1. */
int frame_reader_explain(const struct frame_reader *frames, struct error *error);
