#include "sample/codec/columns.h"

#include <stdint.h>

#include "base/vec.h"

enum {
	MOST_DIGITS = 18 /* that always fit in a json_int_t */
};

/* One entry for each array of the line, in order: its numbers, or NULL if it is jansson's. */
typedef VEC(json_t *) array_list;

size_t codec_skip_string(const char *line, size_t length, size_t i)
{
	for (i++; i < length && line[i] != '"'; i++)
		i += line[i] == '\\';
	return i;
}

/* Returns where it ends, or NULL for anything but a plain number. */
static const char *read_number(const char *start, const char *end, uint64_t *number)
{
	const char *at = start;
	uint64_t value = 0;

	for (; at < end && *at >= '0' && *at <= '9'; at++)
		value = value * 10 + (uint64_t)(*at - '0');
	*number = value;
	if (at == start || at == end || at - start > MOST_DIGITS)
		return NULL;
	return *start == '0' && at - start > 1 ? NULL : at;
}

/* Moves `at` from '[' to ']', unless the array holds anything else and so NULL is returned. */
static json_t *read_column(const char **at, const char *end)
{
	json_t *column = alloc_check(json_array());
	const char *next = *at;
	uint64_t number;

	while ((next = read_number(next + 1, end, &number))) {
		json_array_append_new(column, alloc_check(json_integer((json_int_t)number)));
		if (*next != ',')
			break;
	}
	if (next && *next == ']') {
		*at = next;
		return column;
	}
	json_decref(column);
	return NULL;
}

/* Copies the line with those arrays left empty, and returns the copy's length. */
static size_t lift_columns(const char *line, size_t length, char *rest, array_list *columns)
{
	const char *end = line + length;
	char *to = rest;

	for (const char *at = line; at < end; at++) {
		const char *last =
			*at == '"' ? line + codec_skip_string(line, length, (size_t)(at - line))
				   : at;

		last = last < end ? last : end - 1;
		to = mempcpy(to, at, (size_t)(last - at) + 1);
		if (*at != '[')
			at = last;
		else if (vec_push(columns, read_column(&at, end)))
			*to++ = ']';
	}
	return (size_t)(to - rest);
}

/* Objects keep their members in order, so this meets the arrays as lift_columns() did. */
static json_t *restore_columns(json_t *value, json_t ***next) // NOLINT(misc-no-recursion)
{
	json_t *column = json_is_array(value) ? *(*next)++ : NULL;

	for (size_t i = 0; i < json_array_size(value); i++) {
		json_t *inner = restore_columns(json_array_get(value, i), next);

		if (inner)
			json_array_set(value, i, inner);
	}
	for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
		json_t *inner = restore_columns(json_object_iter_value(at), next);

		if (inner)
			json_object_iter_set(value, at, inner);
	}
	return column;
}

json_t *codec_load(const char *line, size_t length, json_error_t *fault)
{
	autofree char *rest = xreallocarray(NULL, length + 1, 1);
	array_list columns = { 0 };

	vec_reserve(&columns, 1);
	json_t *value = json_loadb(rest, lift_columns(line, length, rest, &columns),
				   JSON_REJECT_DUPLICATES, fault);
	json_t **next = columns.at;
	json_t *whole = restore_columns(value, &next);

	if (whole)
		json_array_extend(value, whole);
	vec_each(column, &columns)
		json_decref(*column);
	vec_free(&columns);
	return value;
}

typedef VEC(char) char_list;

static int append_text(const char *text, size_t length, void *list)
{
	char_list *line = list;

	vec_reserve(line, line->len + length);
	memcpy(line->at + line->len, text, length);
	line->len += length;
	return 0;
}

static void append_number(char_list *line, uint64_t number)
{
	char digits[sizeof("18446744073709551615")];
	size_t first = sizeof(digits);

	do
		digits[--first] = (char)('0' + number % 10);
	while (number /= 10);
	append_text(digits + first, sizeof(digits) - first, line);
}

static void append_scalar(char_list *line, const json_t *value)
{
	const json_int_t number = json_is_integer(value) ? json_integer_value(value) : -1;

	if (number >= 0)
		append_number(line, (uint64_t)number);
	else if (json_dump_callback(value, append_text, line, JSON_ENCODE_ANY | JSON_ENSURE_ASCII))
		alloc_check(NULL);
}

static void append_value(char_list *line, const json_t *value) // NOLINT(misc-no-recursion)
{
	if (json_is_array(value)) {
		const size_t count = json_array_size(value);

		vec_push(line, '[');
		for (size_t i = 0; i < count; i++) {
			if (i)
				vec_push(line, ',');
			append_value(line, json_array_get(value, i));
		}
		vec_push(line, ']');
	} else if (json_is_object(value)) {
		json_t *object = (json_t *)value;
		void *first = json_object_iter(object);

		vec_push(line, '{');
		for (void *at = first; at; at = json_object_iter_next(object, at)) {
			json_auto_t *name = alloc_check(json_string(json_object_iter_key(at)));

			if (at != first)
				vec_push(line, ',');
			append_scalar(line, name);
			vec_push(line, ':');
			append_value(line, json_object_iter_value(at));
		}
		vec_push(line, '}');
	} else {
		append_scalar(line, value);
	}
}

char *codec_dump(const json_t *value)
{
	char_list line = { 0 };

	append_value(&line, value);
	append_text("\n", sizeof("\n"), &line);
	return xreallocarray(line.at, line.len, 1);
}
