#include "sample/recording/reader.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sample/recording/backdrop.h"
#include "sample/recording/decoding.h"
#include "sample/recording/index.h"

static const struct {
	const char *code, *message;
} flaws[] = {
	[FLAW_CUT] = { "recording_cut",
		       "the recording breaks off: it was cut, its writer was killed or ran out of "
		       "space, or it is still being written; every whole sample was read" },
	[FLAW_DAMAGED] = { "recording_damaged",
			   "the recording is damaged; the samples from there to the next key frame "
			   "are left out" },
};

/* It reads one sample ahead, so that the last one can tell of a cut behind it. */
struct reader {
	char *name;
	int fd;
	bool regular;
	struct scanner *scanner;
	struct index index;
	struct decoding decoding;
	enum reader_result state; /* of the reading ahead; READER_WAIT if that is still to do */
	struct sample ahead;
	struct error failure;
	struct setup *setup; /* of the last sample */
	enum flaw flaw;
	bool seeking;
	uint64_t seek_ns;
};

static void report_flaw(struct reader *reader, struct sample *sample)
{
	const enum flaw flaw = reader->decoding.flaw;

	if (!flaw)
		return;
	sample_warn(sample, flaws[flaw].code, "%s", flaws[flaw].message);
	reader->flaw = flaw;
	reader->decoding.flaw = FLAW_NONE;
}

static void read_ahead(struct reader *reader, bool wait)
{
	if (reader->state != READER_WAIT)
		return;
	reader->state = decoding_next(&reader->decoding, reader->scanner, wait, &reader->ahead,
				      &reader->failure);
	if (reader->state == READER_SAMPLE) {
		report_flaw(reader, &reader->ahead);
		setup_unref(reader->setup);
		reader->setup = setup_ref(reader->ahead.setup);
	} else if (reader->state == READER_END && !reader->setup) {
		reader->state = scanner_explain(reader->scanner, &reader->failure);
	}
}

/* A pipe's last sample may be long gone when the cut shows, so an empty one tells of it. */
static enum reader_result take_ending(struct reader *reader, struct sample *sample,
				      struct error *error)
{
	if (reader->state == READER_FAILED)
		return error_set(error, "cannot read %s: %s", reader->name,
				 reader->failure.message);
	if (reader->state != READER_END || !reader->decoding.flaw || !reader->decoding.begun)
		return reader->state;
	sample->setup = setup_ref(reader->setup);
	sample->time_ns = reader->decoding.time_ns;
	report_flaw(reader, sample);
	return READER_SAMPLE;
}

static enum reader_result take(struct reader *reader, bool wait, struct sample *sample,
			       struct error *error)
{
	sample_clear(sample);
	read_ahead(reader, wait);
	if (reader->state != READER_SAMPLE)
		return take_ending(reader, sample, error);
	*sample = reader->ahead;
	reader->ahead = (struct sample){ 0 };
	reader->state = READER_WAIT;
	read_ahead(reader, wait);
	if (reader->state == READER_END)
		report_flaw(reader, sample);
	return READER_SAMPLE;
}

static void restart(struct reader *reader, uint64_t offset)
{
	scanner_seek(reader->scanner, offset);
	decoding_clear(&reader->decoding);
	sample_clear(&reader->ahead);
	reader->state = READER_WAIT;
}

/* An earlier key frame is tried when only damage follows the one that the index names. */
static void restart_before(struct reader *reader, uint64_t time_ns)
{
	uint64_t offset = index_offset(&reader->index, time_ns);

	for (;;) {
		uint64_t earlier = 0;

		restart(reader, offset);
		read_ahead(reader, true);
		if (reader->state != READER_END || !offset)
			return;
		/* Each attempt reads to the end of the file, so there is only one before the start.
		 */
		if (offset == index_offset(&reader->index, time_ns))
			vec_each(segment, &reader->index.segments)
				if (segment->offset < offset && segment->offset > earlier)
					earlier = segment->offset;
		offset = earlier;
	}
}

static enum reader_result take_sought(struct reader *reader, struct sample *sample,
				      struct error *error)
{
	struct backdrop backdrop = { 0 };
	struct sample tree = { 0 };
	enum reader_result result;

	reader->seeking = false;
	restart_before(reader, reader->seek_ns);
	while ((result = take(reader, true, sample, error)) == READER_SAMPLE &&
	       sample->time_ns < reader->seek_ns && reader->state != READER_END)
		backdrop_apply(&backdrop, sample);
	if (result == READER_SAMPLE) {
		backdrop_describe(&backdrop, sample, &tree);
		decoding_prepend(sample, &tree, true);
	}
	backdrop_clear(&backdrop);
	return result;
}

enum reader_result reader_next(struct reader *reader, struct sample *sample, struct error *error)
{
	return reader->seeking ? take_sought(reader, sample, error)
			       : take(reader, true, sample, error);
}

enum reader_result reader_poll(struct reader *reader, struct sample *sample, struct error *error)
{
	return reader->regular ? reader_next(reader, sample, error)
			       : take(reader, false, sample, error);
}

void reader_seek(struct reader *reader, uint64_t time_ns)
{
	reader->seeking = reader->regular;
	reader->seek_ns = time_ns;
}

void reader_rewind(struct reader *reader)
{
	reader->seeking = false;
	restart(reader, 0);
}

/* What does not start as a recording might never end, and its start is enough to refuse it. */
static bool copy_recording(int from, FILE *to)
{
	uint8_t bytes[BUFSIZ];
	ssize_t length;

	for (bool first = true; (length = read(from, bytes, sizeof(bytes))) > 0; first = false) {
		if (fwrite(bytes, (size_t)length, 1, to) != 1)
			return false;
		if (first && bytes[0] != '{' && !marker_begins(bytes, (size_t)length))
			break;
	}
	return length >= 0 && !fflush(to);
}

static int spool(struct reader *reader, struct stat *status, struct error *error)
{
	FILE *copy = tmpfile();
	const bool copied = copy && copy_recording(reader->fd, copy) &&
			    dup3(fileno(copy), reader->fd, O_CLOEXEC) >= 0 &&
			    !fstat(reader->fd, status);

	if (!copied)
		error_set(error, "cannot keep a copy of %s to seek in: %m; save it to a file first",
			  reader->name);
	if (copy)
		fclose(copy);
	return copied ? 0 : -1;
}

static int survey(struct reader *reader, uint64_t size, struct error *error)
{
	read_ahead(reader, true);
	if (reader->state == READER_FAILED)
		return take_ending(reader, NULL, error);
	if (scanner_is_plain(reader->scanner)) {
		index_lines(&reader->index, reader->scanner);
		restart(reader, 0);
	} else {
		index_frames(&reader->index, reader->fd, size);
	}
	if (reader->index.cut && !reader->flaw)
		reader->flaw = FLAW_CUT;
	return 0;
}

static int attach(struct reader *reader, bool whole, struct error *error)
{
	struct stat status;

	if (reader->fd < 0 || fstat(reader->fd, &status))
		return error_set(error, "cannot open %s: %m; check the name and its permissions",
				 reader->name);
	if (S_ISDIR(status.st_mode))
		return error_set(
			error,
			"%s is a directory; name a recording in it, or join several with cat",
			reader->name);
	if (isatty(reader->fd))
		return error_usage(error, "%s is a terminal; name a recording, or pipe one in",
				   reader->name);
	if (whole && !S_ISREG(status.st_mode) && spool(reader, &status, error))
		return -1;
	reader->regular = S_ISREG(status.st_mode);
	reader->scanner =
		scanner_new(reader->fd, reader->regular ? (uint64_t)status.st_size : SCANNER_PIPE);
	return reader->regular ? survey(reader, (uint64_t)status.st_size, error) : 0;
}

static struct reader *open_path(const char *path, bool whole, struct error *error)
{
	struct reader *reader = xcalloc(1, sizeof(*reader));
	const bool from_stdin = !strcmp(path, "-");

	reader->name = xstrdup(from_stdin ? "stdin" : path);
	reader->state = READER_WAIT;
	/* A copy, so that the caller may put the terminal in stdin's place. */
	reader->fd = from_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
				: open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	if (!attach(reader, whole, error))
		return reader;
	reader_close(reader);
	return NULL;
}

struct reader *reader_open(const char *path, struct error *error)
{
	return open_path(path, false, error);
}

struct reader *reader_open_whole(const char *path, struct error *error)
{
	return open_path(path, true, error);
}

void reader_close(struct reader *reader)
{
	if (!reader)
		return;
	if (reader->scanner)
		scanner_free(reader->scanner);
	if (reader->fd >= 0)
		close(reader->fd);
	vec_free(&reader->index.segments);
	decoding_clear(&reader->decoding);
	sample_clear(&reader->ahead);
	setup_unref(reader->setup);
	free(reader->name);
	free(reader);
}

int reader_fd(const struct reader *reader)
{
	return reader->fd;
}

bool reader_can_seek(const struct reader *reader)
{
	return reader->regular;
}

uint64_t reader_first_ns(const struct reader *reader)
{
	return reader->index.first_ns;
}

uint64_t reader_last_ns(const struct reader *reader)
{
	return reader->index.last_ns;
}

const char *reader_warning(const struct reader *reader)
{
	return flaws[reader->flaw].message;
}
