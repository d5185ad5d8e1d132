/*
 * One local source divided among subscribers that each keep their own time.
 *
 * - Whenever a subscriber requests, the shared interval ends and is added to every subscriber's
 * sum. So each subscriber's samples cover its time exactly once, whatever the others do.
 * - A request is answered only by an interval that ended after it was made. One that comes too
 *   soon is delayed, and those that wait are served together.
 * - Cgroup files are read for each subscriber apart, after its own intervals only, and a slice for
 * each turn of the loop. So a subscriber that wants many delays no answers but its own.
 * - No callback may add or remove a subscriber, or free the mux.
 */
#pragma once

#include "share/server/backlog.h"
#include "share/server/subscriber.h"

struct mux;

/* Takes `local`. */
struct mux *mux_new(struct source *local);
/* The subscribers stay their owners'. */
void mux_free(struct mux *mux);
/* `sink` gets the local source's background, ready() and end(). Answers go to the subscribers. */
void mux_start(struct mux *mux, struct event_base *loop, struct sink *sink);
/* The subscriber's sum starts with the interval that is running. */
void mux_add(struct mux *mux, struct subscriber *subscriber);
/* Also takes a subscriber that was never added. */
void mux_remove(struct mux *mux, struct subscriber *subscriber);
void mux_request(struct mux *mux, struct subscriber *subscriber);
void mux_demand(struct mux *mux, struct subscriber *subscriber, const struct demand *demand);

/* These tell of the last sample. Before the first, the env is NULL. */
struct env *mux_env(const struct mux *mux);
uint32_t mux_blind_depth(const struct mux *mux);
const struct tree *mux_tree(const struct mux *mux);
const struct backlog *mux_backlog(const struct mux *mux);
