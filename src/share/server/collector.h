/*
 * A local source that is also offered to viewers.
 *
 * It has no pause(): it is freed instead. Each viewer is then sent what has been summed for it.
 */
#pragma once

#include "share/share.h"
#include "share/socket.h"

enum collector_state {
	COLLECTOR_STARTING,
	COLLECTOR_READY,
	COLLECTOR_UNFIT,    /* the local source holds no counters, so the listener is closed */
	COLLECTOR_GAVE_WAY, /* it ended because `serve` wants the socket */
};

/* Takes `local`. */
struct source *collector_new(struct source *local, const struct share_options *options);
/* Takes the listener. Viewers are let in once the local source is ready. */
void collector_listen(struct source *source, struct listener *listener);
enum collector_state collector_state(const struct source *source);
/* Ends the running interval, for the viewers' sake. It runs the loop, so call it from outside. */
void collector_wind_up(struct source *source);
/* What was counted since its last sample. */
const struct sample *collector_remains(const struct source *source);
