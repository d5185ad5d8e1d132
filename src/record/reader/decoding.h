/*
 * Turns a frame reader's frames into samples. A key frame is passed over while the chain from the
 * sample before is unbroken; otherwise it is where decoding resumes, and its tree goes to the next
 * sample.
 */
#pragma once

#include "record/reader/frame_reader.h"
#include "record/reader/reader.h"

enum flaw {
	FLAW_NONE,
	FLAW_CUT,
	FLAW_DAMAGED,
	FLAW_MISSING,
};

/* All zeros is the state before any frame. */
struct decoding {
	struct decoder *decoder; /* NULL while the chain is broken */
	struct sample key;	 /* where it resumed, until a sample takes that up */
	uint64_t key_offset;
	uint64_t offset, time_ns; /* of the last sample */
	bool begun;		  /* there has been one */
	bool closed;		  /* an end frame has come since */
	enum flaw flaw;		  /* found since; the caller clears it */
};

void decoding_clear(struct decoding *decoding);
/* Replaces `sample`, which is empty or valid. */
enum reader_result decoding_next(struct decoding *decoding, struct frame_reader *frames, bool wait,
				 struct sample *sample, struct error *error);
/* Moves the changes of `earlier` to the front of the sample's, behind a reset if asked. */
void decoding_prepend(struct sample *sample, struct sample *earlier, bool reset);
