/* Time: when samples are asked for, what is demanded of them, and which one is shown. */
#pragma once

#include "base/timespec.h"
#include "ui/state.h"

/* The source has given its background: start asking. */
void feed_begin(struct state *state);
/* Whether a recording has yet to give the sample that the last key asked for. */
bool feed_is_behind(const struct state *state);
/* The timer's tick. */
void feed_tick(struct state *state);
/* Returns whether the model changed in a way that shows. */
bool feed_take(struct state *state, const struct sample *sample);
/* Tells the source what the screen needs, as last built. */
void feed_demand(struct state *state);
/* The times that can be gone to. */
struct period feed_period(const struct state *state);
void feed_seek(struct state *state, uint64_t time_ns);

/* Actions. */
void feed_toggle_pause(struct state *state, int unused);
void feed_step(struct state *state, int direction);
void feed_jump(struct state *state, int seconds);
void feed_change_delay(struct state *state, int direction);
