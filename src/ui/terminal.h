/* Owning the terminal: taking it, and giving it back. */
#pragma once

#include <curses.h>

#include "base/error.h"
#include "ui/input/keyboard.h"

struct terminal {
	SCREEN *screen;
	FILE *input;
	struct keyboard keyboard;
};

int terminal_open(struct terminal *terminal, bool color, struct error *error);
/* Safe on one that is all zeros. */
void terminal_close(struct terminal *terminal);
/* Takes its size anew, and has the next refresh() draw everything. */
void terminal_reset(void);
bool terminal_gone(const struct terminal *terminal);
