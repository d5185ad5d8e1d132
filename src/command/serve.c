#include "command/commands.h"

int command_serve(const struct options *options, struct error *error)
{
	(void)options;
	return error_set(error, "`cgperf serve` is not built yet; see `cgperf --help`");
}
