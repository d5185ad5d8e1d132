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

/* What the connections of one collector share. */
struct share_server {
	struct mux mux;
	VEC(struct conn *) conns; /* each leaves the list, and is freed, when it is over */
	struct host_root host_root;
	bool allow_users;
	uint64_t admitted_until_ns; /* when the users so far would have come at the steady rate */
	/* Root wants the socket. False if the collector stays. */
	bool (*yield)(struct share_server *server);
};

/* Takes the fd, and what the peer holds. An unprivileged peer must have been located. */
void conn_add(struct share_server *server, int fd, const struct peer *peer);
/* Before the collector goes: sends the sum so far, as far as the socket takes it at once. */
void conn_send_remains(struct conn *conn);
/* The connection's subscriber has to be out of the mux, or the mux gone. */
void conn_free(struct conn *conn);
const struct peer *conn_peer(const struct conn *conn);
/* Says why, if the socket has room for it. */
void conn_refuse(int fd, const char *reason);
