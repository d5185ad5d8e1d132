#include "ui/draw/theme.h"

enum {
	OWN_COLOR = -1
};

/* No yellow text, which is lost on white, and no blue, which is lost on black. */
static const struct look {
	short color;
	attr_t attributes;
	bool filled; /* black on that colour */
} looks[STYLE_COUNT] = {
	[STYLE_PLAIN] = { OWN_COLOR, A_NORMAL, false },
	[STYLE_STRONG] = { OWN_COLOR, A_BOLD, false },
	[STYLE_FAINT] = { OWN_COLOR, A_DIM, false },
	[STYLE_ACCENT] = { COLOR_CYAN, A_BOLD, false },
	[STYLE_GRAPH] = { COLOR_GREEN, A_NORMAL, false },
	[STYLE_NOTICE] = { COLOR_MAGENTA, A_NORMAL, false },
	[STYLE_ALERT] = { COLOR_RED, A_BOLD, false },
	[STYLE_HEADING] = { OWN_COLOR, A_BOLD | A_UNDERLINE, false },
	[STYLE_CURSOR] = { COLOR_CYAN, A_REVERSE, false },
	[STYLE_CURSOR_GRAPH] = { COLOR_CYAN, A_REVERSE, false },
	[STYLE_BADGE] = { COLOR_MAGENTA, A_REVERSE | A_BOLD, false },
	[STYLE_FRAME] = { COLOR_YELLOW, A_NORMAL, true },
	[STYLE_FRAME_KERNEL] = { COLOR_GREEN, A_NORMAL, true },
	[STYLE_FRAME_MATCH] = { COLOR_MAGENTA, A_NORMAL, true },
	[STYLE_FRAME_GREW] = { COLOR_RED, A_NORMAL, true },
	[STYLE_FRAME_SHRANK] = { COLOR_GREEN, A_NORMAL, true },
	[STYLE_FRAME_SAME] = { COLOR_WHITE, A_NORMAL, true },
};

void theme_start(bool color)
{
	if (!color || !has_colors() || start_color() == ERR || use_default_colors() == ERR)
		return;
	for (int style = 0; style < STYLE_COUNT; style++)
		if (looks[style].filled)
			init_pair((short)(style + 1), COLOR_BLACK, looks[style].color);
		else
			init_pair((short)(style + 1), looks[style].color, OWN_COLOR);
	/* Bars in the background's colour would look like holes in the cursor. */
	init_pair(STYLE_CURSOR_GRAPH + 1, COLOR_CYAN, COLOR_BLUE);
}

attr_t theme_attributes(enum style style)
{
	const bool colored = COLORS > 0 && looks[style].color != OWN_COLOR;

	return looks[style].attributes | (colored ? COLOR_PAIR(style + 1) : 0);
}
