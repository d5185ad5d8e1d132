#include "record/time_range.h"

#include "record/keyframe.h"

struct period clip_whole(const struct reader *reader)
{
	return (struct period){ reader_first_ns(reader), reader_last_ns(reader) };
}

/* A span that reaches an end of the recording is open there, in case the index missed a time. */
static struct period open_ends(const struct clip *clip)
{
	const struct period whole = clip_whole(clip->reader), span = clip->span;

	return (struct period){ span.first_ns > whole.first_ns ? span.first_ns : 0,
				span.last_ns < whole.last_ns ? span.last_ns : UINT64_MAX };
}

void clip_start(struct clip *clip, struct reader *reader, struct period span, uint64_t past_ns)
{
	*clip = (struct clip){ .reader = reader, .span = span };
	if (!span.last_ns)
		return;
	reader_seek_span(reader, open_ends(clip));
	reader_back_up(reader, past_ns);
}

static uint64_t middle_of(struct period period)
{
	return period.first_ns + (period.last_ns - period.first_ns) / 2;
}

static bool belongs(const struct clip *clip, struct period interval)
{
	const struct period span = clip->span, open = open_ends(clip);

	if (middle_of(interval) >= open.first_ns && middle_of(interval) < open.last_ns)
		return true;
	return !clip->counted && interval.first_ns <= middle_of(span) &&
	       middle_of(span) <= interval.last_ns;
}

/* Where files were joined, the marks are on a sample that only describes the tree. */
static void carry_marks(struct clip *clip)
{
	struct sample *from = clip->counts ? &clip->marks : &clip->sample;
	struct sample *to = clip->counts ? &clip->sample : &clip->marks;

	to->gap |= from->gap;
	reader_copy_warnings(to, from);
	if (clip->counts)
		sample_clear(&clip->marks);
}

static enum reader_result finish(const struct clip *clip, struct error *error)
{
	if (clip->counted)
		return READER_END;
	if (clip->span.last_ns)
		return error_set(error, "nothing was recorded in that span; give a wider one");
	return error_set(error, "the recording ends before its first interval; record for longer");
}

/* Whether a sample that is not in the span is of no use as its past either. */
static bool has_left_span(const struct clip *clip, struct period interval)
{
	if (clip->counted && clip->sample.interval_ns)
		return true;
	return interval.first_ns > clip->span.first_ns && middle_of(interval) >= clip->span.last_ns;
}

enum reader_result clip_next(struct clip *clip, struct error *error)
{
	const bool bounded = clip->span.last_ns;
	enum reader_result result;

	while ((result = reader_next(clip->reader, &clip->sample, error)) == READER_SAMPLE) {
		const struct period interval = { backdrop_start_ns(&clip->sample),
						 clip->sample.time_ns };

		clip->counts = clip->sample.interval_ns && (!bounded || belongs(clip, interval));
		if (clip->counts || clip->counted)
			carry_marks(clip);
		if (!bounded || clip->counts || !has_left_span(clip, interval)) {
			clip->counted += clip->counts;
			return READER_SAMPLE;
		}
		if (!reader_resume_span(clip->reader, open_ends(clip)))
			break;
	}
	return result == READER_FAILED ? result : finish(clip, error);
}

void clip_clear(struct clip *clip)
{
	sample_clear(&clip->sample);
	sample_clear(&clip->marks);
}
