#include "sample_equal.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#include "sample/schema.h"

#define SAME(member) assert_int_equal(a->member, b->member)
#define SAME_TEXT(member) same_text(a->member, b->member)

static void same_text(const char *a, const char *b)
{
	assert_int_equal(!a, !b);
	if (a && b)
		assert_string_equal(a, b);
}

static void same_env(const struct env *a, const struct env *b)
{
	SAME_TEXT(host);
	SAME_TEXT(boot_id);
	SAME_TEXT(kernel);
	SAME_TEXT(cpu_model);
	SAME_TEXT(backend);
	SAME_TEXT(hierarchy);
	SAME_TEXT(mount);
	SAME_TEXT(cache_level);
	SAME_TEXT(references_level);
	SAME_TEXT(family);
	SAME(shared);
	SAME(added_numbers);
	SAME(members.len);
	SAME(cpus.len);
	SAME(event_count);
	for (size_t i = 0; i < a->cpus.len; i++) {
		SAME(cpus.at[i].id);
		SAME(cpus.at[i].node);
		SAME(cpus.at[i].domain);
		SAME_TEXT(cpus.at[i].core_type);
	}
	for (size_t i = 0; i < a->members.len; i++) {
		SAME_TEXT(members.at[i].spec);
		SAME(members.at[i].slot);
		SAME(members.at[i].group);
	}
	for (int i = 0; i < a->event_count; i++) {
		SAME_TEXT(events[i].name);
		SAME_TEXT(events[i].spec);
		SAME_TEXT(events[i].encoding);
	}
}

size_t field_size(const struct field *field)
{
	static const size_t sizes[] = {
		[FIELD_U64] = 8,  [FIELD_CGROUP] = 8, [FIELD_U32] = 4,	[FIELD_I32] = 4,
		[FIELD_BOOL] = 1, [FIELD_CHOICE] = 4, [FIELD_TEXT] = 8, [FIELD_STRING] = 8,
	};

	return field->type == FIELD_CHARS ? field->most + 1 : sizes[field->type];
}

/* Takes only the layout from the schema, and none of the code that reads a field. */
static void same_fields(const struct schema *schema, const char *a, const char *b)
{
	schema_each_field(field, schema) {
		const char *left = a + field->offset, *right = b + field->offset;

		if (field->type == FIELD_TEXT || field->type == FIELD_STRING)
			same_text(*(char *const *)left, *(char *const *)right);
		else if (field->type == FIELD_CHARS)
			same_text(left, right);
		else if (memcmp(left, right, field_size(field)) != 0)
			fail_msg("%s differs in %s", field->name, schema->name);
	}
	if (schema->counted)
		assert_memory_equal(a + schema->counts_offset, b + schema->counts_offset,
				    sizeof(struct counts));
}

void assert_same_counts(const struct sample *a, const struct sample *b)
{
	struct sample with_gap_of_a = *b;

	with_gap_of_a.gap = a->gap;
	same_env(a->env, b->env);
	same_fields(&schema_sample, (const char *)a, (const char *)&with_gap_of_a);
	for (const struct schema *host = schema_host_counts; host->name; host++)
		same_fields(host, (const char *)a + host->offset, (const char *)b + host->offset);
	schema_each_list(list) {
		const struct any_list *left = sample_list(a, list), *right = sample_list(b, list);

		assert_int_equal(left->len, right->len);
		for (size_t at = 0; at < left->len * list->size; at += list->size)
			same_fields(list, (const char *)left->at + at,
				    (const char *)right->at + at);
	}
}

static void same_change(const struct change *a, const struct change *b)
{
	SAME(kind);
	SAME(id);
	SAME(parent);
	SAME_TEXT(name);
	assert_int_equal(!a->naming, !b->naming);
	if (!a->naming || !b->naming)
		return;
	SAME_TEXT(naming->title);
	for (int label = 0; label < LABEL_COUNT; label++)
		SAME_TEXT(naming->labels[label]);
}

void assert_same_sample(const struct sample *a, const struct sample *b)
{
	assert_same_counts(a, b);
	SAME(gap);
	SAME(changes.len);
	SAME(warnings.len);
	for (size_t i = 0; i < a->changes.len; i++)
		same_change(&a->changes.at[i], &b->changes.at[i]);
	for (size_t i = 0; i < a->warnings.len; i++) {
		SAME_TEXT(warnings.at[i].code);
		SAME_TEXT(warnings.at[i].message);
	}
}
