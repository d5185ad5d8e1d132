#include "record/reader/reader.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#include "record/keyframe.h"
#include "record/reader/chronology.h"
#include "record/reader/decoding.h"
#include "record/reader/index.h"

static const struct {
	const char *code, *message;
} flaws[] = {
	[FLAW_CUT] = { "recording_cut",
		       "the recording breaks off: it was cut, its writer was killed or ran out of "
		       "space, or it is still being written; every whole sample was read" },
	[FLAW_DAMAGED] = { "recording_damaged",
			   "the recording is damaged; the samples from there to the next key frame "
			   "are left out" },
	[FLAW_MISSING] = { "recording_gap",
			   "samples are missing before a key frame: a file or some lines were left out, or are elsewhere" },
};

/* It reads one sample ahead, so that the last one can tell of a cut behind it. */
struct reader {
	char *name;
	int fd;
	struct volume volume; /* has no file for a pipe */
	struct frame_reader *frames;
	struct index index;
	struct decoding decoding;
	enum reader_result state; /* of the reading ahead; READER_WAIT if that is still to do */
	struct sample ahead;
	struct error failure;
	struct env *env;	  /* of the last sample */
	uint64_t offset, time_ns; /* of the last sample that was taken */
	struct chronology chronology;
	struct sample notes; /* only warnings */
	bool seeking, resuming;
	const struct segment *segment; /* where to seek; NULL if the index is empty */
	uint64_t seek_ns;
};

static void note_flaw(struct sample *sample, enum flaw flaw)
{
	sample_warn(sample, flaws[flaw].code, "%s", flaws[flaw].message);
}

static void report_flaw(struct reader *reader, struct sample *sample)
{
	if (reader->decoding.flaw)
		note_flaw(sample, reader->decoding.flaw);
	reader->decoding.flaw = FLAW_NONE;
}

static void read_ahead(struct reader *reader, bool wait)
{
	if (reader->state != READER_WAIT)
		return;
	reader->state = decoding_next(&reader->decoding, reader->frames, wait, &reader->ahead,
				      &reader->failure);
	if (reader->state == READER_SAMPLE) {
		report_flaw(reader, &reader->ahead);
		env_unref(reader->env);
		reader->env = env_ref(reader->ahead.env);
	} else if (reader->state == READER_END && !reader->env) {
		reader->state = frame_reader_explain(reader->frames, &reader->failure);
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
	sample->env = env_ref(reader->env);
	sample->time_ns = reader->decoding.time_ns;
	report_flaw(reader, sample);
	return READER_SAMPLE;
}

static enum reader_result take_next(struct reader *reader, bool wait, struct sample *sample,
				    struct error *error)
{
	sample_clear(sample);
	read_ahead(reader, wait);
	if (reader->state != READER_SAMPLE)
		return take_ending(reader, sample, error);
	*sample = reader->ahead;
	reader->offset = reader->decoding.offset;
	reader->time_ns = sample->time_ns;
	reader->ahead = (struct sample){ 0 };
	reader->state = READER_WAIT;
	read_ahead(reader, wait);
	if (reader->state == READER_END)
		report_flaw(reader, sample);
	return READER_SAMPLE;
}

static void restart_at(struct reader *reader, uint64_t offset)
{
	frame_reader_seek(reader->frames, offset);
	decoding_clear(&reader->decoding);
	sample_clear(&reader->ahead);
	reader->state = READER_WAIT;
}

static bool restart_finds_sample(struct reader *reader, uint64_t offset)
{
	restart_at(reader, offset);
	read_ahead(reader, true);
	return reader->state != READER_END;
}

/*
 * The key frame before is tried when only damage follows the segment's own. Each attempt reads to
 * the end of the file, so after that comes the start.
 */
static void restart_at_segment(struct reader *reader)
{
	const struct segment *segment = reader->segment;

	if (segment && restart_finds_sample(reader, segment->key))
		return;
	if (segment && segment > reader->index.segments.at &&
	    restart_finds_sample(reader, segment[-1].key))
		return;
	restart_at(reader, 0);
}

static enum reader_result take_sought(struct reader *reader, struct sample *sample,
				      struct error *error)
{
	const uint64_t unread = reader->resuming ? reader->offset + 1 : 0;
	const uint64_t least = MAX(unread, reader->segment ? reader->segment->offset : 0);
	struct keyframe keyframe = { 0 };
	struct sample tree = { 0 };
	enum reader_result result;

	reader->seeking = false;
	restart_at_segment(reader);
	while ((result = take_next(reader, true, sample, error)) == READER_SAMPLE &&
	       (reader->offset < least || sample->time_ns < reader->seek_ns) &&
	       reader->state != READER_END)
		keyframe_apply(&keyframe, sample);
	if (result == READER_SAMPLE && reader->offset < unread)
		result = READER_END;
	if (result == READER_SAMPLE) {
		keyframe_describe(&keyframe, sample, &tree);
		decoding_prepend(sample, &tree, true);
		sample->gap |= reader->resuming;
	}
	keyframe_clear(&keyframe);
	return result;
}

static enum reader_result take_checked(struct reader *reader, bool wait, struct sample *sample,
				       struct error *error)
{
	const bool resumed = reader->seeking && reader->resuming;
	const enum reader_result result = reader->seeking ? take_sought(reader, sample, error)
							  : take_next(reader, wait, sample, error);

	if (result != READER_SAMPLE)
		return result;
	chronology_check(&reader->chronology, sample, !frame_reader_is_plain(reader->frames));
	if (resumed)
		sample_warn(
			sample, "recording_out_of_order",
			"the span lies in several parts of the recording: the clock was set back, "
			"or files were joined out of order");
	sample_copy_warnings_with(&reader->notes, sample, WARNING_OF_FILE);
	return result;
}

enum reader_result reader_next(struct reader *reader, struct sample *sample, struct error *error)
{
	return take_checked(reader, true, sample, error);
}

enum reader_result reader_poll(struct reader *reader, struct sample *sample, struct error *error)
{
	return take_checked(reader, reader_can_seek(reader), sample, error);
}

void reader_seek(struct reader *reader, uint64_t time_ns)
{
	reader->seeking = reader_can_seek(reader);
	reader->resuming = false;
	reader->segment = index_nearest(&reader->index, time_ns);
	reader->seek_ns = MIN(time_ns, reader->index.last_ns);
	chronology_clear(&reader->chronology);
}

void reader_back_up(struct reader *reader, uint64_t past_ns)
{
	reader->seek_ns -= MIN(past_ns, reader->seek_ns);
	if (reader->segment && past_ns)
		reader->segment = index_lead_in(&reader->index, reader->segment, reader->seek_ns);
}

void reader_seek_span(struct reader *reader, struct time_span span)
{
	reader_seek(reader, span.first_ns);
	reader->segment = index_next_within(&reader->index, span, 0, 0) ?: reader->segment;
}

bool reader_resume_span(struct reader *reader, struct time_span span)
{
	reader->segment = index_next_within(&reader->index, span, reader->offset, reader->time_ns);
	reader->seek_ns = span.first_ns;
	reader->seeking = reader->resuming = reader->segment;
	return reader->seeking;
}

void reader_rewind(struct reader *reader)
{
	reader->seeking = false;
	chronology_clear(&reader->chronology);
	restart_at(reader, 0);
}

/* What does not start as a recording might never end, and its start is enough to refuse it. */
static bool copy_recording(int from, FILE *to)
{
	uint8_t bytes[BUFSIZ];
	ssize_t length;

	for (bool first = true; (length = read(from, bytes, sizeof(bytes))) > 0; first = false) {
		if (fwrite(bytes, (size_t)length, 1, to) != 1)
			return false;
		if (first && bytes[0] != '{' && !frame_header_begins(bytes, (size_t)length))
			break;
	}
	return length >= 0 && !fflush(to);
}

static int spool_pipe(struct reader *reader, struct error *error)
{
	FILE *copy = tmpfile();
	const bool copied = copy && copy_recording(reader->fd, copy) &&
			    dup3(fileno(copy), reader->fd, O_CLOEXEC) >= 0;

	if (!copied)
		error_set(error, "cannot keep a copy of %s to seek in: %m; save it to a file first",
			  reader->name);
	if (copy)
		fclose(copy);
	return copied ? 0 : -1;
}

static int open_frames(struct reader *reader, bool whole, struct error *error)
{
	struct stat status;

	if (reader->fd < 0 || fstat(reader->fd, &status))
		return error_set(error, "cannot open %s: %m; check the name and its permissions",
				 reader->name);
	if (isatty(reader->fd))
		return error_usage(error, "%s is a terminal; name a recording, or pipe one in",
				   reader->name);
	const bool stored = S_ISREG(status.st_mode) || S_ISDIR(status.st_mode);

	if (whole && !stored && spool_pipe(reader, error))
		return -1;
	if ((whole || stored) && volume_add(&reader->volume, reader->fd, reader->name, error))
		return -1;
	reader->frames = frame_reader_new(reader->fd, &reader->volume);
	if (!reader_can_seek(reader))
		return 0;
	read_ahead(reader, true);
	if (reader->state == READER_FAILED)
		return take_ending(reader, NULL, error);
	if (frame_reader_is_plain(reader->frames))
		index_lines(&reader->index, reader->frames);
	else
		index_frames(&reader->index, &reader->volume, reader->frames);
	restart_at(reader, 0);
	if (reader->index.cut)
		note_flaw(&reader->notes, FLAW_CUT);
	return 0;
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
	if (!open_frames(reader, whole, error))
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
	if (reader->frames)
		frame_reader_free(reader->frames);
	if (reader->fd >= 0)
		close(reader->fd);
	volume_clear(&reader->volume);
	chronology_clear(&reader->chronology);
	sample_clear(&reader->notes);
	vec_free(&reader->index.segments);
	decoding_clear(&reader->decoding);
	sample_clear(&reader->ahead);
	env_unref(reader->env);
	free(reader->name);
	free(reader);
}

int reader_fd(const struct reader *reader)
{
	return reader->fd;
}

bool reader_can_seek(const struct reader *reader)
{
	return reader->volume.extents.len;
}

struct time_span reader_span(const struct reader *reader)
{
	return (struct time_span){ reader->index.first_ns, reader->index.last_ns };
}

bool reader_holds(const struct reader *reader, const char *path)
{
	return volume_holds(&reader->volume, path);
}

const struct sample *reader_warnings(const struct reader *reader)
{
	return &reader->notes;
}
