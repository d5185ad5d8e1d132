/* The one table of keys, from which the key bar, help and the manual are made. */
#pragma once

#include "ui/input/keyboard.h"
#include "ui/state.h"

enum {
	KEYS_PER_BINDING = 3,
	MOST_BINDINGS = 64
};

struct binding {
	int keys[KEYS_PER_BINDING]; /* as keyboard_read() gives them */
	void (*act)(struct state *state, int argument);
	int argument;
	const char *help; /* NULL shares the line of the binding before it */
	/* The key bar takes what fits, lowest rank first. */
	struct {
		const char *text; /* NULL for none */
		int rank;
		bool (*offered)(const struct state *state); /* NULL for always */
		const char *pair; /* names the key that goes the other way too, with this between */
	} hint;
};

struct keymap {
	struct binding at[MOST_BINDINGS];
	size_t len;
};

struct keymap keys_map(void);
/* Allocated: the names of all the keys on the line of help that starts at `first`. */
char *keys_help_label(const struct keymap *map, size_t first);
/* Allocated: what stands before a binding's hint. */
char *keys_bar_label(const struct keymap *map, size_t index, const struct glyphs *glyphs);
/* Acts on a key or a mouse event, and rebuilds what that changed. */
void keys_press(struct state *state, int key);
