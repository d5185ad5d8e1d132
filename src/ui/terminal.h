/* Owning the terminal: taking it, giving it back, and reading keys from it without blocking. */
#pragma once

#include <curses.h>

#include "base/error.h"

struct terminal {
	SCREEN *screen;
	FILE *input;
};

/* A key from get_wch(): characters are themselves, and curses' function keys are negated. */
#define FUNCTION_KEY(code) (-(code))
#define CONTROL(letter) ((letter)&0x1f)
enum {
	NO_KEY = 0,
	ESCAPE = 27,
	RUBOUT = 127
};

int terminal_open(struct terminal *terminal, bool color, struct error *error);
/* Safe on one that is all zeros. */
void terminal_close(struct terminal *terminal);
/* Gives it back to the shell until the next refresh(). */
void terminal_leave(void);
/* Takes its size anew, and has the next refresh() draw everything. */
void terminal_reset(void);
/* NO_KEY when there is none. */
int terminal_key(void);
bool terminal_gone(const struct terminal *terminal);
