#include "sample/codec/fields.h"

/* The structs at hand. With `single` there is one, and its values stand alone, not in columns. */
struct rows {
	const struct schema *schema;
	char *items;
	size_t count;
	bool single;
};

static void *item_at(const struct rows *rows, size_t row)
{
	return rows->items + row * rows->schema->size;
}

/* The fields of a struct counts, in the order in which they are written. */
struct counts_fields {
	struct field numbers[NUMBER_COUNT + 3]; /* then the two masks, then the end */
	struct field slots[SLOT_LIMIT + 1];	/* of groups' times and their members' counts */
	char slot_names[SLOT_LIMIT][sizeof("slot-2147483648")];
};

static struct field counts_field(const char *name, size_t offset, int index, bool required)
{
	return (struct field){ name, FIELD_U64, offset + (size_t)index * sizeof(uint64_t),
			       .required = required };
}

static struct field event_field(int event)
{
	return counts_field("events", offsetof(struct counts, events), event, true);
}

static void list_counts_fields(const struct env *env, struct counts_fields *fields)
{
	struct field *next = fields->numbers;
	uint32_t slots = 0;

	for (int i = 0; i < NUMBER_COUNT; i++)
		*next++ = counts_field(schema_numbers[i].name, 0, i, i < FIRST_ADDED_NUMBER);
	fields->numbers[NUMBER_COUNTED_NS] =
		(struct field){ "uncounted_ns", FIELD_SHORTFALL,
				offsetof(struct counts, counted_ns), .required = false };
	*next++ = counts_field("missing", offsetof(struct counts, missing), 0, false);
	*next++ = counts_field("domains", offsetof(struct counts, domains), 0, false);
	next->name = NULL;
	vec_each(member, &env->members)
		slots |= 1U << member->slot | 1U << member->group;
	next = fields->slots;
	for (int slot = 0; slot < SLOT_LIMIT; slot++) {
		if (!(slots & 1U << slot))
			continue;
		snprintf(fields->slot_names[slot], sizeof(fields->slot_names[slot]), "slot%d",
			 slot);
		*next++ = counts_field(fields->slot_names[slot], offsetof(struct counts, events),
				       slot, false);
	}
	next->name = NULL;
}

static size_t length_limit(const struct field *field)
{
	return field->most ?: CODEC_TEXT_LIMIT;
}

static json_t *write_value(const struct field *field, const void *item)
{
	if (field_is_text(field)) {
		const char *text = field_text(field, item);
		autofree char *cut = text ? xstrndup(text, length_limit(field)) : NULL;

		return codec_text(cut);
	}
	const uint64_t number = field_number(field, item);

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
		const void *item = item_at(rows, row);

		if (field_is_text(field) ? field_text(field, item) != NULL
					 : field_number(field, item))
			return true;
	}
	return field->required;
}

static json_t *write_column(const struct rows *rows, const struct field *field)
{
	if (rows->single)
		return write_value(field, item_at(rows, 0));
	json_t *column = alloc_check(json_array());

	for (size_t row = 0; row < rows->count; row++) {
		const void *item = item_at(rows, row);

		/* Most of a budget's numbers are zeros, and a run of equals can share one value. */
		if (row && !field_is_text(field) &&
		    field_number(field, item) == field_number(field, item_at(rows, row - 1)))
			json_array_append(column, json_array_get(column, row - 1));
		else
			json_array_append_new(column, write_value(field, item));
	}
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
	write_fields(&rows, rows.schema->fields, object);
	if (!rows.schema->counted)
		return;
	json_t *columns = alloc_check(json_array());
	struct counts_fields fields;

	list_counts_fields(env, &fields);
	rows.items += rows.schema->counts_offset;
	write_fields(&rows, fields.numbers, object);
	for (int event = 0; event < env->event_count; event++) {
		const struct field field = event_field(event);

		json_array_append_new(columns, write_column(&rows, &field));
	}
	json_object_set_new(object, "events", columns);
	write_fields(&rows, fields.slots, object);
}

void fields_write(const struct schema *schema, const void *item, const struct env *env,
		  json_t *object)
{
	write_rows((struct rows){ schema, (char *)item, 1, true }, env, object);
}

static int check_length(const struct schema *schema, size_t length, struct error *error)
{
	if (length <= schema->limit)
		return 0;
	return error_set(error, "a sample's list of %s is past the limit of %zu entries",
			 schema->name, schema->limit);
}

static void write_list(const struct rows rows, const char *name, const struct env *env,
		       json_t *parent)
{
	if (!rows.count)
		return;
	json_t *object = alloc_check(json_object());

	write_rows(rows, env, object);
	json_object_set_new(parent, name, object);
}

int fields_write_list(const struct schema *schema, const void *vec, const struct env *env,
		      json_t *parent, struct error *error)
{
	const struct any_list list = *(const struct any_list *)vec;
	const struct rows all = { schema, list.at, list.len, false };

	if (check_length(schema, list.len, error))
		return -1;
	if (!schema->is_added || !list.len) {
		write_list(all, schema->name, env, parent);
		return 0;
	}
	autofree char *copies = xreallocarray(NULL, list.len, schema->size);

	for (int added = 0; added <= 1; added++) {
		struct rows some = { schema, copies, 0, false };

		for (size_t row = 0; row < all.count; row++)
			if (schema->is_added(item_at(&all, row)) == added)
				memcpy(item_at(&some, some.count++), item_at(&all, row),
				       schema->size);
		write_list(some, added ? schema->added_name : schema->name, env, parent);
	}
	return 0;
}

static bool read_number(const struct field *field, const json_t *value, uint64_t *number)
{
	const uint64_t widest = field->type == FIELD_U32 ? UINT32_MAX : UINT64_MAX;

	switch (field->type) {
	case FIELD_I32:
		*number = (uint64_t)json_integer_value(value);
		return json_is_integer(value) && (int32_t)*number == json_integer_value(value);
	case FIELD_BOOL:
		*number = json_is_true(value);
		return json_is_boolean(value);
	case FIELD_CHOICE:
		for (; json_is_string(value) && field->choices[*number]; ++*number)
			if (!strcmp(field->choices[*number], json_string_value(value)))
				return true;
		return field->open && json_is_string(value);
	default:
		return codec_read_number(value, number) && *number <= (field->most ?: widest);
	}
}

/* `value` is NULL for a field that was left out, which is then zero or empty. */
static bool read_value(const struct field *field, const json_t *value, void *item)
{
	uint64_t number = 0;

	if (field_is_text(field)) {
		if (field->type == FIELD_TEXT && (!value || json_is_null(value)))
			return true;
		autofree char *text =
			value ? codec_read_text(value, length_limit(field)) : xstrdup("");

		if (text)
			field_set_text(field, item, text);
		return text;
	}
	if (value && !read_number(field, value, &number))
		return false;
	field_set_number(field, item, number);
	return true;
}

static int refuse_field(const struct schema *schema, const char *name, struct error *error)
{
	return error_set(error, "\"%s\" in \"%s\" is missing, malformed or past its limit", name,
			 schema->name);
}

static int read_column(const struct rows *rows, const struct field *field, const json_t *column,
		       struct error *error)
{
	bool good =
		column ? rows->single || json_array_size(column) == rows->count : !field->required;

	for (size_t row = 0; good && row < rows->count; row++)
		good = read_value(field, rows->single ? column : json_array_get(column, row),
				  item_at(rows, row));
	return good ? 0 : refuse_field(rows->schema, field->name, error);
}

static int read_fields(const struct rows *rows, const struct field *field, const json_t *object,
		       struct error *error)
{
	for (; field->name; field++)
		if (read_column(rows, field, json_object_get(object, field->name), error))
			return -1;
	return 0;
}

static int read_rows(struct rows rows, const json_t *object, const struct env *env,
		     struct error *error)
{
	const json_t *columns = json_object_get(object, "events");
	struct counts_fields fields;

	if (read_fields(&rows, rows.schema->fields, object, error))
		return -1;
	if (!rows.schema->counted)
		return 0;
	rows.items += rows.schema->counts_offset;
	if (json_array_size(columns) != (size_t)env->event_count)
		return refuse_field(rows.schema, "events", error);
	for (int event = 0; event < env->event_count; event++) {
		const struct field field = event_field(event);

		if (read_column(&rows, &field, json_array_get(columns, (size_t)event), error))
			return -1;
	}
	list_counts_fields(env, &fields);
	return read_fields(&rows, fields.slots, object, error)
		       ?: read_fields(&rows, fields.numbers, object, error);
}

int fields_read(const struct schema *schema, const json_t *object, const struct env *env,
		void *item, struct error *error)
{
	return read_rows((struct rows){ schema, item, 1, true }, object, env, error);
}

/* An open choice that is not known has been read as the end of its choices. */
static bool is_known(const struct schema *schema, const void *item)
{
	schema_each_field(field, schema)
		if (field->open && !field->choices[field_number(field, item)])
			return false;
	return true;
}

static int append_list(const struct schema *schema, const json_t *object, const struct env *env,
		       struct any_list *list, struct error *error)
{
	const size_t count = json_array_size(json_object_get(object, schema->fields[0].name));
	const size_t first = list->len;

	if (!object || json_is_null(object))
		return 0;
	if (check_length(schema, first + count, error))
		return -1;
	/* Checked first, so that one long column cannot claim the memory for whole entries. */
	if (!count ||
	    (schema->counted && (json_array_size(json_object_get(object, "cpu_ns")) != count ||
				 json_array_size(json_object_get(object, "switches")) != count)))
		return refuse_field(schema, schema->fields[0].name, error);
	const struct rows all = { schema, xcalloc(first + count, schema->size), first + count,
				  false };

	if (first)
		memcpy(all.items, list->at, first * schema->size);
	free(list->at);
	*list = (struct any_list){ all.items, all.count, all.count };
	if (read_rows((struct rows){ schema, item_at(&all, first), count, false }, object, env,
		      error))
		return -1;
	list->len = first;
	for (size_t row = first; row < all.count; row++) {
		if (!is_known(schema, item_at(&all, row)))
			schema_free_strings(schema, item_at(&all, row));
		else if (list->len++ != row)
			memcpy(item_at(&all, list->len - 1), item_at(&all, row), schema->size);
	}
	return 0;
}

int fields_read_list(const struct schema *schema, const json_t *parent, const struct env *env,
		     void *vec, struct error *error)
{
	if (append_list(schema, json_object_get(parent, schema->name), env, vec, error))
		return -1;
	if (!schema->added_name)
		return 0;
	return append_list(schema, json_object_get(parent, schema->added_name), env, vec, error);
}
