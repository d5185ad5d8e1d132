/*
 * Another cgperf's counters as a source. It ends, with an error, when that collector goes or falls
 * silent. It knows only its fd, and never blocks. It has no pause(): it is freed instead.
 */
#pragma once

#include "base/clock.h"
#include "share/protocol.h"

/* A collector that owes an answer, and says nothing for this long, is taken to be hung. */
#define VIEWER_PATIENCE_NS (4 * NS_PER_S)
#define VIEWER_SILENCE "does not answer; it may be stopped"

enum reply {
	REPLY_DECLINED = -1,
	REPLY_PENDING, /* ask again once the fd is readable */
	REPLY_RECEIVED,
	REPLY_NOBODY, /* no collector that this process can reach */
	REPLY_HUNG,
};

/* Takes the fd of a trusted collector. A NULL wanted env is content with anything. */
struct source *client_new(int fd, struct env *wanted_env, bool wants_backlog);
/*
 * Before it starts: reads a message. `theirs` is lent the collector's env if that was a welcome,
 * and is NULL otherwise. Any error, like the source's, continues the words "the collector".
 */
enum reply client_poll(struct source *source, struct welcome *welcome, const struct env **theirs,
		       struct error *error);
/* Takes over the reference. It ends the loan of `theirs`. */
void client_replace_env(struct source *source, struct env *wanted_env);
/* Instead of starting: asks the collector to give up the socket. */
void client_ask_to_yield(struct source *source);
/* Whether it ended because the collector fell silent. */
bool client_gave_up(const struct source *source);
/* Once it has ended: what the collector sent after its last answer. It may be empty. */
const struct sample *client_remains(const struct source *source);
