#include "base/text.h"

#include <ctype.h>
#include <jansson.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/param.h>
#include <wchar.h>
#include <wctype.h>

#include "base/alloc.h"
#include "base/hash.h"

enum {
	UTF8_LONGEST = 4,
	DISTANCE_LONGEST = 96
};

/* `accept` returns the length of the character at its argument, or 0 to have one byte escaped. */
static char *escape_bytes(const char *bytes, size_t (*accept)(const char *))
{
	char *text = xreallocarray(NULL, strlen(bytes) + 1, strlen("\\xNN"));
	char *end = text;

	while (*bytes) {
		const size_t length = *bytes >= ' ' && *bytes <= '~' ? 1 : accept(bytes);

		if (length)
			end = mempcpy(end, bytes, length);
		else
			end += sprintf(end, "\\x%02x", (unsigned char)*bytes);
		bytes += length ? length : 1;
	}
	*end = '\0';
	return text;
}

static size_t accept_utf8(const char *bytes)
{
	for (size_t length = 1; length <= strnlen(bytes, UTF8_LONGEST); length++) {
		json_t *valid = json_stringn(bytes, length);

		json_decref(valid);
		if (valid)
			return length;
	}
	return 0;
}

static size_t accept_inert(const char *bytes)
{
	const unsigned char first = bytes[0], second = bytes[1];
	const bool control = first < 0x80 || (first == 0xc2 && second < 0xa0);

	return control ? 0 : accept_utf8(bytes);
}

/* Returns the length of the first character, or 0 if the bytes are none in this locale. */
static size_t decode_character(const char *bytes, wchar_t *character)
{
	mbstate_t state = { 0 };
	const size_t length = mbrtowc(character, bytes, strnlen(bytes, MB_LEN_MAX), &state);

	return length <= MB_LEN_MAX ? length : 0;
}

/* The C library calls these printable, but they reverse the figures that follow a name. */
static bool reorders_line(wchar_t c)
{
	return c == 0x61c || c == 0x200e || c == 0x200f || (c >= 0x202a && c <= 0x202e) ||
	       (c >= 0x2066 && c <= 0x2069);
}

static size_t accept_printable(const char *bytes)
{
	wchar_t character = 0;
	const size_t length = decode_character(bytes, &character);

	return length && iswprint((wint_t)character) && !reorders_line(character) ? length : 0;
}

char *text_utf8(const char *bytes)
{
	return escape_bytes(bytes, accept_utf8);
}

char *text_inert(const char *bytes)
{
	return escape_bytes(bytes, accept_inert);
}

char *text_printable(const char *bytes)
{
	return escape_bytes(bytes, accept_printable);
}

static size_t measure_text(const char *text, int limit, int *width)
{
	size_t used = 0;

	for (*width = 0; text[used];) {
		wchar_t character = L'?';
		const size_t length =
			isascii(text[used]) ? 1 : decode_character(text + used, &character);
		const int wide = wcwidth(character), columns = MAX(wide, 0);

		if (columns > limit - *width)
			break;
		*width += columns;
		used += MAX(length, 1);
	}
	return used;
}

int text_width(const char *text)
{
	int width;

	measure_text(text, INT_MAX, &width);
	return width;
}

size_t text_fit(const char *text, int columns)
{
	int width;

	return measure_text(text, columns, &width);
}

const char *text_tail(const char *text, int width)
{
	const char *tail = text + text_fit(text, text_width(text) - width);

	/* The cut may fall inside a wide character. */
	return text_width(tail) > width ? tail + text_fit(tail, 2) : tail;
}

size_t text_wrap(const char *text, int columns)
{
	const size_t length = text_fit(text, MAX(columns, 2));
	const char *space = text[length] ? memrchr(text, ' ', length + 1) : NULL;

	return space && space > text ? (size_t)(space - text) : length;
}

void text_print_wrapped(FILE *stream, int indent, int width, const char *text)
{
	do {
		const size_t length = text_wrap(text, width - indent);

		fprintf(stream, "%.*s\n", (int)length, text);
		text += length + strspn(text + length, " ");
		if (*text)
			fprintf(stream, "%*s", indent, "");
	} while (*text);
}

char *text_trim(const char *text)
{
	while (isspace((unsigned char)*text))
		text++;
	size_t length = strlen(text);

	while (length && isspace((unsigned char)text[length - 1]))
		length--;
	return xstrndup(text, length);
}

/* Not tolower(), under which a Turkish locale would not take "IPC" for "ipc". */
static char lower_ascii(char c)
{
	return (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
}

char *text_lower(const char *text)
{
	char *copy = xstrdup(text);

	for (char *at = copy; *at; at++)
		*at = lower_ascii(*at);
	return copy;
}

bool text_equal(const char *a, const char *b)
{
	return a && b ? !strcmp(a, b) : a == b;
}

bool text_starts_with(const char *text, const char *start)
{
	return !strncmp(text, start, strlen(start));
}

static int fold_character(char c)
{
	return c == '-' ? '_' : lower_ascii(c);
}

bool text_same_word(const char *a, const char *b)
{
	while (*a && fold_character(*a) == fold_character(*b)) {
		a++;
		b++;
	}
	return !*a && !*b;
}

size_t text_distance(const char *a, const char *b)
{
	const size_t height = strnlen(a, DISTANCE_LONGEST), width = strnlen(b, DISTANCE_LONGEST);
	size_t rows[3][DISTANCE_LONGEST + 1];

	for (size_t j = 0; j <= width; j++)
		rows[0][j] = j;
	for (size_t i = 1; i <= height; i++) {
		const size_t *above = rows[(i - 1) % 3], *two_above = rows[(i + 1) % 3];
		size_t *row = rows[i % 3];

		row[0] = i;
		for (size_t j = 1; j <= width; j++) {
			row[j] = MIN(above[j - 1] +
					     (fold_character(a[i - 1]) != fold_character(b[j - 1])),
				     MIN(above[j], row[j - 1]) + 1);
			if (i > 1 && j > 1 &&
			    fold_character(a[i - 1]) == fold_character(b[j - 2]) &&
			    fold_character(a[i - 2]) == fold_character(b[j - 1]))
				row[j] = MIN(row[j], two_above[j - 2] + 1);
		}
	}
	return rows[height % 3][width];
}

uint64_t text_hash(const char *bytes, size_t length)
{
	return hash_bytes(1, bytes, length);
}

char *text_shell_word(const char *bytes)
{
	autofree char *printable = text_printable(bytes);
	bool plain = *bytes;

	for (const char *c = bytes; *c; c++)
		plain = plain && isascii(*c) && (isalnum(*c) || strchr("%+,-./:=@_", *c));
	if (plain)
		return xstrdup(bytes);
	if (!strchr(bytes, '\'') && !strcmp(printable, bytes))
		return xasprintf("'%s'", bytes);
	autofree char *escaped = xcalloc(2 * strlen(bytes) + 1, 1);

	for (char *end = escaped; *bytes; bytes++) {
		if (*bytes == '\'' || *bytes == '\\')
			*end++ = '\\';
		*end++ = *bytes;
	}
	autofree char *inner = text_printable(escaped);

	return xasprintf("$'%s'", inner);
}
