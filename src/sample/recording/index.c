#include "sample/recording/index.h"

#include <sys/param.h>
#include <unistd.h>

enum {
	WINDOW_SIZE = 16 << 10
};

/* The bytes last read, which often hold the next marker that is wanted too. */
struct window {
	int fd;
	uint64_t offset, end;
	uint8_t bytes[WINDOW_SIZE];
};

static bool marker_at(struct window *window, uint64_t offset, struct marker *marker)
{
	const uint64_t end = offset + MARKER_SIZE;

	if (offset < window->offset || end > window->end) {
		window->offset = end - MIN(end, WINDOW_SIZE);
		window->end = end;
		if (pread(window->fd, window->bytes, end - window->offset, (off_t)window->offset) !=
		    (ssize_t)(end - window->offset))
			memset(window->bytes, 0, sizeof(window->bytes));
	}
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

static void find_span(struct index *index)
{
	index->first_ns = index->segments.len ? UINT64_MAX : 0;
	vec_each(segment, &index->segments) {
		index->first_ns = MIN(index->first_ns, MIN(segment->first_ns, segment->last_ns));
		index->last_ns = MAX(index->last_ns, segment->last_ns);
	}
}

void index_frames(struct index *index, int fd, uint64_t size)
{
	struct window window = { .fd = fd };
	struct marker last, key;

	index->cut = size < MARKER_SIZE || !marker_at(&window, size - MARKER_SIZE, &last) ||
		     last.kind != MARKER_END;
	for (uint64_t offset = size; step_back(&window, &offset, &last);) {
		if (last.kind != MARKER_SAMPLE || last.back > offset ||
		    !marker_at(&window, offset - last.back, &key) || key.kind != MARKER_KEY)
			continue;
		offset -= last.back;
		vec_push(&index->segments, ((struct segment){ offset, key.time_ns, last.time_ns }));
	}
	find_span(index);
}

static void add_line(struct index *index, const struct record *record, uint64_t key)
{
	uint64_t time_ns, interval_ns;

	if (!codec_read_number(json_object_get(record->object, "time_ns"), &time_ns) ||
	    !codec_read_number(json_object_get(record->object, "interval_ns"), &interval_ns))
		return;
	if (!index->segments.len || vec_last(&index->segments)->offset != key)
		vec_push(&index->segments,
			 ((struct segment){ key, time_ns - MIN(interval_ns, time_ns), 0 }));
	vec_last(&index->segments)->last_ns = time_ns;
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

/* Not bisected: files may be joined in any order, and the clock may be set back. */
uint64_t index_offset(const struct index *index, uint64_t time_ns)
{
	const struct segment *best = NULL;

	vec_each(segment, &index->segments)
		if (segment->last_ns >= MIN(time_ns, index->last_ns) &&
		    (!best || (COMPARE(segment->last_ns, best->last_ns)
				       ?: COMPARE(segment->offset, best->offset)) < 0))
			best = segment;
	return best ? best->offset : 0;
}
