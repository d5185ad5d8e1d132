#include "record/frame_reader.h"

#include <errno.h>
#include <poll.h>
#include <sys/param.h>
#include <unistd.h>
#include <zstd.h>

#define FRAME_LIMIT ZSTD_COMPRESSBOUND((size_t)CODEC_LINE_LIMIT)
#define ZSTD_SIGNATURE "\x28\xb5\x2f\xfd"

enum {
	READ_SIZE = 64 << 10,
	FREE_EXPANSION = 16 << 20, /* bytes of lines, on top of MARKER_EXPANSION_LIMIT */
};

enum form {
	FORM_UNKNOWN,
	FORM_FRAMED,
	FORM_PLAIN,
};

#define REFORMATTED \
	"it is JSON laid out over several lines, and a recording has one sample a line; give the original, or pipe it through jq -c . (jq 1.7 or later)"

/* What other tools make of a recording. No signature is longer than zstd's. */
static const struct {
	const char *signature, *fault;
} disguises[] = {
	{ "\x1f\x8b", "it is compressed with gzip; pipe it through zcat" },
	{ "BZh", "it is compressed with bzip2; pipe it through bzcat" },
	{ "\3757zX", "it is compressed with xz; pipe it through xzcat" },
	{ "PK\3\4", "it is a zip archive; unzip it first" },
	{ "{\n", REFORMATTED },
	{ "{\r\n", REFORMATTED },
	{ "\xef\xbb\xbf{", "it starts with a byte order mark; save it as UTF-8 without one" },
};

struct scanner {
	int fd;
	const struct volume *volume; /* NULL for a pipe */
	enum form form;
	VEC(uint8_t) buffer;
	size_t start;			  /* of what is left in the buffer */
	uint64_t offset;		  /* of that in the input */
	size_t searched;		  /* bytes from there that hold no newline */
	uint64_t frame_bytes, line_bytes; /* decompressed since the last seek */
	uint64_t stray;			  /* bytes passed over since the last marker */
	uint64_t key;			  /* the offset of the last key frame among plain lines */
	bool ended;			  /* nothing is left to read */
	bool recognized;		  /* it has shown some sign of being a recording */
	bool compressed;		  /* it starts with an ordinary zstd frame */
	bool oversized;
	ZSTD_DCtx *decompressor;
	json_t *object;
};

struct scanner *scanner_new(int fd, const struct volume *volume)
{
	struct scanner *scanner = xcalloc(1, sizeof(*scanner));

	scanner->fd = fd;
	scanner->volume = volume->extents.len ? volume : NULL;
	scanner->decompressor = alloc_check(ZSTD_createDCtx());
	vec_reserve(&scanner->buffer, READ_SIZE);
	return scanner;
}

void scanner_free(struct scanner *scanner)
{
	ZSTD_freeDCtx(scanner->decompressor);
	json_decref(scanner->object);
	vec_free(&scanner->buffer);
	free(scanner);
}

void scanner_seek(struct scanner *scanner, uint64_t offset)
{
	scanner->buffer.len = scanner->start = scanner->searched = scanner->stray = 0;
	scanner->frame_bytes = scanner->line_bytes = 0;
	scanner->offset = offset;
	scanner->ended = false;
}

bool scanner_is_plain(const struct scanner *scanner)
{
	return scanner->form == FORM_PLAIN;
}

int scanner_explain(const struct scanner *scanner, struct error *error)
{
	if (scanner->form == FORM_UNKNOWN)
		return error_set(error, "it is empty; make a recording with cgperf record");
	if (scanner->oversized)
		return error_set(error, "a line is longer than the limit of %d MiB; record again",
				 CODEC_LINE_LIMIT >> 20);
	if (scanner->recognized)
		return error_set(error,
				 "it is cut or damaged, and no whole sample is left; record again");
	if (scanner->compressed)
		return error_set(error, "it is zstd data but not a cgperf recording; if it was "
					"compressed again, decompress it first");
	return error_set(error, "it is not a cgperf recording; make one with cgperf record");
}

static const uint8_t *head(const struct scanner *scanner)
{
	return scanner->buffer.at + scanner->start;
}

static size_t left(const struct scanner *scanner)
{
	return scanner->buffer.len - scanner->start;
}

static void consume(struct scanner *scanner, size_t length)
{
	scanner->start += length;
	scanner->offset += length;
	scanner->searched = 0;
}

static ssize_t read_more(struct scanner *scanner, uint8_t *to)
{
	const uint64_t offset = scanner->offset + left(scanner);

	if (!scanner->volume)
		return read(scanner->fd, to, READ_SIZE);
	return volume_read(scanner->volume, to, READ_SIZE, offset);
}

static int fill(struct scanner *scanner, struct error *error)
{
	if (scanner->start > left(scanner)) {
		memmove(scanner->buffer.at, head(scanner), left(scanner));
		scanner->buffer.len -= scanner->start;
		scanner->start = 0;
	}
	vec_reserve(&scanner->buffer, scanner->buffer.len + READ_SIZE);
	const ssize_t length = read_more(scanner, scanner->buffer.at + scanner->buffer.len);

	if (length < 0)
		return errno == EINTR || errno == EAGAIN ? 0
							 : error_set(error, "%m; try a copy of it");
	scanner->buffer.len += (size_t)length;
	scanner->ended = !length;
	return 0;
}

/* The take_ functions return SCAN_WAIT when they need more bytes than the buffer holds. */

static enum scan take_rest(struct scanner *scanner)
{
	if (!scanner->ended)
		return SCAN_WAIT;
	if (!left(scanner))
		return SCAN_EOF;
	consume(scanner, left(scanner));
	return SCAN_PARTIAL;
}

static enum scan take_stray(struct scanner *scanner, struct error *error)
{
	const size_t next = marker_find(head(scanner), left(scanner));
	const size_t length = next < left(scanner) ? next : left(scanner) - MARKER_SIZE + 1;

	consume(scanner, length);
	scanner->stray += length;
	if (!scanner->recognized && scanner->stray > FRAME_LIMIT)
		return scanner_explain(scanner, error);
	return SCAN_DAMAGE;
}

/* Names and stacks are kept from line to line, so a limit on each line does not bound memory. */
static int check_expansion(struct scanner *scanner, size_t frame_bytes, size_t line_bytes,
			   struct error *error)
{
	scanner->frame_bytes += frame_bytes;
	scanner->line_bytes += line_bytes;
	if (scanner->line_bytes <= FREE_EXPANSION + MARKER_EXPANSION_LIMIT * scanner->frame_bytes)
		return 0;
	return error_set(error,
			 "it expands past the limit of %d times its size; if you trust it, pipe it "
			 "through zstdcat",
			 MARKER_EXPANSION_LIMIT);
}

static enum scan take_frame(struct scanner *scanner, struct record *record, struct error *error)
{
	const uint8_t *frame = head(scanner) + MARKER_SIZE;
	const size_t length = record->marker.length;
	const unsigned long long size = ZSTD_getFrameContentSize(frame, length);

	if (size > CODEC_LINE_LIMIT) {
		scanner->oversized |= size < ZSTD_CONTENTSIZE_ERROR;
		return SCAN_DAMAGE;
	}
	autofree char *line = xreallocarray(NULL, size, 1);

	if (!size || ZSTD_decompressDCtx(scanner->decompressor, line, size, frame, length) != size)
		return SCAN_DAMAGE;
	if (check_expansion(scanner, length, size, error))
		return SCAN_FAILED;
	record->object = scanner->object = codec_parse(line, size, error);
	return record->object ? SCAN_RECORD : SCAN_FAILED;
}

static enum scan take_marked(struct scanner *scanner, struct record *record, struct error *error)
{
	const struct marker *marker = &record->marker;

	if (marker->version > CODEC_VERSION)
		return error_set(
			error,
			"it is in format version %u, and this cgperf reads version %d; use a newer cgperf",
			marker->version, CODEC_VERSION);
	if (marker->length > FRAME_LIMIT || marker->kind < MARKER_KEY || marker->kind > MARKER_END)
		return SCAN_DAMAGE;
	if (left(scanner) - MARKER_SIZE < marker->length)
		return scanner->ended ? SCAN_PARTIAL : SCAN_WAIT;
	return marker->kind == MARKER_END ? SCAN_RECORD : take_frame(scanner, record, error);
}

static enum scan take_framed(struct scanner *scanner, struct record *record, struct error *error)
{
	if (left(scanner) < MARKER_SIZE)
		return take_rest(scanner);
	if (!marker_decode(head(scanner), &record->marker))
		return take_stray(scanner, error);
	const enum scan scan = take_marked(scanner, record, error);

	scanner->recognized = true;
	/* A frame that was cut short may have another recording right behind it. */
	if (scan != SCAN_WAIT)
		consume(scanner, MARKER_SIZE + (scan == SCAN_RECORD ? record->marker.length : 0));
	if (scan == SCAN_PARTIAL && marker_find(head(scanner), left(scanner)) == left(scanner))
		consume(scanner, left(scanner));
	return scan;
}

static enum scan take_line(struct scanner *scanner, size_t length, struct record *record,
			   struct error *error)
{
	record->object = scanner->object = codec_parse((const char *)head(scanner), length, error);
	consume(scanner, length);
	if (!record->object)
		return SCAN_FAILED;
	const bool key = json_is_true(json_object_get(record->object, "key"));

	if (key)
		scanner->key = record->offset;
	scanner->recognized |= key;
	record->marker.kind = key ? MARKER_KEY : MARKER_SAMPLE;
	record->marker.back = record->offset - scanner->key;
	if (!scanner->recognized && !json_object_get(record->object, "time_ns"))
		return scanner_explain(scanner, error);
	return SCAN_RECORD;
}

static enum scan take_plain(struct scanner *scanner, struct record *record, struct error *error)
{
	while (left(scanner) && (*head(scanner) == '\n' || *head(scanner) == '\r'))
		consume(scanner, 1);
	const uint8_t *newline =
		memchr(head(scanner) + scanner->searched, '\n', left(scanner) - scanner->searched);

	record->offset = scanner->offset;
	if (newline)
		return take_line(scanner, (size_t)(newline - head(scanner)) + 1, record, error);
	scanner->searched = left(scanner);
	if (left(scanner) > CODEC_LINE_LIMIT)
		return take_line(scanner, left(scanner), record, error);
	if (!scanner->ended || !left(scanner))
		return take_rest(scanner);
	return take_line(scanner, left(scanner), record, error) == SCAN_RECORD ? SCAN_RECORD
									       : SCAN_PARTIAL;
}

static int find_form(struct scanner *scanner, struct error *error)
{
	const size_t enough = sizeof(ZSTD_SIGNATURE) - 1;

	if (!left(scanner) || (left(scanner) < enough && !scanner->ended))
		return 0;
	const bool whole = left(scanner) >= enough;

	for (size_t i = 0; whole && i < ARRAY_SIZE(disguises); i++)
		if (!memcmp(head(scanner), disguises[i].signature, strlen(disguises[i].signature)))
			return error_set(error, "%s", disguises[i].fault);
	scanner->form = whole && !memcmp(head(scanner), "{\"", 2) ? FORM_PLAIN : FORM_FRAMED;
	scanner->compressed = whole && !memcmp(head(scanner), ZSTD_SIGNATURE, enough);
	scanner->recognized = marker_begins(head(scanner), left(scanner));
	return 0;
}

static enum scan take(struct scanner *scanner, struct record *record, struct error *error)
{
	*record = (struct record){ .offset = scanner->offset };
	if (scanner->form == FORM_UNKNOWN && find_form(scanner, error))
		return SCAN_FAILED;
	if (scanner->form == FORM_UNKNOWN)
		return take_rest(scanner);
	return scanner->form == FORM_PLAIN ? take_plain(scanner, record, error)
					   : take_framed(scanner, record, error);
}

/* Polled rather than set to O_NONBLOCK, which would change stdin for whoever shares it. */
static bool is_readable(const struct scanner *scanner, bool wait)
{
	return scanner->volume ||
	       poll(&(struct pollfd){ scanner->fd, POLLIN, 0 }, 1, wait ? -1 : 0) > 0;
}

enum scan scanner_next(struct scanner *scanner, bool wait, struct record *record,
		       struct error *error)
{
	enum scan scan;

	json_decref(scanner->object);
	scanner->object = NULL;
	while ((scan = take(scanner, record, error)) == SCAN_WAIT) {
		const bool readable = is_readable(scanner, wait);

		if (!readable && !wait)
			break;
		if (readable && fill(scanner, error))
			return SCAN_FAILED;
	}
	return scan;
}
