/* Drawing the screen, a function for each part. curses sends only what has changed. */
#pragma once

#include "model/analysis/cause.h"
#include "ui/draw/canvas.h"
#include "ui/state.h"

/* Draws and shows everything. */
void draw_screen(struct state *state);
/* Makes columns `x` to the canvas's present one clickable. */
void draw_hotspot(struct state *state, const struct canvas *canvas, int x,
		  void (*click)(struct state *, int), int argument);

void draw_header(struct state *state);
void draw_notes(const struct state *state);
void draw_banner(const struct state *state);
void draw_table(struct state *state);
void draw_detail(const struct state *state);
void draw_footer(struct state *state);
void draw_help(struct state *state);

/* The lines that these would like. */
int notes_height(const struct state *state, enum band_id band);
int key_bar_height(void);
int banner_height(const struct state *state);
int detail_height(void);
int finding_height(const struct state *state);

/* Allocated: why some columns have no figures; or NULL. */
char *notes_explain_blanks(const struct state *state);
enum style verdict_style(enum verdict verdict);
