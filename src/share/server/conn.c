#include "share/server/conn.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "sample/demand.h"

enum {
	PART_BYTES = 256 << 10, /* a sum this large is left to the viewer to keep */
	REQUEST_BURST = 16,
	READ_BYTES = 32 << 10,
};

#define STUCK_NS (30 * NS_PER_S)

struct limits {
	size_t request_bytes, gauged, pending_bytes;
	uint64_t request_ns; /* between requests, once a burst is spent */
};

static const struct limits limits[RANK_COUNT] = {
	[RANK_ROOT] = { 4 << 20, ROOT_GAUGED_LIMIT, 16 << 20, NS_PER_MS },
	[RANK_USER] = { 16 << 10, USER_GAUGED_LIMIT, 2 << 20, 25 * NS_PER_MS },
};

enum state {
	STATE_WELCOMED,
	STATE_REPLAYING, /* it is being sent the past */
	STATE_JOINING,	 /* the interval that it joined in is being ended */
	STATE_LISTENING,
	STATE_ANSWERING,
	STATE_OVER,
};

struct guest {
	struct guest_host *host;
	struct seat seat;
	struct peer peer;
	int fd;
	struct evbuffer *input, *output;
	struct encoder *encoder;
	struct setup *setup; /* as in the welcome */
	struct event *event;
	enum state state;
	bool wants_past;
	uint64_t cursor;
	uint64_t paid_until_ns; /* when its requests so far would have come at the steady rate */
};

static void on_event(evutil_socket_t fd, short what, void *pointer);

/* A `wait_ns` of UINT64_MAX is for ever. */
static void await(struct guest *guest, short what, uint64_t wait_ns)
{
	const struct timeval wait = clock_timeval(wait_ns);

	event_del(guest->event);
	event_assign(guest->event, guest->host->loop, what ? guest->fd : -1, what, on_event, guest);
	event_add(guest->event, wait_ns == UINT64_MAX ? NULL : &wait);
}

void guest_refuse(int fd, const char *reason)
{
	autofree char *line = message_print_refusal(reason);

	send(fd, line, strlen(line), MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void refuse(struct guest *guest, const char *reason)
{
	if (!evbuffer_get_length(guest->output))
		guest_refuse(guest->fd, reason);
	guest->state = STATE_OVER;
}

static bool may_still_see(const struct guest *guest)
{
	const struct hub *hub = guest->host->hub;
	const struct scope *scope = guest->seat.scope;

	return setup_compatible(guest->setup, hub_setup(hub)) &&
	       (!scope || (scope_is_known(scope) && scope_is_counted(scope, hub_blind_depth(hub)) &&
			   peer_stays(&guest->peer, guest->setup)));
}

/* Empties the sample. */
static void send_sample(struct guest *guest, enum message_kind kind, struct sample *sample)
{
	autofree char *line =
		may_still_see(guest) ? message_print(guest->encoder, kind, sample) : NULL;

	sample_clear(sample);
	if (!line || evbuffer_add(guest->output, line, strlen(line)))
		guest->state = STATE_OVER;
}

static void drop_counts(struct sample *sample)
{
	sample->interval_ns = sample->steal_ns = sample->cost_ns = sample->lost_changes = 0;
	sample->idle = sample->unattributed = (struct counts){ 0 };
	sample->offline_ns = 0;
	sample->gap = false;
	vec_free(&sample->tables[TABLE_CGROUPS]);
}

static void answer(struct guest *guest)
{
	const bool joining = guest->state == STATE_JOINING;

	if (joining && !guest->wants_past)
		drop_counts(&guest->seat.pending);
	guest->state = STATE_LISTENING;
	send_sample(guest, joining ? MESSAGE_READY : MESSAGE_ANSWER, &guest->seat.pending);
}

static void on_growth(struct seat *seat, bool answered)
{
	struct guest *guest = container_of(seat, struct guest, seat);
	const size_t bytes = sample_bytes(&seat->pending);

	/* Its end is already scheduled, and doing that again would put it off. */
	if (guest->state == STATE_OVER) {
		sample_clear(&seat->pending);
		return;
	}
	if (answered)
		answer(guest);
	else if (guest->state == STATE_JOINING || bytes < PART_BYTES)
		return;
	else if (!evbuffer_get_length(guest->output))
		send_sample(guest, MESSAGE_PART, &seat->pending);
	else if (bytes > limits[seat->rank].pending_bytes)
		guest->state = STATE_OVER;
	else
		return;
	await(guest, 0, 0);
}

/* Ending the interval here makes the viewer's first one start at its ready(). */
static void join(struct guest *guest)
{
	guest->state = STATE_JOINING;
	hub_add(guest->host->hub, &guest->seat);
	hub_request(guest->host->hub, &guest->seat);
}

static void replay(struct guest *guest)
{
	struct seat *seat = &guest->seat;
	const bool more = past_next(hub_past(guest->host->hub), &guest->cursor, guest->peer.cgroup,
				    &seat->pending);

	seat_restrict(seat, &seat->pending);
	if (seat->scope && !scope_is_known(seat->scope))
		sample_clear(&seat->pending);
	if (!more)
		join(guest);
	else if (seat->pending.setup)
		send_sample(guest, MESSAGE_BACKGROUND, &seat->pending);
}

static void start_without_past(struct guest *guest)
{
	const struct tree *tree = hub_tree(guest->host->hub);
	struct seat *seat = &guest->seat;
	const struct node *root = seat->scope ? tree_find(tree, guest->peer.cgroup) : tree->root;

	seat->pending.setup = setup_ref(guest->setup);
	if (root)
		tree_describe(root, &seat->pending);
	seat_restrict(seat, &seat->pending);
	join(guest);
}

static void obey(struct guest *guest, const struct request *request)
{
	if ((request->kind == REQUEST_START) != (guest->state == STATE_WELCOMED)) {
		refuse(guest, "the first request, and only that, must be \"start\"");
	} else if (request->kind == REQUEST_DEMAND) {
		hub_demand(guest->host->hub, &guest->seat, &request->demand);
	} else if (request->kind == REQUEST_YIELD) {
		if (!guest->peer.privileged)
			refuse(guest, "only root may take the collector's place");
		else if (!guest->host->yield(guest->host))
			refuse(guest, "it is `cgperf serve` too");
	} else if (request->kind == REQUEST_SAMPLE) {
		guest->state = STATE_ANSWERING;
		hub_request(guest->host->hub, &guest->seat);
	} else if (request->past) {
		guest->wants_past = true;
		guest->state = STATE_REPLAYING;
	} else {
		start_without_past(guest);
	}
}

/* False if no whole request has come yet. */
static bool take_request(struct guest *guest)
{
	const struct limits *limit = &limits[guest->seat.rank];
	struct request request;
	struct error error;
	size_t length;
	autofree char *line = evbuffer_readln(guest->input, &length, EVBUFFER_EOL_LF);

	if ((line ? length : evbuffer_get_length(guest->input)) > limit->request_bytes) {
		refuse(guest, "the request is too long");
	} else if (!line) {
		return false;
	} else if (request_parse(line, length, limit->gauged, &request, &error)) {
		refuse(guest, error.message);
	} else {
		obey(guest, &request);
		demand_clear(&request.demand);
	}
	return true;
}

static void listen_at_pace(struct guest *guest)
{
	const uint64_t cost_ns = limits[guest->seat.rank].request_ns;
	const uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	if (guest->paid_until_ns < now_ns)
		guest->paid_until_ns = now_ns;
	if (guest->paid_until_ns > now_ns + REQUEST_BURST * cost_ns) {
		await(guest, 0, cost_ns);
	} else if (take_request(guest)) {
		guest->paid_until_ns += cost_ns;
		await(guest, 0, 0);
	} else {
		await(guest, EV_READ, UINT64_MAX);
	}
}

/* One step for each turn of the loop, so that no viewer keeps the others waiting. */
static void step(struct guest *guest)
{
	if (evbuffer_get_length(guest->output)) {
		await(guest, EV_WRITE, STUCK_NS);
	} else if (guest->state == STATE_REPLAYING) {
		replay(guest);
		await(guest, 0, 0);
	} else if (guest->state == STATE_WELCOMED || guest->state == STATE_LISTENING) {
		listen_at_pace(guest);
	}
}

static void on_event(evutil_socket_t fd, short what, void *pointer)
{
	struct guest *guest = pointer;
	const bool stuck = fd >= 0 && what == EV_TIMEOUT;

	if (guest->state == STATE_OVER || stuck || !protocol_send(guest->fd, guest->output) ||
	    ((what & EV_READ) && !protocol_receive(guest->fd, guest->input, READ_BYTES)))
		guest->host->leave(guest->host, guest);
	else
		step(guest);
}

static void welcome(struct guest *guest)
{
	const struct welcome terms = {
		.root = guest->peer.cgroup ?: hub_tree(guest->host->hub)->root->id,
		.restricted = guest->seat.scope,
		.host_root = guest->host->host_root,
	};
	autofree char *line = message_print_welcome(guest->encoder, guest->setup, &terms);

	if (!line || evbuffer_add(guest->output, line, strlen(line)))
		guest->state = STATE_OVER;
	await(guest, 0, 0);
}

struct guest *guest_new(struct guest_host *host, int fd, const struct peer *peer)
{
	struct guest *guest = xcalloc(1, sizeof(*guest));

	guest->host = host;
	guest->peer = *peer;
	guest->fd = fd;
	guest->input = alloc_check(evbuffer_new());
	guest->output = alloc_check(evbuffer_new());
	guest->seat.rank = peer->privileged ? RANK_ROOT : RANK_USER;
	guest->seat.scope = peer->privileged ? NULL : scope_new(peer->cgroup, peer->depth);
	guest->seat.notify = on_growth;
	guest->encoder = encoder_new();
	guest->setup = setup_ref(hub_setup(host->hub));
	guest->event = alloc_check(evtimer_new(host->loop, on_event, guest));
	welcome(guest);
	return guest;
}

void guest_send_remains(struct guest *guest)
{
	const int room = (int)limits[guest->seat.rank].pending_bytes;

	if (guest->state != STATE_LISTENING && guest->state != STATE_ANSWERING)
		return;
	seat_end_sweep(&guest->seat);
	if (guest->seat.pending.setup)
		send_sample(guest, MESSAGE_PART, &guest->seat.pending);
	/* Without CAP_NET_ADMIN, the usual buffer has to do. */
	setsockopt(guest->fd, SOL_SOCKET, SO_SNDBUFFORCE, &room, sizeof(room));
	protocol_send(guest->fd, guest->output);
}

void guest_free(struct guest *guest)
{
	event_free(guest->event);
	close(guest->fd);
	evbuffer_free(guest->input);
	evbuffer_free(guest->output);
	seat_clear(&guest->seat);
	peer_clear(&guest->peer);
	encoder_free(guest->encoder);
	setup_unref(guest->setup);
	free(guest);
}

struct seat *guest_seat(struct guest *guest)
{
	return &guest->seat;
}

const struct peer *guest_peer(const struct guest *guest)
{
	return &guest->peer;
}
