#include "ui/draw/theme.h"

enum {
	OWN_COLOR = -1
};

/* No yellow, which is lost on white, and no blue, which is lost on black. */
static const struct look {
	short color;
	attr_t attributes;
} looks[STYLE_COUNT] = {
	[STYLE_PLAIN] = { OWN_COLOR, A_NORMAL },
	[STYLE_STRONG] = { OWN_COLOR, A_BOLD },
	[STYLE_FAINT] = { OWN_COLOR, A_DIM },
	[STYLE_ACCENT] = { COLOR_CYAN, A_BOLD },
	[STYLE_GRAPH] = { COLOR_GREEN, A_NORMAL },
	[STYLE_NOTICE] = { COLOR_MAGENTA, A_NORMAL },
	[STYLE_ALERT] = { COLOR_RED, A_BOLD },
	[STYLE_HEADING] = { OWN_COLOR, A_BOLD | A_UNDERLINE },
	[STYLE_CURSOR] = { COLOR_CYAN, A_REVERSE },
	[STYLE_BADGE] = { COLOR_MAGENTA, A_REVERSE | A_BOLD },
};

void theme_start(bool color)
{
	if (!color || !has_colors() || start_color() == ERR || use_default_colors() == ERR)
		return;
	for (int style = 0; style < STYLE_COUNT; style++)
		init_pair((short)(style + 1), looks[style].color, OWN_COLOR);
}

attr_t theme_attributes(enum style style)
{
	const bool colored = COLORS > 0 && looks[style].color != OWN_COLOR;

	return looks[style].attributes | (colored ? COLOR_PAIR(style + 1) : 0);
}
