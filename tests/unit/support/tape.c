#include "tape.h"

#include <ftw.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "record/reader/reader.h"
#include "sample/cgroup/tree.h"
#include "sample_equal.h"
#include "synthetic.h"

#include <cmocka.h>

struct scratch {
	char *home, *path;
};

int tape_enter(void **state)
{
	struct scratch *scratch = *state = xcalloc(1, sizeof(*scratch));

	scratch->home = get_current_dir_name();
	scratch->path = xasprintf("%s/cgperf-tape-XXXXXX", getenv("TMPDIR") ?: P_tmpdir);
	return mkdtemp(scratch->path) ? chdir(scratch->path) : -1;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	(void)status;
	(void)type;
	(void)walk;
	return remove(path);
}

int tape_leave(void **state)
{
	struct scratch *scratch = *state;
	const int result =
		chdir(scratch->home) ?: nftw(scratch->path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);

	free(scratch->home);
	free(scratch->path);
	free(scratch);
	return result;
}

sample_vec tape_samples(uint64_t seed, uint32_t cgroups, size_t count)
{
	struct synthetic *host =
		synthetic_new(&(struct synthetic_plan){ seed, cgroups, cgroups / 2, 2, 4 });
	sample_vec samples = { 0 };

	while (samples.len < count)
		synthetic_next(host, vec_add(&samples));
	synthetic_free(host);
	return samples;
}

void tape_free(sample_vec *samples)
{
	vec_each(sample, samples)
		sample_clear(sample);
	vec_free(samples);
}

void tape_record(const char *path, const sample_vec *samples)
{
	struct error error;
	struct recorder *recorder =
		recorder_open(&(struct recorder_options){ .path = path }, &error);

	assert_non_null(recorder);
	vec_each(sample, samples)
		assert_int_equal(recorder_write(recorder, sample, &error), 0);
	assert_int_equal(recorder_close(recorder, &error), 0);
}

sample_vec tape_play(const char *path)
{
	struct error error;
	struct reader *reader = reader_open(path, &error);
	enum reader_result result = READER_FAILED;
	sample_vec samples = { 0 };

	while (reader && (result = reader_next(reader, vec_add(&samples), &error)) == READER_SAMPLE)
		continue;
	if (result != READER_END)
		fail_msg("%s", error.message);
	samples.len--;
	reader_close(reader);
	return samples;
}

tape_bytes tape_load(const char *path)
{
	FILE *file = fopen(path, "r");
	tape_bytes bytes = { 0 };

	assert_non_null(file);
	for (int byte; (byte = getc(file)) != EOF;)
		vec_push(&bytes, (uint8_t)byte);
	fclose(file);
	return bytes;
}

void tape_save(const char *path, const char *mode, const void *bytes, size_t length)
{
	/* Emptying a file instead would make ext4 flush it each time. */
	if (*mode == 'w')
		unlink(path);
	FILE *file = fopen(path, mode);

	assert_non_null(file);
	assert_int_equal(fwrite(bytes, 1, length, file), length);
	assert_int_equal(fclose(file), 0);
}

bool tape_warns(const struct sample *sample, const char *code)
{
	vec_each(warning, &sample->warnings)
		if (!strcmp(warning->code, code))
			return true;
	return false;
}

static void assert_same_tree(const struct tree *played, const struct tree *written)
{
	assert_int_equal(played->existing, written->existing);
	node_each_below(node, written->root) {
		const struct node *twin = tree_find(played, node->id);

		if (node->removed)
			continue;
		assert_true(twin && !twin->removed && twin->depth == node->depth);
		assert_string_equal(node_title(twin), node_title(node));
	}
}

void tape_assert_part_of(const sample_vec *played, const sample_vec *written)
{
	struct tree played_tree = { 0 }, written_tree = { 0 };
	size_t next = 0;

	vec_each(sample, played) {
		const size_t expected = next;

		while (next < written->len && written->at[next].time_ns <= sample->time_ns)
			tree_apply(&written_tree, &written->at[next++], 1);
		assert_true(next > expected);
		assert_same_counts(sample, &written->at[next - 1]);
		if (expected && next > expected + 1)
			assert_true(sample->gap && sample->warnings.len);
		tree_apply(&played_tree, sample, 1);
		assert_same_tree(&played_tree, &written_tree);
	}
	tree_clear(&played_tree);
	tree_clear(&written_tree);
}
