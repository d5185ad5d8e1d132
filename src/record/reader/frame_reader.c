#include "record/reader/frame_reader.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>
#include <zstd.h>

#define FRAME_LIMIT ZSTD_COMPRESSBOUND((size_t)CODEC_LINE_LIMIT)
#define ZSTD_SIGNATURE "\x28\xb5\x2f\xfd"

enum {
	READ_SIZE = 64 << 10,
	FREE_EXPANSION = 16 << 20, /* bytes of lines, on top of FRAME_EXPANSION_LIMIT */
};

enum form {
	FORM_UNKNOWN,
	FORM_FRAMED,
	FORM_PLAIN,
};

#define REFORMATTED \
	"it is JSON laid out over several lines, and a recording has one sample a line; give the original, or pipe it through jq -c . (jq 1.7 or later)"
#define GATHERED \
	"it is a JSON array, and a recording has one sample a line; give the original, or pipe it through jq -c '.[]' (jq 1.7 or later)"
#define UTF16 \
	"it was saved as UTF-16 text, as by > in Windows PowerShell; copy the original as a file, with scp for example"

/* What other tools make of a recording. No signature is longer than zstd's. */
static const struct {
	const char *signature, *fault;
} other_formats[] = {
	{ "\x1f\x8b", "it is compressed with gzip; pipe it through zcat" },
	{ "BZh", "it is compressed with bzip2; pipe it through bzcat" },
	{ "\3757zX", "it is compressed with xz; pipe it through xzcat" },
	{ "PK\3\4", "it is a zip archive; unzip it first" },
	{ "{\n", REFORMATTED },
	{ "{\r\n", REFORMATTED },
	{ "[\n", GATHERED },
	{ "[\r\n", GATHERED },
	{ "[{\"", GATHERED },
	{ "\xff\xfe", UTF16 },
	{ "\xfe\xff", UTF16 },
	{ "\xef\xbb\xbf{", "it starts with a byte order mark; save it as UTF-8 without one" },
};

struct frame_reader {
	int fd;
	const struct volume *volume; /* NULL for a pipe */
	enum form form;
	VEC(uint8_t) buffer;
	size_t start;			  /* of what is left in the buffer */
	uint64_t offset;		  /* of that in the input */
	size_t searched;		  /* bytes from there that hold no newline */
	uint64_t frame_bytes, line_bytes; /* decompressed since the last seek */
	uint64_t stray;			  /* bytes passed over since the last frame header */
	uint64_t key;			  /* the offset of the last key frame among plain lines */
	bool ended;			  /* nothing is left to read */
	bool recognized;		  /* it has shown some sign of being a recording */
	bool compressed;		  /* it starts with an ordinary zstd frame */
	bool oversized;
	ZSTD_DCtx *decompressor;
	json_t *object;
};

struct frame_reader *frame_reader_new(int fd, const struct volume *volume)
{
	struct frame_reader *frames = xcalloc(1, sizeof(*frames));

	frames->fd = fd;
	frames->volume = volume->extents.len ? volume : NULL;
	frames->decompressor = alloc_check(ZSTD_createDCtx());
	vec_reserve(&frames->buffer, READ_SIZE);
	return frames;
}

void frame_reader_free(struct frame_reader *frames)
{
	ZSTD_freeDCtx(frames->decompressor);
	json_decref(frames->object);
	vec_free(&frames->buffer);
	free(frames);
}

void frame_reader_seek(struct frame_reader *frames, uint64_t offset)
{
	frames->buffer.len = frames->start = frames->searched = frames->stray = 0;
	frames->frame_bytes = frames->line_bytes = 0;
	frames->offset = offset;
	frames->ended = false;
}

bool frame_reader_is_plain(const struct frame_reader *frames)
{
	return frames->form == FORM_PLAIN;
}

int frame_reader_explain(const struct frame_reader *frames, struct error *error)
{
	if (frames->form == FORM_UNKNOWN)
		return error_set(error, "it is empty; make a recording with cgperf record");
	if (frames->oversized)
		return error_set(error, "a line is longer than the limit of %d MiB; record again",
				 CODEC_LINE_LIMIT >> 20);
	if (frames->recognized)
		return error_set(error,
				 "it is cut or damaged, and no whole sample is left; record again");
	if (frames->compressed)
		return error_set(error, "it is zstd data but not a cgperf recording; if it was "
					"compressed again, decompress it first");
	return error_set(error, "it is not a cgperf recording; make one with cgperf record");
}

static const uint8_t *unread(const struct frame_reader *frames)
{
	return frames->buffer.at + frames->start;
}

static size_t unread_size(const struct frame_reader *frames)
{
	return frames->buffer.len - frames->start;
}

static void consume_bytes(struct frame_reader *frames, size_t length)
{
	frames->start += length;
	frames->offset += length;
	frames->searched = 0;
}

static int fill_buffer(struct frame_reader *frames, struct error *error)
{
	if (frames->start > unread_size(frames)) {
		memmove(frames->buffer.at, unread(frames), unread_size(frames));
		frames->buffer.len -= frames->start;
		frames->start = 0;
	}
	vec_reserve(&frames->buffer, frames->buffer.len + READ_SIZE);
	uint8_t *to = frames->buffer.at + frames->buffer.len;
	const ssize_t length = frames->volume ? volume_read(frames->volume, to, READ_SIZE,
							    frames->offset + unread_size(frames))
					      : read(frames->fd, to, READ_SIZE);

	if (length < 0)
		return errno == EINTR || errno == EAGAIN ? 0
							 : error_set(error, "%m; try a copy of it");
	frames->buffer.len += (size_t)length;
	frames->ended = !length;
	return 0;
}

/* The take_ functions return FRAME_READ_WAIT when they need more bytes than the buffer holds. */

static enum frame_result take_rest(struct frame_reader *frames)
{
	if (!frames->ended)
		return FRAME_READ_WAIT;
	if (!unread_size(frames))
		return FRAME_READ_EOF;
	consume_bytes(frames, unread_size(frames));
	return FRAME_READ_PARTIAL;
}

static enum frame_result take_frame(struct frame_reader *frames, struct frame *frame,
				    struct error *error)
{
	const uint8_t *compressed = unread(frames) + FRAME_HEADER_SIZE;
	const size_t length = frame->header.length;
	const unsigned long long size = ZSTD_getFrameContentSize(compressed, length);

	if (size > CODEC_LINE_LIMIT) {
		frames->oversized |= size < ZSTD_CONTENTSIZE_ERROR;
		return FRAME_READ_DAMAGE;
	}
	autofree char *line = xreallocarray(NULL, size, 1);

	if (!size ||
	    ZSTD_decompressDCtx(frames->decompressor, line, size, compressed, length) != size)
		return FRAME_READ_DAMAGE;
	/* Names and stacks are kept from line to line, so a limit on each line does not bound
	 * memory. */
	frames->frame_bytes += length;
	frames->line_bytes += size;
	if (frames->line_bytes > FREE_EXPANSION + FRAME_EXPANSION_LIMIT * frames->frame_bytes)
		return error_set(
			error,
			"it expands past the limit of %d times its size; if you trust it, pipe it "
			"through zstdcat",
			FRAME_EXPANSION_LIMIT);
	frame->object = frames->object = codec_parse(line, size, error);
	return frame->object ? FRAME_READ : FRAME_READ_FAILED;
}

static enum frame_result take_after_header(struct frame_reader *frames, struct frame *frame,
					   struct error *error)
{
	const struct frame_header *header = &frame->header;

	if (header->version > CODEC_VERSION)
		return error_set(
			error,
			"it is in format version %u, and this cgperf reads version %d; use a newer cgperf",
			header->version, CODEC_VERSION);
	if (header->length > FRAME_LIMIT || header->kind < FRAME_KEY || header->kind > FRAME_END)
		return FRAME_READ_DAMAGE;
	if (unread_size(frames) - FRAME_HEADER_SIZE < header->length)
		return frames->ended ? FRAME_READ_PARTIAL : FRAME_READ_WAIT;
	return header->kind == FRAME_END ? FRAME_READ : take_frame(frames, frame, error);
}

static enum frame_result take_framed(struct frame_reader *frames, struct frame *frame,
				     struct error *error)
{
	if (unread_size(frames) < FRAME_HEADER_SIZE)
		return take_rest(frames);
	if (!frame_header_decode(unread(frames), &frame->header)) {
		const size_t next = frame_header_find(unread(frames), unread_size(frames));
		const size_t length = next < unread_size(frames)
					      ? next
					      : unread_size(frames) - FRAME_HEADER_SIZE + 1;

		consume_bytes(frames, length);
		frames->stray += length;
		if (!frames->recognized && frames->stray > FRAME_LIMIT)
			return frame_reader_explain(frames, error);
		return FRAME_READ_DAMAGE;
	}
	const enum frame_result result = take_after_header(frames, frame, error);

	frames->recognized = true;
	/* A frame that was cut short may have another recording right behind it. */
	if (result != FRAME_READ_WAIT)
		consume_bytes(frames, FRAME_HEADER_SIZE +
					      (result == FRAME_READ ? frame->header.length : 0));
	if (result == FRAME_READ_PARTIAL &&
	    frame_header_find(unread(frames), unread_size(frames)) == unread_size(frames))
		consume_bytes(frames, unread_size(frames));
	return result;
}

static enum frame_result take_line(struct frame_reader *frames, size_t length, struct frame *frame,
				   struct error *error)
{
	frame->object = frames->object = codec_parse((const char *)unread(frames), length, error);
	consume_bytes(frames, length);
	if (!frame->object)
		return FRAME_READ_FAILED;
	const bool key = json_is_true(json_object_get(frame->object, "key"));

	if (key)
		frames->key = frame->offset;
	frames->recognized |= key;
	frame->header.kind = key ? FRAME_KEY : FRAME_SAMPLE;
	frame->header.back = frame->offset - frames->key;
	if (!frames->recognized && !json_object_get(frame->object, "time_ns"))
		return frame_reader_explain(frames, error);
	return FRAME_READ;
}

static enum frame_result take_plain(struct frame_reader *frames, struct frame *frame,
				    struct error *error)
{
	while (unread_size(frames) && (*unread(frames) == '\n' || *unread(frames) == '\r'))
		consume_bytes(frames, 1);
	const uint8_t *newline = memchr(unread(frames) + frames->searched, '\n',
					unread_size(frames) - frames->searched);

	frame->offset = frames->offset;
	if (newline)
		return take_line(frames, (size_t)(newline - unread(frames)) + 1, frame, error);
	frames->searched = unread_size(frames);
	if (unread_size(frames) > CODEC_LINE_LIMIT)
		return take_line(frames, unread_size(frames), frame, error);
	if (!frames->ended || !unread_size(frames))
		return take_rest(frames);
	return take_line(frames, unread_size(frames), frame, error) == FRAME_READ
		       ? FRAME_READ
		       : FRAME_READ_PARTIAL;
}

static enum frame_result take_any_form(struct frame_reader *frames, struct frame *frame,
				       struct error *error)
{
	*frame = (struct frame){ .offset = frames->offset };
	if (frames->form == FORM_UNKNOWN) {
		const size_t enough = sizeof(ZSTD_SIGNATURE) - 1;

		if (!unread_size(frames) || (unread_size(frames) < enough && !frames->ended))
			return take_rest(frames);
		const bool whole = unread_size(frames) >= enough;

		for (size_t i = 0; whole && i < ARRAY_SIZE(other_formats); i++)
			if (!memcmp(unread(frames), other_formats[i].signature,
				    strlen(other_formats[i].signature)))
				return error_set(error, "%s", other_formats[i].fault);
		frames->form =
			whole && !memcmp(unread(frames), "{\"", 2) ? FORM_PLAIN : FORM_FRAMED;
		frames->compressed = whole && !memcmp(unread(frames), ZSTD_SIGNATURE, enough);
		frames->recognized = frame_header_begins(unread(frames), unread_size(frames));
	}
	return frames->form == FORM_PLAIN ? take_plain(frames, frame, error)
					  : take_framed(frames, frame, error);
}

enum frame_result frame_reader_next(struct frame_reader *frames, bool wait, struct frame *frame,
				    struct error *error)
{
	enum frame_result result;

	json_decref(frames->object);
	frames->object = NULL;
	while ((result = take_any_form(frames, frame, error)) == FRAME_READ_WAIT) {
		/* Polled, since O_NONBLOCK would change stdin for whoever shares it. */
		const bool readable =
			frames->volume ||
			poll(&(struct pollfd){ frames->fd, POLLIN, 0 }, 1, wait ? -1 : 0) > 0;

		if (!readable && !wait)
			break;
		if (readable && fill_buffer(frames, error))
			return FRAME_READ_FAILED;
	}
	return result;
}
