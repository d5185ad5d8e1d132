#include <endian.h>
#include <inttypes.h>
#include <zstd.h>

#include "record/keyframe.h"
#include "record/store/store.h"
#include "sample/codec/codec.h"

enum {
	/* Counts are noise: higher levels only find chance matches, which do not pay. */
	COMPRESSION_LEVEL = 1,
	KEY_SAMPLES_LEAST = 60,
	KEY_SAMPLES_MOST = 600,
	KEY_WEIGHT = 8, /* between those two, samples outweigh the key frame by this much */
};

typedef VEC(uint8_t) byte_list;

struct recorder {
	struct store *store;
	struct encoder *encoder;
	ZSTD_CCtx *compressor;
	struct keyframe keyframe;
	byte_list frame, batch;
	uint64_t max_size;
	uint64_t time_ns;  /* of the last sample */
	uint64_t key_size; /* of the last key frame */
	uint64_t back;	   /* bytes since it began */
	uint32_t samples;  /* since then */
	bool command_lines;
	bool failed;
};

struct recorder *recorder_open(const struct recorder_options *options, struct error *error)
{
	if (options->max_size && options->max_size < RECORDER_SIZE_LEAST) {
		error_usage(error,
			    "--max-size of %" PRIu64 " bytes is too small; give at least %dk",
			    options->max_size, RECORDER_SIZE_LEAST >> 10);
		return NULL;
	}
	struct store *store = options->directory ? store_open_directory(options, error)
						 : store_open_file(options, error);

	if (!store)
		return NULL;
	struct recorder *recorder = xcalloc(1, sizeof(*recorder));

	recorder->store = store;
	recorder->max_size = options->max_size;
	recorder->command_lines = options->command_lines;
	recorder->encoder = encoder_new();
	recorder->compressor = alloc_check(ZSTD_createCCtx());
	ZSTD_CCtx_setParameter(recorder->compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
	ZSTD_CCtx_setParameter(recorder->compressor, ZSTD_c_checksumFlag, 1);
	return recorder;
}

/* Takes over `object`, which is NULL after an error. Leaves room for the header. */
static int compress_line(struct recorder *recorder, json_t *object, byte_list *frame,
			 struct error *error)
{
	autofree char *line = object ? codec_print(object, error) : NULL;

	json_decref(object);
	if (!line) {
		error_set(error, "%s; the recording ends here; record a smaller subtree",
			  error->message);
		return -1;
	}
	const size_t length = strlen(line), most = ZSTD_compressBound(length);

	vec_reserve(frame, FRAME_HEADER_SIZE + most);
	const size_t size = ZSTD_compress2(recorder->compressor, frame->at + FRAME_HEADER_SIZE,
					   most, line, length);

	if (ZSTD_isError(size))
		return error_set(error, "cannot compress a sample: %s; the recording ends here",
				 ZSTD_getErrorName(size));
	frame->len = FRAME_HEADER_SIZE + size;
	const size_t least = length / FRAME_EXPANSION_LIMIT + 1;

	if (size >= least)
		return 0;
	/* Without padding, a tenant's repetitive names could make a reader refuse the file. */
	const uint32_t header[] = { htole32(ZSTD_MAGIC_SKIPPABLE_START),
				    htole32((uint32_t)(least - size)) };

	vec_reserve(frame, FRAME_HEADER_SIZE + sizeof(header) + least);
	memcpy(frame->at + frame->len, header, sizeof(header));
	memset(frame->at + frame->len + sizeof(header), 0, least - size);
	frame->len = FRAME_HEADER_SIZE + sizeof(header) + least;
	return 0;
}

static void write_header(struct recorder *recorder, byte_list *frame, enum frame_kind kind,
			 uint64_t time_ns)
{
	frame_header_encode(&(struct frame_header){ CODEC_VERSION, kind,
						    (uint32_t)(frame->len - FRAME_HEADER_SIZE),
						    time_ns, recorder->back },
			    frame->at);
	recorder->back += frame->len;
}

static void make_end(const struct recorder *recorder, uint8_t end[FRAME_HEADER_SIZE])
{
	frame_header_encode(&(struct frame_header){ CODEC_VERSION, FRAME_END, 0, recorder->time_ns,
						    recorder->back },
			    end);
}

/* Everything that the line of `next` may leave out. Its time ties it to the sample before. */
static int add_key(struct recorder *recorder, const struct sample *next, struct error *error)
{
	struct sample key = { .env = env_ref(next->env), .time_ns = recorder->time_ns };
	struct encoder *encoder = encoder_new();

	keyframe_describe(&recorder->keyframe, next, &key);
	sample_copy_warnings(&key, next);
	json_t *object = encoder_object(encoder, &key, error);

	if (object)
		json_object_set_new(object, "key", json_true());
	encoder_free(encoder);
	sample_clear(&key);
	if (compress_line(recorder, object, &recorder->batch, error))
		return -1;
	recorder->back = recorder->samples = 0;
	recorder->key_size = recorder->batch.len;
	write_header(recorder, &recorder->batch, FRAME_KEY, sample_start_ns(next));
	return 0;
}

/* Returns 1 if the store wants a key frame. */
static int make_room(struct recorder *recorder, struct error *error)
{
	const size_t length = recorder->batch.len + recorder->frame.len;
	const uint64_t least = (uint64_t)length * STORE_BATCHES_LEAST;

	if (recorder->max_size && least > recorder->max_size)
		return error_set(
			error,
			"--max-size is too small for this many cgroups; give at least %" PRIu64 "k",
			2 * least / 1024);
	return recorder->store->prepare(recorder->store, length, error);
}

static int write_sample(struct recorder *recorder, const struct sample *sample, struct error *error)
{
	byte_list *batch = &recorder->batch, *frame = &recorder->frame;
	uint8_t end[FRAME_HEADER_SIZE];

	make_end(recorder, end);
	batch->len = 0;
	if (compress_line(recorder, encoder_object(recorder->encoder, sample, error), frame, error))
		return -1;
	/* A reader of a large file looks for a clock that was set back only at key frames. */
	const bool key_is_due = !keyframe_leads_to(&recorder->keyframe, sample) ||
				sample->time_ns < recorder->time_ns ||
				recorder->samples >= KEY_SAMPLES_MOST ||
				(recorder->samples >= KEY_SAMPLES_LEAST &&
				 recorder->back > (KEY_WEIGHT + 1) * recorder->key_size);
	const int keyed = key_is_due ? 1 : make_room(recorder, error);

	if (keyed < 0 ||
	    (keyed && (add_key(recorder, sample, error) || make_room(recorder, error) < 0)))
		return -1;
	write_header(recorder, frame, FRAME_SAMPLE, sample->time_ns);
	vec_reserve(batch, batch->len + frame->len);
	memcpy(batch->at + batch->len, frame->at, frame->len);
	return recorder->store->write(
		recorder->store,
		&(struct batch){ batch->at, batch->len + frame->len, sample->time_ns }, end, error);
}

int recorder_stream(const struct recorder *recorder)
{
	return recorder->store->stream;
}

int recorder_write(struct recorder *recorder, const struct sample *sample, struct error *error)
{
	if (recorder->failed)
		return error_set(error, "the recording has already failed; start another");
	struct sample kept = *sample;

	if (!recorder->command_lines) {
		kept.details &= ~DETAIL_COMMANDS;
		kept.commands.len = 0;
	}
	if (write_sample(recorder, &kept, error)) {
		recorder->failed = true;
		return -1;
	}
	keyframe_apply(&recorder->keyframe, sample);
	recorder->time_ns = sample->time_ns;
	recorder->samples++;
	return 0;
}

int recorder_close(struct recorder *recorder, struct error *error)
{
	uint8_t end[FRAME_HEADER_SIZE];

	if (!recorder)
		return 0;
	make_end(recorder, end);
	const int result =
		recorder->store->close(recorder->store, recorder->failed ? NULL : end, error);

	encoder_free(recorder->encoder);
	ZSTD_freeCCtx(recorder->compressor);
	keyframe_clear(&recorder->keyframe);
	vec_free(&recorder->frame);
	vec_free(&recorder->batch);
	free(recorder);
	return result;
}
