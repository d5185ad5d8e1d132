#include "share/server/conn.h"

#include <assert.h>
#include <event2/buffer.h>
#include <event2/event.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "sample/source/demand.h"

enum {
	PART_BYTES = 256 << 10, /* a sum this large is left to the viewer to keep */
	REQUEST_BURST = 16,
	READ_BYTES = 32 << 10,
};

#define STUCK_NS (30 * NS_PER_S)

struct conn_limits {
	size_t request_bytes, stat_cgroups, pending_bytes;
	uint64_t request_ns; /* between requests, once a burst is spent */
};

static const struct conn_limits limits[RANK_COUNT] = {
	[RANK_ROOT] = { 4 << 20, ROOT_STAT_CGROUP_LIMIT, 16 << 20, NS_PER_MS },
	[RANK_USER] = { 16 << 10, USER_STAT_CGROUP_LIMIT, 2 << 20, 25 * NS_PER_MS },
};

enum conn_state {
	CONN_WELCOMED,
	CONN_BACKLOG, /* it is being sent the backlog */
	CONN_JOINING, /* the interval that it joined in is being ended */
	CONN_LISTENING,
	CONN_ANSWERING,
	CONN_OVER,
};

struct conn {
	struct share_server *server;
	struct subscriber subscriber;
	struct peer peer;
	int fd;
	struct evbuffer *input, *output;
	struct encoder *encoder;
	struct env *env; /* as in the welcome */
	struct event *event;
	enum conn_state state;
	bool wants_backlog;
	uint64_t cursor;
	uint64_t paid_until_ns; /* when its requests so far would have come at the steady rate */
};

static void on_event(evutil_socket_t fd, short what, void *pointer);

/* A `wait_ns` of UINT64_MAX is for ever. */
static void await_event(struct conn *conn, short what, uint64_t wait_ns)
{
	const struct timeval wait = clock_timeval(wait_ns);

	event_del(conn->event);
	event_assign(conn->event, conn->server->mux.loop, what ? conn->fd : -1, what, on_event,
		     conn);
	event_add(conn->event, wait_ns == UINT64_MAX ? NULL : &wait);
}

void conn_refuse(int fd, const char *reason)
{
	autofree char *line = message_print_refusal(reason);

	send(fd, line, strlen(line), MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void refuse_request(struct conn *conn, const char *reason)
{
	if (!evbuffer_get_length(conn->output))
		conn_refuse(conn->fd, reason);
	conn->state = CONN_OVER;
}

/* Takes the line. NULL ends the connection. */
static void queue_line(struct conn *conn, char *line)
{
	if (!line || evbuffer_add(conn->output, line, strlen(line)))
		conn->state = CONN_OVER;
	free(line);
}

/* Empties the subscriber's sum. */
static void send_pending(struct conn *conn, enum message_kind kind)
{
	struct sample *pending = &conn->subscriber.pending;
	const struct mux *mux = &conn->server->mux;
	const struct acl *acl = conn->subscriber.acl;
	const bool may_still_see =
		env_compatible(conn->env, mux->env) &&
		(!acl || (acl_is_known(acl) && acl_is_counted(acl, mux->blind_depth) &&
			  peer_stays(&conn->peer, conn->env)));

	queue_line(conn, may_still_see ? message_print(conn->encoder, kind, pending) : NULL);
	sample_clear(pending);
}

static void send_answer(struct conn *conn)
{
	const bool joining = conn->state == CONN_JOINING;

	if (joining && !conn->wants_backlog)
		sample_drop_counts(&conn->subscriber.pending);
	conn->state = CONN_LISTENING;
	send_pending(conn, joining ? MESSAGE_READY : MESSAGE_ANSWER);
}

static void on_growth(struct subscriber *subscriber, bool answered)
{
	struct conn *conn = container_of(subscriber, struct conn, subscriber);
	const size_t bytes = sample_bytes(&subscriber->pending);

	/* Its end is already scheduled, and doing that again would put it off. */
	if (conn->state == CONN_OVER) {
		sample_clear(&subscriber->pending);
		return;
	}
	if (answered)
		send_answer(conn);
	else if (conn->state == CONN_JOINING || bytes < PART_BYTES)
		return;
	else if (!evbuffer_get_length(conn->output))
		send_pending(conn, MESSAGE_PART);
	else if (bytes > limits[subscriber->rank].pending_bytes)
		conn->state = CONN_OVER;
	else
		return;
	await_event(conn, 0, 0);
}

/* Ending the interval here makes the viewer's first one start at its ready(). */
static void join_mux(struct conn *conn)
{
	conn->state = CONN_JOINING;
	vec_push(&conn->server->mux.subscribers, &conn->subscriber);
	mux_request(&conn->server->mux, &conn->subscriber);
}

static void serve_request(struct conn *conn, const struct request *request)
{
	if ((request->kind == REQUEST_START) != (conn->state == CONN_WELCOMED)) {
		refuse_request(conn, "the first request, and only that, must be \"start\"");
	} else if (request->kind == REQUEST_DEMAND) {
		mux_demand(&conn->server->mux, &conn->subscriber, &request->demand);
	} else if (request->kind == REQUEST_YIELD) {
		if (!conn->peer.privileged)
			refuse_request(conn, "only root may take the collector's place");
		else if (!conn->server->yield(conn->server))
			refuse_request(conn, "it is `cgperf serve` too");
	} else if (request->kind == REQUEST_SAMPLE) {
		conn->state = CONN_ANSWERING;
		mux_request(&conn->server->mux, &conn->subscriber);
	} else if (request->backlog) {
		conn->wants_backlog = true;
		conn->state = CONN_BACKLOG;
		/* The interval that it joins in is history too, and may hold the kill that it came
		 * for. */
		conn->subscriber.running.demand.details = DETAILS_UNROOTED;
	} else {
		const struct tree *tree = &conn->server->mux.tree;
		struct subscriber *subscriber = &conn->subscriber;
		const struct node *root =
			subscriber->acl ? tree_find(tree, conn->peer.cgroup) : tree->root;

		subscriber->pending.env = env_ref(conn->env);
		if (root)
			tree_describe(root, &subscriber->pending);
		subscriber_restrict(subscriber, &subscriber->pending);
		join_mux(conn);
	}
}

/* False if no whole request has come yet. */
static bool take_request(struct conn *conn)
{
	const struct conn_limits *limit = &limits[conn->subscriber.rank];
	struct request request;
	struct error error;
	size_t length;
	autofree char *line = evbuffer_readln(conn->input, &length, EVBUFFER_EOL_LF);

	if ((line ? length : evbuffer_get_length(conn->input)) > limit->request_bytes) {
		refuse_request(conn, "the request is too long");
	} else if (!line) {
		return false;
	} else if (request_parse(line, length, limit->stat_cgroups, &request, &error)) {
		refuse_request(conn, error.message);
	} else {
		serve_request(conn, &request);
		demand_clear(&request.demand);
	}
	return true;
}

static void listen_at_pace(struct conn *conn)
{
	const uint64_t cost_ns = limits[conn->subscriber.rank].request_ns;
	const uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	if (conn->paid_until_ns < now_ns)
		conn->paid_until_ns = now_ns;
	if (conn->paid_until_ns > now_ns + REQUEST_BURST * cost_ns) {
		await_event(conn, 0, cost_ns);
	} else if (take_request(conn)) {
		conn->paid_until_ns += cost_ns;
		await_event(conn, 0, 0);
	} else {
		await_event(conn, EV_READ, UINT64_MAX);
	}
}

static void on_event(evutil_socket_t fd, short what, void *pointer)
{
	struct conn *conn = pointer;
	const bool stuck = fd >= 0 && what == EV_TIMEOUT;

	if (conn->state == CONN_OVER || stuck || !protocol_send(conn->fd, conn->output) ||
	    ((what & EV_READ) && !protocol_receive(conn->fd, conn->input, READ_BYTES))) {
		struct share_server *server = conn->server;
		size_t kept = 0;

		vec_each(entry, &server->conns)
			if (*entry != conn)
				server->conns.at[kept++] = *entry;
		server->conns.len = kept;
		mux_remove(&server->mux, &conn->subscriber);
		conn_free(conn);
		return;
	}
	/* One step for each turn of the loop, so that no viewer keeps the others waiting. */
	if (evbuffer_get_length(conn->output)) {
		await_event(conn, EV_WRITE, STUCK_NS);
	} else if (conn->state == CONN_BACKLOG) {
		struct subscriber *subscriber = &conn->subscriber;
		const bool more = backlog_next(conn->server->mux.backlog, &conn->cursor,
					       conn->peer.cgroup, &subscriber->pending);

		subscriber_restrict(subscriber, &subscriber->pending);
		if (subscriber->acl && !acl_is_known(subscriber->acl))
			sample_clear(&subscriber->pending);
		if (!more)
			join_mux(conn);
		else if (subscriber->pending.env)
			send_pending(conn, MESSAGE_BACKGROUND);
		await_event(conn, 0, 0);
	} else if (conn->state == CONN_WELCOMED || conn->state == CONN_LISTENING) {
		listen_at_pace(conn);
	}
}

void conn_add(struct share_server *server, int fd, const struct peer *peer)
{
	const struct welcome welcome = { server->host_root,
					 peer->cgroup ?: server->mux.tree.root->id,
					 !peer->privileged };
	struct conn *conn = xcalloc(1, sizeof(*conn));

	assert(peer->privileged || peer->cgroup);
	conn->server = server;
	conn->peer = *peer;
	conn->fd = fd;
	conn->input = alloc_check(evbuffer_new());
	conn->output = alloc_check(evbuffer_new());
	conn->subscriber.rank = peer->privileged ? RANK_ROOT : RANK_USER;
	conn->subscriber.acl = peer->privileged ? NULL : acl_new(peer->cgroup, peer->depth);
	conn->subscriber.notify = on_growth;
	conn->encoder = encoder_new();
	conn->env = env_ref(server->mux.env);
	conn->event = alloc_check(evtimer_new(server->mux.loop, on_event, conn));
	vec_push(&server->conns, conn);
	queue_line(conn, message_print_welcome(conn->encoder, conn->env, &welcome));
	await_event(conn, 0, 0);
}

void conn_send_remains(struct conn *conn)
{
	const int room = (int)limits[conn->subscriber.rank].pending_bytes;

	if (conn->state != CONN_LISTENING && conn->state != CONN_ANSWERING)
		return;
	subscriber_end_sweep(&conn->subscriber);
	if (conn->subscriber.pending.env)
		send_pending(conn, MESSAGE_PART);
	/* Without CAP_NET_ADMIN, the usual buffer has to do. */
	setsockopt(conn->fd, SOL_SOCKET, SO_SNDBUFFORCE, &room, sizeof(room));
	protocol_send(conn->fd, conn->output);
}

void conn_free(struct conn *conn)
{
	event_free(conn->event);
	close(conn->fd);
	evbuffer_free(conn->input);
	evbuffer_free(conn->output);
	subscriber_clear(&conn->subscriber);
	peer_clear(&conn->peer);
	encoder_free(conn->encoder);
	env_unref(conn->env);
	free(conn);
}

const struct peer *conn_peer(const struct conn *conn)
{
	return &conn->peer;
}
