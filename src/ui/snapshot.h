/* Saving the view as text, and the history as a recording. It never overwrites a file or follows a
 * link. */
#pragma once

#include "ui/state.h"

/* An action. Saves now or, if rows off the screen have files to be read, at the next sample. */
void snapshot_request(struct state *state, int unused);
/* The status line then has its path, or why it could not be written. */
void snapshot_save(struct state *state);
/* An action. */
void snapshot_save_history(struct state *state, int unused);
