/*
 * Where a file's key frames are, and the times between them. It is built from the file's end: any
 * frame header leads back to its key frame, so only two places need be read for each. Files may be
 * joined in any order and the clock may be set back, so the times are in no order.
 */
#pragma once

#include "base/timespec.h"
#include "record/reader/frame_reader.h"

/* Samples that follow one key frame, and whose time does not go back. */
struct segment {
	uint64_t key;	 /* the offset of that key frame */
	uint64_t offset; /* the same, or else of the sample at which time went back */
	uint64_t first_ns, last_ns;
};

struct index {
	VEC(struct segment) segments; /* by offset */
	uint64_t first_ns, last_ns;   /* the earliest and the latest */
	bool cut;		      /* the file does not close with an end frame */
};

/* Both move the frame reader. Plain lines have no frame headers, so they are all read. */
void index_frames(struct index *index, const struct volume *volume, struct frame_reader *frames);
void index_lines(struct index *index, struct frame_reader *frames);
/* The segment that covers the time, or else the next in time, or else the latest. NULL if none. */
const struct segment *index_nearest(const struct index *index, uint64_t time_ns);
/* The first segment with some of the span after the sample at `offset`, which ends at `time_ns`. An
 * offset of 0 is before every sample. NULL if there is none. */
const struct segment *index_next_within(const struct index *index, struct time_span span,
					uint64_t offset, uint64_t time_ns);
/* Where to start so as to reach `segment` in order of time, from `time_ns` if that can be. */
const struct segment *index_lead_in(const struct index *index, const struct segment *segment,
				    uint64_t time_ns);
