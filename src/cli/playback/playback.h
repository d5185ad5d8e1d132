/* What the commands that read recordings share. */
#pragma once

#include "cli/options/options.h"
#include "record/time_range.h"

/* With `whole`, a pipe is read to its end first. Refuses the file that -o would overwrite. */
struct reader *playback_open(const struct options *options, const char *path, bool whole,
			     struct error *error);
/* Both say on stderr what is wrong with `path`. */
void playback_warn(const char *path, const char *warning);
void playback_warn_all(const char *path, const struct sample *notes);
/*
 * display_update(), but a recording of one subtree opens there. Returns 1, with the error set, if
 * all that is wrong is that CGROUP does not exist yet.
 */
int playback_display(struct display *display, struct model *model,
		     const struct display_options *options, struct error *error);
/* Prints the reports that `options` ask for. */
int playback_report(const struct options *options, struct reader *reader, struct time_span span,
		    struct error *error);
