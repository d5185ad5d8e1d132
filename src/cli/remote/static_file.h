/* Finds the static cgperf for another host: this program itself, or one installed or built beside
 * it. */
#pragma once

#include "base/error.h"

/* `system` is what `uname -sm` prints there. Returns an open file, or -1. */
int static_file_open(const char *host, const char *system, struct error *error);
