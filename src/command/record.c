/* `cgperf record`: saves samples as they come. */
#include <unistd.h>

#include "command/commands.h"
#include "command/recording.h"

static int begin(struct session *session, const struct sample *sample, struct error *error)
{
	return recording_begin(session->plan->context, session, sample, error);
}

static int take(struct session *session, const struct sample *sample, struct error *error)
{
	return recording_take(session->plan->context, session, sample, error);
}

static bool is_stdout(const char *path)
{
	return !strcmp(path, "-") || !strcmp(path, "/dev/stdout");
}

int command_record(const struct options *options, struct error *error)
{
	if (!options->output)
		return error_usage(error, "there is nowhere to record to; give -o FILE, or -o -");
	const bool piped = is_stdout(options->output);
	struct recording recording = { .options = { .path = piped ? "-" : options->output,
						    .force = options->force,
						    .max_size = options->max_size } };
	const struct session_plan plan = {
		.role = { .offer = !options->child },
		.iterations = options->iterations,
		.duration_ns = options->duration_ns,
		.finishes = true,
		.owns_stdout = piped,
		.begin = begin,
		.take = take,
		.context = &recording,
	};

	if (piped && isatty(STDOUT_FILENO))
		return error_usage(error,
				   "a recording is not for a terminal; give -o a file, or a pipe");
	return recording_close(&recording, session_run(options, &plan, error), error);
}
