/*
 * One local source divided among seats that each keep their own time.
 *
 * - Whenever a seat requests, the shared interval ends and is added to every seat's sum. So each
 *   seat's samples cover its time exactly once, whatever the others do.
 * - A request is answered only by an interval that ended after it was made. One that comes too
 *   soon is delayed, and those that wait are served together.
 * - Cgroup files are read for each seat apart, after its own intervals only, and a slice for each
 *   turn of the loop. So a seat that wants many delays no answers but its own.
 * - No callback may add or remove a seat, or free the hub.
 */
#pragma once

#include "share/server/backlog.h"
#include "share/server/subscriber.h"

struct hub;

/* Takes `local`. */
struct hub *hub_new(struct source *local);
/* The seats stay their owners'. */
void hub_free(struct hub *hub);
/* `sink` gets the local source's background, ready() and end(). Answers go to the seats. */
void hub_start(struct hub *hub, struct event_base *loop, struct sink *sink);
/* The seat's sum starts with the interval that is running. */
void hub_add(struct hub *hub, struct seat *seat);
/* Also takes a seat that was never added. */
void hub_remove(struct hub *hub, struct seat *seat);
void hub_request(struct hub *hub, struct seat *seat);
void hub_demand(struct hub *hub, struct seat *seat, const struct demand *demand);

/* These tell of the last sample. Before the first, the setup is NULL. */
struct setup *hub_setup(const struct hub *hub);
uint32_t hub_blind_depth(const struct hub *hub);
const struct tree *hub_tree(const struct hub *hub);
const struct past *hub_past(const struct hub *hub);
