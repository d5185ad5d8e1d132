#include "share/client/client.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <poll.h>
#include <unistd.h>

#include "sample/source/demand.h"
#include "share/client/event_map.h"

/* Scrolling changes the demand at each key. Those within this time are sent as one. */
#define DEMAND_DELAY_NS (50 * NS_PER_MS)

enum {
	READ_BYTES = 120 << 10 /* malloc() would map anything much larger afresh each time */
};

enum client_state {
	CLIENT_OPEN,
	CLIENT_FAILED,
	CLIENT_GAVE_UP, /* on a collector that fell silent */
};

struct client {
	struct source source;
	struct sink *sink;
	int fd;
	struct evbuffer *input, *output;
	struct decoder *decoder;
	struct env *wanted_env;
	struct event_map event_map;
	struct message message;
	struct sample parts;
	struct demand wanted, sent;
	struct event *readable, *writable, *demand_timer;
	uint32_t owed; /* answers, counting ready() as one */
	enum client_state state;
	bool wants_backlog;
};

static struct client *client_of(const struct source *source)
{
	return container_of(source, struct client, source);
}

/* 1 if `message` is now the next one, 0 if none has come whole, or -1. */
static int next_message(struct client *client, struct error *error)
{
	size_t length;
	autofree char *line = evbuffer_readln(client->input, &length, EVBUFFER_EOL_LF);

	if (!line && evbuffer_get_length(client->input) > CODEC_LINE_LIMIT)
		return error_set(error, "sent an endless line");
	if (!line)
		return 0;
	if (message_parse(client->decoder, line, length, &client->message, error) ||
	    event_map_project(&client->event_map, client->wanted_env, &client->message.sample,
			      error))
		return -1;
	return 1;
}

static void await_message(struct client *client)
{
	const struct timeval patience = clock_timeval(VIEWER_PATIENCE_NS);

	if (client->state == CLIENT_OPEN)
		event_add(client->readable, client->owed ? &patience : NULL);
}

static int deliver_message(struct client *client, struct error *error)
{
	const enum message_kind kind = client->message.kind;
	const struct sample *sample = &client->message.sample;

	if (kind == MESSAGE_WELCOME || (kind != MESSAGE_PART && !client->owed))
		return error_set(error, "spoke out of turn");
	if (kind == MESSAGE_PART || client->parts.env) {
		sample_add(&client->parts, sample);
		sample = &client->parts;
	}
	if (kind == MESSAGE_PART)
		return 0;
	if (kind != MESSAGE_BACKGROUND)
		client->owed--;
	client->sink->sample(client->sink, sample);
	sample_clear(&client->parts);
	if (kind == MESSAGE_READY)
		client->sink->ready(client->sink);
	return 0;
}

static int receive_messages(struct client *client, struct error *error)
{
	int result;

	if (!protocol_receive(client->fd, client->input, READ_BYTES))
		return error_set(error, "closed the connection");
	while ((result = next_message(client, error)) > 0)
		if (deliver_message(client, error))
			return -1;
	return result;
}

static void on_readable(evutil_socket_t fd, short what, void *pointer)
{
	struct client *client = pointer;
	struct error error;

	/* The time also runs out when it is this process that was stopped. */
	if (what == EV_TIMEOUT && !poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, 0)) {
		error_set(&error, VIEWER_SILENCE);
		client->state = CLIENT_GAVE_UP;
	} else if (receive_messages(client, &error)) {
		client->state = CLIENT_FAILED;
	} else {
		await_message(client);
		return;
	}
	event_del(client->writable);
	event_del(client->demand_timer);
	client->sink->end(client->sink, &error);
}

/* A failure needs no handling here: the socket then reads as closed. */
static void on_writable(evutil_socket_t fd, short what, void *pointer)
{
	struct client *client = pointer;

	(void)fd;
	(void)what;
	if (protocol_send(client->fd, client->output) && evbuffer_get_length(client->output))
		event_add(client->writable, NULL);
}

static void queue_request(struct client *client, const struct request *request)
{
	const bool restricted = client->message.welcome.restricted;
	autofree char *line = request_print(request, restricted ? USER_STAT_CGROUP_LIMIT
								: ROOT_STAT_CGROUP_LIMIT);

	evbuffer_add(client->output, line, strlen(line));
}

static void send_request(struct client *client, const struct request *request)
{
	if (client->state != CLIENT_OPEN)
		return;
	queue_request(client, request);
	on_writable(client->fd, EV_WRITE, client);
	if (request->kind != REQUEST_DEMAND && !client->owed++)
		await_message(client);
}

static void send_demand(evutil_socket_t fd, short what, void *pointer)
{
	struct client *client = pointer;

	(void)fd;
	(void)what;
	if (demand_same_details(&client->wanted, &client->sent) &&
	    demand_same_stats(&client->wanted, &client->sent))
		return;
	demand_copy(&client->sent, &client->wanted);
	send_request(client, &(struct request){ REQUEST_DEMAND, .demand = client->sent });
}

static void client_start(struct source *source, struct event_base *loop, struct sink *sink)
{
	struct client *client = client_of(source);
	const int fd = client->fd;

	client->sink = sink;
	client->readable = alloc_check(event_new(loop, fd, EV_READ, on_readable, client));
	client->writable = alloc_check(event_new(loop, fd, EV_WRITE, on_writable, client));
	client->demand_timer = alloc_check(evtimer_new(loop, send_demand, client));
	send_request(client, &(struct request){ REQUEST_START, .backlog = client->wants_backlog });
}

static void client_request(struct source *source)
{
	send_demand(-1, 0, client_of(source));
	send_request(client_of(source), &(struct request){ .kind = REQUEST_SAMPLE });
}

static void client_demand(struct source *source, const struct demand *demand)
{
	const struct timeval delay = clock_timeval(DEMAND_DELAY_NS);
	struct client *client = client_of(source);

	demand_copy(&client->wanted, demand);
	if (client->demand_timer && !evtimer_pending(client->demand_timer, NULL))
		evtimer_add(client->demand_timer, &delay);
}

static void client_free(struct source *source)
{
	struct client *client = client_of(source);

	if (client->sink) {
		event_free(client->readable);
		event_free(client->writable);
		event_free(client->demand_timer);
	}
	close(client->fd);
	evbuffer_free(client->input);
	evbuffer_free(client->output);
	decoder_free(client->decoder);
	env_unref(client->wanted_env);
	event_map_clear(&client->event_map);
	sample_clear(&client->message.sample);
	sample_clear(&client->parts);
	demand_clear(&client->wanted);
	demand_clear(&client->sent);
	free(client);
}

static const struct source_ops client_ops = {
	.start = client_start,
	.request = client_request,
	.demand = client_demand,
	.free = client_free,
};

struct source *client_new(int fd, struct env *wanted_env, bool wants_backlog)
{
	struct client *client = xcalloc(1, sizeof(*client));

	client->source = (struct source){ .ops = &client_ops, .kind = SOURCE_LIVE };
	client->fd = fd;
	client->wants_backlog = wants_backlog;
	client->input = alloc_check(evbuffer_new());
	client->output = alloc_check(evbuffer_new());
	client->decoder = decoder_new();
	client->wanted_env = wanted_env ? env_ref(wanted_env) : env_new();
	return &client->source;
}

enum reply client_poll(struct source *source, struct welcome *welcome, const struct env **theirs,
		       struct error *error)
{
	struct client *client = client_of(source);
	const bool connected = protocol_receive(client->fd, client->input, READ_BYTES);
	const int result = next_message(client, error);

	*welcome = client->message.welcome;
	*theirs = client->message.kind == MESSAGE_WELCOME ? client->event_map.theirs : NULL;
	if (result)
		return result < 0 ? REPLY_DECLINED : REPLY_RECEIVED;
	return connected ? REPLY_PENDING : REPLY_NOBODY;
}

void client_replace_env(struct source *source, struct env *wanted_env)
{
	struct client *client = client_of(source);

	env_unref(client->wanted_env);
	client->wanted_env = wanted_env;
	event_map_clear(&client->event_map);
}

/* Starting ends an interval, which brings every viewer's sum up to the moment of the change. */
void client_ask_to_yield(struct source *source)
{
	struct client *client = client_of(source);

	queue_request(client, &(struct request){ .kind = REQUEST_START });
	queue_request(client, &(struct request){ .kind = REQUEST_YIELD });
	protocol_send(client->fd, client->output);
}

const struct sample *client_remains(const struct source *source)
{
	return &client_of(source)->parts;
}

bool client_gave_up(const struct source *source)
{
	return client_of(source)->state == CLIENT_GAVE_UP;
}
