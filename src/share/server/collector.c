#include "share/server/collector.h"

#include <errno.h>
#include <event2/event.h>
#include <sys/socket.h>
#include <unistd.h>

#include "share/server/authorize.h"

#define ACCEPT_RETRY_NS (100 * NS_PER_MS)

enum {
	WIND_UP_TURNS = 4 /* for an interval that is already being ended, and then the last */
};

struct collector {
	struct source source;
	enum collector_state state;
	struct subscriber own;
	struct share_server server;
	struct listener *listener;
	struct event *accept_event, *accept_retry;
	bool must_stay;
};

static struct collector *collector_of(const struct source *source)
{
	return container_of(source, struct collector, source);
}

static bool on_yield(struct share_server *server)
{
	struct collector *collector = container_of(server, struct collector, server);

	if (collector->must_stay)
		return false;
	collector->state = COLLECTOR_GAVE_WAY;
	subscriber_end_sweep(&collector->own);
	server->mux.output->end(server->mux.output, NULL);
	return true;
}

/* One for each turn of the loop, so that a flood of connections cannot stop the counting. */
static void on_connection(evutil_socket_t listening, short what, void *pointer)
{
	struct collector *collector = pointer;
	const struct timeval wait = clock_timeval(ACCEPT_RETRY_NS);
	const int fd = accept4(listening, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	struct error error;
	struct peer peer;

	(void)what;
	if (fd < 0 && errno != EAGAIN) {
		/* Out of fds, the socket stays readable and the loop would spin. */
		event_del(collector->accept_event);
		evtimer_add(collector->accept_retry, &wait);
	}
	if (fd < 0)
		return;
	peer_prove_privilege(fd);
	if (!authorize_viewer(&collector->server, fd, &peer, &error)) {
		conn_add(&collector->server, fd, &peer);
		return;
	}
	conn_refuse(fd, error.message);
	peer_clear(&peer);
	close(fd);
}

static void on_accept_retry(evutil_socket_t fd, short what, void *accept_event)
{
	(void)fd;
	(void)what;
	event_add(accept_event, NULL);
}

static void start_accepting(struct collector *collector)
{
	struct event_base *loop = collector->server.mux.loop;

	if (collector->state == COLLECTOR_UNFIT) {
		listener_free(collector->listener);
		collector->listener = NULL;
	}
	if (collector->state != COLLECTOR_READY || !collector->listener)
		return;
	collector->accept_event =
		alloc_check(event_new(loop, listener_fd(collector->listener), EV_READ | EV_PERSIST,
				      on_connection, collector));
	collector->accept_retry =
		alloc_check(evtimer_new(loop, on_accept_retry, collector->accept_event));
	event_add(collector->accept_event, NULL);
}

static void on_ready(struct mux *mux)
{
	struct collector *collector = container_of(mux, struct collector, server.mux);
	const bool counts = mux->tree.root && strcmp(mux->env->backend, "files") != 0;

	collector->state = counts ? COLLECTOR_READY : COLLECTOR_UNFIT;
	start_accepting(collector);
}

static void on_own_growth(struct subscriber *subscriber, bool answered)
{
	struct sink *output = container_of(subscriber, struct collector, own)->server.mux.output;

	if (!answered)
		return;
	output->sample(output, &subscriber->pending);
	sample_clear(&subscriber->pending);
}

static void collector_start(struct source *source, struct event_base *loop, struct sink *sink)
{
	mux_start(&collector_of(source)->server.mux, loop, sink);
}

static void collector_request(struct source *source)
{
	mux_request(&collector_of(source)->server.mux, &collector_of(source)->own);
}

static void collector_demand(struct source *source, const struct demand *demand)
{
	mux_demand(&collector_of(source)->server.mux, &collector_of(source)->own, demand);
}

/* The counters go first and the viewers last: the one that takes over finds everything free. */
static void collector_free(struct source *source)
{
	struct collector *collector = collector_of(source);

	vec_each(conn, &collector->server.conns)
		conn_send_remains(*conn);
	mux_clear(&collector->server.mux);
	if (collector->accept_event) {
		event_free(collector->accept_event);
		event_free(collector->accept_retry);
	}
	listener_free(collector->listener);
	vec_each(conn, &collector->server.conns)
		conn_free(*conn);
	vec_free(&collector->server.conns);
	subscriber_clear(&collector->own);
	free(collector);
}

static const struct source_ops collector_ops = {
	.start = collector_start,
	.request = collector_request,
	.demand = collector_demand,
	.free = collector_free,
};

struct source *collector_new(struct source *local, const struct share_options *options)
{
	struct collector *collector = xcalloc(1, sizeof(*collector));

	collector->source = (struct source){ .ops = &collector_ops, .kind = SOURCE_LIVE };
	collector->own = (struct subscriber){ .rank = RANK_OWN, .notify = on_own_growth };
	collector->server = (struct share_server){
		.mux = { .local = local, .backlog = backlog_new(), .on_ready = on_ready },
		.host_root = host_root_of(options->host_root),
		.allow_users = options->allow_users,
		.yield = on_yield,
	};
	collector->must_stay = options->must_offer || options->allow_users;
	vec_push(&collector->server.mux.subscribers, &collector->own);
	return &collector->source;
}

void collector_listen(struct source *source, struct listener *listener)
{
	collector_of(source)->listener = listener;
	start_accepting(collector_of(source));
}

enum collector_state collector_state(const struct source *source)
{
	return collector_of(source)->state;
}

void collector_wind_up(struct source *source)
{
	struct collector *collector = collector_of(source);
	const struct subscriber *own = &collector->own;

	if (!collector->server.conns.len)
		return;
	collector_request(source);
	for (int turn = 0; turn < WIND_UP_TURNS && (own->requests || own->answering); turn++)
		event_base_loop(collector->server.mux.loop, EVLOOP_ONCE | EVLOOP_NONBLOCK);
}

const struct sample *collector_remains(const struct source *source)
{
	return &collector_of(source)->own.pending;
}
