/*
 * A forked process that does one job that may block, crash or hang, and writes its result to a
 * file in memory. It holds none of cgperf's fds and dies with it. It sends no SIGCHLD and an
 * ordinary wait() does not see it, so it is never taken for the user's command.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdio.h>

#include "base/clock.h"

#define HELPER_NAME "cgperf-symbols"
#define HELPER_TICK_NS (20 * NS_PER_MS)

enum helper_state {
	HELPER_RUNNING,
	HELPER_DONE,
	HELPER_FAILED, /* the job returned false, or crashed */
	HELPER_TIMED_OUT,
};

struct event_base;
struct helper;

/* Runs in the helper, on a copy of cgperf's memory. */
typedef bool helper_job(const void *argument, int output);

/* NULL if no process could be made. */
struct helper *helper_start(helper_job *job, const void *argument, uint64_t timeout_ns);
/* Never blocks. */
enum helper_state helper_poll(struct helper *helper);
/* What the job wrote. The fd is the helper's. */
int helper_output(const struct helper *helper);
/* The same, as a stream for the caller to close; or NULL. Takes NULL. */
FILE *helper_read_output(const struct helper *helper);
/* Takes NULL. Never blocks: one that still runs is killed, and `loop` reaps it. */
void helper_free(struct helper *helper, struct event_base *loop);

/* For a job: lets it allocate only so much more. */
void helper_limit_memory(uint64_t bytes);
/*
 * For a job that has opened what takes privilege: gives up root and every capability. Returns
 * false if root could not become another user. It has no capabilities either way.
 */
bool helper_drop_privilege(void);
/* After that: leaves it only memory, a timer and the fds that it has. Ends it if that fails. */
void helper_confine(void);
/*
 * For a job that has to parse something before it can open the rest. Runs `job` in a confined copy
 * of the helper, and returns the allocated first `limit` bytes that it wrote, or NULL.
 */
char *helper_run_confined(helper_job *job, const void *argument, size_t limit);

/* Interrupts a job after each HELPER_TICK_NS of its CPU time, to bound a library's work. */
struct helper_ticker {
	timer_t timer;
	bool running;
};

/* Unless si_code is SI_TIMER, the handler must do nothing. `context` is in si_value. It may jump.
 */
void helper_start_ticker(struct helper_ticker *ticker, void (*handler)(int, siginfo_t *, void *),
			 void *context);
void helper_stop_ticker(struct helper_ticker *ticker);
