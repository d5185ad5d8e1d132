#include "share/peer.h"

#include <errno.h>
#include <linux/capability.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/parse.h"
#include "base/self.h"
#include "base/text.h"

/* Linux 6.5. The number is the same on x86 and arm64. */
#ifndef SO_PEERPIDFD
#define SO_PEERPIDFD 77
#endif

static bool may_count(int process)
{
	autofree char *line = file_find_line(process, "status", text_starts_with, "CapEff:");
	const uint64_t enough = UINT64_C(1) << CAP_PERFMON | UINT64_C(1) << CAP_SYS_ADMIN;

	return line && (strtoull(line + strlen("CapEff:"), NULL, 16) & enough);
}

/* By identity: the uid_map of another namespace can read the same. What is hidden differs. */
static bool shares_user_namespace(int process)
{
	struct stat theirs, ours;

	/* Only a kernel without user namespaces lacks the one file and has the other. */
	if (stat("/proc/self/ns/user", &ours))
		return errno == ENOENT && !stat("/proc/self/ns/mnt", &ours);
	return !fstatat(process, "ns/user", &theirs, 0) && theirs.st_dev == ours.st_dev &&
	       theirs.st_ino == ours.st_ino;
}

static bool has_uid(int process, uid_t uid)
{
	autofree char *line = file_find_line(process, "status", text_starts_with, "Uid:");
	char *effective;

	if (!line)
		return false;
	(void)strtoul(line + strlen("Uid:"), &effective, 10);
	return strtoul(effective, NULL, 10) == uid;
}

/* If the process that connected lives now, its number was its own when /proc/PID was opened. */
static bool connector_lives(int connection)
{
	struct pollfd exited = { .events = POLLIN };
	socklen_t size = sizeof(exited.fd);

	if (getsockopt(connection, SOL_SOCKET, SO_PEERPIDFD, &exited.fd, &size))
		return errno == ENOPROTOOPT;
	const bool lives = !poll(&exited, 1, 0);

	close(exited.fd);
	return lives;
}

static int read_credentials(int connection, struct ucred *credentials)
{
	socklen_t size = sizeof(*credentials);

	return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, credentials, &size);
}

int peer_identify(struct peer *peer, int connection, struct error *error)
{
	struct ucred credentials;

	*peer = (struct peer){ .process = -1 };
	if (read_credentials(connection, &credentials) || credentials.pid <= 0 || !self_owns_proc())
		return error_set(error, "the collector cannot see its process; "
					"run the collector in the host's PID namespace");
	autofree char *path = xasprintf("/proc/%d", credentials.pid);

	peer->uid = credentials.uid;
	peer->pid = credentials.pid;
	peer->process = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (peer->process < 0 || !connector_lives(connection) || !has_uid(peer->process, peer->uid))
		return error_set(error, "the process that connected is gone or hidden");
	/* In this order: leaving the namespace gains capabilities, and there is no way back. */
	peer->privileged =
		!peer->uid && may_count(peer->process) && shares_user_namespace(peer->process);
	return 0;
}

/* A line is NUMBER:CONTROLLER,...:PATH. */
static bool is_line_of(const char *line, const char *hierarchy)
{
	const char *colon = strchr(line, ':');

	if (!strcmp(hierarchy, "unified"))
		return text_starts_with(line, "0::");
	if (!colon || !strchr(colon + 1, ':'))
		return false;
	autofree char *list = xstrndup(colon + 1, strcspn(colon + 1, ":"));
	autofree char *named = xasprintf("name=%s", hierarchy);
	word_list controllers = parse_words(list);
	bool found = false;

	vec_each(controller, &controllers)
		found |= text_equal(*controller, hierarchy) || text_equal(*controller, named);
	parse_words_free(&controllers);
	return found;
}

/* The kernel writes it as seen from the reader's cgroup namespace, whatever the peer's is. */
static char *read_path(const struct peer *peer, const struct env *env)
{
	autofree char *line = file_find_line(peer->process, "cgroup", is_line_of, env->hierarchy);

	return line ? xstrdup(strchr(strchr(line, ':') + 1, ':') + 1) : NULL;
}

/*
 * The path can lead to another cgroup: the mount may show only a subtree, and the kernel appends
 * " (deleted)" to some. Only a directory that lists the peer is believed.
 */
static uint64_t confirmed_id(const struct peer *peer, const struct env *env)
{
	autofree char *path = xasprintf("%s%s", env->mount, peer->path);
	autofree char *pid = xasprintf("%d", peer->pid);
	const int directory = open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	struct stat status, mount;

	if (directory < 0)
		return 0;
	const bool inside = !fstat(directory, &status) && !stat(env->mount, &mount) &&
			    status.st_dev == mount.st_dev;
	const char *tasks = text_equal(env->hierarchy, "unified") ? "cgroup.threads" : "tasks";
	autofree char *listed = inside ? file_find_line(directory, tasks, text_equal, pid) : NULL;

	close(directory);
	return listed ? status.st_ino : 0;
}

int peer_locate(struct peer *peer, const struct env *env, struct error *error)
{
	peer->path = read_path(peer, env);
	if (peer->path && text_equal(peer->path, "/"))
		return error_set(error, "it is in the top cgroup, which holds everyone's; "
					"run it in a cgroup of its own, or as root");
	if (peer->path && !text_starts_with(peer->path, "/../") && !text_equal(peer->path, "/.."))
		peer->cgroup = confirmed_id(peer, env);
	if (!peer->cgroup || !peer_stays(peer, env))
		return error_set(error, "its cgroup is outside the collector's tree");
	for (const char *byte = peer->path; byte && *byte; byte++)
		peer->depth += *byte == '/';
	return 0;
}

bool peer_stays(const struct peer *peer, const struct env *env)
{
	autofree char *path = read_path(peer, env);

	return path && peer->path && text_equal(path, peer->path);
}

void peer_clear(struct peer *peer)
{
	if (peer->process >= 0)
		close(peer->process);
	free(peer->path);
	*peer = (struct peer){ .process = -1 };
}

bool peer_self_is_privileged(void)
{
	const int process = open("/proc/self", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (process < 0)
		return false;
	const bool privileged = !geteuid() && may_count(process);

	close(process);
	return privileged;
}

char *peer_self_path(const struct env *env)
{
	struct peer self = { .process = open("/proc/self", O_RDONLY | O_DIRECTORY | O_CLOEXEC) };
	char *path = self.process < 0 ? NULL : read_path(&self, env);

	peer_clear(&self);
	return path;
}

pid_t peer_pid(int connection)
{
	struct ucred credentials;

	return read_credentials(connection, &credentials) ? 0 : credentials.pid;
}

/* In a container with its own user and PID namespaces, the host's root has no number. */
static bool is_outside_container(const struct ucred *credentials)
{
	uint64_t unmapped;

	return !credentials->pid && self_in_user_namespace() &&
	       !file_read_number(AT_FDCWD, "/proc/sys/kernel/overflowuid", &unmapped) &&
	       credentials->uid == unmapped;
}

union credentials_control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(struct ucred))];
};

void peer_prove_privilege(int connection)
{
	const struct ucred theirs = { peer_pid(connection), geteuid(), getegid() };
	union credentials_control control = { .bytes = { 0 } };
	const struct msghdr message = { .msg_iov = &(struct iovec){ " ", 1 },
					.msg_iovlen = 1,
					.msg_control = &control,
					.msg_controllen = sizeof(control) };

	control.header.cmsg_len = CMSG_LEN(sizeof(theirs));
	control.header.cmsg_level = SOL_SOCKET;
	control.header.cmsg_type = SCM_CREDENTIALS;
	memcpy(CMSG_DATA(&control.header), &theirs, sizeof(theirs));
	sendmsg(connection, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* Leaves the byte unread. There is room for the credentials alone, so no fd can come with it. */
static enum trust peek_at_proof(int connection)
{
	union credentials_control control;
	struct ucred sender;
	char byte;
	struct msghdr message = { .msg_iov = &(struct iovec){ &byte, 1 },
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = sizeof(control) };

	if (setsockopt(connection, SOL_SOCKET, SO_PASSCRED, &(int){ 1 }, sizeof(int)))
		return TRUST_DENIED;
	const ssize_t got = recvmsg(connection, &message, MSG_PEEK | MSG_DONTWAIT);

	if (got <= 0)
		return got < 0 && errno == EAGAIN ? TRUST_PENDING : TRUST_GONE;
	if (!CMSG_FIRSTHDR(&message) || control.header.cmsg_type != SCM_CREDENTIALS)
		return TRUST_DENIED;
	memcpy(&sender, CMSG_DATA(&control.header), sizeof(sender));
	return sender.pid == getpid() ? TRUST_GRANTED : TRUST_DENIED;
}

enum trust peer_check_collector(int connection)
{
	struct ucred credentials;

	if (read_credentials(connection, &credentials) ||
	    (credentials.uid && !is_outside_container(&credentials)))
		return TRUST_DENIED;
	const enum trust trust = peek_at_proof(connection);

	if (trust != TRUST_DENIED)
		return trust;
	struct error ignored;
	struct peer peer;
	const bool privileged = !peer_identify(&peer, connection, &ignored) && peer.privileged;

	peer_clear(&peer);
	return privileged ? TRUST_GRANTED : TRUST_DENIED;
}
