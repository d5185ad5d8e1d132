/*
 * A local source that is also offered to viewers: who is let in, and how many.
 *
 * It has no pause(): it is freed instead. Each viewer is then sent what has been summed for it.
 */
#pragma once

#include "share/share.h"
#include "share/socket.h"

enum {
	ROOT_VIEWER_LIMIT = 64,
	USER_VIEWER_LIMIT = 32, /* for all users together; they never take root's places */
	UID_VIEWER_LIMIT = 8,
};

/* Takes `local`. */
struct source *collector_new(struct source *local, const struct share_options *options);
/* Takes the listener. Viewers are let in once the local source is ready. */
void collector_listen(struct source *source, struct listener *listener);
/* Whether the local source has turned out to hold no counters. Its listener is then closed. */
bool collector_is_unfit(const struct source *source);
/* Ends the running interval, for the viewers' sake. It runs the loop, so call it from outside. */
void collector_wind_up(struct source *source);
/* Whether it ended because `serve` wants the socket. */
bool collector_gave_way(const struct source *source);
/* What was counted since its last sample. */
const struct sample *collector_remains(const struct source *source);
