/* Whether a collector counts what a viewer would, and its samples as that viewer would have them.
 */
#pragma once

#include "share/protocol.h"

/* All zeros is an empty one. */
struct cover {
	struct setup *theirs, *ours;
	int events[EVENT_LIMIT]; /* for each of ours, the index of theirs */
};

void cover_clear(struct cover *cover);
/* An error continues the words "the collector". */
int cover_check_root(const struct setup *wish, const struct setup *theirs,
		     const struct welcome *welcome, struct error *error);
/* Gives the sample the wish's events, in its order and under its names; or fails likewise. */
int cover_project(struct cover *cover, const struct setup *wish, struct sample *sample,
		  struct error *error);
