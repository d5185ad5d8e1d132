/*
 * The collector's end of one viewer's connection.
 *
 * It does one thing at a time: no request is read while an answer is owed or unsent. So a viewer
 * that floods or never reads holds one message each way and one bounded sum, and nothing more.
 */
#pragma once

#include "share/peer.h"
#include "share/protocol.h"
#include "share/server/mux.h"

struct conn;

struct conn_host {
	struct mux *mux;
	struct event_base *loop;
	struct host_root host_root;
	/* Root wants the socket. False if the collector stays. */
	bool (*yield)(struct conn_host *host);
	/* Called from the event loop when the connection is over. It frees the connection. */
	void (*leave)(struct conn_host *host, struct conn *conn);
};

/* Takes the fd, and what the peer holds. An unprivileged peer must have been located. */
struct conn *conn_new(struct conn_host *host, int fd, const struct peer *peer);
/* Before the collector goes: sends the sum so far, as far as the socket takes it at once. */
void conn_send_remains(struct conn *conn);
/* The connection's subscriber has to be out of the mux, or the mux gone. */
void conn_free(struct conn *conn);
struct subscriber *conn_subscriber(struct conn *conn);
const struct peer *conn_peer(const struct conn *conn);
/* Says why, if the socket has room for it. */
void conn_refuse(int fd, const char *reason);
