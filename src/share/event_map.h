/* Whether a collector counts what a viewer would, and its samples as that viewer would have them.
 */
#pragma once

#include "share/protocol.h"

/* All zeros is an empty one. */
struct cover {
	struct setup *theirs, *ours;
	int count; /* of our events */
	int wished[EVENT_LIMIT],
		events[EVENT_LIMIT]; /* each one's index in the wish, and in theirs */
};

void cover_clear(struct cover *cover);
/* An error continues the words "the collector". */
int cover_check_root(const struct setup *wish, const struct setup *theirs,
		     const struct welcome *welcome, struct error *error);
/* Fails likewise if that was given, and the collector reads names under another. */
int cover_check_host_root(const char *given, const struct welcome *welcome, struct error *error);
/* Fails likewise unless a collector with this wish could take the other one as its viewer. */
int cover_check_successor(const struct setup *wish, const struct setup *theirs,
			  struct error *error);
/* Adds to a wish those of the collector's events that it lacks, as far as there is room. */
void cover_add_events(struct setup *wish, const struct setup *theirs);
/* Gives the sample the wish's events, in its order and under its names; or fails likewise. */
int cover_project(struct cover *cover, const struct setup *wish, struct sample *sample,
		  struct error *error);
