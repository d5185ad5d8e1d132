/*
 * Splits a recording's bytes into records whose checksums hold, and finds the next one after bytes
 * that are none. A recording that was decompressed has a record for each line, and no checksums.
 */
#pragma once

#include "base/error.h"
#include "record/frame.h"
#include "record/store/volume.h"
#include "sample/codec/codec.h"

enum scan {
	SCAN_FAILED = -1,
	SCAN_RECORD,
	SCAN_DAMAGE,  /* some bytes were passed over */
	SCAN_PARTIAL, /* the same, because the input ends inside a record */
	SCAN_WAIT,
	SCAN_EOF,
};

struct record {
	uint64_t offset;
	struct marker marker;
	json_t *object; /* the scanner's, until the next call; NULL for MARKER_END */
};

struct scanner;

/* Reads the volume, or the pipe `fd` if the volume has no file. Both stay the caller's. */
struct scanner *scanner_new(int fd, const struct volume *volume);
void scanner_free(struct scanner *scanner);
/* Without `wait` it reads only what is there. */
enum scan scanner_next(struct scanner *scanner, bool wait, struct record *record,
		       struct error *error);
/* Regular files only. */
void scanner_seek(struct scanner *scanner, uint64_t offset);
/* Whether the input has turned out to be plain lines. */
bool scanner_is_plain(const struct scanner *scanner);
/* Why input that has ended yielded no sample. Returns -1. */
int scanner_explain(const struct scanner *scanner, struct error *error);
