#include <fcntl.h>
#include <glob.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../support/synthetic.h"
#include "../support/tape.h"

#include <cmocka.h>
#include <limits.h>
#include <sys/inotify.h>

#define OPTIONS(...) (&(struct recorder_options){ .path = __VA_ARGS__ })

enum {
	MAX_SIZE = 24 << 10
};

static uint64_t size_of(const char *pattern)
{
	struct stat status;
	uint64_t size = 0;
	glob_t found;

	glob(pattern, 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++)
		if (!stat(found.gl_pathv[i], &status) && S_ISREG(status.st_mode))
			size += (uint64_t)status.st_size;
	globfree(&found);
	return size;
}

/* Of the files that this process has open for writing, with or without a name. */
static uint64_t size_being_written(void)
{
	struct stat status;
	uint64_t size = 0;

	for (int fd = STDERR_FILENO + 1; fd < 64; fd++)
		if (!fstat(fd, &status) && status.st_mode == (S_IFREG | 0600) &&
		    (fcntl(fd, F_GETFD) & FD_CLOEXEC))
			size += (uint64_t)status.st_size;
	return size;
}

static void assert_refused(const struct recorder_options *options, const char *cause)
{
	struct error error;

	assert_null(recorder_open(options, &error));
	if (!strstr(error.message, cause))
		fail_msg("'%s' lacks '%s'", error.message, cause);
}

/* Returns the time of its last sample. */
static uint64_t assert_holds_part(const char *path, const sample_vec *written, bool cut)
{
	sample_vec played = tape_play(path);
	const uint64_t time_ns = vec_last(&played)->time_ns;

	tape_assert_part_of(&played, written);
	vec_each(sample, &played) {
		assert_false(sample->gap);
		assert_int_equal(sample->warnings.len, cut && sample == vec_last(&played));
	}
	tape_free(&played);
	return time_ns;
}

static void only_force_replaces_a_file_and_nothing_follows_a_link(void **state)
{
	(void)state;
	sample_vec written = tape_samples(1, 4, 1);
	struct error error;
	struct stat status;

	tape_save("old", "w", "precious", 8);
	assert_int_equal(link("old", "hard") | symlink("old", "soft") | symlink("new", "dangling"),
			 0);
	assert_refused(OPTIONS("old"), "--force");
	assert_refused(OPTIONS("soft", .force = true), "symbolic link");
	assert_refused(OPTIONS("dangling"), "symbolic link");
	assert_refused(OPTIONS(".", .force = true), "directory");
	assert_refused(OPTIONS("no/such", .max_size = MAX_SIZE), "cannot create");
	assert_refused(OPTIONS("-", .max_size = MAX_SIZE), "give -o a file");
	assert_refused(OPTIONS("old", .force = true, .max_size = 100), "too small");
	struct recorder *recorder = recorder_open(OPTIONS("hard", .force = true), &error);

	assert_int_equal(recorder_write(recorder, written.at, &error), 0);
	assert_int_equal(recorder_close(recorder, &error), 0);
	assert_int_equal(stat("hard", &status), 0);
	assert_int_equal(status.st_mode & 0777, 0600);
	assert_int_equal(size_of("old"), 8);
	tape_free(&written);
}

static void a_recording_without_samples_leaves_no_file(void **state)
{
	(void)state;
	tape_record("a", &(sample_vec){ 0 });
	assert_int_equal(access("a", F_OK), -1);
}

static void a_bounded_file_always_holds_the_newest_samples(void **state)
{
	(void)state;
	sample_vec written = tape_samples(2, 12, 300);
	struct error error;
	struct recorder *recorder = recorder_open(OPTIONS("a", .max_size = MAX_SIZE), &error);

	for (size_t i = 0; i < written.len; i++) {
		assert_int_equal(recorder_write(recorder, &written.at[i], &error), 0);
		assert_in_range(size_being_written(), i > 40 ? MAX_SIZE / 4 : 1, MAX_SIZE);
		if (i % 7 == 0)
			assert_int_equal(assert_holds_part("a", &written, true),
					 written.at[i].time_ns);
	}
	assert_int_equal(recorder_close(recorder, &error), 0);
	assert_int_equal(assert_holds_part("a", &written, false), vec_last(&written)->time_ns);
	assert_int_equal(size_of("*") + size_of(".*"), size_of("a"));
	tape_free(&written);
}

/* In a directory that others write to, any name that can be foreseen can be taken first. */
static void files_beside_a_bounded_one_cannot_end_the_recording(void **state)
{
	(void)state;
	sample_vec written = tape_samples(8, 12, 150);
	autofree char *by_pid = xasprintf(".cgperf-%d.next", getpid());
	const int watch = inotify_init1(IN_NONBLOCK);
	struct error error;
	struct recorder *recorder = recorder_open(OPTIONS("a", .max_size = MAX_SIZE), &error);
	int taken = 0;

	tape_save(by_pid, "w", "", 0);
	assert_true(inotify_add_watch(watch, ".", IN_MOVED_FROM) >= 0);
	vec_each(sample, &written) {
		union {
			struct inotify_event event;
			char room[sizeof(struct inotify_event) + NAME_MAX + 1];
		} moved;

		assert_int_equal(recorder_write(recorder, sample, &error), 0);
		for (; read(watch, &moved, sizeof(moved)) > 0; taken++)
			tape_save(moved.event.name, "w", "", 0);
	}
	assert_int_equal(recorder_close(recorder, &error), 0);
	assert_true(taken >= 2);
	assert_int_equal(assert_holds_part("a", &written, false), vec_last(&written)->time_ns);
	close(watch);
	tape_free(&written);
}

static void a_bound_too_small_for_the_tree_is_an_error(void **state)
{
	(void)state;
	sample_vec written = tape_samples(3, 400, 1);
	struct error error;
	struct recorder *recorder = recorder_open(OPTIONS("a", .max_size = MAX_SIZE), &error);

	assert_int_equal(recorder_write(recorder, written.at, &error), -1);
	assert_non_null(strstr(error.message, "give at least"));
	recorder_close(recorder, &error);
	tape_free(&written);
}

static void record_and_report(const sample_vec *written, int progress)
{
	struct error error;
	struct recorder *recorder =
		recorder_open(OPTIONS("a", .force = true, .max_size = MAX_SIZE), &error);

	vec_each(sample, written)
		if (recorder_write(recorder, sample, &error) || write(progress, "", 1) != 1)
			_exit(1);
	sleep(60);
	_exit(1);
}

static void a_kill_at_any_moment_leaves_a_recording(void **state)
{
	(void)state;
	sample_vec written = tape_samples(4, 12, 400);
	uint64_t seed = 4;

	for (int run = 0; run < 10; run++) {
		const size_t seen = 1 + synthetic_random(&seed) % 150;
		int progress[2];
		char byte;

		assert_int_equal(pipe(progress), 0);
		const pid_t child = fork();

		assert_true(child >= 0);
		if (!child)
			record_and_report(&written, progress[1]);
		close(progress[1]);
		for (size_t i = 0; i < seen; i++)
			assert_int_equal(read(progress[0], &byte, 1), 1);
		usleep(synthetic_random(&seed) % 1000);
		kill(child, SIGKILL);
		waitpid(child, NULL, 0);
		close(progress[0]);
		assert_true(assert_holds_part("a", &written, true) >= written.at[seen - 1].time_ns);
	}
	tape_free(&written);
}

static void a_file_that_cannot_grow_keeps_what_was_written(void **state)
{
	(void)state;
	sample_vec written = tape_samples(5, 12, 100);
	struct error error, closing;
	struct recorder *recorder = recorder_open(OPTIONS("a"), &error);
	struct rlimit usual;
	size_t count = 0;

	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_FSIZE, &usual);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 9000, usual.rlim_max });
	while (count < written.len && !recorder_write(recorder, &written.at[count], &error))
		count++;
	setrlimit(RLIMIT_FSIZE, &usual);
	assert_int_equal(recorder_close(recorder, &closing), 0);
	assert_non_null(strstr(error.message, "samples so far are kept"));
	assert_int_equal(assert_holds_part("a", &written, true), written.at[count - 1].time_ns);
	recorder = recorder_open(OPTIONS("/dev/full"), &error);
	assert_int_equal(recorder_write(recorder, written.at, &error), -1);
	assert_non_null(strstr(error.message, "No space left"));
	recorder_close(recorder, &closing);
	tape_free(&written);
}

static void record_in_directory(const sample_vec *written)
{
	const struct recorder_options *options =
		OPTIONS("d", .max_size = MAX_SIZE, .directory = true);
	struct error error;
	struct recorder *recorder = recorder_open(options, &error);

	assert_refused(options, "another cgperf");
	vec_each(sample, written) {
		assert_int_equal(recorder_write(recorder, sample, &error), 0);
		assert_in_range(size_of("d/*-2026*"), 1, MAX_SIZE);
	}
	assert_int_equal(recorder_close(recorder, &error), 0);
	assert_in_range(size_of("d/*-2026*"), MAX_SIZE / 2, MAX_SIZE);
}

static void a_directory_stays_bounded_across_runs_and_spares_other_files(void **state)
{
	(void)state;
	const char *const lookalike = "d/cgperf-00000000-20200101T000000Z.cgperf";
	sample_vec earlier = tape_samples(6, 6, 100), written = tape_samples(7, 6, 100);
	glob_t found;

	record_in_directory(&earlier);
	tape_save(lookalike, "w", "notes", 5);
	tape_record("d/kept.cgperf", &earlier);
	record_in_directory(&written);
	assert_int_equal(size_of(lookalike), 5);
	assert_holds_part("d/kept.cgperf", &earlier, false);
	assert_int_equal(glob("d/*-2026*", 0, NULL, &found), 0);
	assert_true(found.gl_pathc > 2);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		tape_bytes bytes = tape_load(found.gl_pathv[i]);

		assert_holds_part(found.gl_pathv[i], &written, false);
		tape_save("joined", "a", bytes.at, bytes.len);
		vec_free(&bytes);
	}
	assert_int_equal(assert_holds_part("joined", &written, false), vec_last(&written)->time_ns);
	globfree(&found);
	tape_free(&earlier);
	tape_free(&written);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_SCRATCH(only_force_replaces_a_file_and_nothing_follows_a_link),
		IN_SCRATCH(a_recording_without_samples_leaves_no_file),
		IN_SCRATCH(a_bounded_file_always_holds_the_newest_samples),
		IN_SCRATCH(files_beside_a_bounded_one_cannot_end_the_recording),
		IN_SCRATCH(a_bound_too_small_for_the_tree_is_an_error),
		IN_SCRATCH(a_kill_at_any_moment_leaves_a_recording),
		IN_SCRATCH(a_file_that_cannot_grow_keeps_what_was_written),
		IN_SCRATCH(a_directory_stays_bounded_across_runs_and_spares_other_files),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
