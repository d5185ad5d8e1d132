/*
 * A recording as a source: SOURCE_RECORDING for a regular file, SOURCE_STREAM for a pipe. Either
 * begins with a sample that only describes the tree.
 */
#pragma once

#include "sample/recording/reader.h"
#include "sample/source.h"

/* Takes over a reader that is at its start. */
struct source *recording_source_new(struct reader *reader);
/* What was last found cut or damaged, or NULL: for a caller that may not reach that sample. */
const char *recording_source_warning(const struct source *source);
/* Once, before it starts: waits for the first sample, which is still delivered. NULL on error. */
const struct sample *recording_source_peek(struct source *source, struct error *error);
