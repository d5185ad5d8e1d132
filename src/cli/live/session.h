/*
 * Runs a live source for a command that has no screen: finds CGROUP, demands what the display
 * needs, keeps the time, runs COMMAND, and stops at -n, --duration, COMMAND's exit or a signal.
 */
#pragma once

#include "cli/live/open.h"

struct session;

/* What a command does with the samples. Each function returns 0, or -1 to end with its error. */
struct session_plan {
	struct sharing_role role;
	uint64_t iterations, duration_ns; /* 0 for no limit */
	bool summed;	      /* `take` gets one sample at the end, the sum of them all */
	bool keeps_intervals; /* and the history has each of them, before that sum */
	bool budgets;	      /* they are measured even if no column shows them */
	bool finishes;	      /* a signal ends the interval and takes it, rather than dropping it */
	bool owns_stdout;     /* COMMAND must not write there */
	const char *sampled;  /* the event for stacks, or NULL */
	/* The display is valid, and the first interval begins where this sample, not counted, ends.
	 */
	int (*begin)(struct session *session, const struct sample *sample, struct error *error);
	/* The sample is already the model's newest interval. */
	int (*take)(struct session *session, const struct sample *sample, struct error *error);
	/* The loop has stopped, whether or not it began, and is about to be freed. May be NULL. */
	void (*end)(struct session *session);
	void *context;
};

struct session {
	const struct options *options;
	const struct session_plan *plan;
	struct event_base *loop;
	struct model model;
	struct display display;
	struct spool *spool;
};

/* Returns the exit status, or -1 with an error. */
int session_run(const struct options *options, const struct session_plan *plan,
		struct error *error);
/*
 * For a plan's `begin`. From here on, what `begin` and `take` write to `fd` cannot block a
 * collector. While it is unwritten, the running interval goes on.
 */
void session_spool(struct session *session, int fd);
/* A plan's `begin` and `take` for writing reports. Its context is a struct output. */
int session_open_output(struct session *session, const struct sample *sample, struct error *error);
int session_write_report(struct session *session, const struct sample *sample, struct error *error);
