/*
 * The samples of a recording that lie in a span. A sample is never split: it belongs to the span
 * that holds its middle, so two spans that meet share none. A span too short to hold any middle
 * has the sample that covers it. They come in the order of the file, which may enter the span
 * several times.
 */
#pragma once

#include "base/timespec.h"
#include "record/reader.h"

struct clip {
	struct reader *reader; /* stays the caller's */
	struct period span;    /* all zeros for every sample, in whatever order of time */
	struct sample sample;  /* the latest */
	bool counts;	     /* it is in the span, rather than only telling of the tree and past */
	struct sample marks; /* a gap or flaw that no counted sample has told of yet */
	uint64_t counted;    /* samples so far */
};

/* The recording's own span. The reader must be able to seek. */
struct period clip_whole(const struct reader *reader);
/* Up to `past_ns` of samples before the span come first. */
void clip_start(struct clip *clip, struct reader *reader, struct period span, uint64_t past_ns);
/* Fails at the end, if no sample was in the span. */
enum reader_result clip_next(struct clip *clip, struct error *error);
void clip_clear(struct clip *clip);
