/* What keys and clicks do to the settings. All take an argument, which most ignore. */
#pragma once

#include "ui/state.h"

void action_move(struct state *state, int rows);
void action_page(struct state *state, int direction);
void action_select_row(struct state *state, int row);
void action_drill(struct state *state, int unused);
void action_back(struct state *state, int unused);
void action_escape(struct state *state, int unused);
void action_view(struct state *state, int breakdown);

void action_unfold(struct state *state, int unused);
void action_fold(struct state *state, int unused);
void action_fold_all(struct state *state, int unused);
void action_toggle_row(struct state *state, int row);

void action_next_sort(struct state *state, int direction);
void action_sort_by_slot(struct state *state, int slot);
void action_reverse(struct state *state, int unused);
void action_next_set(struct state *state, int direction);
void action_choose_set(struct state *state, int set);

void action_toggle_flat(struct state *state, int unused);
/* Flips the bool at that offset in the state. */
void action_toggle(struct state *state, int offset);
void action_toggle_baseline(struct state *state, int unused);
void action_toggle_help(struct state *state, int unused);
void action_repaint(struct state *state, int unused);
void action_quit(struct state *state, int unused);

void prompt_open(struct state *state, int prompt);
/* Returns false for a key that is not the prompt's, such as an arrow. */
bool prompt_take(struct state *state, int key);
