/* Feeds a recorder from a session: CGROUP's subtree, with whatever the session measures. */
#pragma once

#include "cli/live/session.h"
#include "record/writer.h"
#include "sample/filter/subtree.h"

/* All zeros, with `options`, is a new one. Set options.directory for `serve --record`. */
struct recording {
	struct recorder_options options;
	struct recorder *recorder;
	struct subtree subtree;
	struct sample opening; /* the tree, until it is written */
};

/* From a plan's `begin`. With `force`, the old file stays until there is a sample to replace it. */
int recording_begin(struct recording *recording, struct session *session,
		    const struct sample *sample, struct error *error);
/* From a plan's `take`, for every sample. After a failure, only close it. */
int recording_take(struct recording *recording, const struct session *session,
		   const struct sample *sample, struct error *error);
/* Safe whether or not it began. Does not replace an earlier `result` of -1, or its error. */
int recording_close(struct recording *recording, int result, struct error *error);
