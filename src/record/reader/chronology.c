#include "record/reader/chronology.h"

#include <sys/param.h>

#include "base/text.h"

void chronology_clear(struct chronology *chronology)
{
	vec_each(stretch, &chronology->stretches)
		env_unref(stretch->env);
	vec_free(&chronology->stretches);
	*chronology = (struct chronology){ 0 };
}

/* By more than half of the shorter, which jitter does not explain. */
static bool periods_overlap(struct time_span a, struct time_span b)
{
	const uint64_t first_ns = MAX(a.first_ns, b.first_ns), last_ns = MIN(a.last_ns, b.last_ns);

	return first_ns < last_ns &&
	       last_ns - first_ns > MIN(a.last_ns - a.first_ns, b.last_ns - b.first_ns) / 2;
}

static bool is_covered(const struct chronology *chronology, const struct env *env,
		       struct time_span period)
{
	if (period.first_ns >= chronology->latest_ns)
		return false;
	vec_each(stretch, &chronology->stretches)
		if (stretch->gaps != chronology->gaps && periods_overlap(stretch->period, period) &&
		    text_equal(stretch->env->boot_id, env->boot_id))
			return true;
	return false;
}

static void warn_of_jump(struct sample *sample, const char *code, uint64_t from_ns,
			 const char *causes)
{
	const uint64_t to_ns = sample_start_ns(sample);
	const time_t seconds = (time_t)(from_ns / NS_PER_S);
	char when[sizeof("YYYY-MM-DDTHH:MM:SSZ")];
	struct tm utc;

	strftime(when, sizeof(when), "%FT%TZ", gmtime_r(&seconds, &utc));
	sample_warn(sample, code, "the recording's time jumps %s by %.1f s at %s: %s",
		    to_ns < from_ns ? "back" : "forward",
		    (double)(MAX(from_ns, to_ns) - MIN(from_ns, to_ns)) / 1e9, when, causes);
}

/* Returns whether the sample continues the last stretch. */
static bool check_step(const struct chronology *chronology, struct sample *sample,
		       uint64_t slack_ns)
{
	const struct stretch *last = vec_last(&chronology->stretches);
	const uint64_t from_ns = last->period.last_ns, to_ns = sample_start_ns(sample);

	if (to_ns < from_ns && from_ns - to_ns > slack_ns) {
		warn_of_jump(sample, "recording_out_of_order", from_ns,
			     "the clock was set back, or files were joined out of order");
		return false;
	}
	if (last->gaps != chronology->gaps)
		return false;
	if (to_ns > from_ns && to_ns - from_ns > slack_ns) {
		sample->gap = true;
		warn_of_jump(sample, "recording_gap", from_ns,
			     "the host was suspended, its clock was set, or lines are missing");
		return false;
	}
	return sample->time_ns >= from_ns;
}

void chronology_check(struct chronology *chronology, struct sample *sample, bool checksummed)
{
	const struct time_span period = { sample_start_ns(sample), sample->time_ns };
	const uint64_t line_ns = MAX(sample->interval_ns, chronology->interval_ns);
	const uint64_t slack_ns =
		checksummed ? CHRONOLOGY_JITTER_NS : MIN(CHRONOLOGY_JITTER_NS, line_ns / 2);

	chronology->gaps += sample->gap;
	if (!sample->interval_ns)
		return;
	if (is_covered(chronology, sample->env, period))
		sample_warn(sample, "recording_overlap",
			    "the recording covers some time twice, and a total counts it twice: "
			    "files that overlap were joined, or the clock was set back");
	if (chronology->stretches.len && check_step(chronology, sample, slack_ns))
		vec_last(&chronology->stretches)->period.last_ns = period.last_ns;
	else
		vec_push(&chronology->stretches,
			 ((struct stretch){ period, env_ref(sample->env), chronology->gaps }));
	chronology->latest_ns = MAX(chronology->latest_ns, period.last_ns);
	chronology->interval_ns = sample->interval_ns;
}
