#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <libelf.h>
#include <setjmp.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../support/scratch.h"
#include "../support/synthetic.h"
#include "backend/profile/symbols/dso.h"
#include "backend/profile/symbols/load.h"
#include "backend/profile/symbols/symbols.h"
#include "base/clock.h"

#include <cmocka.h>

enum {
	CODE_OFFSET = 0x1000,
	CODE_ADDRESS = 0x402000,
	FUNCTION_SIZE = 0x10,
	MAPPED_AT = 0x70000,
	NO_SUCH_PID = 5000001,
};

/* A synthetic ELF file with one function, at the start of its code. */
struct image {
	Elf64_Ehdr header;
	Elf64_Phdr code;
	Elf64_Shdr sections[4];
	Elf64_Sym symbols[2];
	struct {
		Elf64_Nhdr header;
		char owner[4], id[8];
	} note;
	char names[108];
};

#define SECTION(type, member)                                           \
	.sh_type = (type), .sh_offset = offsetof(struct image, member), \
	.sh_size = sizeof(((struct image *)0)->member), .sh_addralign = 4

static struct image image_of(const char *function, char build)
{
	struct image image = {
		.header = { .e_ident = { ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, 1 },
			    .e_type = ET_EXEC,
			    .e_version = EV_CURRENT,
			    .e_phoff = offsetof(struct image, code),
			    .e_phentsize = sizeof(Elf64_Phdr),
			    .e_phnum = 1,
			    .e_shoff = offsetof(struct image, sections),
			    .e_shentsize = sizeof(Elf64_Shdr),
			    .e_shnum = 4 },
		.code = { PT_LOAD, PF_R | PF_X, CODE_OFFSET, CODE_ADDRESS, .p_filesz = 0x100 },
		.sections = { [1] = { SECTION(SHT_SYMTAB, symbols), .sh_link = 2 },
			      [2] = { SECTION(SHT_STRTAB, names) },
			      [3] = { SECTION(SHT_NOTE, note) } },
		.symbols[1] = { 1, ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), 0, 1, CODE_ADDRESS,
				FUNCTION_SIZE },
		.note = { { 4, 8, NT_GNU_BUILD_ID }, "GNU", { 0x12, 0x34, 0, 0, 0, 0, 0, build } },
	};

	snprintf(image.names + 1, sizeof(image.names) - 1, "%s", function);
	return image;
}

static int in_memory(const void *bytes, size_t size)
{
	const int fd = memfd_create("test", 0);

	assert_int_equal(write(fd, bytes, size), size);
	return fd;
}

static struct symtab *finish(struct symtab_builder *builder)
{
	const int fd = memfd_create("test", 0);

	assert_true(symtab_write(builder, fd));
	struct symtab *table = symtab_map(fd, 0);

	close(fd);
	assert_non_null(table);
	return table;
}

static struct symtab *read_text(void (*reader)(struct symtab_builder *, FILE *), const char *text)
{
	FILE *file = fmemopen((char *)text, strlen(text), "r");
	struct symtab_builder builder = { 0 };

	reader(&builder, file);
	fclose(file);
	return finish(&builder);
}

static struct symtab *read_images(const struct image *image, const struct image *debug)
{
	const int fd = in_memory(image, sizeof(*image));
	const int debug_fd = debug ? in_memory(debug, sizeof(*debug)) : -1;
	struct symtab_builder builder = { 0 };

	symbols_read_elf(&builder, fd, &debug_fd, debug ? 1 : 0);
	close(fd);
	if (debug)
		close(debug_fd);
	return finish(&builder);
}

static void test_functions_are_found_by_file_offset_and_demangled(void **state)
{
	static const char *const names[][2] = {
		{ "main", "main" },
		{ "memcpy@@GLIBC_2.14", "memcpy" },
		{ "_ZN4shop6BasketIiE5totalEi", "shop::Basket<int>::total" },
		{ "_ZN5store4cart8checkout17h0123456789abcdefE", "store::cart::checkout" },
		{ "_RNvNtCs1234_5store5stock7reserve", "store::stock::reserve" },
		{ "_Znot", "_Znot" },
		{ "a\tb\nc", "a b c" },
	};

	(void)state;
	for (size_t at = 0; at < ARRAY_SIZE(names); at++) {
		const struct image image = image_of(names[at][0], 1);
		struct symtab *table = read_images(&image, NULL);

		assert_null(symtab_find(table, CODE_OFFSET - 1));
		assert_string_equal(symtab_find(table, CODE_OFFSET), names[at][1]);
		assert_string_equal(symtab_find(table, CODE_OFFSET + FUNCTION_SIZE - 1),
				    names[at][1]);
		assert_null(symtab_find(table, CODE_OFFSET + FUNCTION_SIZE));
		symtab_free(table);
	}
}

static void test_a_debug_file_counts_only_with_the_same_build_id(void **state)
{
	const struct image stripped = image_of("", 1);
	const struct image own = image_of("own", 1), other = image_of("other", 2);
	struct symtab *right = read_images(&stripped, &own),
		      *wrong = read_images(&stripped, &other);
	const int fd = in_memory(&stripped, sizeof(stripped));
	autofree char *id = NULL, *link = NULL;

	(void)state;
	symbols_find_debug_names(fd, &id, &link);
	assert_null(link);
	assert_string_equal(id, "1234000000000001");
	assert_string_equal(symtab_find(right, CODE_OFFSET), "own");
	assert_null(symtab_find(wrong, CODE_OFFSET));
	symtab_free(right);
	symtab_free(wrong);
	close(fd);
}

static void test_a_kernel_symbol_ends_at_the_next_and_never_spans_a_gap(void **state)
{
	struct symtab *table = read_text(symbols_read_kernel, "0000000000000000 T hidden\n"
							      "ffffffff81000000 T _stext\n"
							      "ffffffff81000000 T startup\n"
							      "ffffffff81002000 D table\n"
							      "ffffffffc0009000 t last\t[xfs]\n"
							      "ffffffffc0000000 t first\t[ext4]\n");

	(void)state;
	assert_null(symtab_find(table, 1));
	assert_string_equal(symtab_find(table, 0xffffffff81001fff), "startup");
	assert_null(symtab_find(table, 0xffffffff81002000));
	assert_string_equal(symtab_find(table, 0xffffffffc0000010), "first\t[ext4]");
	assert_null(symtab_find(table, 0xffffffffc0008000));
	assert_string_equal(symtab_find(table, 0xffffffffc0009000), "last\t[xfs]");
	symtab_free(table);
}

static void test_symbols_are_sorted_however_many_came_in_order(void **state)
{
	enum {
		COUNT = 6,
		STARTS = 4,
		CASES = STARTS * STARTS * STARTS * STARTS * STARTS * STARTS
	};

	(void)state;
	for (int each = 0; each < CASES; each++) {
		struct symtab_builder builder = { 0 };

		for (int at = 0, rest = each; at < COUNT; at++, rest /= STARTS)
			symtab_add(&builder,
				   (struct symbol){ .start = rest % STARTS, .size = 1 + at }, "f",
				   NULL);
		symtab_sort(&builder);
		for (int at = 1; at < COUNT; at++) {
			const struct symbol *a = &builder.symbols.at[at - 1], *b = a + 1;

			assert_true(a->start < b->start ||
				    (a->start == b->start && a->size > b->size));
		}
		vec_free(&builder.symbols);
		vec_free(&builder.names);
	}
}

static void test_a_jit_map_gives_the_latest_whole_line_for_an_address(void **state)
{
	struct symtab *table = read_text(symbols_read_jit, "1010 20 old\n"
							   "nonsense\n\n"
							   "0x1000 0x18 LazyCompile:*new one.js\r\n"
							   "2000 10\n"
							   "ffffffffffffffff 10 wraps\n"
							   "3000 10 half writ");

	(void)state;
	assert_string_equal(symtab_find(table, 0x1017), "LazyCompile:*new one.js");
	assert_null(symtab_find(table, 0x1020));
	assert_int_equal(symtab_count(table), 1);
	symtab_free(table);
}

static void test_an_entry_inside_an_older_one_leaves_it_the_rest(void **state)
{
	struct symtab *table = read_text(
		symbols_read_jit,
		"1020 8 dead\n1000 100 outer\n1010 40 inner\n1000 4 head\n1030 8 innermost\n10f0 10 tail\n");
	static const struct {
		uint64_t address;
		const char *name;
	} expected[] = {
		{ 0x1003, "head" },  { 0x1004, "outer" },     { 0x1010, "inner" },
		{ 0x1020, "inner" }, { 0x1037, "innermost" }, { 0x1038, "inner" },
		{ 0x1050, "outer" }, { 0x10ef, "outer" },     { 0x10ff, "tail" },
	};

	(void)state;
	for (size_t at = 0; at < ARRAY_SIZE(expected); at++)
		assert_string_equal(symtab_find(table, expected[at].address), expected[at].name);
	assert_null(symtab_find(table, 0x1100));
	symtab_free(table);
}

static void test_only_the_end_of_a_huge_jit_map_is_read(void **state)
{
	const char first[] = "1000 10 first\n", last[] = "\n2000 10 last\n";
	FILE *file = fdopen(in_memory(first, strlen(first)), "r");
	struct symtab_builder builder = { 0 };

	(void)state;
	assert_true(pwrite(fileno(file), last, strlen(last), INT64_C(1) << 40) > 0);
	symbols_read_jit(&builder, file);
	fclose(file);
	struct symtab *table = finish(&builder);

	assert_string_equal(symtab_find(table, 0x2000), "last");
	assert_null(symtab_find(table, 0x1000));
	symtab_free(table);
}

static bool finds_own_jit_map(const char *path)
{
	const int fd = locate_jit_map((uint32_t)getpid());

	remove(path);
	return fd >= 0 && close(fd) == 0;
}

static void test_a_jit_map_must_be_a_plain_and_recent_file_of_the_process(void **state)
{
	autofree char *path = xasprintf("/tmp/perf-%d.map", getpid());
	autofree char *other = xasprintf("%s.other", path);

	(void)state;
	remove(path);
	scratch_write(path, "1000 10 name\n");
	assert_true(finds_own_jit_map(path));
	assert_int_equal(mkfifo(path, 0600), 0);
	assert_false(finds_own_jit_map(path));
	scratch_write(other, "1000 10 name\n");
	assert_int_equal(symlink(other, path), 0);
	assert_false(finds_own_jit_map(path));
	assert_int_equal(link(other, path), 0);
	assert_false(finds_own_jit_map(path));
	assert_int_equal(utimensat(AT_FDCWD, other, (struct timespec[]){ { 9, 0 }, { 9, 0 } }, 0),
			 0);
	assert_int_equal(rename(other, path), 0);
	assert_false(finds_own_jit_map(path));
}

static void test_a_damaged_table_gives_no_name_from_outside_it(void **state)
{
	uint64_t seed = 1, words[16];
	int mapped = 0;

	(void)state;
	for (int round = 0; round < 2000; round++) {
		for (size_t at = 0; at < ARRAY_SIZE(words); at++)
			words[at] = synthetic_random(&seed) >> synthetic_random(&seed) % 64;
		/* The counts of entries, of ranges and of the bytes of CFI. */
		for (size_t at = 0; at < 3; at++)
			words[at] %= round % 2 ? 4 : UINT64_MAX;
		const int fd = in_memory(words, sizeof(words));
		struct symtab *table = symtab_map(fd, 0);

		for (size_t at = 0; at < ARRAY_SIZE(words); at++)
			assert_in_range(strlen(symtab_find(table, words[at]) ?: ""), 0,
					sizeof(words));
		for (size_t at = 0; at < ARRAY_SIZE(words); at++) {
			const struct unwind_range *range = symtab_find_range(table, words[at]);

			assert_true(!range || words[at] - range->start < range->size);
		}
		mapped += table != NULL;
		symtab_free(table);
		close(fd);
	}
	assert_in_range(mapped, 100, 1900);
}

/* Writes the file "program" in place, and returns a process that has run it and is gone. */
static struct process run_program(const struct image *image, size_t size)
{
	const int fd = open("program", O_WRONLY | O_CREAT | O_TRUNC, 0600);
	autofree char *path = realpath("program", NULL);
	struct process process = { .pid = NO_SUCH_PID };
	struct stat status;

	assert_int_equal(write(fd, image, size), size);
	assert_int_equal(fstat(fd, &status), 0);
	close(fd);
	maps_add(&process.maps,
		 &(struct region){ MAPPED_AT, MAPPED_AT + 0x100, CODE_OFFSET, status.st_dev,
				   status.st_ino, clock_ns(CLOCK_MONOTONIC) },
		 path);
	return process;
}

static enum load_outcome load_program(const struct image *image, size_t size, bool *named)
{
	struct process process = run_program(image, size);
	struct helper *helper = load_start(&(struct load_request){
		.kind = CODE_FILE,
		.path = process.maps.at->code->path,
		.user = { .pid = process.pid, .region = process.maps.at->region } });
	struct load_result result;

	while (helper_poll(helper) == HELPER_RUNNING)
		usleep(200);
	struct symtab *table = load_finish(helper, &result);

	*named = symtab_find(table, CODE_OFFSET);
	symtab_free(table);
	helper_free(helper, NULL);
	maps_free(&process.maps);
	return result.outcome;
}

/* Shared with the helpers. NULL unless a test is counting. */
static struct parses {
	int confined, free;
} * parses;

/* Stands in for libelf's, through which all parsing starts. */
Elf *elf_begin(int fildes, Elf_Cmd cmd, Elf *ref)
{
	Elf *(*real)(int, Elf_Cmd, Elf *) = dlsym(RTLD_NEXT, "elf_begin");

	if (parses && open("/", O_PATH) < 0)
		parses->confined++;
	else if (parses)
		parses->free++;
	return real(fildes, cmd, ref);
}

static void test_no_process_that_can_open_files_parses_elf(void **state)
{
	const struct image image = image_of("main", 1);
	bool named;

	(void)state;
	parses = mmap(NULL, sizeof(*parses), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	assert_int_equal(load_program(&image, sizeof(image), &named), LOAD_READ);
	const struct parses counted = *parses;

	munmap(parses, sizeof(*parses));
	parses = NULL;
	assert_true(named);
	/* One for the build id, and one for the symbols. */
	assert_int_equal(counted.confined, 2);
	assert_int_equal(counted.free, 0);
}

static void test_malformed_elf_files_are_read_without_a_crash(void **state)
{
	uint64_t seed = 1;
	int named_count = 0;

	(void)state;
	for (int round = 0; round < 300; round++) {
		struct image image = image_of("_ZN4shop6BasketIiE5totalEi", 1);
		const size_t cut = round % 8 ? 0 : synthetic_random(&seed) % sizeof(image);
		bool named;

		for (int flips = 0; flips <= round % 16; flips++)
			((uint8_t *)&image)[synthetic_random(&seed) % sizeof(image)] =
				(uint8_t)synthetic_random(&seed);
		assert_int_equal(load_program(&image, sizeof(image) - cut, &named), LOAD_READ);
		named_count += named;
	}
	/* The damage was neither harmless nor always fatal. */
	assert_in_range(named_count, 30, 270);
}

/* A sample's time, well clear of the coarse times of files on either side. */
static uint64_t quiet_moment(void)
{
	usleep(25000);
	const uint64_t now = clock_ns(CLOCK_MONOTONIC);

	usleep(25000);
	return now;
}

static const char *name_at(struct dsos *dsos, const struct process *process, uint64_t time_ns)
{
	const struct record sample = { .time_ns = time_ns };
	struct stack_frame frame = dsos_user_frame(dsos, process, &sample, MAPPED_AT);

	while (!stack_frame_settle(&frame, time_ns)) {
		dsos_load(dsos, true);
		usleep(1000);
		dsos_collect(dsos);
	}
	const char *name = stack_frame_function(&frame, time_ns);

	stack_frame_release(&frame);
	return name ?: "no name";
}

static void test_a_rewritten_file_never_names_the_code_of_another_version(void **state)
{
	const struct image images[] = { image_of("one", 1), image_of("two", 2),
					image_of("six", 3) };
	const struct tree tree = { 0 };
	struct dsos *dsos = dsos_new(NULL, &tree, NULL);
	struct process first = run_program(&images[0], sizeof(*images));

	(void)state;
	assert_string_equal(name_at(dsos, &first, quiet_moment()), "one");
	struct process second = run_program(&images[1], sizeof(*images));
	const uint64_t second_ns = quiet_moment();
	struct process third = run_program(&images[2], sizeof(*images));

	assert_string_equal(name_at(dsos, &second, second_ns), "no name");
	const uint64_t third_ns = quiet_moment();

	assert_string_equal(name_at(dsos, &third, third_ns), "six");
	/* Neither a change of mode nor the deletion takes a name away. */
	assert_int_equal(chmod("program", 0700), 0);
	third.maps.at->region.mapped_ns = clock_ns(CLOCK_MONOTONIC);
	assert_string_equal(name_at(dsos, &third, quiet_moment()), "six");
	assert_int_equal(unlink("program"), 0);
	assert_string_equal(name_at(dsos, &third, third_ns), "six");
	dsos_free(dsos);
	maps_free(&first.maps);
	maps_free(&second.maps);
	maps_free(&third.maps);
}

static void test_another_file_at_the_same_path_names_nothing(void **state)
{
	const struct image mapped = image_of("mapped", 1), other = image_of("other", 2);
	const struct tree tree = { 0 };
	struct dsos *dsos = dsos_new(NULL, &tree, NULL);
	struct process process = run_program(&mapped, sizeof(mapped));

	(void)state;
	assert_int_equal(rename("program", "elsewhere"), 0);
	struct process later = run_program(&other, sizeof(other));

	assert_string_equal(name_at(dsos, &process, quiet_moment()), "no name");
	dsos_free(dsos);
	maps_free(&process.maps);
	maps_free(&later.maps);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_functions_are_found_by_file_offset_and_demangled),
		cmocka_unit_test(test_a_debug_file_counts_only_with_the_same_build_id),
		cmocka_unit_test(test_a_kernel_symbol_ends_at_the_next_and_never_spans_a_gap),
		cmocka_unit_test(test_symbols_are_sorted_however_many_came_in_order),
		cmocka_unit_test(test_a_jit_map_gives_the_latest_whole_line_for_an_address),
		cmocka_unit_test(test_an_entry_inside_an_older_one_leaves_it_the_rest),
		cmocka_unit_test(test_only_the_end_of_a_huge_jit_map_is_read),
		cmocka_unit_test(test_a_jit_map_must_be_a_plain_and_recent_file_of_the_process),
		cmocka_unit_test(test_a_damaged_table_gives_no_name_from_outside_it),
		scratch_test(test_no_process_that_can_open_files_parses_elf),
		scratch_test(test_malformed_elf_files_are_read_without_a_crash),
		scratch_test(test_a_rewritten_file_never_names_the_code_of_another_version),
		scratch_test(test_another_file_at_the_same_path_names_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
