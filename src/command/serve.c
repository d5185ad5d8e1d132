/* `cgperf serve`: one collector for every viewer. */
#include "command/commands.h"
#include "command/session.h"

static int ignore(struct session *session, const struct sample *sample, struct error *error)
{
	(void)session;
	(void)sample;
	(void)error;
	return 0;
}

int command_serve(const struct options *options, struct error *error)
{
	const struct session_plan plan = {
		.role = { .offer = true, .must_offer = true },
		.duration_ns = options->duration_ns,
		.begin = ignore,
		.take = ignore,
	};

	return session_run(options, &plan, error);
}
