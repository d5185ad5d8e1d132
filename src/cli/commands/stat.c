/* `cgperf stat`: one report over a command's run. */
#include "cli/commands/commands.h"
#include "cli/live/session.h"
#include "cli/output/output.h"

int command_stat(const struct options *options, struct error *error)
{
	struct output output = { .options = options, .stream = stderr };
	const struct session_plan plan = {
		.summed = true,
		.finishes = true,
		.begin = session_open_output,
		.take = session_write_report,
		.context = &output,
	};

	/* Unbuffered, a large tree would be a system call for every cell. */
	setvbuf(stderr, NULL, _IOLBF, BUFSIZ);
	return output_close(&output, session_run(options, &plan, error), error);
}
