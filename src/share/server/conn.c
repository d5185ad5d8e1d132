#include "share/server/conn.h"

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
	STATE_WELCOMED,
	STATE_REPLAYING, /* it is being sent the past */
	STATE_JOINING,	 /* the interval that it joined in is being ended */
	STATE_LISTENING,
	STATE_ANSWERING,
	STATE_OVER,
};

struct conn {
	struct conn_host *host;
	struct subscriber subscriber;
	struct peer peer;
	int fd;
	struct evbuffer *input, *output;
	struct encoder *encoder;
	struct env *env; /* as in the welcome */
	struct event *event;
	enum conn_state state;
	bool wants_past;
	uint64_t cursor;
	uint64_t paid_until_ns; /* when its requests so far would have come at the steady rate */
};

static void on_event(evutil_socket_t fd, short what, void *pointer);

/* A `wait_ns` of UINT64_MAX is for ever. */
static void await(struct conn *conn, short what, uint64_t wait_ns)
{
	const struct timeval wait = clock_timeval(wait_ns);

	event_del(conn->event);
	event_assign(conn->event, conn->host->loop, what ? conn->fd : -1, what, on_event, conn);
	event_add(conn->event, wait_ns == UINT64_MAX ? NULL : &wait);
}

void conn_refuse(int fd, const char *reason)
{
	autofree char *line = message_print_refusal(reason);

	send(fd, line, strlen(line), MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void refuse(struct conn *conn, const char *reason)
{
	if (!evbuffer_get_length(conn->output))
		conn_refuse(conn->fd, reason);
	conn->state = STATE_OVER;
}

static bool may_still_see(const struct conn *conn)
{
	const struct mux *mux = conn->host->mux;
	const struct acl *acl = conn->subscriber.acl;

	return env_compatible(conn->env, mux_env(mux)) &&
	       (!acl || (acl_is_known(acl) && acl_is_counted(acl, mux_blind_depth(mux)) &&
			 peer_stays(&conn->peer, conn->env)));
}

/* Empties the sample. */
static void send_sample(struct conn *conn, enum message_kind kind, struct sample *sample)
{
	autofree char *line =
		may_still_see(conn) ? message_print(conn->encoder, kind, sample) : NULL;

	sample_clear(sample);
	if (!line || evbuffer_add(conn->output, line, strlen(line)))
		conn->state = STATE_OVER;
}

static void answer(struct conn *conn)
{
	const bool joining = conn->state == STATE_JOINING;

	if (joining && !conn->wants_past)
		sample_drop_counts(&conn->subscriber.pending);
	conn->state = STATE_LISTENING;
	send_sample(conn, joining ? MESSAGE_READY : MESSAGE_ANSWER, &conn->subscriber.pending);
}

static void on_growth(struct subscriber *subscriber, bool answered)
{
	struct conn *conn = container_of(subscriber, struct conn, subscriber);
	const size_t bytes = sample_bytes(&subscriber->pending);

	/* Its end is already scheduled, and doing that again would put it off. */
	if (conn->state == STATE_OVER) {
		sample_clear(&subscriber->pending);
		return;
	}
	if (answered)
		answer(conn);
	else if (conn->state == STATE_JOINING || bytes < PART_BYTES)
		return;
	else if (!evbuffer_get_length(conn->output))
		send_sample(conn, MESSAGE_PART, &subscriber->pending);
	else if (bytes > limits[subscriber->rank].pending_bytes)
		conn->state = STATE_OVER;
	else
		return;
	await(conn, 0, 0);
}

/* Ending the interval here makes the viewer's first one start at its ready(). */
static void join(struct conn *conn)
{
	conn->state = STATE_JOINING;
	mux_add(conn->host->mux, &conn->subscriber);
	mux_request(conn->host->mux, &conn->subscriber);
}

static void replay(struct conn *conn)
{
	struct subscriber *subscriber = &conn->subscriber;
	const bool more = backlog_next(mux_backlog(conn->host->mux), &conn->cursor,
				       conn->peer.cgroup, &subscriber->pending);

	subscriber_restrict(subscriber, &subscriber->pending);
	if (subscriber->acl && !acl_is_known(subscriber->acl))
		sample_clear(&subscriber->pending);
	if (!more)
		join(conn);
	else if (subscriber->pending.env)
		send_sample(conn, MESSAGE_BACKGROUND, &subscriber->pending);
}

static void start_without_past(struct conn *conn)
{
	const struct tree *tree = mux_tree(conn->host->mux);
	struct subscriber *subscriber = &conn->subscriber;
	const struct node *root = subscriber->acl ? tree_find(tree, conn->peer.cgroup) : tree->root;

	subscriber->pending.env = env_ref(conn->env);
	if (root)
		tree_describe(root, &subscriber->pending);
	subscriber_restrict(subscriber, &subscriber->pending);
	join(conn);
}

static void obey(struct conn *conn, const struct request *request)
{
	if ((request->kind == REQUEST_START) != (conn->state == STATE_WELCOMED)) {
		refuse(conn, "the first request, and only that, must be \"start\"");
	} else if (request->kind == REQUEST_DEMAND) {
		mux_demand(conn->host->mux, &conn->subscriber, &request->demand);
	} else if (request->kind == REQUEST_YIELD) {
		if (!conn->peer.privileged)
			refuse(conn, "only root may take the collector's place");
		else if (!conn->host->yield(conn->host))
			refuse(conn, "it is `cgperf serve` too");
	} else if (request->kind == REQUEST_SAMPLE) {
		conn->state = STATE_ANSWERING;
		mux_request(conn->host->mux, &conn->subscriber);
	} else if (request->backlog) {
		conn->wants_past = true;
		conn->state = STATE_REPLAYING;
	} else {
		start_without_past(conn);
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
		refuse(conn, "the request is too long");
	} else if (!line) {
		return false;
	} else if (request_parse(line, length, limit->stat_cgroups, &request, &error)) {
		refuse(conn, error.message);
	} else {
		obey(conn, &request);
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
		await(conn, 0, cost_ns);
	} else if (take_request(conn)) {
		conn->paid_until_ns += cost_ns;
		await(conn, 0, 0);
	} else {
		await(conn, EV_READ, UINT64_MAX);
	}
}

/* One step for each turn of the loop, so that no viewer keeps the others waiting. */
static void step(struct conn *conn)
{
	if (evbuffer_get_length(conn->output)) {
		await(conn, EV_WRITE, STUCK_NS);
	} else if (conn->state == STATE_REPLAYING) {
		replay(conn);
		await(conn, 0, 0);
	} else if (conn->state == STATE_WELCOMED || conn->state == STATE_LISTENING) {
		listen_at_pace(conn);
	}
}

static void on_event(evutil_socket_t fd, short what, void *pointer)
{
	struct conn *conn = pointer;
	const bool stuck = fd >= 0 && what == EV_TIMEOUT;

	if (conn->state == STATE_OVER || stuck || !protocol_send(conn->fd, conn->output) ||
	    ((what & EV_READ) && !protocol_receive(conn->fd, conn->input, READ_BYTES)))
		conn->host->leave(conn->host, conn);
	else
		step(conn);
}

static void welcome(struct conn *conn)
{
	const struct welcome terms = {
		.root = conn->peer.cgroup ?: mux_tree(conn->host->mux)->root->id,
		.restricted = conn->subscriber.acl,
		.host_root = conn->host->host_root,
	};
	autofree char *line = message_print_welcome(conn->encoder, conn->env, &terms);

	if (!line || evbuffer_add(conn->output, line, strlen(line)))
		conn->state = STATE_OVER;
	await(conn, 0, 0);
}

struct conn *conn_new(struct conn_host *host, int fd, const struct peer *peer)
{
	struct conn *conn = xcalloc(1, sizeof(*conn));

	conn->host = host;
	conn->peer = *peer;
	conn->fd = fd;
	conn->input = alloc_check(evbuffer_new());
	conn->output = alloc_check(evbuffer_new());
	conn->subscriber.rank = peer->privileged ? RANK_ROOT : RANK_USER;
	conn->subscriber.acl = peer->privileged ? NULL : acl_new(peer->cgroup, peer->depth);
	conn->subscriber.notify = on_growth;
	conn->encoder = encoder_new();
	conn->env = env_ref(mux_env(host->mux));
	conn->event = alloc_check(evtimer_new(host->loop, on_event, conn));
	welcome(conn);
	return conn;
}

void conn_send_remains(struct conn *conn)
{
	const int room = (int)limits[conn->subscriber.rank].pending_bytes;

	if (conn->state != STATE_LISTENING && conn->state != STATE_ANSWERING)
		return;
	subscriber_end_sweep(&conn->subscriber);
	if (conn->subscriber.pending.env)
		send_sample(conn, MESSAGE_PART, &conn->subscriber.pending);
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

struct subscriber *conn_subscriber(struct conn *conn)
{
	return &conn->subscriber;
}

const struct peer *conn_peer(const struct conn *conn)
{
	return &conn->peer;
}
