/* Typing a filter or a time on the bottom line. */
#pragma once

#include "ui/state.h"

void prompt_open(struct state *state, int prompt);
/* Returns false for a key that is not the prompt's, such as an arrow. */
bool prompt_take(struct state *state, int key);
