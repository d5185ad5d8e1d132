#include "record/time_range.h"

/* A span that reaches an end of the recording is open there, in case the index missed a time. */
static struct time_span open_ends(const struct time_range *range)
{
	const struct time_span whole = reader_span(range->reader), span = range->span;

	return (struct time_span){ span.first_ns > whole.first_ns ? span.first_ns : 0,
				   span.last_ns < whole.last_ns ? span.last_ns : UINT64_MAX };
}

void time_range_start(struct time_range *range, struct reader *reader, struct time_span span,
		      uint64_t past_ns)
{
	*range = (struct time_range){ .reader = reader, .span = span };
	if (!span.last_ns)
		return;
	reader_seek_span(reader, open_ends(range));
	reader_back_up(reader, past_ns);
}

static uint64_t middle_of(struct time_span period)
{
	return period.first_ns + (period.last_ns - period.first_ns) / 2;
}

static bool is_in_span(const struct time_range *range, struct time_span interval)
{
	const struct time_span span = range->span, open = open_ends(range);

	if (middle_of(interval) >= open.first_ns && middle_of(interval) < open.last_ns)
		return true;
	return !range->counted && interval.first_ns <= middle_of(span) &&
	       middle_of(span) <= interval.last_ns;
}

/* Whether a sample that is not in the span is of no use as its past either. */
static bool has_left_span(const struct time_range *range, struct time_span interval)
{
	if (range->counted && range->sample.interval_ns)
		return true;
	return interval.first_ns > range->span.first_ns &&
	       middle_of(interval) >= range->span.last_ns;
}

enum reader_result time_range_next(struct time_range *range, struct error *error)
{
	const bool bounded = range->span.last_ns;
	enum reader_result result;

	while ((result = reader_next(range->reader, &range->sample, error)) == READER_SAMPLE) {
		const struct time_span interval = { sample_start_ns(&range->sample),
						    range->sample.time_ns };

		range->counts =
			range->sample.interval_ns && (!bounded || is_in_span(range, interval));
		/* Where files were joined, the marks are on a sample of the tree alone. */
		if (range->counts || range->counted) {
			struct sample *from = range->counts ? &range->marks : &range->sample;
			struct sample *to = range->counts ? &range->sample : &range->marks;

			to->gap |= from->gap;
			sample_copy_warnings_with(to, from, WARNING_OF_FILE);
			if (range->counts)
				sample_clear(&range->marks);
		}
		if (!bounded || range->counts || !has_left_span(range, interval)) {
			range->counted += range->counts;
			return READER_SAMPLE;
		}
		if (!reader_resume_span(range->reader, open_ends(range)))
			break;
	}
	if (result == READER_FAILED)
		return result;
	if (range->counted)
		return READER_END;
	if (bounded)
		return error_set(error, "nothing was recorded in that span; give a wider one");
	return error_set(error, "the recording ends before its first interval; record for longer");
}

void time_range_clear(struct time_range *range)
{
	sample_clear(&range->sample);
	sample_clear(&range->marks);
}
