#include <event2/event.h>
#include <setjmp.h>
#include <stdarg.h>
#include <unistd.h>

#include "../support/sample_equal.h"
#include "../support/synthetic.h"
#include "../support/tape.h"
#include "base/clock.h"
#include "record/replay.h"

#include <cmocka.h>

struct viewer {
	struct sink sink;
	struct source *source;
	struct event_base *loop;
	sample_vec samples;
	size_t background; /* samples before the last ready() */
	int readies, ends, failures;
};

static void on_sample(struct sink *sink, const struct sample *sample)
{
	sample_add(vec_add(&container_of(sink, struct viewer, sink)->samples), sample);
}

static void on_ready(struct sink *sink)
{
	struct viewer *viewer = container_of(sink, struct viewer, sink);

	viewer->readies++;
	viewer->background = viewer->samples.len;
}

static void on_end(struct sink *sink, const struct error *error)
{
	struct viewer *viewer = container_of(sink, struct viewer, sink);

	viewer->ends++;
	viewer->failures += error != NULL;
}

/* Runs the loop until it has nothing to do without new input. */
static void settle(struct viewer *viewer)
{
	for (int turn = 0; turn < 500; turn++)
		event_base_loop(viewer->loop, EVLOOP_NONBLOCK);
}

static void viewer_start(struct viewer *viewer, const char *path)
{
	struct error error;

	*viewer = (struct viewer){ .sink = { on_sample, on_ready, on_end },
				   .loop = event_base_new() };
	struct reader *reader = reader_open(path, &error);

	assert_non_null(reader);
	viewer->source = recording_source_new(reader);
	viewer->source->ops->start(viewer->source, viewer->loop, &viewer->sink);
	assert_int_equal(viewer->samples.len, 0);
	settle(viewer);
}

static void viewer_stop(struct viewer *viewer)
{
	viewer->source->ops->free(viewer->source);
	event_base_free(viewer->loop);
	tape_free(&viewer->samples);
}

static void a_file_gives_one_sample_for_each_request(void **state)
{
	(void)state;
	sample_vec written = tape_samples(1, 8, 70);
	struct viewer viewer;

	tape_record("a", &written);
	viewer_start(&viewer, "a");
	assert_int_equal(viewer.source->kind, SOURCE_RECORDING);
	assert_int_equal(viewer.source->first_ns, SYNTHETIC_START_NS);
	assert_int_equal(viewer.source->last_ns, vec_last(&written)->time_ns);
	assert_int_equal(viewer.background, 1);
	for (size_t i = 0; i < written.len; i++) {
		assert_int_equal(viewer.samples.len, i + 1);
		assert_int_equal(viewer.ends, 0);
		assert_same_sample(&viewer.samples.at[i], &written.at[i]);
		viewer.source->ops->request(viewer.source);
		settle(&viewer);
	}
	assert_true(viewer.readies == 1 && viewer.ends == 1 && !viewer.failures);
	assert_false(recording_source_warnings(viewer.source)->warnings.len);
	viewer_stop(&viewer);
	tape_free(&written);
}

static void a_first_sample_with_counts_is_not_spent_as_background(void **state)
{
	(void)state;
	sample_vec written = tape_samples(2, 8, 2);
	struct viewer viewer;

	sample_add(&written.at[0], &written.at[1]);
	tape_record("a", &(sample_vec){ written.at, 1, 1 });
	viewer_start(&viewer, "a");
	assert_true(viewer.samples.len == 1 && !viewer.samples.at->interval_ns);
	assert_int_equal(viewer.samples.at->changes.len, 8);
	viewer.source->ops->request(viewer.source);
	settle(&viewer);
	assert_same_counts(&viewer.samples.at[1], &written.at[0]);
	viewer_stop(&viewer);
	tape_free(&written);
}

static void a_seek_gives_the_tree_then_a_minute_up_to_the_time(void **state)
{
	(void)state;
	static const size_t targets[] = { 199, 130, 0, 1, 20 };
	sample_vec written = tape_samples(3, 8, 200);
	struct viewer viewer;

	tape_record("a", &written);
	viewer_start(&viewer, "a");
	for (size_t i = 0; i < ARRAY_SIZE(targets); i++) {
		const size_t minute = targets[i] > 60 ? 60 : targets[i];

		tape_free(&viewer.samples);
		viewer.source->ops->seek(viewer.source, written.at[targets[i]].time_ns - 1000);
		viewer.source->ops->request(viewer.source);
		settle(&viewer);
		assert_int_equal(viewer.readies, i + 2);
		assert_int_equal(viewer.samples.at->interval_ns, 0);
		assert_int_equal(viewer.samples.at->changes.at->kind, CHANGE_RESET);
		assert_true(viewer.samples.at->changes.len > 8);
		assert_in_range(viewer.background, minute + 1, minute + 2);
		assert_same_counts(&viewer.samples.at[viewer.background - 1],
				   &written.at[targets[i]]);
		assert_int_equal(viewer.samples.len, viewer.background + (targets[i] < 199));
	}
	assert_int_equal(viewer.ends, 1);
	viewer_stop(&viewer);
	tape_free(&written);
}

static void a_seek_finds_its_sample_wherever_the_clock_was_set_back(void **state)
{
	(void)state;
	sample_vec written = tape_samples(6, 4, 150);
	struct viewer viewer;

	/* So the last 70 come first in time, and end just as the file's first begins. */
	for (size_t i = 80; i < written.len; i++)
		written.at[i].time_ns -= 150 * NS_PER_S;
	tape_record("a", &written);
	viewer_start(&viewer, "a");
	for (size_t i = 3; i < written.len; i += 13) {
		tape_free(&viewer.samples);
		viewer.source->ops->seek(viewer.source, written.at[i].time_ns - 1000);
		settle(&viewer);
		assert_same_counts(&viewer.samples.at[viewer.background - 1], &written.at[i]);
	}
	viewer_stop(&viewer);
	tape_free(&written);
}

/* Returns the end to write to. */
static int start_on_pipe(struct viewer *viewer)
{
	int ends[2];

	assert_int_equal(pipe(ends), 0);
	autofree char *path = xasprintf("/proc/self/fd/%d", ends[0]);

	viewer_start(viewer, path);
	close(ends[0]);
	assert_int_equal(viewer->source->kind, SOURCE_STREAM);
	return ends[1];
}

static void a_pipe_delivers_each_sample_as_it_comes(void **state)
{
	(void)state;
	sample_vec written = tape_samples(4, 8, 5);
	struct viewer viewer;
	struct error error;
	const int input = start_on_pipe(&viewer), saved = dup(STDOUT_FILENO);

	dup2(input, STDOUT_FILENO);
	struct recorder *recorder =
		recorder_open(&(struct recorder_options){ .path = "-" }, &error);

	dup2(saved, STDOUT_FILENO);
	close(saved);
	close(input);
	for (size_t i = 0; i < written.len; i++) {
		assert_int_equal(recorder_write(recorder, &written.at[i], &error), 0);
		settle(&viewer);
		assert_true(viewer.samples.len == i + 1 && viewer.background == 1 && !viewer.ends);
		assert_same_sample(&viewer.samples.at[i], &written.at[i]);
	}
	recorder_close(recorder, &error);
	settle(&viewer);
	assert_true(viewer.samples.len == written.len && viewer.ends == 1 && !viewer.failures);
	viewer_stop(&viewer);
	tape_free(&written);
}

static void a_pipe_that_trickles_and_breaks_off_warns_at_its_end(void **state)
{
	(void)state;
	sample_vec written = tape_samples(5, 4, 3);
	struct viewer viewer;
	const int input = start_on_pipe(&viewer);

	tape_record("a", &written);
	tape_bytes bytes = tape_load("a");

	for (size_t i = 0; i < bytes.len - 60; i++) {
		assert_int_equal(write(input, &bytes.at[i], 1), 1);
		event_base_loop(viewer.loop, EVLOOP_NONBLOCK);
	}
	close(input);
	settle(&viewer);
	assert_int_equal(viewer.samples.len, 3);
	assert_same_sample(&viewer.samples.at[1], &written.at[1]);
	assert_true(!viewer.samples.at[2].interval_ns &&
		    tape_warns(&viewer.samples.at[2], "recording_cut"));
	assert_true(recording_source_warnings(viewer.source)->warnings.len);
	assert_true(viewer.ends == 1 && !viewer.failures);
	viewer_stop(&viewer);
	vec_free(&bytes);
	tape_free(&written);
}

static void an_empty_pipe_ends_with_an_error(void **state)
{
	(void)state;
	struct viewer viewer;

	close(start_on_pipe(&viewer));
	settle(&viewer);
	assert_true(viewer.failures == 1 && !viewer.readies);
	viewer_stop(&viewer);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_SCRATCH(a_file_gives_one_sample_for_each_request),
		IN_SCRATCH(a_first_sample_with_counts_is_not_spent_as_background),
		IN_SCRATCH(a_seek_gives_the_tree_then_a_minute_up_to_the_time),
		IN_SCRATCH(a_seek_finds_its_sample_wherever_the_clock_was_set_back),
		IN_SCRATCH(a_pipe_delivers_each_sample_as_it_comes),
		IN_SCRATCH(a_pipe_that_trickles_and_breaks_off_warns_at_its_end),
		IN_SCRATCH(an_empty_pipe_ends_with_an_error),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
