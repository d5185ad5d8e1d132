/* What is particular to the function view and the flame graph: how they open, and their keys. */
#pragma once

#include "ui/draw/canvas.h"
#include "ui/input/keys.h"

/* Adds the place's task, focus and baseline to the query that was just built. */
void profile_complete_query(struct state *state);
/* Adds the place's task and event to the demand. Returns whether the event is another now. */
bool profile_demand(struct state *state, struct demand *demand);
/* The bindings, as they are in the present view. */
struct keymap profile_keys(const struct state *state);
/* These two act for Enter and for a view's key, and return false where that is not up to them. */
bool profile_drill(struct state *state);
bool profile_open_view(struct state *state, enum breakdown by);
/* Continues the line above the rows. */
void profile_draw_notes(const struct state *state, struct canvas *banner);
/* Why there are no stacks to show, or NULL if the reason is the same as for any view. */
const char *profile_explain_absence(const struct state *state);

/* The flame graph. Its frames are the table's rows, with the root at the top. */

void flame_draw(struct state *state);
/* Brings the cursor's level into sight. */
void flame_scroll(struct state *state);
/* Up to callers, or down to the widest callees. */
void flame_move(struct state *state, int levels);
/* To the next frame on the same level. */
void flame_step(struct state *state, int direction);
void flame_next_match(struct state *state, int direction);
