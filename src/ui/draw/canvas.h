/* Writing along one line of the screen. Nothing is ever drawn past the canvas's end. */
#pragma once

#include "ui/draw/layout.h"
#include "ui/draw/theme.h"

struct canvas {
	int y, x, end;
	bool on_cursor; /* every style gives way to the cursor's */
};

/* A line of the band, from column `x`. If the band lacks it, text takes room but is not seen. */
struct canvas canvas_line(struct band band, int line, int x);
/* Takes the next `width` columns as a canvas of their own. */
struct canvas canvas_take(struct canvas *canvas, int width);
int canvas_room(const struct canvas *canvas);
/* The text may be untrusted. */
void canvas_text(struct canvas *canvas, enum style style, const char *text);
__attribute__((format(printf, 3, 4))) void canvas_format(struct canvas *canvas, enum style style,
							 const char *format, ...);
/* Loses the middle of what does not fit, since names differ at their ends. */
void canvas_name(struct canvas *canvas, enum style style, const char *text, const char *ellipsis);
/* Pads on the left to fill the canvas. */
void canvas_right(struct canvas *canvas, enum style style, const char *text);
/* One of our own, which takes one column. */
void canvas_glyph(struct canvas *canvas, enum style style, const char *glyph);
/* Repeats a glyph up to the end. */
void canvas_fill(struct canvas *canvas, enum style style, const char *glyph);
/* Writes as many whole words as fit, of printable text, and returns the rest. */
const char *canvas_words(struct canvas *canvas, enum style style, const char *text);
