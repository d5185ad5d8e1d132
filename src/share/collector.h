/*
 * A local source that is also offered to viewers: who is let in, and how many.
 *
 * It has no pause(): it is freed instead.
 */
#pragma once

#include "sample/source.h"
#include "share/meeting.h"

enum {
	ROOT_VIEWER_LIMIT = 64,
	USER_VIEWER_LIMIT = 32, /* for all users together; they never take root's places */
	UID_VIEWER_LIMIT = 8,
};

/* Takes `local`. */
struct source *collector_new(struct source *local, bool allow_users);
/* Takes the listener. Viewers are let in once the local source is ready. */
void collector_listen(struct source *source, struct listener *listener);
/* Whether the local source has turned out to hold no counters. Its listener is then closed. */
bool collector_is_unfit(const struct source *source);
