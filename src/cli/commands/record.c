/* `cgperf record`: saves samples as they come. */
#include <poll.h>
#include <unistd.h>

#include "cli/commands/commands.h"
#include "cli/live/recording.h"

struct job {
	struct recording recording;
	bool reader_left; /* a write failed because stdout has no reader */
};

static bool reader_is_gone(const struct session_plan *plan)
{
	struct pollfd out = { .fd = STDOUT_FILENO };

	return plan->owns_stdout && poll(&out, 1, 0) > 0 && (out.revents & (POLLERR | POLLHUP));
}

static int note_write(const struct session *session, int result, const struct error *error)
{
	struct job *job = session->plan->context;

	job->reader_left =
		result && error->status == STATUS_FAILED && reader_is_gone(session->plan);
	return result;
}

static int begin_recording(struct session *session, const struct sample *sample,
			   struct error *error)
{
	struct job *job = session->plan->context;

	return note_write(session, recording_begin(&job->recording, session, sample, error), error);
}

static int record_sample(struct session *session, const struct sample *sample, struct error *error)
{
	struct job *job = session->plan->context;

	return note_write(session, recording_take(&job->recording, session, sample, error), error);
}

int command_record(const struct options *options, struct error *error)
{
	if (!options->output)
		return error_usage(error, "there is nowhere to record to; give -o FILE, or -o -");
	const bool piped = !strcmp(options->output, "-") || !strcmp(options->output, "/dev/stdout");
	struct job job = { .recording.options = { .path = piped ? "-" : options->output,
						  .force = options->force,
						  .max_size = options->max_size } };
	const struct session_plan plan = {
		.role = { .offer = !options->child },
		.iterations = options->iterations,
		.duration_ns = options->duration_ns,
		.budgets = true,
		.finishes = true,
		.owns_stdout = piped,
		.begin = begin_recording,
		.take = record_sample,
		.context = &job,
	};

	if (piped && isatty(STDOUT_FILENO))
		return error_usage(error,
				   "a recording is not for a terminal; give -o a file, or a pipe");
	const bool endless = !options->iterations && !options->duration_ns && !options->child;
	const int status = session_run(options, &plan, error);
	/* Quitting the reader is the usual end of a watch. It fails only what it cuts short. */
	const int result = job.reader_left && endless ? 0 : status;
	struct error ignored;

	if (!reader_is_gone(&plan))
		return recording_close(&job.recording, result, error);
	recording_close(&job.recording, result, &ignored);
	return result;
}
