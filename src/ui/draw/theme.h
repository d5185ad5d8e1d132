/* How each kind of text looks. It reads on light and dark backgrounds, and with no colour at all.
 */
#pragma once

#include <curses.h>

enum style {
	STYLE_PLAIN,
	STYLE_STRONG,
	STYLE_FAINT,
	STYLE_ACCENT, /* keys, and names of things */
	STYLE_GRAPH,
	STYLE_NOTICE, /* warnings */
	STYLE_ALERT,  /* what needs attention */
	STYLE_HEADING,
	STYLE_CURSOR,
	STYLE_CURSOR_GRAPH,
	STYLE_BADGE, /* the screen is not live */
	/* A flame graph's frames: */
	STYLE_FRAME,
	STYLE_FRAME_KERNEL,
	STYLE_FRAME_MATCH,
	STYLE_FRAME_GREW,
	STYLE_FRAME_SHRANK,
	STYLE_FRAME_SAME,
	STYLE_COUNT,
};

void theme_start(bool color);
attr_t theme_attributes(enum style style);
