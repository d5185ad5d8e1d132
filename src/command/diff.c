#include "command/commands.h"

int command_diff(const struct options *options, struct error *error)
{
	(void)options;
	return error_set(error, "`cgperf diff` is not built yet; see `cgperf --help`");
}
