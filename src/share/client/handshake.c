#include "share/client/handshake.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "share/client/event_map.h"
#include "share/peer.h"
#include "share/socket.h"

/* REPLY_RECEIVED once there is a client. */
static enum reply connect_client(struct handshake *handshake, struct env *wanted_env)
{
	const int fd =
		handshake->fd >= 0 ? handshake->fd : socket_connect(handshake->options->socket, 0);

	if (fd < 0)
		return fd == -EAGAIN ? REPLY_PENDING : REPLY_NOBODY;
	handshake->fd = fd;
	const enum trust trust = peer_check_collector(fd);

	if (trust == TRUST_DENIED)
		return error_set(&handshake->complaint,
				 "is not root's, or lacks the CAP_SYS_ADMIN to prove it, "
				 "so it is not trusted");
	if (trust != TRUST_GRANTED)
		return trust == TRUST_PENDING ? REPLY_PENDING : REPLY_NOBODY;
	handshake->client = client_new(fd, wanted_env, handshake->options->wants_backlog);
	return REPLY_RECEIVED;
}

static bool has_inode(const char *path, uint64_t inode, bool if_absent)
{
	struct stat status;

	return stat(path, &status) ? if_absent : status.st_ino == inode;
}

static enum reply accept_welcome(struct handshake *handshake)
{
	const struct share_options *options = handshake->options;
	struct error *error = &handshake->complaint;
	struct welcome welcome;
	const struct env *theirs;
	const enum reply reply = client_poll(handshake->client, &welcome, &theirs, error);

	if (reply != REPLY_RECEIVED)
		return reply;
	if (!theirs)
		return error_set(error, "spoke out of turn");
	if (!welcome.restricted &&
	    !has_inode(options->wanted_env->mount ?: theirs->mount, welcome.root, true))
		return error_set(error, "sees the tree from another cgroup namespace");
	const struct host_root ours = host_root_of(options->host_root);

	if (options->host_root &&
	    (ours.device != welcome.host_root.device || ours.inode != welcome.host_root.inode))
		return error_set(error, "reads names under another --host-root");
	if (!welcome.restricted)
		return REPLY_RECEIVED;
	/* A user's tree starts at their own cgroup, so for them that directory is its mount. */
	struct env *wanted_env = env_copy(options->wanted_env);
	autofree char *path = peer_self_path(theirs);
	autofree char *directory =
		xasprintf("%s%s", wanted_env->mount ?: theirs->mount, path ?: "");

	if (path && path[1] && has_inode(directory, welcome.root, false)) {
		free(wanted_env->mount);
		wanted_env->mount = xstrdup(directory);
		free(handshake->own_path);
		handshake->own_path = xstrdup(path);
	}
	if (options->adds_events)
		event_map_add_events(wanted_env, theirs);
	client_replace_env(handshake->client, wanted_env);
	return REPLY_RECEIVED;
}

static enum reply displace_collector(struct handshake *handshake)
{
	struct error *error = &handshake->complaint;
	struct welcome welcome;
	const struct env *theirs;
	enum reply reply;

	while ((reply = client_poll(handshake->client, &welcome, &theirs, error)) ==
	       REPLY_RECEIVED) {
		if (!theirs)
			continue;
		if (event_map_check_successor(handshake->options->wanted_env, theirs, error))
			return error_set(error, "cannot become a viewer, as this one %s",
					 error->message);
		client_ask_to_yield(handshake->client);
	}
	return reply;
}

enum reply handshake_continue(struct handshake *handshake, bool displacing)
{
	enum reply reply = REPLY_RECEIVED;

	if (!handshake->client)
		reply = connect_client(handshake,
				       displacing ? NULL : handshake->options->wanted_env);
	if (reply == REPLY_RECEIVED)
		reply = displacing ? displace_collector(handshake) : accept_welcome(handshake);
	if (reply != REPLY_PENDING || clock_ns(CLOCK_MONOTONIC) < handshake->deadline_ns)
		return reply;
	error_set(&handshake->complaint, VIEWER_SILENCE);
	return REPLY_HUNG;
}

void handshake_close(struct handshake *handshake)
{
	if (handshake->client)
		handshake->client->ops->free(handshake->client);
	else if (handshake->fd >= 0)
		close(handshake->fd);
	free(handshake->own_path);
	handshake->own_path = NULL;
	handshake->client = NULL;
	handshake->fd = -1;
}

int handshake_check_path(const struct handshake *handshake, struct error *error)
{
	const char *own = handshake->own_path;
	autofree char *trimmed = text_trim(handshake->options->cgroup ?: "");
	const char *path = strchr(trimmed, '/');

	if (!own || !path || (path > trimmed && path[-1] != ':') || !text_starts_with(path, own))
		return 0;
	const char *rest = path + strlen(own);

	if (*rest && *rest != '/')
		return 0;
	return error_set(error, "without root, your own cgroup %s is shown as /; give %s instead",
			 own, *rest ? rest : "/");
}
