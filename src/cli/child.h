/* The user's COMMAND, run as `env` would run it. */
#pragma once

#include <stdbool.h>
#include <sys/resource.h>
#include <sys/types.h>

#include "base/error.h"

/*
 * Returns its pid, or -1. With `keep_stdout_clean`, its standard output is our standard error.
 * `files` is the user's limit on file descriptors, which counting raises for cgperf alone.
 */
pid_t child_spawn(char *const *argv, bool keep_stdout_clean, const struct rlimit *files,
		  struct error *error);
/* Its exit status as a shell gives it, or -1 if it is still running and `block` is false. */
int child_reap(pid_t pid, bool block);

/* Blocks SIGINT, and returns a descriptor that is readable when one waits; or -1. */
int child_hold_interrupts(struct error *error);
/* Sends on those that the child did not get as well. With `pid` 0 they are dropped. */
void child_pass_interrupts(int fd, pid_t pid);
/* The same, and then closes `fd` and unblocks SIGINT. */
void child_release_interrupts(int fd, pid_t pid);
