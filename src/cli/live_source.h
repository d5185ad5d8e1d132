/* The event loop, and this host's samples, counted here or by a collector. */
#pragma once

#include "cli/options/options.h"

struct origin_role {
	bool offer;	 /* it keeps counting, so others may attach to it */
	bool must_offer; /* it is there to be the collector */
	bool wants_past;
};

/* With precise timers. */
struct event_base *origin_loop(struct error *error);
/* The options outlive the source. */
struct source *origin_open(const struct options *options, struct origin_role role,
			   struct error *error);
