#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>
#include <zstd.h>

#include "../support/sample_equal.h"
#include "../support/synthetic.h"
#include "../support/tape.h"
#include "base/clock.h"
#include "record/frame.h"
#include "record/reader/reader.h"
#include "sample/codec/codec.h"

#include <cmocka.h>

static void assert_plays(const char *path, const sample_vec *written)
{
	sample_vec played = tape_play(path);

	assert_int_equal(played.len, written->len);
	for (size_t i = 0; i < played.len; i++)
		assert_same_sample(&played.at[i], &written->at[i]);
	tape_free(&played);
}

static void assert_refused(const char *path, const char *cause)
{
	struct error error;

	assert_null(reader_open(path, &error));
	if (!strstr(error.message, cause) || !strstr(error.message, path))
		fail_msg("'%s' lacks '%s'", error.message, cause);
}

/* As zstdcat does. */
static void decompress(const char *from, const char *to)
{
	const size_t room = 1 << 20;
	autofree char *text = xcalloc(room, 1);
	tape_bytes bytes = tape_load(from);
	const size_t length = ZSTD_decompress(text, room, bytes.at, bytes.len);

	assert_false(ZSTD_isError(length));
	tape_save(to, "w", text, length);
	vec_free(&bytes);
}

static void a_recording_yields_exactly_what_was_written(void **state)
{
	(void)state;
	sample_vec written = tape_samples(1, 20, 200), rebooted = tape_samples(2, 6, 70);

	for (size_t i = 50; i < 130; i++)
		sample_warn(&written.at[i], "lasting", "across a key frame");
	written.at[60].gap = true;
	const uint64_t uptime_ns = vec_last(&written)->time_ns - SYNTHETIC_START_NS;

	vec_each(sample, &rebooted) {
		sample->time_ns += uptime_ns;
		vec_push(&written, *sample);
	}
	vec_free(&rebooted);
	tape_record("a", &written);
	assert_plays("a", &written);
	decompress("a", "plain");
	assert_plays("plain", &written);
	tape_free(&written);
}

/* zstd itself tells where frames end. The first ordinary one is the key frame. */
static size_t whole_samples(const uint8_t *bytes, size_t length)
{
	size_t frames = 0;

	for (size_t size;
	     length && !ZSTD_isError(size = ZSTD_findFrameCompressedSize(bytes, length));
	     bytes += size, length -= size)
		frames += *bytes == (ZSTD_MAGICNUMBER & 0xff);
	return frames ? frames - 1 : 0;
}

static void a_cut_at_any_byte_keeps_every_whole_sample(void **state)
{
	(void)state;
	sample_vec written = tape_samples(3, 4, 5);

	tape_record("a", &written);
	tape_bytes bytes = tape_load("a");

	for (size_t length = 1; length < bytes.len; length++) {
		tape_save("cut", "w", bytes.at, length);
		if (!whole_samples(bytes.at, length)) {
			assert_refused("cut", "no whole sample");
			continue;
		}
		sample_vec played = tape_play("cut");

		assert_int_equal(played.len, whole_samples(bytes.at, length));
		assert_true(tape_warns(vec_last(&played), "recording_cut"));
		tape_assert_part_of(&played, &written);
		tape_free(&played);
	}
	vec_free(&bytes);
	tape_free(&written);
}

static void assert_seeks(const char *path, const sample_vec *written, const sample_vec *played,
			 uint64_t time_ns)
{
	const struct sample *expected = played->at;
	struct error error;
	struct reader *reader = reader_open(path, &error);
	sample_vec found = { 0 };

	while (expected < vec_last(played) && expected->time_ns < time_ns)
		expected++;
	reader_seek(reader, time_ns);
	assert_int_equal(reader_next(reader, vec_add(&found), &error), READER_SAMPLE);
	assert_int_equal(found.at->time_ns, expected->time_ns);
	assert_int_equal(found.at->changes.at->kind, CHANGE_RESET);
	if (reader_next(reader, vec_add(&found), &error) != READER_SAMPLE)
		found.len--;
	tape_assert_part_of(&found, written);
	tape_free(&found);
	reader_close(reader);
}

static void damage(tape_bytes *bytes, uint64_t *seed)
{
	const size_t at = synthetic_random(seed) % (bytes->len - 64);
	const size_t length = 1 + synthetic_random(seed) % 40;

	switch (synthetic_random(seed) % 4) {
	case 0:
		memset(bytes->at + at, 0xee, length);
		break;
	case 1:
		memmove(bytes->at + at, bytes->at + at + length, bytes->len - at - length);
		bytes->len -= length;
		break;
	default:
		bytes->at[at] ^= (uint8_t)(1 << length % 8);
	}
}

static void damage_costs_only_up_to_the_next_key_frame(void **state)
{
	(void)state;
	sample_vec written = tape_samples(4, 4, 190);

	tape_record("a", &written);
	for (uint64_t run = 0; run < 60; run++) {
		tape_bytes bytes = tape_load("a");
		uint64_t seed = run;
		bool warned = false;

		damage(&bytes, &seed);
		tape_save("damaged", "w", bytes.at, bytes.len);
		sample_vec played = tape_play("damaged");

		vec_each(sample, &played)
			warned |= sample->warnings.len;
		assert_true(warned || played.len == written.len);
		assert_true(played.len + 61 >= written.len);
		tape_assert_part_of(&played, &written);
		assert_seeks("damaged", &written, &played, written.at[run * 3 + 12].time_ns);
		tape_free(&played);
		vec_free(&bytes);
	}
	tape_free(&written);
}

static void a_flip_of_any_byte_never_yields_a_wrong_number(void **state)
{
	(void)state;
	sample_vec written = tape_samples(5, 2, 3);
	struct error error;

	tape_record("a", &written);
	tape_bytes bytes = tape_load("a");

	for (size_t at = 0; at < bytes.len; at++) {
		bytes.at[at] ^= (uint8_t)(1 << at % 8);
		tape_save("flipped", "w", bytes.at, bytes.len);
		bytes.at[at] ^= (uint8_t)(1 << at % 8);
		struct reader *reader = reader_open("flipped", &error);

		if (!reader) {
			assert_non_null(strstr(error.message, "damaged"));
			continue;
		}
		sample_vec played = tape_play("flipped");

		assert_true(played.len == written.len || vec_last(&played)->warnings.len);
		tape_assert_part_of(&played, &written);
		tape_free(&played);
		reader_close(reader);
	}
	vec_free(&bytes);
	tape_free(&written);
}

static void a_whole_frame_that_is_missing_is_noticed(void **state)
{
	(void)state;
	sample_vec written = tape_samples(6, 4, 70);
	size_t ends[12] = { 0 };

	tape_record("a", &written);
	tape_bytes bytes = tape_load("a");

	for (size_t i = 1; i < ARRAY_SIZE(ends); i++)
		ends[i] = ends[i - 1] + ZSTD_findFrameCompressedSize(bytes.at + ends[i - 1],
								     bytes.len - ends[i - 1]);
	tape_save("b", "w", bytes.at, ends[8]);
	tape_save("b", "a", bytes.at + ends[10], bytes.len - ends[10]);
	sample_vec played = tape_play("b");

	assert_true(tape_warns(&played.at[3], "recording_damaged"));
	tape_assert_part_of(&played, &written);
	tape_free(&played);
	tape_free(&written);
	vec_free(&bytes);
}

static void a_seek_finds_the_sample_and_its_tree(void **state)
{
	(void)state;
	sample_vec written = tape_samples(7, 20, 190);

	tape_record("a", &written);
	decompress("a", "plain");
	for (size_t i = 0; i < written.len; i += i % 30 == 1 ? 28 : 1) {
		assert_seeks("a", &written, &written, written.at[i].time_ns);
		assert_seeks("a", &written, &written, written.at[i].time_ns + 1);
		assert_seeks("plain", &written, &written, written.at[i].time_ns - 1);
	}
	assert_seeks("a", &written, &written, 0);
	assert_seeks("a", &written, &written, UINT64_MAX);
	tape_free(&written);
}

static void files_joined_after_a_cut_play_through(void **state)
{
	(void)state;
	sample_vec first = tape_samples(8, 6, 10), second = tape_samples(8, 4, 10);
	struct error error;

	vec_each(sample, &second)
		sample->time_ns += 3600 * NS_PER_S;
	tape_record("a", &first);
	tape_record("b", &second);
	tape_bytes a = tape_load("a"), b = tape_load("b");

	for (size_t cut = 0; cut < 200; cut += 11) {
		tape_save("joined", "w", a.at, a.len - cut);
		tape_save("joined", "a", b.at, b.len);
		sample_vec played = tape_play("joined");
		const struct sample *seam = &played.at[cut > FRAME_HEADER_SIZE ? 9 : 10];
		struct reader *reader = reader_open("joined", &error);

		assert_ptr_equal(seam + 10, played.at + played.len);
		assert_true(seam->gap && seam->changes.at->kind == CHANGE_RESET);
		assert_int_equal(seam->warnings.len, cut > 0);
		assert_int_equal(reader_span(reader).first_ns, SYNTHETIC_START_NS);
		assert_int_equal(reader_span(reader).last_ns, vec_last(&second)->time_ns);
		reader_close(reader);
		tape_free(&played);
	}
	vec_free(&a);
	vec_free(&b);
	tape_free(&first);
	tape_free(&second);
}

static void a_recorder_starts_a_key_frame_where_the_clock_is_set_back(void **state)
{
	(void)state;
	sample_vec written = tape_samples(9, 4, 10);
	struct frame_header header;
	size_t keys = 0;

	for (size_t i = 4; i < 7; i++)
		written.at[i].time_ns -= 3600 * NS_PER_S;
	tape_record("a", &written);
	tape_bytes bytes = tape_load("a");

	for (size_t at = 0; at < bytes.len; at += FRAME_HEADER_SIZE + header.length) {
		assert_true(frame_header_decode(bytes.at + at, &header));
		if (header.kind == FRAME_KEY && keys++)
			assert_int_equal(header.time_ns,
					 written.at[4].time_ns - written.at[4].interval_ns);
	}
	assert_int_equal(keys, 2);
	vec_free(&bytes);
	tape_free(&written);
}

/* 20 MB of names that compress a thousandfold. */
static void a_recorder_keeps_repetitive_names_within_the_limit(void **state)
{
	(void)state;
	sample_vec written = tape_samples(10, 2, 5);
	char name[16000] = { 0 };
	uint64_t id = 1 << 30;

	memset(name, 'n', sizeof(name) - 1);
	vec_each(sample, &written)
		for (int i = 0; i < 250; i++)
			sample_change(sample,
				      &(struct change){ CHANGE_PUT, ++id,
							written.at->changes.at->id, name, NULL });
	tape_record("a", &written);
	assert_plays("a", &written);
	tape_free(&written);
}

static void save_frame(const char *path, uint16_t version, const char *line, size_t length)
{
	autofree uint8_t *bytes = xcalloc(FRAME_HEADER_SIZE + ZSTD_compressBound(length), 1);
	const size_t size = ZSTD_compress(bytes + FRAME_HEADER_SIZE, ZSTD_compressBound(length),
					  line, length, 1);

	frame_header_encode(&(struct frame_header){ version, FRAME_KEY, (uint32_t)size, 0, 0 },
			    bytes);
	tape_save(path, "w", bytes, FRAME_HEADER_SIZE + size);
}

static void what_is_no_recording_is_refused_with_its_cause(void **state)
{
	(void)state;
	tape_save("nothing", "w", "", 0);
	assert_refused("nothing", "empty");
	tape_save("text", "w", "some notes\n", 11);
	assert_refused("text", "not a cgperf recording");
	tape_save("report", "w", "{\"schema\":1}\n", 13);
	assert_refused("report", "not a cgperf recording");
	save_frame("future", 7, "?", 1);
	assert_refused("future", "version 7");
	assert_refused(".", "no file from cgperf serve");
	assert_refused("absent", "No such file");
}

/* The sanitizer's allocator cannot run under RLIMIT_AS, but tells of each allocation. */
int __sanitizer_install_malloc_and_free_hooks(void (*allocated)(const volatile void *, size_t),
					      void (*freed)(const volatile void *));
size_t __sanitizer_get_current_allocated_bytes(void);
static size_t peak_bytes;

static void on_allocated(const volatile void *pointer, size_t size)
{
	const size_t bytes = peak_bytes ? __sanitizer_get_current_allocated_bytes() : 0;

	(void)pointer;
	(void)size;
	peak_bytes = MAX(peak_bytes, bytes);
}

static void on_freed(const volatile void *pointer)
{
	(void)pointer;
}

static void assert_bomb_refused(const char *piece, size_t length, const char *cause, size_t most)
{
	char *line = xreallocarray(NULL, length, 1);

	memcpy(line, piece, 4);
	for (size_t filled = 4; filled < length; filled *= 2)
		memcpy(line + filled, line, MIN(filled, length - filled));
	memcpy(line, (char[]){ '{', '"', '"', ':', '[', ' ', ' ', ' ' }, 8);
	save_frame("bomb", CODEC_VERSION, line, length);
	free(line);
	const size_t before = peak_bytes = __sanitizer_get_current_allocated_bytes();

	assert_refused("bomb", cause);
	assert_in_range(peak_bytes - before, 1, most);
	peak_bytes = 0;
}

static void input_past_a_limit_is_refused_within_a_memory_cap(void **state)
{
	(void)state;
	assert_true(__sanitizer_install_malloc_and_free_hooks(on_allocated, on_freed));
	assert_bomb_refused("    ", CODEC_LINE_LIMIT + 4, "longer than", 1 << 20);
	assert_bomb_refused("[[[[", 1 << 20, "nested deeper", 2 << 20);
	assert_bomb_refused("{}, ", 1 << 20, "lists and members", 2 << 20);
	assert_bomb_refused("0,0,", 9 << 20, "values", 10 << 20);
}

/* The expected figures were taken from the file with zstdcat and jq. */
static void the_synthetic_version_1_recording_opens_whole(void **state)
{
	(void)state;
	sample_vec played = tape_play("tests/recordings/synthetic-v1.cgperf");
	struct sample sum = { 0 };
	struct counts total = { 0 };

	vec_each(sample, &played)
		sample_add(&sum, sample);
	vec_each(account, &sum.cgroups)
		counts_add(&total, &account->counts);
	assert_int_equal(played.len, 65);
	assert_int_equal(total.cpu_ns, 96483066751);
	assert_int_equal(total.events[SLOT_MISSES], 1298516604);
	assert_int_equal(sum.changes.len, 18);
	assert_false(sum.gap);
	assert_int_equal(sum.warnings.len, 1);
	assert_string_equal(played.at->env->host, "synthetic");
	const struct sample *detailed = &played.at[1];

	assert_int_equal(detailed->cpus.at->key, 1);
	assert_int_equal(detailed->threads.at->key, THREAD_KEY(400, 401));
	assert_string_equal(detailed->threads.at->comm, "100%\xff");
	assert_int_equal(detailed->waits.at->wait_ns, 5000);
	assert_int_equal(detailed->stat_values.at->stat, STAT_MEMORY_LIMIT_BYTES);
	assert_int_equal(detailed->stat_values.at->value, STAT_UNLIMITED);
	assert_string_equal(detailed->stacks.at->frames, "work\nmain\twork");
	sample_clear(&sum);
	tape_free(&played);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_SCRATCH(a_recording_yields_exactly_what_was_written),
		IN_SCRATCH(a_cut_at_any_byte_keeps_every_whole_sample),
		IN_SCRATCH(damage_costs_only_up_to_the_next_key_frame),
		IN_SCRATCH(a_flip_of_any_byte_never_yields_a_wrong_number),
		IN_SCRATCH(a_whole_frame_that_is_missing_is_noticed),
		IN_SCRATCH(a_seek_finds_the_sample_and_its_tree),
		IN_SCRATCH(files_joined_after_a_cut_play_through),
		IN_SCRATCH(a_recorder_starts_a_key_frame_where_the_clock_is_set_back),
		IN_SCRATCH(a_recorder_keeps_repetitive_names_within_the_limit),
		IN_SCRATCH(what_is_no_recording_is_refused_with_its_cause),
		IN_SCRATCH(input_past_a_limit_is_refused_within_a_memory_cap),
		cmocka_unit_test(the_synthetic_version_1_recording_opens_whole),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
