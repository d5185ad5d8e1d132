#include "share/server/authorize.h"

/* Finding a user's cgroup and sending its backlog are work that a user could ask for endlessly. */
#define ADMISSION_NS (50 * NS_PER_MS)
#define ADMISSION_BURST_NS (USER_VIEWER_LIMIT * ADMISSION_NS)
#define ROOT_MEANS                                                                  \
	"root has CAP_PERFMON or CAP_SYS_ADMIN in the collector's user namespace, " \
	"which the collector needs CAP_SYS_PTRACE to see"

static bool has_room(const struct share_server *server, const struct peer *peer)
{
	size_t same_rank = 0, same_uid = 0;

	vec_each(conn, &server->conns) {
		const struct peer *other = conn_peer(*conn);

		if (other->privileged != peer->privileged)
			continue;
		same_rank++;
		same_uid += other->uid == peer->uid;
	}
	if (peer->privileged)
		return same_rank < ROOT_VIEWER_LIMIT;
	return same_rank < USER_VIEWER_LIMIT && same_uid < UID_VIEWER_LIMIT;
}

int authorize_viewer(struct share_server *server, int fd, struct peer *peer, struct error *error)
{
	if (peer_identify(peer, fd, error))
		return -1;
	if (!peer->privileged && !server->allow_users)
		return error_set(error,
				 "only root may attach, short of `cgperf serve --allow-users`%s",
				 peer->uid ? "" : "; " ROOT_MEANS);
	if (!has_room(server, peer))
		return error_set(error, "there are too many viewers; close one");
	if (peer->privileged)
		return 0;
	const uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	const uint32_t blind_depth = server->mux.blind_depth;

	if (server->admitted_until_ns < now_ns)
		server->admitted_until_ns = now_ns;
	if (server->admitted_until_ns > now_ns + ADMISSION_BURST_NS)
		return error_set(error, "too many viewers are connecting; try again later");
	server->admitted_until_ns += ADMISSION_NS;
	if (peer_locate(peer, server->mux.env, error))
		return -1;
	if (blind_depth && blind_depth <= peer->depth)
		return error_set(error, "its cgroup lies deeper than the collector counts");
	return 0;
}
