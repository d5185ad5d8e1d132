/*
 * From a socket's path to a client that may start: connecting, trusting the collector, and checking
 * that its welcome is to the tree that the user means. It never blocks.
 */
#pragma once

#include "share/client/client.h"
#include "share/share.h"

struct handshake {
	const struct share_options *options;
	int fd;		       /* -1 until connected; `client` owns it, once there is one */
	struct source *client; /* NULL until the collector is trusted */
	uint64_t deadline_ns;  /* CLOCK_MONOTONIC; after it, a silent collector is hung */
	char *own_path; /* NULL unless the tree is shown from that cgroup, not from the top */
	struct error complaint; /* why it failed; continues the words "the collector" */
};

/*
 * Goes as far as it can without waiting; after REPLY_RECEIVED the client may start. `displacing`
 * has the collector give up the socket instead, and REPLY_NOBODY then means that it has.
 */
enum reply handshake_continue(struct handshake *handshake, bool displacing);
/* Closes the connection, if there is one, so that it can start again. */
void handshake_close(struct handshake *handshake);
/* Fails, with the remedy, if CGROUP is a path from above the subtree that this viewer is shown. */
int handshake_check_path(const struct handshake *handshake, struct error *error);
