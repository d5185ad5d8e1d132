/*
 * The samples of a recording that lie in a span. A sample is never split: it belongs to the span
 * that holds its middle, so two spans that meet share none. A span too short to hold any middle
 * has the sample that covers it. They come in the order of the file, which may enter the span
 * several times.
 */
#pragma once

#include "base/timespec.h"
#include "record/reader/reader.h"

struct time_range {
	struct reader *reader; /* stays the caller's */
	struct time_span span; /* all zeros for every sample, in whatever order of time */
	struct sample sample;  /* the latest */
	bool counts;	     /* it is in the span, rather than only telling of the tree and past */
	struct sample marks; /* a gap or flaw that no counted sample has told of yet */
	uint64_t counted;    /* samples so far */
};

/* Up to `past_ns` of samples before the span come first. */
void time_range_start(struct time_range *range, struct reader *reader, struct time_span span,
		      uint64_t past_ns);
/* Fails at the end, if no sample was in the span. */
enum reader_result time_range_next(struct time_range *range, struct error *error);
void time_range_clear(struct time_range *range);
