#include "ui/draw/canvas.h"

#include <stdarg.h>
#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/text.h"

struct pen pen_line(int y)
{
	return (struct pen){ .y = y, .end = y >= 0 && y < LINES ? COLS : 0 };
}

int pen_room(const struct pen *pen)
{
	return MAX(pen->end - pen->x, 0);
}

struct pen pen_take(struct pen *pen, int width)
{
	struct pen part = *pen;

	pen->x = part.end = pen->x + MIN(MAX(width, 0), pen_room(pen));
	return part;
}

static void emit(struct pen *pen, enum style style, const char *text, int width)
{
	attrset(theme_attributes(pen->on_cursor ? STYLE_CURSOR : style));
	mvaddstr(pen->y, pen->x, text);
	pen->x += width;
}

static void put(struct pen *pen, enum style style, const char *printable, size_t most)
{
	autofree char *part = xstrndup(printable, MIN(most, text_fit(printable, pen_room(pen))));

	if (pen_room(pen))
		emit(pen, style, part, text_width(part));
}

void pen_text(struct pen *pen, enum style style, const char *text)
{
	autofree char *printable = text_printable(text);

	put(pen, style, printable, SIZE_MAX);
}

void pen_format(struct pen *pen, enum style style, const char *format, ...)
{
	autofree char *text = NULL;
	va_list arguments;

	va_start(arguments, format);
	text = xvasprintf(format, arguments);
	va_end(arguments);
	pen_text(pen, style, text);
}

void pen_name(struct pen *pen, enum style style, const char *text, const char *ellipsis)
{
	autofree char *printable = text_printable(text);
	const int room = pen_room(pen), width = text_width(printable), head = room / 2;

	if (width <= room || room < 3) {
		put(pen, style, printable, SIZE_MAX);
		return;
	}
	put(pen, style, printable, text_fit(printable, head));
	put(pen, style, ellipsis, SIZE_MAX);
	put(pen, style, text_tail(printable, pen_room(pen)), SIZE_MAX);
}

void pen_right(struct pen *pen, enum style style, const char *text)
{
	autofree char *printable = text_printable(text);
	struct pen padding = pen_take(pen, pen_room(pen) - text_width(printable));

	pen_fill(&padding, style, " ");
	put(pen, style, printable, SIZE_MAX);
}

void pen_glyph(struct pen *pen, enum style style, const char *glyph)
{
	if (pen_room(pen))
		emit(pen, style, glyph, 1);
}

void pen_fill(struct pen *pen, enum style style, const char *glyph)
{
	while (pen_room(pen))
		emit(pen, style, glyph, 1);
}

const char *pen_words(struct pen *pen, enum style style, const char *text)
{
	const size_t length = text_wrap(text, pen_room(pen));

	put(pen, style, text, length);
	return text + length + strspn(text + length, " ");
}
