/* `cgperf why`: where a cgroup's time went and what is to blame, over a span or a command's run. */
#include "base/clock.h"
#include "cli/commands/commands.h"
#include "cli/live/session.h"
#include "cli/output/output.h"

#define USUAL_DURATION_NS (5 * NS_PER_S)

static int write_answer(struct session *session, const struct sample *sample, struct error *error)
{
	const struct options *options = session->options;
	const char *warning = sample_warning_with(sample, WARNING_NO_WAITS);

	if (!(sample->details & DETAIL_BUDGET))
		return error_set(
			error, "where time goes cannot be measured here (%s); see `cgperf doctor`",
			warning ?: "it needs the bpf backend, on every CPU");
	session->display.why = options->display.cgroup || options->pid ? WHY_CGROUP : WHY_RANKINGS;
	return session_write_report(session, sample, error);
}

int command_why(const struct options *options, struct error *error)
{
	const uint64_t duration_ns = options->duration_ns ?: options->child ? 0 : USUAL_DURATION_NS;
	struct options counting = *options;
	struct output output = { .options = options };
	const struct session_plan plan = {
		.role = { .wants_backlog = true },
		.duration_ns = duration_ns,
		.summed = true,
		/* History has to hold them all, or it would forget cgroups that the sum has. */
		.keeps_intervals = duration_ns && 2 * duration_ns < MODEL_HISTORY_NS,
		.finishes = true,
		.owns_stdout = !options->output && options->format != FORMAT_TEXT,
		.begin = session_open_output,
		.take = write_answer,
		.context = &output,
	};

	counting.display.breakdowns |= KIND(BY_TIME);
	return output_close(&output, session_run(&counting, &plan, error), error);
}
