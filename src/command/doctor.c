#include "command/commands.h"

int command_doctor(const struct options *options, struct error *error)
{
	(void)options;
	return error_set(error, "`cgperf doctor` is not built yet; see `cgperf --help`");
}
