/* The interactive browser, over any source. */
#pragma once

#include "model/display.h"

struct browser_options {
	const struct display_options *display;
	struct source
		*survey; /* the recording again, to be read through for its trouble; or NULL */
	uint64_t delay_ns;
	uint64_t start_ns; /* where to open a recording, since the epoch; 0 for its start */
	uint64_t end_ns;   /* where playing stops; 0 for its end */
	bool ascii, color;
	bool no_budget;
	const char *snapshot_dir; /* NULL for the usual places */
	bool relayed;		  /* what is saved there goes on to the user's own machine */
	const char *command; /* printable; gives this source, and is completed for a snapshot */
	/* Writes the history as a recording to an open file, which `path` names. */
	int (*write_history)(const struct model *model, int fd, const char *path,
			     struct error *error);
};

/* Starts the source, and returns when the user quits. Keys come from /dev/tty if stdin is none. */
int browser_run(struct source *source, struct event_base *loop,
		const struct browser_options *options, struct error *error);
