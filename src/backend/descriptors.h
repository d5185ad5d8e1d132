/*
 * File descriptors, made sure of before they are needed. libcgroup and libbpf take running out of
 * them for a missing mount or a missing kernel feature, and say that instead.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* Raises the soft limit as far as it goes, and fails unless `count` more can then be opened. */
int descriptors_require(int count, struct error *error);
/* The soft limit. */
uint64_t descriptors_limit(void);
/* A few too many; 0 without /proc. */
size_t descriptors_in_use(void);
