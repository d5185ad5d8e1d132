/* The user's COMMAND, run as `env` would run it, with the user's own limit on open files. */
#pragma once

#include "cli/options/options.h"

struct child {
	pid_t pid;		  /* 0 unless it is running */
	struct event *interrupts; /* a signalfd, since libevent does not tell a signal's sender */
};

/*
 * From here on SIGINT is blocked, and is sent on unless the child got it as well. With
 * `keep_stdout_clean`, the child's standard output is our standard error.
 */
int child_start(struct child *child, struct event_base *loop, const struct options *options,
		bool keep_stdout_clean, struct error *error);
/* Unblocks SIGINT. Call it before the loop is freed, even if starting failed. */
void child_release_interrupts(struct child *child);
/* Its exit status as a shell gives it; -1 if there is none, or it runs on and `block` is false. */
int child_reap(struct child *child, bool block);
