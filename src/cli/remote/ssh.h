/*
 * `cgperf --ssh HOST`: runs the user's ssh twice over one connection, for the relay and for the
 * command. ssh itself carries the keys and the screen.
 */
#pragma once

#include "cli/options/options.h"

/* Returns the command's exit status, or -1 with an error. */
int ssh_run(const struct options *options, struct error *error);
