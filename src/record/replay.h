/*
 * A recording as a source: SOURCE_RECORDING for a regular file, SOURCE_STREAM for a pipe. Either
 * begins with a sample that only describes the tree.
 */
#pragma once

#include "record/reader/reader.h"
#include "sample/source/source.h"

/* Takes over a reader that is at its start. */
struct source *recording_source_new(struct reader *reader);
/* reader_warnings(), for a caller that may not reach the samples that have them. */
const struct sample *recording_source_warnings(const struct source *source);
/* Once, before it starts: waits for the first sample, which is still delivered. NULL on error. */
const struct sample *recording_source_peek(struct source *source, struct error *error);
