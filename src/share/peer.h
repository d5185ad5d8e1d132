/*
 * Who is at the other end of a socket, by the kernel's account and never by their own.
 *
 * Privileged means uid 0 in this user namespace, with CAP_PERFMON or CAP_SYS_ADMIN. So the root of
 * an ordinary container is a user like any other, and so is a process that cannot be inspected.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "sample/env.h"

struct peer {
	uid_t uid;
	pid_t pid;
	int process; /* /proc/PID, which stays that process's even if the number is reused */
	bool privileged;
	/* From peer_locate(). */
	char *path;
	uint64_t cgroup;
	uint32_t depth;
};

/* Errors are told to the peer, so they name nothing. Call peer_clear() even after one. */
int peer_identify(struct peer *peer, int connection, struct error *error);
/* Finds its cgroup in the env's tree. Fails for the top one, which holds every tenant. */
int peer_locate(struct peer *peer, const struct env *env, struct error *error);
/* Whether it is still alive, and where it was found. */
bool peer_stays(const struct peer *peer, const struct env *env);
void peer_clear(struct peer *peer);

bool peer_self_is_privileged(void);
/* The allocated path of this process's cgroup in the env's hierarchy, or NULL. */
char *peer_self_path(const struct env *env);
/* 0 if it is in a PID namespace that this process cannot see. */
pid_t peer_pid(int connection);

enum trust {
	TRUST_GRANTED,
	TRUST_DENIED,
	TRUST_PENDING, /* ask again once the connection is readable */
	TRUST_GONE,    /* it closed the connection without a word */
};

/*
 * A viewer without privilege, or in a container, cannot inspect the collector. So a collector first
 * sends a space under the viewer's own PID, which the kernel allows only with CAP_SYS_ADMIN over a
 * PID namespace that holds the viewer. Without that capability, nothing is sent.
 */
void peer_prove_privilege(int connection);
/* Whether a viewer may believe whoever listens: root, by that proof or by inspection. */
enum trust peer_check_collector(int connection);
