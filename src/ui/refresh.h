/* Time: when samples are asked for, what is demanded of them, and which one is shown. */
#pragma once

#include "base/timespec.h"
#include "ui/state.h"

/* The source has given its background: start asking. */
void refresh_begin(struct state *state);
/* Whether a recording has yet to give the sample that the last key asked for. */
bool refresh_is_behind(const struct state *state);
/* The timer's tick. */
void refresh_tick(struct state *state);
/* Returns whether the model changed in a way that shows. */
bool refresh_take(struct state *state, const struct sample *sample, enum sample_role role);
/* Tells the source what the screen needs, as last built. */
void refresh_demand(struct state *state);
/* The times that can be gone to. */
struct time_span refresh_period(const struct state *state);
void refresh_seek(struct state *state, uint64_t time_ns);

/* Actions. */
void refresh_toggle_pause(struct state *state, int unused);
void refresh_step(struct state *state, int direction);
void refresh_jump(struct state *state, int seconds);
/* Goes to the next or previous time at which a cgroup in the view lost time, and selects it. */
void refresh_seek_trouble(struct state *state, int direction);
void refresh_change_delay(struct state *state, int direction);
