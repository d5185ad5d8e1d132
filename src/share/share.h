/*
 * One set of counters for every cgperf on a host. This source hides which role the process has:
 * a viewer of another's counters, the collector that others view, or alone. The role can change at
 * any time; the sample that follows then marks the gap and describes the tree again.
 *
 * A viewer's samples have env->shared. One that counts alone beside a collector, or could not
 * offer its counters, or lost its collector, has the lasting warning "not_shared", which says why.
 */
#pragma once

#include "sample/source/source.h"

#define SHARE_DEFAULT_SOCKET "/run/cgperf/socket"

struct share_options {
	const char *socket;  /* for share_socket_path() */
	bool offer;	     /* this command keeps counting, so it may be the collector */
	bool must_offer;     /* it is there to be the collector, so it is the first to take over */
	bool allow_users;    /* collect, or fail; and show each user their own cgroup's subtree */
	bool wants_backlog;  /* the background includes the collector's recent history */
	bool adds_events;    /* -e began with '+' */
	bool gives_max_cost; /* which only a process that counts can honour */
	const char *host_root, *cgroup; /* as typed, or NULL; they outlive the source */
	struct env *wanted_env;		/* from live_wanted_env(); a reference is taken */
	/* Opens this host's own counters. Called again after a pause or a collector's exit. */
	struct source *(*open_local)(void *context, struct error *error);
	void *context; /* outlives the source */
};

/*
 * Allocated: `given`, or if that is NULL $CGPERF_SOCKET, else SHARE_DEFAULT_SOCKET. That is taken
 * below `host_root`, which may be NULL, if the host has a socket there.
 */
char *share_socket_path(const char *given, const char *host_root);
/* Copies the options. It may wait a few seconds for a collector that is starting, or hung. */
struct source *share_open(const struct share_options *options, struct error *error);
