#include "sample/codec/fields.h"

enum {
	SLOT_NAME_SIZE = 16
};

static const struct field count_fields[] = {
	{ "cpu_ns", FIELD_U64, offsetof(struct counts, cpu_ns), .required = true },
	{ "uncounted_ns", FIELD_SHORTFALL, offsetof(struct counts, counted_ns), .required = false },
	{ "switches", FIELD_U64, offsetof(struct counts, switches), .required = true },
	{ "missing", FIELD_U64, offsetof(struct counts, missing), .required = false },
	{ "domains", FIELD_U64, offsetof(struct counts, domains), .required = false },
	{ 0 },
};

/* The structs at hand. With `single` there is one, and its values stand alone, not in columns. */
struct rows {
	const struct shape *shape;
	char *items;
	size_t count;
	bool single;
};

static void *place_of(const struct rows *rows, const struct field *field, size_t row)
{
	return rows->items + row * rows->shape->size + field->offset;
}

static struct rows counts_of(struct rows rows)
{
	rows.items += rows.shape->counts_offset;
	return rows;
}

static struct field event_field(int event)
{
	return (struct field){ "events", FIELD_U64,
			       offsetof(struct counts, events) + (size_t)event * sizeof(uint64_t),
			       .required = true };
}

/* A group's time and its members' counts are optional fields, named after their slots. */
static struct field slot_field(int slot, char name[SLOT_NAME_SIZE])
{
	struct field field = event_field(slot);

	snprintf(name, SLOT_NAME_SIZE, "slot%d", slot);
	field.name = name;
	field.required = false;
	return field;
}

static uint32_t group_slots(const struct env *env)
{
	uint32_t slots = 0;

	vec_each(member, &env->members)
		slots |= 1U << member->slot | 1U << member->group;
	return slots;
}

static bool is_text(const struct field *field)
{
	return field->type >= FIELD_TEXT;
}

static size_t longest(const struct field *field)
{
	return field->most ?: CODEC_TEXT_LIMIT;
}

static const char *load_text(const struct field *field, const void *place)
{
	const char *text = field->type == FIELD_CHARS ? place : *(char *const *)place;

	return text || field->type == FIELD_TEXT ? text : "";
}

static uint64_t load_number(const struct field *field, const void *place)
{
	switch (field->type) {
	case FIELD_U64:
		return *(const uint64_t *)place;
	case FIELD_SHORTFALL:
		return container_of(place, struct counts, counted_ns)->cpu_ns -
		       *(const uint64_t *)place;
	case FIELD_BOOL:
		return *(const bool *)place;
	default:
		return *(const uint32_t *)place;
	}
}

static json_t *write_text(const struct field *field, const char *text)
{
	autofree char *cut = text ? xstrndup(text, longest(field)) : NULL;

	return codec_text(cut);
}

static json_t *write_value(const struct field *field, const void *place)
{
	if (is_text(field))
		return write_text(field, load_text(field, place));
	const uint64_t number = load_number(field, place);

	switch (field->type) {
	case FIELD_I32:
		return alloc_check(json_integer((int32_t)number));
	case FIELD_BOOL:
		return json_boolean(number);
	case FIELD_CHOICE:
		return codec_text(field->choices[number]);
	default:
		return codec_number(number);
	}
}

static bool is_needed(const struct rows *rows, const struct field *field)
{
	for (size_t row = 0; row < rows->count && !field->required; row++) {
		const void *place = place_of(rows, field, row);

		if (is_text(field) ? load_text(field, place) != NULL : load_number(field, place))
			return true;
	}
	return field->required;
}

static json_t *write_column(const struct rows *rows, const struct field *field)
{
	if (rows->single)
		return write_value(field, place_of(rows, field, 0));
	json_t *column = alloc_check(json_array());

	for (size_t row = 0; row < rows->count; row++)
		json_array_append_new(column, write_value(field, place_of(rows, field, row)));
	return column;
}

static void write_fields(const struct rows *rows, const struct field *field, json_t *object)
{
	for (; field->name; field++)
		if (is_needed(rows, field))
			json_object_set_new(object, field->name, write_column(rows, field));
}

static void write_rows(struct rows rows, const struct env *env, json_t *object)
{
	write_fields(&rows, rows.shape->fields, object);
	if (!rows.shape->counted)
		return;
	json_t *columns = alloc_check(json_array());

	rows = counts_of(rows);
	write_fields(&rows, count_fields, object);
	for (int event = 0; event < env->event_count; event++) {
		const struct field field = event_field(event);

		json_array_append_new(columns, write_column(&rows, &field));
	}
	json_object_set_new(object, "events", columns);
	for (uint32_t slots = group_slots(env); slots; slots &= slots - 1) {
		char name[SLOT_NAME_SIZE];
		const struct field fields[] = { slot_field(__builtin_ctz(slots), name), { 0 } };

		write_fields(&rows, fields, object);
	}
}

void shape_write(const struct shape *shape, const void *item, const struct env *env, json_t *object)
{
	write_rows((struct rows){ shape, (char *)item, 1, true }, env, object);
}

static int check_length(const struct shape *shape, size_t length, struct error *error)
{
	if (length <= shape->limit)
		return 0;
	return error_set(error, "a sample's list of %s is past the limit of %zu entries",
			 shape->name, shape->limit);
}

int shape_write_list(const struct shape *shape, const void *vec, const struct env *env,
		     json_t *parent, struct error *error)
{
	struct any_list list;

	memcpy(&list, vec, sizeof(list));
	if (check_length(shape, list.len, error))
		return -1;
	if (!list.len)
		return 0;
	json_t *object = alloc_check(json_object());

	write_rows((struct rows){ shape, list.at, list.len, false }, env, object);
	return json_object_set_new(parent, shape->name, object);
}

static bool read_text(const struct field *field, const json_t *value, void *place)
{
	if (field->type == FIELD_TEXT && (!value || json_is_null(value)))
		return true;
	char *text = codec_read_text(value, longest(field));

	if (!text)
		return false;
	if (field->type == FIELD_CHARS) {
		memcpy(place, text, strlen(text));
		free(text);
	} else {
		*(char **)place = text;
	}
	return true;
}

static bool read_choice(const struct field *field, const char *name, uint32_t *place)
{
	for (*place = 0; name && field->choices[*place]; ++*place)
		if (!strcmp(field->choices[*place], name))
			return true;
	*place = 0;
	return false;
}

static bool read_number(const struct field *field, const json_t *value, void *place)
{
	uint64_t number = 0;

	if ((value && !codec_read_number(value, &number)) || (field->most && number > field->most))
		return false;
	if (field->type == FIELD_U32) {
		*(uint32_t *)place = (uint32_t)number;
		return number <= UINT32_MAX;
	}
	if (field->type == FIELD_SHORTFALL)
		number = container_of(place, struct counts, counted_ns)->cpu_ns - number;
	*(uint64_t *)place = number;
	return true;
}

/* `value` is NULL for a field that was left out. */
static bool read_value(const struct field *field, const json_t *value, void *place)
{
	if (is_text(field))
		return read_text(field, value, place);
	switch (field->type) {
	case FIELD_I32:
		*(int32_t *)place = (int32_t)json_integer_value(value);
		return json_is_integer(value) && *(int32_t *)place == json_integer_value(value);
	case FIELD_BOOL:
		*(bool *)place = json_is_true(value);
		return !value || json_is_boolean(value);
	case FIELD_CHOICE:
		return read_choice(field, json_string_value(value), place);
	default:
		return read_number(field, value, place);
	}
}

static int refuse(const struct shape *shape, const char *name, struct error *error)
{
	return error_set(error, "\"%s\" in \"%s\" is missing, malformed or past its limit", name,
			 shape->name);
}

static int read_column(const struct rows *rows, const struct field *field, const json_t *column,
		       struct error *error)
{
	bool good =
		column ? rows->single || json_array_size(column) == rows->count : !field->required;

	for (size_t row = 0; good && row < rows->count; row++)
		good = read_value(field, rows->single ? column : json_array_get(column, row),
				  place_of(rows, field, row));
	return good ? 0 : refuse(rows->shape, field->name, error);
}

static int read_fields(const struct rows *rows, const struct field *field, const json_t *object,
		       struct error *error)
{
	for (; field->name; field++)
		if (read_column(rows, field, json_object_get(object, field->name), error))
			return -1;
	return 0;
}

static int read_counts(struct rows rows, const json_t *object, const struct env *env,
		       struct error *error)
{
	const json_t *columns = json_object_get(object, "events");

	if (json_array_size(columns) != (size_t)env->event_count)
		return refuse(rows.shape, "events", error);
	for (int event = 0; event < env->event_count; event++) {
		const struct field field = event_field(event);

		if (read_column(&rows, &field, json_array_get(columns, (size_t)event), error))
			return -1;
	}
	for (uint32_t slots = group_slots(env); slots; slots &= slots - 1) {
		char name[SLOT_NAME_SIZE];
		const struct field fields[] = { slot_field(__builtin_ctz(slots), name), { 0 } };

		if (read_fields(&rows, fields, object, error))
			return -1;
	}
	return read_fields(&rows, count_fields, object, error);
}

static int read_rows(struct rows rows, const json_t *object, const struct env *env,
		     struct error *error)
{
	if (read_fields(&rows, rows.shape->fields, object, error))
		return -1;
	return rows.shape->counted ? read_counts(counts_of(rows), object, env, error) : 0;
}

int shape_read(const struct shape *shape, const json_t *object, const struct env *env, void *item,
	       struct error *error)
{
	return read_rows((struct rows){ shape, item, 1, true }, object, env, error);
}

/* Checked first, so that a long first column alone cannot claim the memory for whole entries. */
static bool is_filled(const struct shape *shape, const json_t *object, size_t count)
{
	return !shape->counted || (json_array_size(json_object_get(object, "cpu_ns")) == count &&
				   json_array_size(json_object_get(object, "switches")) == count);
}

int shape_read_list(const struct shape *shape, const json_t *parent, const struct env *env,
		    void *vec, struct error *error)
{
	const json_t *object = json_object_get(parent, shape->name);
	const size_t count = json_array_size(json_object_get(object, shape->fields[0].name));

	if (!object || json_is_null(object))
		return 0;
	if (check_length(shape, count, error))
		return -1;
	if (!count || !is_filled(shape, object, count))
		return refuse(shape, shape->fields[0].name, error);
	const struct any_list list = { xcalloc(count, shape->size), count, count };

	memcpy(vec, &list, sizeof(list));
	return read_rows((struct rows){ shape, list.at, count, false }, object, env, error);
}
