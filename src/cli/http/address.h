/* The address of --listen. No name is looked up, so nothing here waits for a network. */
#pragma once

#include <netinet/in.h>

#include "base/error.h"

struct address {
	union {
		struct sockaddr any;
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
	};
	char text[INET6_ADDRSTRLEN + sizeof("[]:65535")];
};

/* "19464", "10.0.0.7:19464", "[::1]:19464", or a pasted URL. Without an address it is loopback. */
int address_parse(const char *typed, struct address *address, struct error *error);
/* Returns a listening socket that does not block, or -1. */
int address_listen(const struct address *address, struct error *error);
