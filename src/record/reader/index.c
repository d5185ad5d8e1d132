#include "record/reader/index.h"

#include <sys/param.h>

#include "record/reader/chronology.h"

enum {
	WINDOW_SIZE = 16 << 10,
	/* Early recordings may hide a clock that was set back between two key frames. */
	THOROUGH_SIZE_MOST = 32 << 20,
};

/* The bytes last read, which often hold the next frame header that is wanted too. */
struct window {
	const struct volume *volume;
	uint64_t offset, end;
	uint8_t bytes[WINDOW_SIZE];
};

static bool frame_header_at(struct window *window, uint64_t offset, struct frame_header *header)
{
	const uint64_t end = offset + FRAME_HEADER_SIZE;

	if (offset < window->offset || end > window->end) {
		window->offset = end - MIN(end, WINDOW_SIZE);
		window->end = end;
		for (uint64_t at = window->offset; at < end;) {
			uint8_t *to = window->bytes + (at - window->offset);
			const ssize_t length = volume_read(window->volume, to, end - at, at);

			if (length <= 0) {
				memset(to, 0, end - at);
				break;
			}
			at += (uint64_t)length;
		}
	}
	return frame_header_decode(window->bytes + (offset - window->offset), header);
}

/* Moves `offset` back to the last frame header whose frame is whole before it. */
static bool step_back(struct window *window, uint64_t *offset, struct frame_header *header)
{
	for (uint64_t end = *offset; end >= FRAME_HEADER_SIZE; end--) {
		if (frame_header_at(window, end - FRAME_HEADER_SIZE, header) &&
		    header->length <= *offset - end) {
			*offset = end - FRAME_HEADER_SIZE;
			return true;
		}
	}
	return false;
}

static int compare_offsets(const void *a, const void *b)
{
	return COMPARE(((const struct segment *)a)->offset, ((const struct segment *)b)->offset);
}

static void find_span(struct index *index)
{
	index->first_ns = index->segments.len ? UINT64_MAX : 0;
	vec_each(segment, &index->segments) {
		segment->first_ns = MIN(segment->first_ns, segment->last_ns);
		index->first_ns = MIN(index->first_ns, segment->first_ns);
		index->last_ns = MAX(index->last_ns, segment->last_ns);
	}
}

static void add_line(struct index *index, const struct frame *frame, uint64_t key)
{
	const bool follows = index->segments.len && vec_last(&index->segments)->key == key;
	uint64_t time_ns, interval_ns;

	if (!codec_read_number(json_object_get(frame->object, "time_ns"), &time_ns) ||
	    !codec_read_number(json_object_get(frame->object, "interval_ns"), &interval_ns))
		return;
	if (!follows || time_ns < vec_last(&index->segments)->last_ns)
		vec_push(&index->segments,
			 ((struct segment){ key, follows ? frame->offset : key,
					    time_ns - MIN(interval_ns, time_ns), 0 }));
	vec_last(&index->segments)->last_ns = time_ns;
}

/* Reads the newest segment's frame headers up to `last`, and divides it wherever time goes back. */
static void divide_segment(struct index *index, const struct volume *volume,
			   struct frame_reader *frames, uint64_t last)
{
	const struct segment whole = *vec_last(&index->segments);
	uint8_t bytes[FRAME_HEADER_SIZE];
	struct frame_header header;

	vec_last(&index->segments)->last_ns = 0;
	for (uint64_t offset = whole.key; offset <= last;
	     offset += FRAME_HEADER_SIZE + header.length) {
		struct segment *segment = vec_last(&index->segments);
		struct frame frame;
		struct error error;

		if (volume_read(volume, bytes, FRAME_HEADER_SIZE, offset) != FRAME_HEADER_SIZE ||
		    !frame_header_decode(bytes, &header)) {
			segment->last_ns = MAX(segment->last_ns, whole.last_ns);
			return;
		}
		if (header.time_ns >= segment->last_ns) {
			segment->last_ns = header.time_ns;
			continue;
		}
		/* Only its line says when the interval began. */
		frame_reader_seek(frames, offset);
		if (frame_reader_next(frames, true, &frame, &error) == FRAME_READ)
			add_line(index, &frame, whole.key);
	}
}

void index_frames(struct index *index, const struct volume *volume, struct frame_reader *frames)
{
	const uint64_t size = volume->size;
	struct window window = { .volume = volume };
	struct frame_header last, key;

	index->cut = size < FRAME_HEADER_SIZE ||
		     !frame_header_at(&window, size - FRAME_HEADER_SIZE, &last) ||
		     last.kind != FRAME_END;
	for (uint64_t offset = size; step_back(&window, &offset, &last);) {
		if (last.kind != FRAME_SAMPLE || last.back > offset ||
		    !frame_header_at(&window, offset - last.back, &key) || key.kind != FRAME_KEY)
			continue;
		offset -= last.back;
		vec_push(&index->segments,
			 ((struct segment){ offset, offset, key.time_ns, last.time_ns }));
		if (size <= THOROUGH_SIZE_MOST || last.time_ns < key.time_ns)
			divide_segment(index, volume, frames, offset + last.back);
	}
	vec_sort(&index->segments, compare_offsets);
	find_span(index);
}

void index_lines(struct index *index, struct frame_reader *frames)
{
	struct frame frame;
	struct error error;
	uint64_t key = UINT64_MAX;
	enum frame_result result;

	frame_reader_seek(frames, 0);
	while ((result = frame_reader_next(frames, true, &frame, &error)) == FRAME_READ) {
		if (frame.header.kind == FRAME_KEY)
			key = frame.offset;
		else if (key != UINT64_MAX)
			add_line(index, &frame, key);
	}
	index->cut = result == FRAME_READ_PARTIAL;
	find_span(index);
}

const struct segment *index_nearest(const struct index *index, uint64_t time_ns)
{
	const struct segment *next = NULL;

	time_ns = MIN(time_ns, index->last_ns);
	vec_each(segment, &index->segments) {
		if (segment->last_ns < time_ns)
			continue;
		if (segment->first_ns <= time_ns)
			return segment;
		if (!next || segment->first_ns < next->first_ns)
			next = segment;
	}
	return next;
}

const struct segment *index_next_within(const struct index *index, struct time_span span,
					uint64_t offset, uint64_t time_ns)
{
	vec_each(segment, &index->segments) {
		if (segment < vec_last(&index->segments) && segment[1].offset <= offset)
			continue;
		const bool begun = offset && segment->offset <= offset;

		if (begun && time_ns >= MIN(span.last_ns, segment->last_ns))
			continue;
		if (segment->first_ns <= span.last_ns && segment->last_ns >= span.first_ns)
			return segment;
	}
	return NULL;
}

const struct segment *index_lead_in(const struct index *index, const struct segment *segment,
				    uint64_t time_ns)
{
	while (segment > index->segments.at && segment[-1].last_ns >= time_ns &&
	       segment[-1].last_ns <= segment->first_ns + CHRONOLOGY_JITTER_NS)
		segment--;
	return segment;
}
