/* The one table of keys, which feeds the key bar, help and the manual. */
#pragma once

#include "ui/state.h"

enum {
	KEYS_PER_BINDING = 4
};

struct binding {
	int keys[KEYS_PER_BINDING]; /* as keyboard_read() gives them */
	void (*act)(struct state *state, int argument);
	int argument;
	bool keeps_rows; /* it only moves the cursor */
	/* Help has a line for each binding with these; it also speaks for those after it without.
	 */
	const char *label, *help;
	/* The key bar takes what fits, lowest rank first. */
	const char *key, *hint;
	int rank;
	bool (*offered)(const struct state *state); /* NULL for always */
};

extern const struct binding bindings[];
extern const size_t binding_count;

/* Acts on a key or a mouse event, and rebuilds what that changed. */
void keys_press(struct state *state, int key);
const char *keys_short_label(const struct binding *binding, const struct glyphs *glyphs);
