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

struct guest;

struct guest_host {
	struct hub *hub;
	struct event_base *loop;
	struct host_root host_root;
	/* Root wants the socket. False if the collector stays. */
	bool (*yield)(struct guest_host *host);
	/* Called from the event loop when the connection is over. It frees the guest. */
	void (*leave)(struct guest_host *host, struct guest *guest);
};

/* Takes the fd, and what the peer holds. An unprivileged peer must have been located. */
struct guest *guest_new(struct guest_host *host, int fd, const struct peer *peer);
/* Before the collector goes: sends the sum so far, as far as the socket takes it at once. */
void guest_send_remains(struct guest *guest);
/* The guest's seat has to be out of the hub, or the hub gone. */
void guest_free(struct guest *guest);
struct seat *guest_seat(struct guest *guest);
const struct peer *guest_peer(const struct guest *guest);
/* Says why, if the socket has room for it. */
void guest_refuse(int fd, const char *reason);
