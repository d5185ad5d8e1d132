/* Which cgroups are unfolded. Until the user folds something, the tree opens towards the load. */
#pragma once

#include "ui/state.h"

void folds_set(struct state *state, const struct node *node, bool unfolded);
/* Unfolds whatever is above `node`. */
void folds_reveal(struct state *state, const struct node *node);
/* Everything below the view's root. */
void folds_set_all(struct state *state, bool unfolded);
/* Takes note of new cgroups, and forgets those that the model has forgotten. */
void folds_update(struct state *state, const struct sample *sample);
/* Needs the rows built. Returns whether it unfolded anything. */
bool folds_show_load(struct state *state);
