/*
 * What `sh` is given on the other host. It reads the script from its standard input, so that the
 * user's arguments never pass through the login shell, whichever that is.
 *
 * The script prints SCRIPT_NEEDS and `uname -sm` if the host lacks this cgperf, and then reads a
 * size and that many bytes. It prints SCRIPT_READY, a `privilege` and its directory, and runs the
 * relay. SCRIPT_COMMAND in that directory runs the user's command.
 */
#pragma once

#include "cli/options/options.h"

#define SCRIPT_NEEDS "cgperf-needs "
#define SCRIPT_READY "cgperf-ready "
#define SCRIPT_COMMAND "command"

enum privilege {
	PRIVILEGE_ENOUGH = 'e',
	PRIVILEGE_PASSWORD = 'p', /* sudo will ask for one, and needs a terminal */
	PRIVILEGE_NO_TERMINAL = 't',
	PRIVILEGE_NO_SUDO = 's',
};

/* Allocated. `can_ask` is whether there is a terminal for sudo to ask on. */
char *script_make(const struct options *options, bool can_ask);
/* Allocated: one word of a POSIX shell. */
char *script_quote(const char *text);
