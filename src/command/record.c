#include "command/commands.h"

int command_record(const struct options *options, struct error *error)
{
	(void)options;
	return error_set(error, "`cgperf record` is not built yet; see `cgperf --help`");
}
