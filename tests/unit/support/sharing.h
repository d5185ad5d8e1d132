/*
 * For tests of sharing: a synthetic host, collectors of it in child processes, and a consumer.
 *
 * Each interval of the host is one second. Cgroup N uses N microseconds of it and counts N of event
 * "a", 10 N of "b" and 100 N of "c"; "b" is missing for HOST_DB. Details and stats are as
 * demanded.
 */
#pragma once

#include <sys/types.h>

#include "sample/cgroup/tree.h"
#include "share/share.h"

#define HOST_SOCKET "run/socket"

/* "/", "/shop", "/shop/web", "/shop/db" and "/secret". */
enum {
	HOST_ROOT = 1,
	HOST_SHOP,
	HOST_WEB,
	HOST_DB,
	HOST_SECRET
};

/* Shared with the children. */
struct host_state {
	_Atomic int open;	       /* local sources that are open, in all processes */
	_Atomic int churn;	       /* cgroups that come, run and go in each interval */
	_Atomic uint64_t stuck_cgroup; /* a sweep of files gets no further than this one */
	_Atomic int cgroups_read;      /* by all sweeps */
	_Atomic bool files;	       /* the backend is "files" */
	_Atomic uint32_t details;      /* of the last demand */
	_Atomic uint64_t detail_root;
};

struct consumer {
	struct sink sink;
	struct source *source;
	struct tree tree;
	struct sample last, background;
	int samples, background_samples;
	bool ready, ended;
	struct error error;
};

/* cmocka's env and teardown. In between, the working directory is a fresh one. */
int host_enter(void **state);
int host_leave(void **state);
#define host_test(test) cmocka_unit_test_setup_teardown(test, host_enter, host_leave)

struct host_state *host_state(void);
/* A wanted env for the events named by the letters of `events`. It lasts until host_leave(). */
struct share_options host_options(const char *events);
/* One interval, with the tree described, for tests that need no socket. */
void host_sample(const struct demand *demand, struct sample *sample);
/* Returns once the child is ready and has ended `intervals`. */
pid_t host_spawn_collector(int intervals);
void host_kill(pid_t child);
/* Runs this process's event loop. */
void host_run(int milliseconds);

/* Returns once it is ready. It lasts until host_leave(). */
struct consumer *consumer_open(const struct share_options *options);
void consumer_close(struct consumer *consumer);
void consumer_demand(struct consumer *consumer, const struct demand *demand);
/* Requests a sample and waits for it. */
const struct sample *consumer_next(struct consumer *consumer);
/* The message, or NULL. */
const char *host_warning(const struct sample *sample, const char *code);
