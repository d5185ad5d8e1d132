/* The event loop, and this host's samples, counted here or by a collector. */
#pragma once

#include "cli/options/options.h"

struct sharing_role {
	bool offer;	 /* it keeps counting, so others may attach to it */
	bool must_offer; /* it is there to be the collector */
	bool wants_backlog;
};

/* With precise timers. */
struct event_base *open_event_loop(struct error *error);
/* The options outlive the source. */
struct source *open_live_source(const struct options *options, struct sharing_role role,
				struct error *error);
