/*
 * One local source divided among subscribers that each keep their own time.
 *
 * - Whenever a subscriber requests, the shared interval ends and is added to every
 *   subscriber's sum. So each one's samples cover its time exactly once, whatever the others do.
 * - A request is answered only by an interval that ended after it was made. One that comes too
 *   soon is delayed, and those that wait are served together.
 * - Cgroup files are read for each subscriber apart, after its own intervals only, and a slice
 *   for each turn of the loop. So a subscriber that wants many delays no answers but its own.
 * - No callback may add or remove a subscriber, or free the mux.
 */
#pragma once

#include "share/server/backlog.h"
#include "share/server/subscriber.h"

/* The owner sets `local`, `backlog` and `on_ready`, and adds subscribers to the list. */
struct mux {
	struct source *local;
	struct event_base *loop;
	struct sink input, *output;
	void (*on_ready)(struct mux *mux); /* called before the output's */
	struct event *timer, *sweeper;
	size_t swept;		     /* the subscriber whose files were read last */
	bool ready, owed;	     /* owed: the local source has yet to answer */
	subscriber_list subscribers; /* a new one's sum starts with the interval that is running */
	struct demand united;
	uint64_t due_ns[RANK_COUNT], waits_until_ns;
	/* These tell of the last sample. Before the first, the env is NULL. */
	struct env *env;
	uint32_t blind_depth;
	struct tree tree;
	struct backlog *backlog;
};

/* Frees `local` and `backlog`. The subscribers stay their owners'. */
void mux_clear(struct mux *mux);
/* `sink` gets the local source's background, ready() and end(). Answers go to the subscribers. */
void mux_start(struct mux *mux, struct event_base *loop, struct sink *sink);
/* Also takes a subscriber that was never added. */
void mux_remove(struct mux *mux, struct subscriber *subscriber);
void mux_request(struct mux *mux, struct subscriber *subscriber);
void mux_demand(struct mux *mux, struct subscriber *subscriber, const struct demand *demand);
