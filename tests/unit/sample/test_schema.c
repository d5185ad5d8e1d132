/* Properties of every row of the schema. The tests walk the table, so a new row is covered. */
#include <setjmp.h>
#include <stdarg.h>

#include "../support/lines.h"
#include "../support/sample_equal.h"
#include "../support/synthetic.h"
#include "base/text.h"
#include "sample/codec/fields.h"
#include "sample/filter/filter.h"
#include "sample/filter/subtree.h"
#include "share/server/acl.h"

#include <cmocka.h>

enum {
	SEEDS = 40,
	ENTRIES = 30, /* in each list, before those with one key are merged */
};

enum test_cgroup {
	ROOT = 1,
	OWN,
	OWN_CHILD,
	FOREIGN,
	FOREIGN_CHILD,
	UNKNOWN, /* never put in the tree */
};

static bool is_own(uint64_t id)
{
	return id == OWN || id == OWN_CHILD;
}

static struct counts *counts_in(const struct schema *schema, const void *item)
{
	return (struct counts *)((const char *)item + schema->counts_offset);
}

/* Keys come from few values, so that entries meet. Other numbers are never 0, so a loss shows. */
static void fill_field(const struct field *field, void *item, uint64_t *seed)
{
	const uint64_t random = synthetic_random(seed) >> 8;
	size_t choices = 0;

	while (field->choices && field->choices[choices])
		choices++;
	if (field_is_text(field))
		field_set_text(field, item, random % 2 ? "a%\xff\"" : "b\n");
	else if (field->type == FIELD_CGROUP)
		field_set_number(field, item, ROOT + random % UNKNOWN);
	else if (choices)
		field_set_number(field, item, random % choices);
	else if (field->merge == MERGE_KEY || field->type == FIELD_BOOL)
		field_set_number(field, item, random % 2);
	else
		field_set_number(field, item, 1 + random % (field->most ?: 1000));
}

static void fill_item(const struct schema *schema, void *item, uint64_t *seed)
{
	schema_each_field(field, schema)
		fill_field(field, item, seed);
	if (!schema->counted)
		return;
	struct counts *counts = counts_in(schema, item);

	for (int i = 0; i < NUMBER_COUNT; i++)
		*counts_number(counts, i) = 1 + synthetic_random(seed) % 1000;
	counts->events[0] = 1 + synthetic_random(seed) % 1000;
	counts->missing = synthetic_random(seed) % 2;
	counts->domains = 1U << synthetic_random(seed) % 8;
}

/* It has every detail, of the whole tree. */
static struct sample make_sample(uint64_t seed)
{
	struct sample sample = { .env = env_new() };
	uint64_t env_seed = 0;

	fill_item(&schema_env, sample.env, &env_seed);
	env_add_event(sample.env, "event", "spec", "encoding");
	fill_item(&schema_sample, &sample, &seed);
	sample.details = DETAILS_ALL;
	sample.detail_root = ROOT;
	free(sample.stack_event);
	sample.stack_event = xstrdup("event");
	for (const struct schema *host = schema_host_counts; host->name; host++)
		fill_item(host, (char *)&sample + host->offset, &seed);
	schema_each_list(list) {
		*sample_list(&sample, list) =
			(struct any_list){ xcalloc(ENTRIES, list->size), ENTRIES, ENTRIES };
		schema_each_item(item, list, &sample)
			fill_item(list, item, &seed);
	}
	sample_change(&sample, &(struct change){ CHANGE_PUT, ROOT, 0, "", NULL });
	sample_change(&sample, &(struct change){ CHANGE_PUT, OWN, ROOT, "own", NULL });
	sample_change(&sample, &(struct change){ CHANGE_PUT, OWN_CHILD, OWN, "child", NULL });
	sample_change(&sample, &(struct change){ CHANGE_PUT, FOREIGN, ROOT, "foreign", NULL });
	sample_change(&sample,
		      &(struct change){ CHANGE_PUT, FOREIGN_CHILD, FOREIGN, "child", NULL });
	sample_normalize(&sample);
	return sample;
}

static bool is_empty(const struct field *field, const void *item)
{
	return field_is_text(field) ? !*(field_text(field, item) ?: "")
				    : !field_number(field, item);
}

/* Marks a member with its alignment at its first byte, and with 1 at the others. */
static void mark_member(uint8_t *bytes, size_t offset, size_t size, size_t alignment)
{
	for (size_t i = 0; i < size; i++) {
		assert_int_equal(bytes[offset + i], 0);
		bytes[offset + i] = i ? 1 : (uint8_t)alignment;
	}
}

/* The bytes that no row accounts for have to be the padding before the next member. */
static void assert_only_padding_is_left(const struct schema *schema, uint8_t *bytes, size_t size)
{
	size_t unmarked = 0;

	schema_each_field(field, schema)
		mark_member(bytes, field->offset, field_size(field),
			    field->type == FIELD_CHARS ? 1 : field_size(field));
	for (size_t i = 0; i <= size; i++) {
		const size_t alignment = i < size ? bytes[i] : sizeof(uint64_t);

		if (alignment && unmarked >= alignment)
			fail_msg("%s has no row for its member at byte %zu", schema->name,
				 i - unmarked);
		unmarked = alignment ? 0 : unmarked + 1;
	}
}

static void every_member_of_a_sample_has_a_row(void **state)
{
	uint8_t bytes[sizeof(struct sample)] = { 0 };

	(void)state;
	mark_member(bytes, offsetof(struct sample, env), sizeof(void *), 8);
	mark_member(bytes, offsetof(struct sample, changes), sizeof(struct any_list), 8);
	mark_member(bytes, offsetof(struct sample, warnings), sizeof(struct any_list), 8);
	for (const struct schema *host = schema_host_counts; host->name; host++)
		mark_member(bytes, host->offset, sizeof(struct counts), 8);
	schema_each_list(list)
		mark_member(bytes, list->offset, sizeof(struct any_list), 8);
	assert_only_padding_is_left(&schema_sample, bytes, sizeof(bytes));
	for (int i = 0; i < NUMBER_COUNT; i++)
		assert_non_null(schema_numbers[i].name);
}

static void every_list_has_its_keys_first_and_a_rule_for_the_rest(void **state)
{
	(void)state;
	schema_each_list(list) {
		autofree char *bytes = xcalloc(list->size, 1);

		assert_true(list->fields->type == FIELD_CGROUP && !list->fields->offset);
		assert_true(list->fields->merge == MERGE_KEY && list->fields->required);
		assert_int_equal(list->detail & ~DETAILS_ALL, 0);
		for (const struct field *field = list->fields + 1; field->name; field++) {
			assert_true(field->merge != MERGE_KEY || field[-1].merge == MERGE_KEY);
			assert_true(field->merge != MERGE_NONE || list->merge);
		}
		/* The lists of accounts share a struct, and each uses only some of it. */
		if (!list->counted && list->offset != offsetof(struct sample, budgets))
			assert_only_padding_is_left(list, (uint8_t *)bytes, list->size);
	}
}

static void every_row_survives_the_codec(void **state)
{
	struct encoder *encoder = encoder_new();
	struct decoder *decoder = decoder_new();
	struct sample decoded = { 0 };
	struct error error;

	(void)state;
	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		struct sample sample = make_sample(seed);
		autofree char *line = encoder_line(encoder, &sample, &error);

		if (!line || decoder_line(decoder, line, strlen(line), &decoded, &error))
			fail_msg("%s", error.message);
		assert_same_sample(&sample, &decoded);
		sample_clear(&sample);
	}
	sample_clear(&decoded);
	encoder_free(encoder);
	decoder_free(decoder);
}

/* A recording from before a field was added lacks it, and has to open still. */
static void a_field_of_any_type_can_be_added_cleared_and_merged(void **state)
{
	json_t *older = json_object();
	struct error error;

	(void)state;
	for (enum field_type type = FIELD_U64; type <= FIELD_CHARS; type++) {
		const struct field fields[] = {
			{ "added", type, 0, MERGE_LATEST, .most = 7,
			  .choices = (const char *[]){ "no", "yes", NULL } },
			{ 0 },
		};
		const struct schema schema = { "item", .fields = fields };
		uint64_t item = 0, later = 0;

		if (type == FIELD_SHORTFALL)
			continue;
		assert_int_equal(fields_read(&schema, older, NULL, &item, &error), 0);
		assert_true(is_empty(fields, &item));
		if (field_is_text(fields))
			field_set_text(fields, &later, "text");
		else
			field_set_number(fields, &later, 1);
		schema_merge(&schema, &item, &later);
		assert_false(is_empty(fields, &item));
		field_clear(fields, &item);
		field_clear(fields, &later);
		assert_int_equal(item | later, 0);
	}
	json_decref(older);
}

static struct sample add_samples(const struct sample *a, const struct sample *b)
{
	struct sample sum = { 0 };

	sample_add(&sum, a);
	sample_add(&sum, b);
	return sum;
}

static void sums_are_associative(void **state)
{
	(void)state;
	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		struct sample all[7] = { make_sample(seed), make_sample(seed + SEEDS),
					 make_sample(~seed) };

		/* Every other time, one of the three lacks some details. */
		if (seed % 2)
			sample_keep_details(&all[seed % 3], (uint32_t)seed / 2);
		all[3] = add_samples(&all[0], &all[1]);
		all[4] = add_samples(&all[1], &all[2]);
		all[5] = add_samples(&all[3], &all[2]);
		all[6] = add_samples(&all[0], &all[4]);
		assert_same_sample(&all[5], &all[6]);
		for (size_t i = 0; i < ARRAY_SIZE(all); i++)
			sample_clear(&all[i]);
	}
}

/* NULL if the sample has no entry with the keys of `wanted`. */
static const char *find_entry(const struct schema *list, const struct sample *sample,
			      const char *wanted)
{
	schema_each_item(item, list, sample) {
		bool same = true;

		for (const struct field *key = list->fields; key->merge == MERGE_KEY; key++)
			same &= field_is_text(key)
					? text_equal(field_text(key, item), field_text(key, wanted))
					: field_number(key, item) == field_number(key, wanted);
		if (same)
			return item;
	}
	return NULL;
}

static void assert_merged(const struct schema *schema, const void *sum, const void *a,
			  const void *b)
{
	schema_each_field(field, schema) {
		if (field_is_text(field)) {
			if (field->merge == MERGE_LATEST)
				assert_string_equal(field_text(field, sum), field_text(field, b));
			continue;
		}
		const uint64_t earlier = field_number(field, a), later = field_number(field, b);
		const uint64_t by_rule[] = { [MERGE_KEY] = later,
					     [MERGE_ADD] = earlier + later,
					     [MERGE_OR] = earlier | later,
					     [MERGE_MAX] = earlier > later ? earlier : later,
					     [MERGE_LATEST] = later };

		if (field->merge != MERGE_NONE)
			assert_int_equal(field_number(field, sum), by_rule[field->merge]);
	}
	for (int i = 0; schema->counted && i < NUMBER_COUNT; i++)
		assert_int_equal(*counts_number(counts_in(schema, sum), i),
				 *counts_number(counts_in(schema, a), i) +
					 *counts_number(counts_in(schema, b), i));
}

static void a_sum_has_each_key_once_and_follows_each_fields_rule(void **state)
{
	(void)state;
	schema_each_list(list) {
		size_t met_in_all = 0;

		for (uint64_t seed = 0; seed < SEEDS; seed++) {
			struct sample a = make_sample(seed), b = make_sample(~seed),
				      sum = add_samples(&a, &b);
			size_t met = 0;

			assert_merged(&schema_sample, &sum, &a, &b);
			for (const struct schema *host = schema_host_counts; host->name; host++)
				assert_merged(host, (char *)&sum + host->offset,
					      (char *)&a + host->offset, (char *)&b + host->offset);
			schema_each_item(item, list, &sum) {
				const char *in_a = find_entry(list, &a, item),
					   *in_b = find_entry(list, &b, item);

				assert_ptr_equal(find_entry(list, &sum, item), item);
				assert_true(in_a || in_b);
				if (in_a && in_b) {
					assert_merged(list, item, in_a, in_b);
					met++;
				}
			}
			const size_t given =
				sample_list(&a, list)->len + sample_list(&b, list)->len;

			assert_in_range(sample_list(&sum, list)->len + met, list->kept ?: given,
					given);
			met_in_all += met;
			sample_clear(&a);
			sample_clear(&b);
			sample_clear(&sum);
		}
		assert_true(met_in_all > 0);
	}
}

/* LeakSanitizer sees whatever is not freed. */
static void dropping_details_counts_or_everything_leaves_none_of_it(void **state)
{
	(void)state;
	for (uint32_t keep = 0; keep <= DETAILS_ALL; keep++) {
		struct sample sample = make_sample(keep);
		const uint32_t kept = keep & DETAIL_BUDGET ? keep | DETAIL_WAITS : keep;

		sample_keep_details(&sample, keep);
		schema_each_list(list)
			assert_int_equal(sample_list(&sample, list)->len > 0,
					 !(list->detail & ~kept));
		schema_each_field(field, &schema_sample)
			if (field->detail)
				assert_int_equal(is_empty(field, &sample), !(field->detail & keep));
		if (keep % 2) {
			sample_drop_counts(&sample);
			assert_int_equal(sample_entries(&sample) | sample.idle.cpu_ns, 0);
			schema_each_field(field, &schema_sample)
				assert_true(field->merge != MERGE_ADD || is_empty(field, &sample));
		}
		sample_clear(&sample);
		assert_int_equal(sample_entries(&sample) | sample_bytes(&sample), 0);
	}
}

static size_t count_own_entries(const struct schema *list, const struct sample *sample)
{
	size_t count = 0;

	schema_each_item(item, list, sample)
		count += is_own(field_number(list->fields, item));
	return count;
}

/* Of a field that adds, over the entries of the own cgroups. */
static uint64_t sum_own_entries(const struct schema *list, const struct field *field,
				const struct sample *sample)
{
	uint64_t sum = 0;

	schema_each_item(item, list, sample)
		if (is_own(field_number(list->fields, item)))
			sum += field_number(field, item);
	return sum;
}

static void assert_own_entries_kept(const struct schema *list, const struct sample *whole,
				    const struct sample *cut)
{
	assert_int_equal(!count_own_entries(list, cut), !count_own_entries(list, whole));
	schema_each_field(field, list)
		if (field->merge == MERGE_ADD)
			assert_int_equal(sum_own_entries(list, field, cut),
					 sum_own_entries(list, field, whole));
}

/* `hidden` has a bit for each test cgroup that no field may name. */
static void assert_hidden(const struct schema *schema, const void *item, uint32_t hidden)
{
	schema_each_field(field, schema) {
		const uint64_t id = field->type == FIELD_CGROUP ? field_number(field, item) : 0;

		if (id <= UNKNOWN && (hidden >> id & 1))
			fail_msg("%s in %s names cgroup %d", field->name, schema->name, (int)id);
	}
}

#define OUTSIDE (1U << FOREIGN | 1U << FOREIGN_CHILD | 1U << UNKNOWN)

static uint64_t sum_cpu_ns(const struct sample *sample)
{
	uint64_t sum = sample->unattributed.cpu_ns;

	vec_each(account, &sample->cgroups)
		sum += account->counts.cpu_ns;
	return sum;
}

/* An ancestor's counts are kept, but its own tasks are outside the subtree too. */
static void assert_names_no_task_of(const struct schema *list, const void *item, uint64_t ancestor)
{
	schema_each_field(field, list)
		if (!strcmp(field->name, "pid") && field_number(list->fields, item) == ancestor)
			fail_msg("%s names a task of an ancestor", list->name);
}

static void a_subtree_names_nothing_beside_it_and_loses_nothing_of_its_own(void **state)
{
	(void)state;
	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		struct sample whole = make_sample(seed), cut = { 0 };
		struct subtree subtree = { 0 };
		struct tree tree = { 0 };

		tree_apply(&tree, &whole, 1);
		subtree_take(&subtree, &tree, tree_find(&tree, OWN), &whole, &cut);
		assert_hidden(&schema_sample, &cut, OUTSIDE);
		schema_each_list(list) {
			schema_each_item(item, list, &cut) {
				assert_hidden(list, item, OUTSIDE);
				assert_names_no_task_of(list, item, ROOT);
			}
			assert_own_entries_kept(list, &whole, &cut);
		}
		assert_int_equal(sum_cpu_ns(&cut), sum_cpu_ns(&whole));
		subtree_clear(&subtree);
		tree_clear(&tree);
		sample_clear(&whole);
		sample_clear(&cut);
	}
}

static void a_tenant_sees_no_other_cgroup_and_nothing_withheld(void **state)
{
	(void)state;
	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		struct sample whole = make_sample(seed), seen = make_sample(seed);
		struct acl *acl = acl_new(OWN, 1);

		seen.detail_root = ROOT + seed % UNKNOWN;
		const bool rooted = is_own(seen.detail_root);

		acl_filter(acl, &seen);
		assert_hidden(&schema_sample, &seen, OUTSIDE | 1U << ROOT);
		schema_each_field(field, &schema_sample)
			assert_true(field->tenants || is_empty(field, &seen));
		for (const struct schema *host = schema_host_counts; host->name; host++)
			for (int i = 0; i < NUMBER_COUNT; i++)
				assert_int_equal(
					*counts_number(
						counts_in(host, (char *)&seen + host->offset), i),
					0);
		schema_each_list(list) {
			schema_each_item(item, list, &seen)
				assert_hidden(list, item, OUTSIDE | 1U << ROOT);
			if (list->tenants && (rooted || !(list->detail & DETAILS_ROOTED)))
				assert_own_entries_kept(list, &whole, &seen);
			else
				assert_int_equal(sample_list(&seen, list)->len |
							 !(list->detail & ~seen.details),
						 0);
		}
		acl_free(acl);
		sample_clear(&whole);
		sample_clear(&seen);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_member_of_a_sample_has_a_row),
		cmocka_unit_test(every_list_has_its_keys_first_and_a_rule_for_the_rest),
		cmocka_unit_test(every_row_survives_the_codec),
		cmocka_unit_test(a_field_of_any_type_can_be_added_cleared_and_merged),
		cmocka_unit_test(sums_are_associative),
		cmocka_unit_test(a_sum_has_each_key_once_and_follows_each_fields_rule),
		cmocka_unit_test(dropping_details_counts_or_everything_leaves_none_of_it),
		cmocka_unit_test(a_subtree_names_nothing_beside_it_and_loses_nothing_of_its_own),
		cmocka_unit_test(a_tenant_sees_no_other_cgroup_and_nothing_withheld),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
