#include "share/client/client.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "sample/source/demand.h"
#include "share/client/event_map.h"
#include "share/peer.h"

/* Scrolling changes the demand at each key. Those within this time are sent as one. */
#define DEMAND_DELAY_NS (50 * NS_PER_MS)

enum {
	READ_BYTES = 120 << 10 /* malloc() would map anything much larger afresh each time */
};

struct client {
	struct source source;
	struct sink *sink;
	int fd;
	struct evbuffer *input, *output;
	struct decoder *decoder;
	struct env *wanted_env;
	char *own_path; /* NULL unless the tree is shown from that cgroup, not from the top */
	struct event_map event_map;
	struct message message;
	struct sample parts;
	struct demand wanted, sent;
	struct event *readable, *writable, *demand_timer;
	uint32_t owed; /* answers, counting ready() as one */
	bool wants_past, ended, gave_up;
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

static void expect(struct client *client)
{
	const struct timeval patience = clock_timeval(VIEWER_PATIENCE_NS);

	if (!client->ended)
		event_add(client->readable, client->owed ? &patience : NULL);
}

static void end(struct client *client, const struct error *error)
{
	client->ended = true;
	event_del(client->writable);
	event_del(client->demand_timer);
	client->sink->end(client->sink, error);
}

static int deliver(struct client *client, struct error *error)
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
	client->owed -= kind != MESSAGE_BACKGROUND;
	client->sink->sample(client->sink, sample);
	sample_clear(&client->parts);
	if (kind == MESSAGE_READY)
		client->sink->ready(client->sink);
	return 0;
}

static int receive(struct client *client, struct error *error)
{
	int result;

	if (!protocol_receive(client->fd, client->input, READ_BYTES))
		return error_set(error, "closed the connection");
	while ((result = next_message(client, error)) > 0)
		if (deliver(client, error))
			return -1;
	return result;
}

static void on_readable(evutil_socket_t fd, short what, void *pointer)
{
	struct client *client = pointer;
	struct error error;

	/* The time also runs out when it is this process that was stopped. */
	client->gave_up = what == EV_TIMEOUT && !poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, 0);
	if (client->gave_up ? error_set(&error, VIEWER_SILENCE) : receive(client, &error))
		end(client, &error);
	else
		expect(client);
}

/* A failure needs no handling here: the socket then reads as closed. */
static void on_writable(evutil_socket_t fd, short what, void *pointer)
{
	struct client *client = pointer;

	(void)fd, (void)what;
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
	if (client->ended)
		return;
	queue_request(client, request);
	on_writable(client->fd, EV_WRITE, client);
	if (request->kind != REQUEST_DEMAND && !client->owed++)
		expect(client);
}

static void send_demand(evutil_socket_t fd, short what, void *pointer)
{
	struct client *client = pointer;

	(void)fd, (void)what;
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
	send_request(client, &(struct request){ REQUEST_START, .backlog = client->wants_past });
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
	free(client->own_path);
	free(client);
}

static const struct source_ops client_ops = {
	.start = client_start,
	.request = client_request,
	.demand = client_demand,
	.free = client_free,
};

/* A user's tree starts at their own cgroup, so for them that directory is where it is mounted. */
static void mount_at_own_cgroup(struct client *client, struct env *wanted_env)
{
	const struct env *theirs = client->event_map.theirs;
	autofree char *path = peer_self_path(theirs);
	autofree char *directory =
		xasprintf("%s%s", wanted_env->mount ?: theirs->mount, path ?: "");
	struct stat status;

	if (!path || !path[1] || stat(directory, &status) ||
	    status.st_ino != client->message.welcome.root)
		return;
	free(wanted_env->mount);
	wanted_env->mount = xstrdup(directory);
	client->own_path = xstrdup(path);
}

/* Fills in what a user cannot know before the welcome. */
static void complete_wanted_env(struct client *client, const struct share_options *options)
{
	struct env *wanted_env = env_copy(client->wanted_env);

	mount_at_own_cgroup(client, wanted_env);
	if (options->adds_events)
		event_map_add_events(wanted_env, client->event_map.theirs);
	env_unref(client->wanted_env);
	client->wanted_env = wanted_env;
	event_map_clear(&client->event_map);
}

static int accept_welcome(struct client *client, const struct share_options *options,
			  struct error *error)
{
	const struct welcome *welcome = &client->message.welcome;

	if (client->message.kind != MESSAGE_WELCOME)
		return error_set(error, "spoke out of turn");
	if (event_map_check_root(client->wanted_env, client->event_map.theirs, welcome, error) ||
	    event_map_check_host_root(options->host_root, welcome, error))
		return -1;
	if (welcome->restricted)
		complete_wanted_env(client, options);
	return 0;
}

struct source *client_new(int fd, struct env *wanted_env)
{
	struct client *client = xcalloc(1, sizeof(*client));

	client->source = (struct source){ .ops = &client_ops, .kind = SOURCE_LIVE };
	client->fd = fd;
	client->input = alloc_check(evbuffer_new());
	client->output = alloc_check(evbuffer_new());
	client->decoder = decoder_new();
	client->wanted_env = wanted_env ? env_ref(wanted_env) : env_new();
	return &client->source;
}

/* VISIT_ATTACHED if `message` is now the next one. */
static enum visit poll_message(struct client *client, struct error *error)
{
	const bool connected = protocol_receive(client->fd, client->input, READ_BYTES);
	const int result = next_message(client, error);

	if (result)
		return result < 0 ? VISIT_DECLINED : VISIT_ATTACHED;
	return connected ? VISIT_PENDING : VISIT_NOBODY;
}

enum visit client_read_welcome(struct source *source, const struct share_options *options,
			       struct error *error)
{
	struct client *client = client_of(source);
	const enum visit visit = poll_message(client, error);

	client->wants_past = options->wants_past;
	if (visit == VISIT_ATTACHED && accept_welcome(client, options, error))
		return VISIT_DECLINED;
	return visit;
}

/* Starting ends an interval, which brings every viewer's sum up to the moment of the change. */
enum visit client_ask_to_yield(struct source *source, const struct env *wanted_env,
			       struct error *error)
{
	struct client *client = client_of(source);
	enum visit visit;

	while ((visit = poll_message(client, error)) == VISIT_ATTACHED) {
		if (client->message.kind != MESSAGE_WELCOME)
			continue;
		if (event_map_check_successor(wanted_env, client->event_map.theirs, error)) {
			error_set(error, "cannot become a viewer, as this one %s", error->message);
			return VISIT_DECLINED;
		}
		queue_request(client, &(struct request){ .kind = REQUEST_START });
		queue_request(client, &(struct request){ .kind = REQUEST_YIELD });
		protocol_send(client->fd, client->output);
	}
	return visit;
}

int client_check_path(const struct source *source, const char *typed, struct error *error)
{
	const char *own = client_of(source)->own_path;
	autofree char *trimmed = text_trim(typed ?: "");
	const char *path = strchr(trimmed, '/');

	if (!own || !path || (path > trimmed && path[-1] != ':') || !text_starts_with(path, own))
		return 0;
	const char *rest = path + strlen(own);

	if (*rest && *rest != '/')
		return 0;
	return error_set(error, "without root, your own cgroup %s is shown as /; give %s instead",
			 own, *rest ? rest : "/");
}

const struct sample *client_remains(const struct source *source)
{
	return &client_of(source)->parts;
}

bool client_gave_up(const struct source *source)
{
	return client_of(source)->gave_up;
}
