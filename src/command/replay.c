#include "command/commands.h"

int command_replay(const struct options *options, struct error *error)
{
	(void)options;
	return error_set(error, "`cgperf replay` is not built yet; see `cgperf --help`");
}
