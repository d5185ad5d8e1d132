#include "cli/http/address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/parse.h"
#include "base/text.h"

#define SCHEME "http://"
#define FORMS "give PORT, or ADDR:PORT like 0.0.0.0:19464 or [::1]:19464"

enum {
	BACKLOG = 128
};

static bool parse_v4(const char *host, uint16_t port, struct address *address)
{
	const char *number = !*host || text_same_word(host, "localhost") ? "127.0.0.1" : host;

	address->v4 = (struct sockaddr_in){ .sin_family = AF_INET, .sin_port = htons(port) };
	snprintf(address->text, sizeof(address->text), "%s:%u", number, port);
	return inet_pton(AF_INET, number, &address->v4.sin_addr) == 1;
}

static bool parse_v6(const char *host, uint16_t port, struct address *address)
{
	const size_t length = strcspn(host, "]");
	autofree char *number = xstrndup(host + 1, length - 1);

	address->v6 = (struct sockaddr_in6){ .sin6_family = AF_INET6, .sin6_port = htons(port) };
	snprintf(address->text, sizeof(address->text), "%s:%u", host, port);
	return !strcmp(host + length, "]") &&
	       inet_pton(AF_INET6, number, &address->v6.sin6_addr) == 1;
}

int address_parse(const char *typed, struct address *address, struct error *error)
{
	/* A pasted URL loses its scheme and path. */
	autofree char *url = text_trim(typed);
	const char *start = url + (strncasecmp(url, SCHEME, strlen(SCHEME)) ? 0 : strlen(SCHEME));
	const char *path = strchrnul(start, '/');
	const bool ours = !strcmp(path, "/") || !strcmp(path, "/metrics");
	autofree char *text = xstrndup(start, ours ? (size_t)(path - start) : strlen(start));
	char *colon = strrchr(text, ':');
	const char *digits = colon ? colon + 1 : text;
	uint64_t port = 0;

	if (strchr(text, '/'))
		return error_usage(error,
				   "--listen: only plain HTTP at /metrics is served; " FORMS);
	if (!*digits || strpbrk(digits, ".]"))
		return error_usage(error, "--listen: '%.80s' has no port; " FORMS, typed);
	if (colon)
		*colon = '\0';
	autofree char *host = text_trim(colon ? text : "");

	if (*host != '[' && strchr(host, ':'))
		return error_usage(error, "--listen: an IPv6 address needs brackets; " FORMS);
	if (parse_count("--listen's port", digits, 1, UINT16_MAX, &port, error))
		return -1;
	if (!(*host == '[' ? parse_v6 : parse_v4)(host, (uint16_t)port, address))
		return error_usage(error, "--listen: '%.80s' is not an IP address; " FORMS, host);
	return 0;
}

static int explain_listen_failure(const struct address *address, struct error *error)
{
	const char *remedy = "give --listen another address";

	if (errno == EADDRINUSE)
		remedy = "stop what listens there (`ss -ltnp` names it), or choose another port";
	else if (errno == EADDRNOTAVAIL)
		remedy = "give an address of this host, as `ip address` lists them";
	else if (errno == EACCES)
		remedy = "choose a port above 1023";
	return error_set(error, "cannot listen on %s: %m; %s", address->text, remedy);
}

int address_listen(const struct address *address, struct error *error)
{
	const int family = address->any.sa_family, yes = 1;
	const socklen_t size = family == AF_INET ? sizeof(address->v4) : sizeof(address->v6);
	const int fd = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return explain_listen_failure(address, error);
	if (!setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes)) &&
	    !bind(fd, &address->any, size) && !listen(fd, BACKLOG))
		return fd;
	explain_listen_failure(address, error);
	close(fd);
	return -1;
}
