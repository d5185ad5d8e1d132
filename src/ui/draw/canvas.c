#include "ui/draw/canvas.h"

#include <stdarg.h>
#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/text.h"

struct canvas canvas_line(struct band band, int line, int x)
{
	/* curses draws nothing on a line that does not exist. */
	return (struct canvas){ .y = line >= 0 && line < band.height ? band.y + line : -1,
				.x = x,
				.end = COLS };
}

int canvas_room(const struct canvas *canvas)
{
	return MAX(canvas->end - canvas->x, 0);
}

struct canvas canvas_take(struct canvas *canvas, int width)
{
	struct canvas part = *canvas;

	canvas->x = part.end = canvas->x + MIN(MAX(width, 0), canvas_room(canvas));
	return part;
}

static void write_run(struct canvas *canvas, enum style style, const char *text, int width)
{
	if (!canvas_room(canvas))
		return;
	attrset(theme_attributes(canvas->on_cursor && style != STYLE_CURSOR_GRAPH ? STYLE_CURSOR
										  : style));
	mvaddstr(canvas->y, canvas->x, text);
	canvas->x += width;
}

static void write_clipped(struct canvas *canvas, enum style style, const char *printable,
			  size_t most)
{
	autofree char *part =
		xstrndup(printable, MIN(most, text_fit(printable, canvas_room(canvas))));

	write_run(canvas, style, part, text_width(part));
}

void canvas_text(struct canvas *canvas, enum style style, const char *text)
{
	autofree char *printable = text_printable(text);

	write_clipped(canvas, style, printable, SIZE_MAX);
}

void canvas_format(struct canvas *canvas, enum style style, const char *format, ...)
{
	autofree char *text = NULL;
	va_list arguments;

	va_start(arguments, format);
	text = xvasprintf(format, arguments);
	va_end(arguments);
	canvas_text(canvas, style, text);
}

void canvas_name(struct canvas *canvas, enum style style, const char *text, const char *ellipsis)
{
	autofree char *printable = text_printable(text);
	const int room = canvas_room(canvas), width = text_width(printable), head = room / 2;

	if (width <= room || room < 3) {
		write_clipped(canvas, style, printable, SIZE_MAX);
		return;
	}
	write_clipped(canvas, style, printable, text_fit(printable, head));
	write_clipped(canvas, style, ellipsis, SIZE_MAX);
	write_clipped(canvas, style, text_tail(printable, canvas_room(canvas)), SIZE_MAX);
}

void canvas_right(struct canvas *canvas, enum style style, const char *text)
{
	autofree char *printable = text_printable(text);
	struct canvas padding = canvas_take(canvas, canvas_room(canvas) - text_width(printable));

	canvas_fill(&padding, style, " ");
	write_clipped(canvas, style, printable, SIZE_MAX);
}

void canvas_glyph(struct canvas *canvas, enum style style, const char *glyph)
{
	write_run(canvas, style, glyph, 1);
}

void canvas_fill(struct canvas *canvas, enum style style, const char *glyph)
{
	while (canvas_room(canvas))
		write_run(canvas, style, glyph, 1);
}

const char *canvas_words(struct canvas *canvas, enum style style, const char *text)
{
	const size_t length = text_wrap(text, canvas_room(canvas));

	write_clipped(canvas, style, text, length);
	return text + length + strspn(text + length, " ");
}
