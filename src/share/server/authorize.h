/* Who may attach to the collector, and how many. acl.h says what a user then sees. */
#pragma once

#include "share/server/conn.h"

enum {
	ROOT_VIEWER_LIMIT = 64,
	USER_VIEWER_LIMIT = 32, /* for all users together; they never take root's places */
	UID_VIEWER_LIMIT = 8,
};

/* Identifies the peer, and locates a user. The error is for the peer. Call peer_clear() after one.
 */
int authorize_viewer(struct share_server *server, int fd, struct peer *peer, struct error *error);
