/* `cgperf`: the browser, or reports. */
#include "command/browse.h"

#include "command/commands.h"
#include "command/output.h"
#include "command/session.h"

static int print_reports(const struct options *options, struct error *error)
{
	const bool many = options->batch || options->duration_ns || options->iterations > 1;
	struct output output = { .options = options };
	const struct session_plan plan = {
		.role = { .offer = many,
			  .wants_past = options->view.breakdowns & KIND(BY_NEIGHBOUR) },
		.iterations = many ? options->iterations : 1,
		.duration_ns = options->duration_ns,
		.begin = session_open_output,
		.take = session_write_report,
		.context = &output,
	};

	return output_close(&output, session_run(options, &plan, error), error);
}

int browse_source(struct source *source, struct event_base *loop, const struct options *options,
		  struct period span, struct error *error)
{
	(void)source;
	(void)loop;
	(void)options;
	(void)span;
	return error_set(error, "the browser is not built yet; use -b");
}

int command_browse(const struct options *options, struct error *error)
{
	return print_reports(options, error);
}
