/* Unwind tables and Go tables, all synthetic; the pool of stack copies; and the runtimes' files. */
#include <dwarf.h>
#include <setjmp.h>
#include <stdarg.h>
#include <sys/wait.h>

#include "../support/section.h"
#include "backend/profile/runtimes.h"
#include "backend/profile/unwind/cfi.h"

#include <cmocka.h>

#ifdef __aarch64__
#define RETURN_COLUMN REGISTER_LR
#else
#define RETURN_COLUMN REGISTER_PC
#endif

enum {
	TEXT = 0x1000,
	FUNCTION_SIZE = 0x20,
	STACK = 0x70000,
};

typedef VEC(uint8_t) byte_list;

static void put_number(byte_list *bytes, uint64_t number, size_t size)
{
	for (size_t at = 0; at < size; at++)
		vec_push(bytes, (uint8_t)(number >> 8 * at));
}

static void put_bytes(byte_list *bytes, const void *more, size_t size)
{
	for (size_t at = 0; at < size; at++)
		vec_push(bytes, ((const uint8_t *)more)[at]);
}

/* Three ways to leave a frame of 32 bytes, the last of which is not to. */
static byte_list make_eh_frame(void)
{
	static const uint8_t cie[] = { 0,
				       0,
				       0,
				       0,
				       1,
				       'z',
				       'R',
				       0,
				       1,
				       0x78,
				       RETURN_COLUMN,
				       1,
				       DW_EH_PE_pcrel | DW_EH_PE_sdata4,
				       DW_CFA_offset | RETURN_COLUMN,
				       1,
				       DW_CFA_offset | REGISTER_FP,
				       2,
				       0,
				       0,
				       0 };
	static const uint8_t programs[][7] = {
		{ DW_CFA_def_cfa, REGISTER_SP, 32 },
		{ DW_CFA_def_cfa_expression, 2, DW_OP_breg0 + REGISTER_SP, 32 },
		{ DW_CFA_def_cfa, REGISTER_SP, 32, DW_CFA_undefined, RETURN_COLUMN },
	};
	byte_list bytes = { 0 };

	put_number(&bytes, sizeof(cie), 4);
	put_bytes(&bytes, cie, sizeof(cie));
	for (size_t at = 0; at < ARRAY_SIZE(programs); at++) {
		put_number(&bytes, 13 + sizeof(*programs), 4);
		put_number(&bytes, bytes.len, 4);
		put_number(&bytes, TEXT + at * FUNCTION_SIZE - (SECTION_ADDRESS + bytes.len), 4);
		put_number(&bytes, FUNCTION_SIZE, 4);
		put_number(&bytes, 0, 1);
		put_bytes(&bytes, programs[at], sizeof(*programs));
	}
	return bytes;
}

static enum cfi_step step_from(const struct symtab *table, size_t function, size_t copied,
			       uint64_t registers[static REGISTER_COUNT])
{
	uint64_t words[] = { 1, 2, 0xf0, 0xca11 },
		 sampled[REGISTER_COUNT] = { [REGISTER_SP] = STACK };
	const struct stack_copy stack = { .size = copied,
					  .registers = sampled,
					  .bytes = (char *)words };
	struct cfi *cfi = cfi_new(table);

	memcpy(registers, sampled, sizeof(sampled));
	const enum cfi_step step =
		cfi_step(cfi, &stack, TEXT + function * FUNCTION_SIZE + 4, registers);

	cfi_free(cfi);
	return step;
}

static void test_a_plain_rule_and_an_expression_find_the_same_caller(void **state)
{
	byte_list bytes = make_eh_frame();
	struct symtab *table = section_read(object_read_eh_frame, ".eh_frame", bytes.at, bytes.len);
	uint64_t registers[REGISTER_COUNT];

	(void)state;
	for (size_t function = 0; function < 2; function++) {
		assert_int_equal(step_from(table, function, 32, registers), CFI_STEPPED);
		assert_int_equal(registers[REGISTER_PC], 0xca11);
		assert_int_equal(registers[REGISTER_FP], 0xf0);
		assert_int_equal(registers[REGISTER_SP], STACK + 32);
		assert_int_equal(step_from(table, function, 31, registers), CFI_STUCK);
		assert_int_equal(registers[REGISTER_SP], STACK);
	}
	assert_int_equal(step_from(table, 2, 32, registers), CFI_OUTERMOST);
	assert_int_equal(step_from(table, 3, 32, registers), CFI_STUCK);
	symtab_free(table);
	vec_free(&bytes);
}

static void test_a_truncated_unwind_table_keeps_its_whole_entries(void **state)
{
	const size_t entry_size = 24;
	byte_list bytes = make_eh_frame();
	uint64_t registers[REGISTER_COUNT];

	(void)state;
	for (size_t size = entry_size; size <= bytes.len; size++) {
		struct symtab *table =
			section_read(object_read_eh_frame, ".eh_frame", bytes.at, size);

		assert_int_equal(symtab_count(table), size / entry_size - 1);
		if (symtab_count(table)) {
			assert_int_equal(symtab_find_start(table, TEXT + FUNCTION_SIZE - 1), TEXT);
			assert_int_equal(step_from(table, 0, 32, registers), CFI_STEPPED);
		}
		symtab_free(table);
	}
	vec_free(&bytes);
}

/* main.leaf never moves the stack pointer, and main.main does. */
static byte_list make_go_table(uint32_t magic)
{
	static const char names[24] = "main.leaf\0main.main";
	static const uint8_t sp_deltas[16] = { 0, 2,  FUNCTION_SIZE,	 0, 2,
					       4, 16, FUNCTION_SIZE - 4, 0 };
	const bool relative = magic != 0xfffffffa;
	const size_t entry = relative ? 4 : 8, header = relative ? 72 : 64,
		     first = relative ? 0 : TEXT;
	byte_list bytes = { 0 };

	put_number(&bytes, magic | UINT64_C(0x0801) << 48, 8);
	put_number(&bytes, 2, 8);
	put_number(&bytes, 0, 8);
	if (relative)
		put_number(&bytes, TEXT, 8);
	for (int table = 0; table < 3; table++)
		put_number(&bytes, header, 8);
	put_number(&bytes, header + sizeof(names), 8);
	put_number(&bytes, header + sizeof(names) + sizeof(sp_deltas), 8);
	put_bytes(&bytes, names, sizeof(names));
	put_bytes(&bytes, sp_deltas, sizeof(sp_deltas));
	for (size_t at = 0; at < 3; at++) {
		put_number(&bytes, first + at * FUNCTION_SIZE, entry);
		put_number(&bytes, 6 * entry + at * (entry + 16), entry);
	}
	for (size_t at = 0; at < 2; at++) {
		put_number(&bytes, first + at * FUNCTION_SIZE, entry);
		put_number(&bytes, at * sizeof("main.leaf"), 4);
		put_number(&bytes, 0, 8);
		put_number(&bytes, 1 + 3 * at, 4);
	}
	return bytes;
}

static void test_each_layout_of_go_table_gives_its_names_or_when_truncated_none(void **state)
{
	static const uint32_t magics[] = { 0xfffffffa, 0xfffffff0, 0xfffffff1 };

	(void)state;
	for (size_t at = 0; at < ARRAY_SIZE(magics); at++) {
		byte_list bytes = make_go_table(magics[at]);

		for (size_t size = 1; size <= bytes.len; size++) {
			struct symtab *table =
				section_read(object_read_go, ".gopclntab", bytes.at, size);
			const char *missing[] = { "main.leaf", "main.main" };

			if (size == bytes.len) {
				missing[0] = missing[1] = "";
				assert_int_equal(symtab_find_range(table, TEXT)->kind,
						 RANGE_FRAMELESS);
			}
			assert_string_equal(symtab_find(table, TEXT + FUNCTION_SIZE - 1)
						    ?: missing[0],
					    "main.leaf");
			assert_string_equal(symtab_find(table, TEXT + FUNCTION_SIZE) ?: missing[1],
					    "main.main");
			assert_null(symtab_find_range(table, TEXT + FUNCTION_SIZE));
			assert_null(symtab_find(table, TEXT + 2 * FUNCTION_SIZE));
			symtab_free(table);
		}
		vec_free(&bytes);
	}
}

static bool child_has(const struct stack_copy *copy)
{
	const pid_t child = fork();
	int status;

	if (child == 0)
		_exit(msync(copy->registers, 1, MS_ASYNC) != 0);
	return waitpid(child, &status, 0) == child && status == 0;
}

static void test_only_a_chosen_child_has_the_copies_and_a_full_pool_refuses(void **state)
{
	static const uint64_t words[STACK_COPY_BYTES / 8];
	struct stack_pool *pool = stack_pool_new();
	VEC(struct stack_copy *) copies = { 0 };

	(void)state;
	vec_push(&copies, stack_copy_new(pool, words, words, sizeof(words)));
	for (struct stack_copy *copy; (copy = stack_copy_new(pool, words, words, sizeof(words)));)
		vec_push(&copies, copy);
	assert_in_range(copies.len * sizeof(words), 48 << 20, 64 << 20);
	assert_int_equal(stack_pool_take_refused(pool), 1);
	assert_false(child_has(copies.at[0]));
	stack_pool_inherit(pool, true);
	assert_true(child_has(copies.at[0]));
	vec_each(copy, &copies)
		stack_copy_free(*copy);
	copies.at[0] = stack_copy_new(pool, words, words, sizeof(words));
	assert_non_null(copies.at[0]);
	stack_copy_free(copies.at[0]);
	stack_pool_free(pool);
	vec_free(&copies);
}

static void test_a_waiting_sample_keeps_the_mappings_of_its_moment(void **state)
{
	const struct record head = { .kind = RECORD_MAP, .pid = 7, .region = { TEXT, 2 * TEXT } };
	struct record *first = record_with_text(head, "/first"),
		      *second = record_with_text(head, "/second");
	struct processes processes = { 0 };

	(void)state;
	processes_apply(&processes, first);
	struct process *then = process_ref(processes_find(&processes, 7));

	processes_apply(&processes, second);
	assert_string_equal(maps_find(&processes_find(&processes, 7)->maps, TEXT)->code->path,
			    "/second");
	processes_clear(&processes);
	assert_string_equal(maps_find(&then->maps, TEXT)->code->path, "/first");
	process_unref(then);
	record_free(first);
	record_free(second);
}

static void test_runtimes_are_known_by_their_files(void **state)
{
	static const struct {
		const char *path;
		enum runtime runtime;
	} files[] = {
		{ "/usr/lib/jvm/17/lib/server/libjvm.so", RUNTIME_JAVA },
		{ "/usr/bin/node", RUNTIME_NODE },
		{ "/usr/lib/libnode.so.108", RUNTIME_NODE },
		{ "/usr/bin/node_exporter", RUNTIME_NONE },
		{ "/usr/bin/python3.12", RUNTIME_PYTHON },
		{ "/usr/lib/libpython3.13t.so.1.0", RUNTIME_PYTHON },
		{ "/usr/bin/python3.11", RUNTIME_NONE },
		{ "/usr/bin/python3.9", RUNTIME_NONE },
		{ "/usr/share/dotnet/libcoreclr.so", RUNTIME_DOTNET },
		{ "", RUNTIME_NONE },
	};

	(void)state;
	for (size_t at = 0; at < ARRAY_SIZE(files); at++)
		assert_int_equal(runtime_of_file(files[at].path), files[at].runtime);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_plain_rule_and_an_expression_find_the_same_caller),
		cmocka_unit_test(test_a_truncated_unwind_table_keeps_its_whole_entries),
		cmocka_unit_test(
			test_each_layout_of_go_table_gives_its_names_or_when_truncated_none),
		cmocka_unit_test(test_only_a_chosen_child_has_the_copies_and_a_full_pool_refuses),
		cmocka_unit_test(test_a_waiting_sample_keeps_the_mappings_of_its_moment),
		cmocka_unit_test(test_runtimes_are_known_by_their_files),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
