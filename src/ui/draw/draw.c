#include "ui/draw/draw.h"

void draw_hotspot(struct state *state, const struct canvas *canvas, int x,
		  void (*click)(struct state *, int), int argument)
{
	vec_push(&state->hotspots, ((struct hotspot){ canvas->y, x, canvas->x, click, argument }));
}

void draw_screen(struct state *state)
{
	state->hotspots.len = 0;
	attrset(A_NORMAL);
	erase();
	if (state->help) {
		draw_help(state);
	} else {
		draw_header(state);
		draw_notes(state);
		draw_banner(state);
		draw_table(state);
		draw_detail(state);
		draw_footer(state);
	}
	refresh();
}
