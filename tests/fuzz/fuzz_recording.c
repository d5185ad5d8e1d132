/*
 * Reads each input as a recording twice: as it is, and with each of its lines put in a frame with
 * good checksums, so that mutations reach the decoder. Whatever comes out has to be a sample that
 * the rest of the program can take.
 */
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

#include "../unit/support/lines.h"
#include "record/frame.h"
#include "record/reader/reader.h"
#include "sample/cgroup/tree.h"
#include "sample/schema.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition)
{
	if (!condition)
		abort();
}

static void put(int fd, const uint8_t *bytes, size_t length)
{
	require(write(fd, bytes, length) == (ssize_t)length);
}

static void put_frames(int fd, const uint8_t *data, size_t size)
{
	autofree uint8_t *frame = xcalloc(ZSTD_compressBound(size), 1);
	struct frame_header header = { .version = CODEC_VERSION };
	uint8_t bytes[FRAME_HEADER_SIZE];

	for (size_t length; size; data += length, size -= length) {
		const uint8_t *newline = memchr(data, '\n', size);

		length = newline ? (size_t)(newline - data) + 1 : size;
		header.kind = memmem(data, length, "\"key\"", 5) ? FRAME_KEY : FRAME_SAMPLE;
		header.back = header.kind == FRAME_KEY
				      ? 0
				      : header.back + FRAME_HEADER_SIZE + header.length;
		header.length =
			(uint32_t)ZSTD_compress(frame, ZSTD_compressBound(length), data, length, 1);
		header.time_ns += length;
		frame_header_encode(&header, bytes);
		put(fd, bytes, sizeof(bytes));
		put(fd, frame, header.length);
	}
}

static void check_sample(const struct sample *sample)
{
	const struct env *env = sample->env;

	require(env->host && env->boot_id && env->kernel && env->cpu_model && env->backend &&
		env->hierarchy && env->mount);
	schema_each_list(list)
		schema_each_item(item, list, sample)
			require(item == sample_list(sample, list)->at ||
				schema_compare(list, item - list->size, item) < 0);
	vec_each(stat_value, &sample->stat_values)
		require(stat_value->stat < STAT_COUNT);
}

static void check_encodes_again(const struct sample *sample)
{
	struct encoder *encoder = encoder_new();
	struct decoder *decoder = decoder_new();
	struct sample again = { 0 };
	struct error error;
	autofree char *line = encoder_line(encoder, sample, &error);

	require(!line || !decoder_line(decoder, line, strlen(line), &again, &error));
	sample_clear(&again);
	encoder_free(encoder);
	decoder_free(decoder);
}

static void play(struct reader *reader)
{
	struct sample sample = { 0 }, sum = { 0 };
	struct tree tree = { 0 };
	struct error error;

	while (reader_next(reader, &sample, &error) == READER_SAMPLE) {
		check_sample(&sample);
		tree_apply(&tree, &sample, 1);
		sample_add(&sum, &sample);
	}
	if (sum.env)
		check_encodes_again(&sum);
	node_each_below(node, tree.root)
		require(node->name && node_title(node));
	reader_seek(reader, reader_span(reader).first_ns / 2 + reader_span(reader).last_ns / 2);
	if (reader_next(reader, &sample, &error) == READER_SAMPLE)
		check_sample(&sample);
	tree_clear(&tree);
	sample_clear(&sample);
	sample_clear(&sum);
}

static void read_from(void (*fill)(int, const uint8_t *, size_t), const uint8_t *data, size_t size)
{
	const int fd = memfd_create("recording", 0);
	autofree char *path = xasprintf("/proc/self/fd/%d", fd);
	struct error error;

	fill(fd, data, size);
	struct reader *reader = reader_open(path, &error);

	if (reader)
		play(reader);
	reader_close(reader);
	close(fd);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	read_from(put, data, size);
	read_from(put_frames, data, size);
	return 0;
}
