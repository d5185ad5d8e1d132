/* A time namespace shifts the clocks that a process reads, but not the times in perf's records. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* How far CLOCK_MONOTONIC, here and in our helpers, is ahead of the kernel's own. */
int timens_monotonic_offset(int64_t *offset_ns, struct error *error);
