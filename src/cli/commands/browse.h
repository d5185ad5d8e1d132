/* Opening the browser on a source, as the command line asks. */
#pragma once

#include "base/timespec.h"
#include "cli/options/options.h"

/* `span` is the part of a recording to show, or all zeros. It frees neither source nor loop. */
int browse_source(struct source *source, struct event_base *loop, const struct options *options,
		  struct time_span span, struct error *error);
