/*
 * Reads a recording from a file, a directory or a pipe, and nothing else of this host.
 *
 * - From an intact recording it yields exactly the samples that were written.
 * - What is cut off or damaged is left out. The nearest sample then carries a warning
 *   ("recording_cut", "recording_damaged"), and the one after a hole marks the gap and describes
 *   the tree again.
 * - Samples come in the order of the file. Where their times disagree, chronology.h marks them.
 */
#pragma once

#include "base/error.h"
#include "base/timespec.h"
#include "sample/sample.h"

enum reader_result {
	READER_FAILED = -1,
	READER_END,
	READER_SAMPLE,
	READER_WAIT, /* from reader_poll() only */
};

struct reader;

/* "-" is stdin. A pipe is not read yet, so its faults show later. */
struct reader *reader_open(const char *path, struct error *error);
/* The same, but a pipe is first copied to a temporary file, so that it has a span. */
struct reader *reader_open_whole(const char *path, struct error *error);
/* Takes NULL. */
void reader_close(struct reader *reader);
/* Replaces `sample`, which is empty or valid. Waits for a pipe. */
enum reader_result reader_next(struct reader *reader, struct sample *sample, struct error *error);
/* The same, but returns READER_WAIT until reader_fd() has more to give. */
enum reader_result reader_poll(struct reader *reader, struct sample *sample, struct error *error);
int reader_fd(const struct reader *reader);
/* Whether it is no pipe. Only then does it have a span, and can it seek. */
bool reader_can_seek(const struct reader *reader);
/* The start of the earliest interval and the end of the latest, since the epoch. */
struct time_span reader_span(const struct reader *reader);
/*
 * The next sample is the first that ends at or after `time_ns`, or else the last. Its changes start
 * with CHANGE_RESET and describe the whole tree.
 */
void reader_seek(struct reader *reader, uint64_t time_ns);
/* Then starts up to `past_ns` earlier, as far as the file leads there in order of time. */
void reader_back_up(struct reader *reader, uint64_t past_ns);
/* As reader_seek(), to the first place in the file that has some of the span. */
void reader_seek_span(struct reader *reader, struct time_span span);
/* The same, but past the last sample, and the next has a gap. False if there is no such place. */
bool reader_resume_span(struct reader *reader, struct time_span span);
/* Of a regular file: the next sample is its first. */
void reader_rewind(struct reader *reader);
/* Whether `path` names a file that it reads. */
bool reader_holds(const struct reader *reader, const char *path);
/* Holds only the reader's own warnings so far. A file's cut end is known from the start. */
const struct sample *reader_warnings(const struct reader *reader);
