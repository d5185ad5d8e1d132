/* The subset of the running kernel's types, against libbpf's reading of the whole file. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include <errno.h>

#include "../support/scratch.h"
#include "backend/bpf/btf_subset.h"

/* Between them they have bit fields, arrays, and anonymous structs and unions. */
static const char *const structs[] = { "task_struct", "cgroup", "css_set", "kernfs_node", "page" };

static int read_whole(void **state)
{
	*state = btf__parse_raw(VMLINUX_BTF);
	return *state ? 0 : -1;
}

static int free_whole(void **state)
{
	btf__free(*state);
	return 0;
}

static void want(btf_name_list *names, const char *name)
{
	btf_names_add(names, name, strlen(name));
}

static const struct btf_type *find_type(const struct btf *types, const char *name, uint32_t kind)
{
	const int id = btf__find_by_name_kind(types, name, kind);

	assert_true(id > 0);
	return btf__type_by_id(types, (uint32_t)id);
}

static const struct btf_type *member_type(const struct btf *types, const struct btf_member *member)
{
	return btf__type_by_id(types, (uint32_t)btf__resolve_type(types, member->type));
}

static void want_members(btf_name_list *names, const struct btf *whole, const struct btf_type *type)
{
	for (int i = 0; i < btf_vlen(type); i++) {
		const struct btf_member *member = btf_members(type) + i;

		want(names, btf__name_by_offset(whole, member->name_off));
		if (!member->name_off && btf_is_composite(member_type(whole, member)))
			want_members(names, whole, member_type(whole, member));
	}
}

static void assert_same_members(const struct btf *whole, const struct btf_type *original,
				const struct btf *subset, const struct btf_type *copy)
{
	assert_int_equal(copy->size, original->size);
	assert_int_equal(btf_vlen(copy), btf_vlen(original));
	for (uint32_t i = 0; i < btf_vlen(original); i++) {
		const struct btf_member *a = btf_members(original) + i, *b = btf_members(copy) + i;

		assert_string_equal(btf__name_by_offset(subset, b->name_off),
				    btf__name_by_offset(whole, a->name_off));
		assert_int_equal(btf_member_bit_offset(copy, i),
				 btf_member_bit_offset(original, i));
		assert_int_equal(btf_member_bitfield_size(copy, i),
				 btf_member_bitfield_size(original, i));
		assert_int_equal(btf__resolve_size(subset, b->type),
				 btf__resolve_size(whole, a->type));
		assert_int_equal(btf_kind(member_type(subset, b)), btf_kind(member_type(whole, a)));
		if (!a->name_off && btf_is_composite(member_type(whole, a)))
			assert_same_members(whole, member_type(whole, a), subset,
					    member_type(subset, b));
	}
}

static void members_keep_their_offsets_sizes_and_kinds(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(structs); i++) {
		const struct btf_type *original = find_type(*state, structs[i], BTF_KIND_STRUCT);
		btf_name_list names = { 0 };

		want(&names, structs[i]);
		want_members(&names, *state, original);
		struct btf *subset = btf_subset_read(VMLINUX_BTF, &names);

		assert_non_null(subset);
		assert_same_members(*state, original, subset,
				    find_type(subset, structs[i], BTF_KIND_STRUCT));
		btf__free(subset);
		btf_names_free(&names);
	}
}

static void only_what_is_wanted_is_kept_and_targets_get_the_kernels_ids(void **state)
{
	const struct btf_type *original = find_type(*state, "cpuhp_state", BTF_KIND_ENUM);
	const struct btf_enum *last = btf_enum(original) + btf_vlen(original) - 1;
	btf_name_list names = { 0 };

	want(&names, "btf_trace_sched_switch");
	want(&names, "btf_trace_no_such_event");
	want(&names, "cpuhp_state");
	want(&names, btf__name_by_offset(*state, last->name_off));
	struct btf *subset = btf_subset_read(VMLINUX_BTF, &names);
	const struct btf_type *copy = find_type(subset, "cpuhp_state", BTF_KIND_ENUM);

	assert_int_equal(names.at[0].target_id,
			 btf__find_by_name_kind(*state, names.at[0].text, BTF_KIND_TYPEDEF));
	assert_int_equal(names.at[1].target_id, 0);
	assert_int_equal(btf_vlen(copy), 1);
	assert_int_equal(btf_enum(copy)->val, last->val);
	assert_true(btf__find_by_name(subset, "task_struct") < 0);
	btf__free(subset);
	btf_names_free(&names);
}

static void a_file_that_is_cut_short_or_is_not_btf_is_refused(void **state)
{
	(void)state;
	struct btf *small = btf__new_empty();
	btf_name_list names = { 0 };
	uint32_t size = 0;

	want(&names, "pair");
	btf__add_struct(small, "pair", 8);
	const void *bytes = btf__raw_data(small, &size);

	for (uint32_t length = 0; length <= size; length++) {
		FILE *file = fopen("types", "w");

		fwrite(bytes, 1, length, file);
		fclose(file);
		struct btf *subset = btf_subset_read("types", &names);

		assert_int_equal(subset != NULL, length == size);
		btf__free(subset);
	}
	scratch_write("types", "%100s", "text");
	assert_null(btf_subset_read("types", &names));
	assert_int_equal(errno, EPROTO);
	btf__free(small);
	btf_names_free(&names);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(members_keep_their_offsets_sizes_and_kinds,
						read_whole, free_whole),
		cmocka_unit_test_setup_teardown(
			only_what_is_wanted_is_kept_and_targets_get_the_kernels_ids, read_whole,
			free_whole),
		scratch_test(a_file_that_is_cut_short_or_is_not_btf_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
