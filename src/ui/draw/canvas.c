#include "ui/draw/canvas.h"

#include <stdarg.h>
#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/text.h"

struct canvas canvas_line(int y)
{
	return (struct canvas){ .y = y, .end = y >= 0 && y < LINES ? COLS : 0 };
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

static void emit(struct canvas *canvas, enum style style, const char *text, int width)
{
	attrset(theme_attributes(canvas->on_cursor ? STYLE_CURSOR : style));
	mvaddstr(canvas->y, canvas->x, text);
	canvas->x += width;
}

static void put(struct canvas *canvas, enum style style, const char *printable, size_t most)
{
	autofree char *part =
		xstrndup(printable, MIN(most, text_fit(printable, canvas_room(canvas))));

	if (canvas_room(canvas))
		emit(canvas, style, part, text_width(part));
}

void canvas_text(struct canvas *canvas, enum style style, const char *text)
{
	autofree char *printable = text_printable(text);

	put(canvas, style, printable, SIZE_MAX);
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
		put(canvas, style, printable, SIZE_MAX);
		return;
	}
	put(canvas, style, printable, text_fit(printable, head));
	put(canvas, style, ellipsis, SIZE_MAX);
	put(canvas, style, text_tail(printable, canvas_room(canvas)), SIZE_MAX);
}

void canvas_right(struct canvas *canvas, enum style style, const char *text)
{
	autofree char *printable = text_printable(text);
	struct canvas padding = canvas_take(canvas, canvas_room(canvas) - text_width(printable));

	canvas_fill(&padding, style, " ");
	put(canvas, style, printable, SIZE_MAX);
}

void canvas_glyph(struct canvas *canvas, enum style style, const char *glyph)
{
	if (canvas_room(canvas))
		emit(canvas, style, glyph, 1);
}

void canvas_fill(struct canvas *canvas, enum style style, const char *glyph)
{
	while (canvas_room(canvas))
		emit(canvas, style, glyph, 1);
}

const char *canvas_words(struct canvas *canvas, enum style style, const char *text)
{
	const size_t length = text_wrap(text, canvas_room(canvas));

	put(canvas, style, text, length);
	return text + length + strspn(text + length, " ");
}
