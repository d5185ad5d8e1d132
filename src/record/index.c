#include "record/index.h"

#include <sys/param.h>

#include "record/chronology.h"

enum {
	WINDOW_SIZE = 16 << 10,
	/* Early recordings may hide a clock that was set back between two key frames. */
	THOROUGH_SIZE_MOST = 32 << 20,
};

/* The bytes last read, which often hold the next marker that is wanted too. */
struct window {
	const struct volume *volume;
	uint64_t offset, end;
	uint8_t bytes[WINDOW_SIZE];
};

static void fill_window(struct window *window, uint64_t end)
{
	window->offset = end - MIN(end, WINDOW_SIZE);
	window->end = end;
	for (uint64_t at = window->offset; at < end;) {
		uint8_t *to = window->bytes + (at - window->offset);
		const ssize_t length = volume_read(window->volume, to, end - at, at);

		if (length <= 0) {
			memset(to, 0, end - at);
			return;
		}
		at += (uint64_t)length;
	}
}

static bool marker_at(struct window *window, uint64_t offset, struct marker *marker)
{
	if (offset < window->offset || offset + MARKER_SIZE > window->end)
		fill_window(window, offset + MARKER_SIZE);
	return marker_decode(window->bytes + (offset - window->offset), marker);
}

/* Moves `offset` back to the last marker whose record is whole before it. */
static bool step_back(struct window *window, uint64_t *offset, struct marker *marker)
{
	for (uint64_t end = *offset; end >= MARKER_SIZE; end--) {
		if (marker_at(window, end - MARKER_SIZE, marker) &&
		    marker->length <= *offset - end) {
			*offset = end - MARKER_SIZE;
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

static void add_line(struct index *index, const struct record *record, uint64_t key)
{
	const bool follows = index->segments.len && vec_last(&index->segments)->key == key;
	uint64_t time_ns, interval_ns;

	if (!codec_read_number(json_object_get(record->object, "time_ns"), &time_ns) ||
	    !codec_read_number(json_object_get(record->object, "interval_ns"), &interval_ns))
		return;
	if (!follows || time_ns < vec_last(&index->segments)->last_ns)
		vec_push(&index->segments,
			 ((struct segment){ key, follows ? record->offset : key,
					    time_ns - MIN(interval_ns, time_ns), 0 }));
	vec_last(&index->segments)->last_ns = time_ns;
}

/* Reads the newest segment's markers up to `last`, and divides it wherever time goes back. */
static void divide_segment(struct index *index, const struct volume *volume,
			   struct scanner *scanner, uint64_t last)
{
	const struct segment whole = *vec_last(&index->segments);
	uint8_t bytes[MARKER_SIZE];
	struct marker marker;

	vec_last(&index->segments)->last_ns = 0;
	for (uint64_t offset = whole.key; offset <= last; offset += MARKER_SIZE + marker.length) {
		struct segment *segment = vec_last(&index->segments);
		struct record record;
		struct error error;

		if (volume_read(volume, bytes, MARKER_SIZE, offset) != MARKER_SIZE ||
		    !marker_decode(bytes, &marker)) {
			segment->last_ns = MAX(segment->last_ns, whole.last_ns);
			return;
		}
		if (marker.time_ns >= segment->last_ns) {
			segment->last_ns = marker.time_ns;
			continue;
		}
		/* Only its line says when the interval began. */
		scanner_seek(scanner, offset);
		if (scanner_next(scanner, true, &record, &error) == SCAN_RECORD)
			add_line(index, &record, whole.key);
	}
}

void index_frames(struct index *index, const struct volume *volume, struct scanner *scanner)
{
	const uint64_t size = volume->size;
	struct window window = { .volume = volume };
	struct marker last, key;

	index->cut = size < MARKER_SIZE || !marker_at(&window, size - MARKER_SIZE, &last) ||
		     last.kind != MARKER_END;
	for (uint64_t offset = size; step_back(&window, &offset, &last);) {
		if (last.kind != MARKER_SAMPLE || last.back > offset ||
		    !marker_at(&window, offset - last.back, &key) || key.kind != MARKER_KEY)
			continue;
		offset -= last.back;
		vec_push(&index->segments,
			 ((struct segment){ offset, offset, key.time_ns, last.time_ns }));
		if (size <= THOROUGH_SIZE_MOST || last.time_ns < key.time_ns)
			divide_segment(index, volume, scanner, offset + last.back);
	}
	vec_sort(&index->segments, compare_offsets);
	find_span(index);
}

void index_lines(struct index *index, struct scanner *scanner)
{
	struct record record;
	struct error error;
	uint64_t key = UINT64_MAX;
	enum scan scan;

	scanner_seek(scanner, 0);
	while ((scan = scanner_next(scanner, true, &record, &error)) == SCAN_RECORD) {
		if (record.marker.kind == MARKER_KEY)
			key = record.offset;
		else if (key != UINT64_MAX)
			add_line(index, &record, key);
	}
	index->cut = scan == SCAN_PARTIAL;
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

const struct segment *index_next_within(const struct index *index, struct period span,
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
