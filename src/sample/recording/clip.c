#include "sample/recording/clip.h"

#include <sys/param.h>

#include "sample/recording/backdrop.h"

#define FLAW_PREFIX "recording_"

struct period clip_whole(const struct reader *reader)
{
	return (struct period){ reader_first_ns(reader), reader_last_ns(reader) };
}

void clip_start(struct clip *clip, struct reader *reader, struct period span, uint64_t past_ns)
{
	*clip = (struct clip){ .reader = reader, .span = span };
	if (span.last_ns)
		reader_seek(reader, span.first_ns - MIN(past_ns, span.first_ns));
}

static uint64_t middle_of(struct period period)
{
	return period.first_ns + (period.last_ns - period.first_ns) / 2;
}

static bool belongs(const struct clip *clip, struct period interval)
{
	const struct period span = clip->span;

	if (middle_of(interval) >= span.first_ns && middle_of(interval) < span.last_ns)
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
	vec_each(warning, &from->warnings)
		if (!strncmp(warning->code, FLAW_PREFIX, strlen(FLAW_PREFIX)))
			sample_warn(to, warning->code, "%s", warning->message);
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

enum reader_result clip_next(struct clip *clip, struct error *error)
{
	const enum reader_result result = reader_next(clip->reader, &clip->sample, error);
	const struct period interval = { backdrop_start_ns(&clip->sample), clip->sample.time_ns };
	const bool bounded = clip->span.last_ns;

	if (result != READER_SAMPLE)
		return result == READER_END ? finish(clip, error) : result;
	clip->counts = clip->sample.interval_ns && (!bounded || belongs(clip, interval));
	if (bounded && !clip->counts && interval.first_ns > clip->span.first_ns &&
	    middle_of(interval) >= clip->span.last_ns)
		return finish(clip, error);
	if (clip->counts || clip->counted)
		carry_marks(clip);
	clip->counted += clip->counts;
	return READER_SAMPLE;
}

void clip_clear(struct clip *clip)
{
	sample_clear(&clip->sample);
	sample_clear(&clip->marks);
}
