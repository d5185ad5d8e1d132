#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "../support/scratch.h"
#include "../support/synthetic.h"
#include "backend/profile/sampling/tagger.h"
#include "backend/profile/tasks/processes.h"
#include "backend/profile/tasks/synthesize.h"
#include "base/file.h"

#include <cmocka.h>

enum {
	SPACE = 96,
	/* Above the kernel's largest, so that no process has them. */
	PARENT = 5000001,
	CHILD,
};

static void test_each_address_has_the_latest_mapping_that_covered_it(void **state)
{
	struct {
		uint64_t inode, offset;
	} expected[SPACE] = { 0 };
	mapping_list maps = { 0 };
	uint64_t seed = 1;

	(void)state;
	for (uint64_t inode = 1; inode < 2000; inode++) {
		struct region region = { .start = synthetic_random(&seed) % (SPACE - 24),
					 .offset = synthetic_random(&seed) % 1000,
					 .inode = inode };

		region.end = region.start + synthetic_random(&seed) % 24;
		maps_add(&maps, &region, "/file");
		for (uint64_t at = region.start; at < region.end; at++) {
			expected[at].inode = inode;
			expected[at].offset = region.offset + at - region.start;
		}
		for (uint64_t at = 0; at < SPACE; at++) {
			const struct mapping *found = maps_find(&maps, at);

			assert_int_equal(found ? found->region.inode : 0, expected[at].inode);
			if (found)
				assert_int_equal(found->region.offset + at - found->region.start,
						 expected[at].offset);
		}
	}
	maps_free(&maps);
}

static void test_only_executable_lines_of_proc_maps_are_taken(void **state)
{
	struct region region;

	(void)state;
	assert_string_equal(
		maps_parse("7f00-7f80 r-xp 00002000 fe:01 247498     /opt/my app (deleted)",
			   &region),
		"/opt/my app (deleted)");
	assert_true(region.start == 0x7f00 && region.end == 0x7f80 && region.offset == 0x2000);
	assert_true(region.device == makedev(0xfe, 1) && region.inode == 247498);
	assert_string_equal(maps_parse("7f00-7f80 rwxp 00000000 00:00 0 ", &region), "");
	assert_null(maps_parse("7f00-7f80 rw-p 00002000 fe:01 247498 /data", &region));
	assert_null(maps_parse("", &region));
}

static void test_deleting_a_file_does_not_make_it_other_code(void **state)
{
	mapping_list maps = { 0 };

	(void)state;
	maps_add(&maps, &(struct region){ .start = 1, .end = 2, .inode = 7 }, "/app");
	maps_add(&maps, &(struct region){ .start = 2, .end = 3, .inode = 7 }, "/app (deleted)");
	maps_add(&maps, &(struct region){ .start = 3, .end = 4, .inode = 8 }, "/app");
	maps_add(&maps, &(struct region){ .start = 4, .end = 5 }, "//anon");
	assert_int_equal(maps.at[0].code->key, maps.at[1].code->key);
	assert_int_not_equal(maps.at[0].code->key, maps.at[2].code->key);
	assert_int_equal(maps.at[0].code->kind, CODE_FILE);
	assert_int_equal(maps.at[3].code->kind, CODE_JIT);
	maps_free(&maps);
}

static void apply(struct processes *processes, struct record head, const char *text)
{
	struct record *record = record_with_text(head, text);

	processes_apply(processes, record);
	free(record);
}

static void start_parent(struct processes *processes)
{
	apply(processes, (struct record){ .kind = RECORD_EXEC, .pid = PARENT, .tid = PARENT },
	      "sh");
	apply(processes, (struct record){ .kind = RECORD_MAP, .pid = PARENT, .region = { 10, 20 } },
	      "/bin/sh");
}

static void fork_task(struct processes *processes, uint32_t pid, uint32_t tid)
{
	apply(processes,
	      (struct record){
		      .kind = RECORD_FORK, .pid = pid, .tid = tid, .parent = { PARENT, PARENT } },
	      "");
}

static void test_a_child_inherits_until_it_execs(void **state)
{
	struct processes processes = { 0 };

	(void)state;
	start_parent(&processes);
	fork_task(&processes, CHILD, CHILD);
	const struct process *child = processes_find(&processes, CHILD);

	assert_string_equal(process_comm(child, CHILD), "sh");
	assert_string_equal(maps_find(&child->maps, 15)->code->path, "/bin/sh");
	apply(&processes, (struct record){ .kind = RECORD_EXEC, .pid = CHILD, .tid = CHILD }, "cc");
	assert_string_equal(process_comm(child, CHILD), "cc");
	assert_null(maps_find(&child->maps, 15));
	assert_non_null(maps_find(&processes_find(&processes, PARENT)->maps, 15));
	processes_clear(&processes);
}

static void test_a_thread_has_its_own_name_and_leaves_nothing(void **state)
{
	struct processes processes = { 0 };

	(void)state;
	start_parent(&processes);
	fork_task(&processes, PARENT, CHILD);
	const struct process *process = processes_find(&processes, PARENT);

	apply(&processes, (struct record){ .kind = RECORD_COMM, .pid = PARENT, .tid = CHILD },
	      "gc");
	assert_string_equal(process_comm(process, CHILD), "gc");
	assert_string_equal(process_comm(process, PARENT), "sh");
	apply(&processes, (struct record){ .kind = RECORD_EXIT, .pid = PARENT, .tid = CHILD }, "");
	assert_int_equal(process->comms.len, 0);
	assert_non_null(maps_find(&process->maps, 15));
	processes_clear(&processes);
}

static void test_dead_processes_outlast_one_sweep_and_live_ones_all(void **state)
{
	struct processes processes = { 0 };
	const uint32_t self = (uint32_t)getpid();

	(void)state;
	start_parent(&processes);
	fork_task(&processes, self, self);
	processes_sweep(&processes);
	assert_non_null(processes_find(&processes, PARENT));
	processes_sweep(&processes);
	assert_null(processes_find(&processes, PARENT));
	assert_non_null(processes_find(&processes, self));
	processes_clear(&processes);
}

static void test_a_synthesis_finds_this_program(void **state)
{
	struct helper *helper = synthesize_start(NULL);
	struct processes processes = { 0 };
	record_list found = { 0 };

	(void)state;
	while (helper_poll(helper) == HELPER_RUNNING)
		usleep(1000);
	synthesize_read(helper, &found);
	vec_each(record, &found)
		processes_apply(&processes, *record);
	const struct process *self = processes_find(&processes, (uint32_t)getpid());
	autofree char *program = realpath("/proc/self/exe", NULL);

	assert_string_equal(self->comm, "test_profile_ma");
	assert_string_equal(maps_find(&self->maps, (uintptr_t)start_parent)->code->path, program);
	processes_clear(&processes);
	record_list_free(&found);
	helper_free(helper, NULL);
}

static void push_exec(record_list *records, uint32_t pid, uint64_t time_ns)
{
	vec_push(records, record_with_text((struct record){ .kind = RECORD_EXEC,
							    .pid = pid,
							    .tid = pid,
							    .time_ns = time_ns },
					   "x"));
}

static void test_a_synthesis_does_not_describe_the_program_before_an_exec(void **state)
{
	record_list found = { 0 }, queue = { 0 };

	(void)state;
	push_exec(&queue, PARENT, 40);
	push_exec(&queue, PARENT, 60);
	push_exec(&queue, CHILD, 60);
	push_exec(&found, PARENT, 50);
	push_exec(&found, CHILD, 50);
	synthesize_merge(&found, &queue, NULL);
	assert_int_equal(queue.at[3]->time_ns, 40);
	assert_true(queue.at[3]->order > queue.at[0]->order);
	assert_int_equal(queue.at[4]->time_ns, 0);
	record_list_free(&queue);
}

static void push_program(record_list *records, uint64_t inode, uint64_t time_ns)
{
	const struct record map = { .kind = RECORD_MAP,
				    .pid = CHILD,
				    .time_ns = time_ns,
				    .region = { .start = 0x1000, .end = 0x2000, .inode = inode } };

	push_exec(records, CHILD, time_ns);
	vec_push(records, record_with_text(map, "/program"));
}

static int in_order(const void *left, const void *right)
{
	const struct record *const *a = left, *const *b = right;

	return COMPARE((*a)->time_ns, (*b)->time_ns) ?: COMPARE((*a)->order, (*b)->order);
}

/* File 1 ran at time 10, and a synthesis finds `inode` at 50. Returns what ran at `time_ns`, or 0.
 */
static uint64_t program_at(uint64_t time_ns, uint64_t inode, bool played)
{
	record_list found = { 0 }, queue = { 0 };
	struct processes known = { 0 };

	push_program(&queue, 1, 10);
	queue.at[1]->time_ns++;
	if (played) {
		vec_each(record, &queue)
			processes_apply(&known, *record);
		record_list_free(&queue);
	}
	push_program(&found, inode, 50);
	synthesize_merge(&found, &queue, &known);
	vec_sort(&queue, in_order);
	vec_each(record, &queue)
		if ((*record)->time_ns <= time_ns)
			processes_apply(&known, *record);
	const struct process *process = processes_find(&known, CHILD);
	const struct mapping *mapping = maps_find(&process->maps, 0x1000);
	const uint64_t ran = mapping ? mapping->region.inode : 0;

	assert_int_equal(!process_comm(process, CHILD), !ran);
	record_list_free(&queue);
	processes_clear(&known);
	return ran;
}

static void test_around_an_unheard_exec_neither_program_is_named(void **state)
{
	(void)state;
	for (int played = 0; played <= 1; played++) {
		assert_int_equal(program_at(30, 1, played), 1);
		assert_int_equal(program_at(30, 2, played), 0);
		assert_int_equal(program_at(60, 2, played), 2);
	}
}

static void test_the_kernels_cgroup_is_trusted_only_where_it_follows_the_tree(void **state)
{
	static const struct {
		const char *line, *enabled;
		uint32_t shown;
		bool needed;
	} cases[] = {
		{ "perf_event\t0\t9\t1", "cpu pids", 0, false },
		{ "perf_event\t0\t9\t1", "", 0, true },
		{ "perf_event\t0\t9\t0", "cpu", 0, true },
		{ "perf_event\t4\t9\t1", "cpu", 0, true },
		{ "perf_event\t4\t9\t1", "", 4, false },
		{ "perf_event\t4\t9\t1", "", 3, true },
		{ "pids\t0\t9\t1", "pids", 0, true },
	};
	struct hierarchy hierarchy = { .fd = AT_FDCWD };

	(void)state;
	for (size_t at = 0; at < ARRAY_SIZE(cases); at++) {
		scratch_write("cgroups", "#subsys_name\ncpu\t0\t9\t1\n%s\n", cases[at].line);
		scratch_write("cgroup.subtree_control", "%s\n", cases[at].enabled);
		hierarchy.id = cases[at].shown;
		assert_int_equal(tagger_needed(&hierarchy, "cgroups"), cases[at].needed);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_each_address_has_the_latest_mapping_that_covered_it),
		cmocka_unit_test(test_only_executable_lines_of_proc_maps_are_taken),
		cmocka_unit_test(test_deleting_a_file_does_not_make_it_other_code),
		cmocka_unit_test(test_a_child_inherits_until_it_execs),
		cmocka_unit_test(test_a_thread_has_its_own_name_and_leaves_nothing),
		cmocka_unit_test(test_dead_processes_outlast_one_sweep_and_live_ones_all),
		cmocka_unit_test(test_a_synthesis_finds_this_program),
		cmocka_unit_test(test_a_synthesis_does_not_describe_the_program_before_an_exec),
		cmocka_unit_test(test_around_an_unheard_exec_neither_program_is_named),
		scratch_test(test_the_kernels_cgroup_is_trusted_only_where_it_follows_the_tree),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
