/*
 * Reading keys without blocking. An escape sequence gives one key or none: its bytes are never
 * taken for Esc and the commands that they spell. That includes Alt with a key.
 */
#pragma once

#include <curses.h>
#include <stdint.h>

/* A key from get_wch(): characters are themselves, and curses' function keys are negated. */
#define FUNCTION_KEY(code) (-(code))
#define CONTROL(letter) ((letter)&0x1f)
enum {
	NO_KEY = 0,
	ESCAPE = 27,
	RUBOUT = 127
};

/* What is still to come of a sequence that curses does not know. */
enum sequence_part {
	SEQUENCE_NONE,
	SEQUENCE_FIRST_PARAMETER,
	SEQUENCE_PARAMETERS,
	SEQUENCE_STRING,
	SEQUENCE_MOUSE_BUTTON,
	SEQUENCE_MOUSE_COLUMN,
	SEQUENCE_LAST_BYTE,
};

/* It starts as all zeros. */
struct keyboard {
	enum sequence_part expected;
	uint64_t skipped_ns; /* when the last byte of that sequence came */
	int held;	     /* a key that was read to see what followed Esc */
};

/* Call it once curses has started. */
void keyboard_define_keys(void);
/* NO_KEY when there is none. */
int keyboard_read(struct keyboard *keyboard);

struct key_name {
	char text[sizeof("Shift-Tab")];
};

/* As it is written on the key: "Enter", "q", "^L". */
struct key_name keyboard_name(int key);
