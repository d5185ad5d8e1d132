/* Writing along one line of the screen. Nothing is ever drawn past the pen's end. */
#pragma once

#include "ui/theme.h"

struct pen {
	int y, x, end;
	bool on_cursor; /* every style gives way to the cursor's */
};

/* For the whole of line `y`; one that draws nothing if there is no such line. */
struct pen pen_line(int y);
/* Takes the next `width` columns as a pen of their own. */
struct pen pen_take(struct pen *pen, int width);
int pen_room(const struct pen *pen);
/* The text may be untrusted. */
void pen_text(struct pen *pen, enum style style, const char *text);
__attribute__((format(printf, 3, 4))) void pen_format(struct pen *pen, enum style style,
						      const char *format, ...);
/* Loses the middle of what does not fit, since names differ at their ends. */
void pen_name(struct pen *pen, enum style style, const char *text, const char *ellipsis);
/* Pads on the left to fill the pen. */
void pen_right(struct pen *pen, enum style style, const char *text);
/* One of our own, which takes one column. */
void pen_glyph(struct pen *pen, enum style style, const char *glyph);
/* Repeats a glyph up to the end. */
void pen_fill(struct pen *pen, enum style style, const char *glyph);
/* Writes as many whole words as fit, of printable text, and returns the rest. */
const char *pen_words(struct pen *pen, enum style style, const char *text);
