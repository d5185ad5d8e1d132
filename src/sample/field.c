/* What can be done with any struct, given its rows in the schema. */
#include <assert.h>
#include <sys/param.h>

#include "sample/schema.h"

bool field_is_text(const struct field *field)
{
	return field->type >= FIELD_TEXT;
}

static bool is_allocated(const struct field *field)
{
	return field->type == FIELD_TEXT || field->type == FIELD_STRING;
}

static void *place_of(const struct field *field, const void *item)
{
	return (char *)item + field->offset;
}

const char *field_text(const struct field *field, const void *item)
{
	const void *place = place_of(field, item);
	const char *text = is_allocated(field) ? *(char *const *)place : place;

	assert(field_is_text(field));
	return text || field->type == FIELD_TEXT ? text : "";
}

uint64_t field_number(const struct field *field, const void *item)
{
	const void *place = place_of(field, item);

	assert(!field_is_text(field));
	switch (field->type) {
	case FIELD_U64:
	case FIELD_CGROUP:
		return *(const uint64_t *)place;
	case FIELD_SHORTFALL:
		return ((const struct counts *)item)->cpu_ns - *(const uint64_t *)place;
	case FIELD_BOOL:
		return *(const bool *)place;
	default:
		return *(const uint32_t *)place;
	}
}

void field_set_number(const struct field *field, void *item, uint64_t number)
{
	void *place = place_of(field, item);

	assert(!field_is_text(field));
	switch (field->type) {
	case FIELD_U64:
	case FIELD_CGROUP:
		*(uint64_t *)place = number;
		break;
	case FIELD_SHORTFALL:
		*(uint64_t *)place = ((const struct counts *)item)->cpu_ns - number;
		break;
	case FIELD_BOOL:
		*(bool *)place = number;
		break;
	default:
		*(uint32_t *)place = (uint32_t)number;
	}
}

void field_set_text(const struct field *field, void *item, const char *text)
{
	char **place = place_of(field, item);

	assert(field_is_text(field));
	if (is_allocated(field)) {
		free(*place);
		*place = xstrdup(text);
	} else {
		strncpy(place_of(field, item), text ?: "", field->most);
	}
}

void field_clear(const struct field *field, void *item)
{
	if (field_is_text(field))
		field_set_text(field, item, NULL);
	else
		field_set_number(field, item, 0);
}

bool schema_has_strings(const struct schema *schema)
{
	schema_each_field(field, schema)
		if (is_allocated(field))
			return true;
	return false;
}

void schema_copy_strings(const struct schema *schema, void *item)
{
	schema_each_field(field, schema)
		if (is_allocated(field))
			*(char **)place_of(field, item) = xstrdup(*(char **)place_of(field, item));
}

void schema_free_strings(const struct schema *schema, void *item)
{
	schema_each_field(field, schema)
		if (is_allocated(field))
			field_clear(field, item);
}

size_t schema_string_bytes(const struct schema *list, const struct sample *sample)
{
	size_t bytes = 0;

	schema_each_field(field, list)
		if (is_allocated(field))
			schema_each_item(item, list, sample)
				bytes += strlen(field_text(field, item) ?: "");
	return bytes;
}

int schema_compare(const struct schema *list, const void *a, const void *b)
{
	int order = COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);

	for (const struct field *key = list->fields + 1; !order && key->merge == MERGE_KEY; key++)
		order = field_is_text(key) ? strcmp(field_text(key, a), field_text(key, b))
					   : COMPARE(field_number(key, a), field_number(key, b));
	return order;
}

void schema_merge(const struct schema *schema, void *sum, const void *later)
{
	if (schema->merge) {
		schema->merge(sum, later);
		return;
	}
	if (schema->counted)
		counts_add((struct counts *)((char *)sum + schema->counts_offset),
			   (const struct counts *)((const char *)later + schema->counts_offset));
	schema_each_field(field, schema) {
		if (field->merge == MERGE_ADD)
			field_set_number(field, sum,
					 field_number(field, sum) + field_number(field, later));
		else if (field->merge == MERGE_OR)
			field_set_number(field, sum,
					 field_number(field, sum) | field_number(field, later));
		else if (field->merge == MERGE_MAX)
			field_set_number(field, sum,
					 MAX(field_number(field, sum), field_number(field, later)));
		else if (field->merge == MERGE_LATEST && !field_is_text(field))
			field_set_number(field, sum, field_number(field, later));
		else if (field->merge == MERGE_LATEST && *(field_text(field, later) ?: ""))
			field_set_text(field, sum, field_text(field, later));
	}
}
