/*
 * A forked process that does one job that may block, crash or hang, and writes its result to a
 * file in memory. It holds none of cgperf's fds and dies with it. It sends no SIGCHLD and an
 * ordinary wait() does not see it, so it is never taken for the user's command.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define HELPER_NAME "cgperf-symbols"

enum helper_state {
	HELPER_RUNNING,
	HELPER_DONE,
	HELPER_FAILED, /* the job returned false, crashed or ran out of time */
};

struct helper;

/* Runs in the helper, on a copy of cgperf's memory. */
typedef bool helper_job(const void *argument, int output);

/* NULL if no process could be made. */
struct helper *helper_start(helper_job *job, const void *argument, uint64_t timeout_ns);
/* Never blocks. */
enum helper_state helper_poll(struct helper *helper);
/* What the job wrote. The fd is the helper's. */
int helper_output(const struct helper *helper);
/* Kills it if need be. Takes NULL. */
void helper_free(struct helper *helper);

/* For a job that has opened what takes privilege: gives up root and every capability. */
void helper_drop_privilege(void);
/* After that: leaves it only memory and the fds that it has. */
void helper_confine(void);
