/* `cgperf profile`: hot functions, over a span of time or a command's run. */
#include "base/clock.h"
#include "cli/commands/commands.h"
#include "cli/live/session.h"
#include "cli/output/output.h"
#include "sample/off_cpu.h"

#define USUAL_DURATION_NS (5 * NS_PER_S)

static int begin_profile(struct session *session, const struct sample *sample, struct error *error)
{
	const char *refusal = sample_warning(sample, "no_profile");

	if (refusal && sample_warning(sample, "no_privilege"))
		return error_set(error, "a profile needs privilege; run it with sudo");
	if (refusal)
		return error_set(error, "%s", refusal);
	if (sample_warning(sample, "own_cgroup_only"))
		return error_set(
			error, "the collector shares no call stacks with users; run it with sudo");
	return session_open_output(session, sample, error);
}

static int write_profile(struct session *session, const struct sample *sample, struct error *error)
{
	session->display.query.by = BY_FUNCTION;
	session->display.breakdowns = 0;
	/* Folded stacks have no place for these, and a picture is seen only later. */
	if (options_want_stacks(session->options)) {
		vec_each(warning, &sample->warnings)
			if (warning_has(warning, WARNING_OF_STACKS))
				error_log("%s", warning->message);
		if (sample->lost_stacks)
			error_log("%ju %s were lost", (uintmax_t)sample->lost_stacks,
				  stack_event_unit(sample->stack_event));
	}
	return session_write_report(session, sample, error);
}

int command_profile(const struct options *options, struct error *error)
{
	const uint64_t usual_ns = options->child ? 0 : USUAL_DURATION_NS;
	struct options counting = *options;
	struct output output = { .options = options };
	const struct session_plan plan = {
		.duration_ns = options->duration_ns ?: usual_ns,
		.summed = true,
		.finishes = true,
		.owns_stdout = !options->output && options->format != FORMAT_TEXT,
		.sampled = options->off_cpu ? STACK_EVENT_OFF_CPU : options->live.events,
		.begin = begin_profile,
		.take = write_profile,
		.context = &output,
	};

	/* Here -e names the event to sample, not those to count. */
	counting.live.events = NULL;
	counting.display.breakdowns = KIND(BY_FUNCTION);
	return output_close(&output, session_run(&counting, &plan, error), error);
}
