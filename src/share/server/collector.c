#include "share/server/collector.h"

#include <errno.h>
#include <event2/event.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "share/server/conn.h"

/* Finding a user's cgroup and sending its past are work that a user could ask for endlessly. */
#define ADMISSION_NS (50 * NS_PER_MS)
#define ADMISSION_BURST_NS (USER_VIEWER_LIMIT * ADMISSION_NS)
#define ACCEPT_RETRY_NS (100 * NS_PER_MS)
#define ROOT_MEANS                                                                  \
	"root has CAP_PERFMON or CAP_SYS_ADMIN in the collector's user namespace, " \
	"which the collector needs CAP_SYS_PTRACE to see"

enum {
	WIND_UP_TURNS = 4 /* for an interval that is already being ended, and then the last */
};

struct collector {
	struct source source;
	struct sink input, *output;
	struct subscriber own;
	struct conn_host host;
	VEC(struct conn *) conns;
	struct listener *listener;
	struct event *door, *rest;
	bool allow_users, must_stay, ready, unfit, gave_way;
	uint64_t admitted_until_ns;
};

static struct collector *collector_of(const struct source *source)
{
	return container_of(source, struct collector, source);
}

static void on_leave(struct conn_host *host, struct conn *conn)
{
	struct collector *collector = container_of(host, struct collector, host);
	size_t kept = 0;

	vec_each(entry, &collector->conns)
		if (*entry != conn)
			collector->conns.at[kept++] = *entry;
	collector->conns.len = kept;
	mux_remove(host->mux, conn_subscriber(conn));
	conn_free(conn);
}

static bool on_yield(struct conn_host *host)
{
	struct collector *collector = container_of(host, struct collector, host);

	if (collector->must_stay)
		return false;
	collector->gave_way = true;
	subscriber_end_sweep(&collector->own);
	collector->output->end(collector->output, NULL);
	return true;
}

static bool has_room(const struct collector *collector, const struct peer *peer)
{
	size_t same_rank = 0, same_uid = 0;

	vec_each(conn, &collector->conns) {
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

static int admit_user(struct collector *collector, struct peer *peer, struct error *error)
{
	const uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	const uint32_t blind_depth = mux_blind_depth(collector->host.mux);

	if (collector->admitted_until_ns < now_ns)
		collector->admitted_until_ns = now_ns;
	if (collector->admitted_until_ns > now_ns + ADMISSION_BURST_NS)
		return error_set(error, "too many viewers are connecting; try again later");
	collector->admitted_until_ns += ADMISSION_NS;
	if (peer_locate(peer, mux_env(collector->host.mux), error))
		return -1;
	if (blind_depth && blind_depth <= peer->depth)
		return error_set(error, "its cgroup lies deeper than the collector counts");
	return 0;
}

static int admit(struct collector *collector, int fd, struct peer *peer, struct error *error)
{
	if (peer_identify(peer, fd, error))
		return -1;
	if (!peer->privileged && !collector->allow_users)
		return error_set(error,
				 "only root may attach, short of `cgperf serve --allow-users`%s",
				 peer->uid ? "" : "; " ROOT_MEANS);
	if (!has_room(collector, peer))
		return error_set(error, "there are too many viewers; close one");
	return peer->privileged ? 0 : admit_user(collector, peer, error);
}

static void greet(struct collector *collector, int fd)
{
	struct error error;
	struct peer peer;

	peer_prove_privilege(fd);
	if (!admit(collector, fd, &peer, &error)) {
		vec_push(&collector->conns, conn_new(&collector->host, fd, &peer));
		return;
	}
	conn_refuse(fd, error.message);
	peer_clear(&peer);
	close(fd);
}

/* One for each turn of the loop, so that a flood of connections cannot stop the counting. */
static void on_knock(evutil_socket_t listening, short what, void *pointer)
{
	struct collector *collector = pointer;
	const struct timeval wait = clock_timeval(ACCEPT_RETRY_NS);
	const int fd = accept4(listening, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

	(void)what;
	if (fd >= 0) {
		greet(collector, fd);
	} else if (errno != EAGAIN) {
		/* Out of fds, the socket stays readable and the loop would spin. */
		event_del(collector->door);
		evtimer_add(collector->rest, &wait);
	}
}

static void on_rested(evutil_socket_t fd, short what, void *pointer)
{
	const struct collector *collector = pointer;

	(void)fd, (void)what;
	event_add(collector->door, NULL);
}

static void open_door(struct collector *collector)
{
	struct event_base *loop = collector->host.loop;

	if (collector->unfit) {
		listener_free(collector->listener);
		collector->listener = NULL;
	}
	if (!collector->ready || !collector->listener)
		return;
	collector->rest = alloc_check(evtimer_new(loop, on_rested, collector));
	collector->door = alloc_check(event_new(loop, listener_fd(collector->listener),
						EV_READ | EV_PERSIST, on_knock, collector));
	event_add(collector->door, NULL);
}

static void on_background(struct sink *sink, const struct sample *sample)
{
	struct sink *output = container_of(sink, struct collector, input)->output;

	output->sample(output, sample);
}

static void on_ready(struct sink *sink)
{
	struct collector *collector = container_of(sink, struct collector, input);
	const struct mux *mux = collector->host.mux;

	collector->ready = true;
	collector->unfit = !mux_tree(mux)->root || !strcmp(mux_env(mux)->backend, "files");
	open_door(collector);
	collector->output->ready(collector->output);
}

static void on_end(struct sink *sink, const struct error *error)
{
	struct sink *output = container_of(sink, struct collector, input)->output;

	output->end(output, error);
}

static void on_own_growth(struct subscriber *subscriber, bool answered)
{
	struct sink *output = container_of(subscriber, struct collector, own)->output;

	if (!answered)
		return;
	output->sample(output, &subscriber->pending);
	sample_clear(&subscriber->pending);
}

static void collector_start(struct source *source, struct event_base *loop, struct sink *sink)
{
	struct collector *collector = collector_of(source);

	collector->host.loop = loop;
	collector->output = sink;
	mux_start(collector->host.mux, loop, &collector->input);
}

static void collector_request(struct source *source)
{
	mux_request(collector_of(source)->host.mux, &collector_of(source)->own);
}

static void collector_demand(struct source *source, const struct demand *demand)
{
	mux_demand(collector_of(source)->host.mux, &collector_of(source)->own, demand);
}

/* The counters go first and the viewers last: the one that takes over finds everything free. */
static void collector_free(struct source *source)
{
	struct collector *collector = collector_of(source);

	vec_each(conn, &collector->conns)
		conn_send_remains(*conn);
	mux_free(collector->host.mux);
	if (collector->door) {
		event_free(collector->door);
		event_free(collector->rest);
	}
	listener_free(collector->listener);
	vec_each(conn, &collector->conns)
		conn_free(*conn);
	vec_free(&collector->conns);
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
	collector->input = (struct sink){ on_background, on_ready, on_end };
	collector->own = (struct subscriber){ .rank = RANK_OWN, .notify = on_own_growth };
	collector->host = (struct conn_host){ .mux = mux_new(local),
					      .leave = on_leave,
					      .yield = on_yield,
					      .host_root = host_root_of(options->host_root) };
	collector->allow_users = options->allow_users;
	collector->must_stay = options->must_offer || options->allow_users;
	mux_add(collector->host.mux, &collector->own);
	return &collector->source;
}

void collector_listen(struct source *source, struct listener *listener)
{
	collector_of(source)->listener = listener;
	open_door(collector_of(source));
}

bool collector_is_unfit(const struct source *source)
{
	return collector_of(source)->unfit;
}

void collector_wind_up(struct source *source)
{
	struct collector *collector = collector_of(source);
	const struct subscriber *own = &collector->own;

	if (!collector->conns.len)
		return;
	collector_request(source);
	for (int turn = 0; turn < WIND_UP_TURNS && (own->requests || own->answering); turn++)
		event_base_loop(collector->host.loop, EVLOOP_ONCE | EVLOOP_NONBLOCK);
}

bool collector_gave_way(const struct source *source)
{
	return collector_of(source)->gave_way;
}

const struct sample *collector_remains(const struct source *source)
{
	return &collector_of(source)->own.pending;
}
