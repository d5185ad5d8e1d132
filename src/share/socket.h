/*
 * The socket at which a collector and its viewers meet.
 *
 * - Whoever listens there is the collector. PATH.lock is held only while looking and binding, so
 *   that of several starts exactly one binds.
 * - Neither the socket, its lock nor its directory may be a symbolic link.
 * - Nothing is unlinked but a socket of this user's on which nobody else listens.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

struct listener;

enum claim {
	CLAIM_FAILED = -1,
	CLAIM_WON,
	CLAIM_TAKEN,	 /* someone listens there */
	CLAIM_CONTESTED, /* someone is claiming it just now */
};

/* Returns an fd or -errno; -EAGAIN if the listener's queue stayed full for `wait_ns`. */
int socket_connect(const char *path, uint64_t wait_ns);
/* Sets `listener` if it won, and `error` otherwise. With `everyone`, any user may connect. */
enum claim socket_claim(const char *path, bool everyone, struct listener **listener,
			struct error *error);
int listener_fd(const struct listener *listener);
/* Takes NULL. */
void listener_free(struct listener *listener);
