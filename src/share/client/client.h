/*
 * Another cgperf's counters as a source. It ends, with an error, when that collector goes or falls
 * silent. It knows only its fd, and never blocks. It has no pause(): it is freed instead.
 */
#pragma once

#include "base/clock.h"
#include "share/share.h"

/* A collector that owes an answer, and says nothing for this long, is taken to be hung. */
#define VIEWER_PATIENCE_NS (4 * NS_PER_S)
#define VIEWER_SILENCE "does not answer; it may be stopped"

enum visit {
	VISIT_PENDING, /* ask again once the fd is readable */
	VISIT_ATTACHED,
	VISIT_NOBODY, /* no collector that this process can reach */
	VISIT_DECLINED,
	VISIT_HUNG,
};

/* Takes the fd of a trusted collector. A NULL wanted env is content with anything. */
struct source *client_new(int fd, struct env *wanted_env);
/*
 * The source may start once this has returned VISIT_ATTACHED. Any error, like the one that the
 * source ends with, continues the words "the collector".
 */
enum visit client_read_welcome(struct source *source, const struct share_options *options,
			       struct error *error);
/* Instead of that: has the collector give up the socket. VISIT_NOBODY means that it has. */
enum visit client_ask_to_yield(struct source *source, const struct env *wanted_env,
			       struct error *error);
/* Whether it ended because the collector fell silent. */
bool client_gave_up(const struct source *source);
/* Once it has ended: what the collector sent after its last answer. It may be empty. */
const struct sample *client_remains(const struct source *source);
/* Fails, with the remedy, if CGROUP is a path from above the subtree that this viewer is shown. */
int client_check_path(const struct source *source, const char *typed, struct error *error);
