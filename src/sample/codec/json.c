/* Lines and single values: what JSON alone cannot hold, and what is refused before parsing. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "sample/codec/codec.h"
#include "sample/codec/columns.h"

struct bulk {
	size_t values, structure, nesting, deepest;
};

static struct bulk measure_line(const char *line, size_t length)
{
	struct bulk bulk = { 0 };

	for (size_t i = 0; i < length; i++) {
		if (line[i] >= '0' && line[i] <= '9')
			continue;
		const bool opens = line[i] == '[' || line[i] == '{';

		bulk.values += opens || line[i] == ',';
		bulk.structure += opens || line[i] == ':';
		if (opens && ++bulk.nesting > bulk.deepest)
			bulk.deepest = bulk.nesting;
		else if ((line[i] == ']' || line[i] == '}') && bulk.nesting)
			bulk.nesting--;
		else if (line[i] == '"')
			i = codec_skip_string(line, length, i);
	}
	return bulk;
}

/* jansson takes up to a hundred times the size of its input, and has no limit but on nesting. */
static int check_bulk(const char *line, size_t length, struct error *error)
{
	if (length > CODEC_LINE_LIMIT)
		return error_set(error, "a line is longer than the limit of %d MiB",
				 CODEC_LINE_LIMIT >> 20);
	const struct bulk bulk = measure_line(line, length);

	if (bulk.deepest > CODEC_NESTING_LIMIT)
		return error_set(error, "a line is nested deeper than the limit of %d",
				 CODEC_NESTING_LIMIT);
	if (bulk.structure > CODEC_STRUCTURE_LIMIT)
		return error_set(error, "a line is past the limit of %d lists and members",
				 CODEC_STRUCTURE_LIMIT);
	if (bulk.values > CODEC_VALUE_LIMIT)
		return error_set(error, "a line is past the limit of %d values", CODEC_VALUE_LIMIT);
	return 0;
}

json_t *codec_parse(const char *line, size_t length, struct error *error)
{
	json_error_t fault;

	if (check_bulk(line, length, error))
		return NULL;
	json_t *object = codec_load(line, length, &fault);

	if (json_is_object(object))
		return object;
	error_set(error, "a line is not a JSON object (%s)", object ? "it is a list" : fault.text);
	json_decref(object);
	return NULL;
}

char *codec_print(const json_t *object, struct error *error)
{
	char *line = codec_dump(object);

	if (!check_bulk(line, strlen(line), error))
		return line;
	free(line);
	return NULL;
}

json_t *codec_number(uint64_t number)
{
	return alloc_check(number <= INT64_MAX ? json_integer((json_int_t)number)
					       : json_sprintf("%" PRIu64, number));
}

bool codec_read_number(const json_t *value, uint64_t *number)
{
	const char *digits = json_string_value(value);
	char *end;

	if (!digits) {
		*number = (uint64_t)json_integer_value(value);
		return json_is_integer(value) && *number <= INT64_MAX;
	}
	errno = 0;
	*number = strtoull(digits, &end, 10);
	return isdigit((unsigned char)*digits) && !*end && !errno;
}

static json_t *escape_text(const char *bytes, bool keep_non_ascii)
{
	autofree char *text = xreallocarray(NULL, strlen(bytes) + 1, strlen("%NN"));
	char *end = text;

	for (; *bytes; bytes++) {
		if (*bytes == '%' || (!isascii(*bytes) && !keep_non_ascii))
			end += sprintf(end, "%%%02X", (unsigned char)*bytes);
		else
			*end++ = *bytes;
	}
	return json_stringn(text, (size_t)(end - text));
}

json_t *codec_text(const char *bytes)
{
	if (!bytes)
		return json_null();
	return alloc_check(escape_text(bytes, true) ?: escape_text(bytes, false));
}

/* Returns 0 for an escape that is malformed or that stands for NUL. */
static char take_byte(const char **text)
{
	const char *at = (*text)++;

	if (*at != '%')
		return *at;
	if (!isxdigit((unsigned char)at[1]) || !isxdigit((unsigned char)at[2]))
		return 0;
	*text += 2;
	return (char)strtoul((char[]){ at[1], at[2], 0 }, NULL, 16);
}

char *codec_read_text(const json_t *value, size_t limit)
{
	const char *text = json_string_value(value);

	if (!text || json_string_length(value) / strlen("%NN") > limit)
		return NULL;
	char *bytes = xcalloc(json_string_length(value) + 1, 1);

	for (size_t length = 0; *text; length++) {
		if (length == limit || !(bytes[length] = take_byte(&text))) {
			free(bytes);
			return NULL;
		}
	}
	return bytes;
}
