/*
 * Another cgperf's counters as a source. It ends, with an error, when that collector goes or falls
 * silent. It has no pause(): it is freed instead.
 */
#pragma once

#include "base/clock.h"
#include "share/share.h"

/* A collector that owes an answer, and says nothing for this long, is taken to be hung. */
#define VIEWER_PATIENCE_NS (4 * NS_PER_S)

enum visit {
	VISIT_ATTACHED,
	VISIT_NOBODY, /* no collector that this process can reach */
	VISIT_DECLINED,
	VISIT_HUNG,
};

/*
 * Waits up to `wait_ns` for the collector's welcome. Sets `source` if it attached. Otherwise any
 * error, like the one that the source ends with, continues the words "the collector".
 */
enum visit viewer_open(const struct share_options *options, bool wants_past, uint64_t wait_ns,
		       struct source **source, struct error *error);
/* Whether it ended because the collector fell silent. */
bool viewer_gave_up(const struct source *source);
/* Once it has ended: what the collector sent after its last answer. It may be empty. */
const struct sample *viewer_remains(const struct source *source);
/* Fails, with the remedy, if CGROUP is a path from above the subtree that this viewer is shown. */
int viewer_check_path(const struct source *source, const char *typed, struct error *error);
/* Has the collector give up the socket, and waits until it has. The error names its process. */
int viewer_displace(const struct share_options *options, struct error *error);
