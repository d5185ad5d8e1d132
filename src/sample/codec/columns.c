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
