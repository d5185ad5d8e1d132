#include "share/client.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "sample/demand.h"
#include "share/event_map.h"
#include "share/peer.h"

/* Scrolling changes the demand at each key. Those within this time are sent as one. */
#define DEMAND_DELAY_NS (50 * NS_PER_MS)

enum {
	READ_BYTES = 120 << 10 /* malloc() would map anything much larger afresh each time */
};

struct viewer {
	struct source source;
	struct sink *sink;
	int fd;
	struct evbuffer *input, *output;
	struct decoder *decoder;
	struct setup *wish;
	char *own_path; /* NULL unless the tree is shown from that cgroup, not from the top */
	struct cover cover;
	struct message message;
	struct sample parts;
	struct demand wanted, sent;
	struct event *readable, *writable, *demand_timer;
	uint32_t owed; /* answers, counting ready() as one */
	bool wants_past, ended, gave_up;
};

static struct viewer *viewer_of(const struct source *source)
{
	return container_of(source, struct viewer, source);
}

/* 1 if `message` is now the next one, 0 if none has come whole, or -1. */
static int next_message(struct viewer *viewer, struct error *error)
{
	size_t length;
	autofree char *line = evbuffer_readln(viewer->input, &length, EVBUFFER_EOL_LF);

	if (!line && evbuffer_get_length(viewer->input) > CODEC_LINE_LIMIT)
		return error_set(error, "sent an endless line");
	if (!line)
		return 0;
	if (message_parse(viewer->decoder, line, length, &viewer->message, error) ||
	    cover_project(&viewer->cover, viewer->wish, &viewer->message.sample, error))
		return -1;
	return 1;
}

static void expect(struct viewer *viewer)
{
	const struct timeval patience = clock_timeval(VIEWER_PATIENCE_NS);

	if (!viewer->ended)
		event_add(viewer->readable, viewer->owed ? &patience : NULL);
}

static void end(struct viewer *viewer, const struct error *error)
{
	viewer->ended = true;
	event_del(viewer->writable);
	event_del(viewer->demand_timer);
	viewer->sink->end(viewer->sink, error);
}

static int deliver(struct viewer *viewer, struct error *error)
{
	const enum message_kind kind = viewer->message.kind;
	const struct sample *sample = &viewer->message.sample;

	if (kind == MESSAGE_WELCOME || (kind != MESSAGE_PART && !viewer->owed))
		return error_set(error, "spoke out of turn");
	if (kind == MESSAGE_PART || viewer->parts.setup) {
		sample_add(&viewer->parts, sample);
		sample = &viewer->parts;
	}
	if (kind == MESSAGE_PART)
		return 0;
	viewer->owed -= kind != MESSAGE_BACKGROUND;
	viewer->sink->sample(viewer->sink, sample);
	sample_clear(&viewer->parts);
	if (kind == MESSAGE_READY)
		viewer->sink->ready(viewer->sink);
	return 0;
}

static int receive(struct viewer *viewer, struct error *error)
{
	int result;

	if (!protocol_receive(viewer->fd, viewer->input, READ_BYTES))
		return error_set(error, "closed the connection");
	while ((result = next_message(viewer, error)) > 0)
		if (deliver(viewer, error))
			return -1;
	return result;
}

static void on_readable(evutil_socket_t fd, short what, void *pointer)
{
	struct viewer *viewer = pointer;
	struct error error;

	/* The time also runs out when it is this process that was stopped. */
	viewer->gave_up = what == EV_TIMEOUT && !poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, 0);
	if (viewer->gave_up ? error_set(&error, VIEWER_SILENCE) : receive(viewer, &error))
		end(viewer, &error);
	else
		expect(viewer);
}

/* A failure needs no handling here: the socket then reads as closed. */
static void on_writable(evutil_socket_t fd, short what, void *pointer)
{
	struct viewer *viewer = pointer;

	(void)fd, (void)what;
	if (protocol_send(viewer->fd, viewer->output) && evbuffer_get_length(viewer->output))
		event_add(viewer->writable, NULL);
}

static void queue_request(struct viewer *viewer, const struct request *request)
{
	const bool restricted = viewer->message.welcome.restricted;
	autofree char *line =
		request_print(request, restricted ? USER_GAUGED_LIMIT : ROOT_GAUGED_LIMIT);

	evbuffer_add(viewer->output, line, strlen(line));
}

static void send_request(struct viewer *viewer, const struct request *request)
{
	if (viewer->ended)
		return;
	queue_request(viewer, request);
	on_writable(viewer->fd, EV_WRITE, viewer);
	if (request->kind != REQUEST_DEMAND && !viewer->owed++)
		expect(viewer);
}

static void send_demand(evutil_socket_t fd, short what, void *pointer)
{
	struct viewer *viewer = pointer;

	(void)fd, (void)what;
	if (demand_same_details(&viewer->wanted, &viewer->sent) &&
	    demand_same_gauges(&viewer->wanted, &viewer->sent))
		return;
	demand_copy(&viewer->sent, &viewer->wanted);
	send_request(viewer, &(struct request){ REQUEST_DEMAND, .demand = viewer->sent });
}

static void viewer_start(struct source *source, struct event_base *loop, struct sink *sink)
{
	struct viewer *viewer = viewer_of(source);
	const int fd = viewer->fd;

	viewer->sink = sink;
	viewer->readable = alloc_check(event_new(loop, fd, EV_READ, on_readable, viewer));
	viewer->writable = alloc_check(event_new(loop, fd, EV_WRITE, on_writable, viewer));
	viewer->demand_timer = alloc_check(evtimer_new(loop, send_demand, viewer));
	send_request(viewer, &(struct request){ REQUEST_START, .past = viewer->wants_past });
}

static void viewer_request(struct source *source)
{
	send_demand(-1, 0, viewer_of(source));
	send_request(viewer_of(source), &(struct request){ .kind = REQUEST_SAMPLE });
}

static void viewer_demand(struct source *source, const struct demand *demand)
{
	const struct timeval delay = clock_timeval(DEMAND_DELAY_NS);
	struct viewer *viewer = viewer_of(source);

	demand_copy(&viewer->wanted, demand);
	if (viewer->demand_timer && !evtimer_pending(viewer->demand_timer, NULL))
		evtimer_add(viewer->demand_timer, &delay);
}

static void viewer_free(struct source *source)
{
	struct viewer *viewer = viewer_of(source);

	if (viewer->sink) {
		event_free(viewer->readable);
		event_free(viewer->writable);
		event_free(viewer->demand_timer);
	}
	close(viewer->fd);
	evbuffer_free(viewer->input);
	evbuffer_free(viewer->output);
	decoder_free(viewer->decoder);
	setup_unref(viewer->wish);
	cover_clear(&viewer->cover);
	sample_clear(&viewer->message.sample);
	sample_clear(&viewer->parts);
	demand_clear(&viewer->wanted);
	demand_clear(&viewer->sent);
	free(viewer->own_path);
	free(viewer);
}

static const struct source_ops viewer_ops = {
	.start = viewer_start,
	.request = viewer_request,
	.demand = viewer_demand,
	.free = viewer_free,
};

/* A user's tree starts at their own cgroup, so for them that directory is where it is mounted. */
static void mount_at_own_cgroup(struct viewer *viewer, struct setup *wish)
{
	const struct setup *theirs = viewer->cover.theirs;
	autofree char *path = peer_self_path(theirs);
	autofree char *directory = xasprintf("%s%s", wish->mount ?: theirs->mount, path ?: "");
	struct stat status;

	if (!path || !path[1] || stat(directory, &status) ||
	    status.st_ino != viewer->message.welcome.root)
		return;
	free(wish->mount);
	wish->mount = xstrdup(directory);
	viewer->own_path = xstrdup(path);
}

/* Fills in what a user cannot know before the welcome. */
static void complete_wish(struct viewer *viewer, const struct share_options *options)
{
	struct setup *wish = setup_copy(viewer->wish);

	mount_at_own_cgroup(viewer, wish);
	if (options->adds_events)
		cover_add_events(wish, viewer->cover.theirs);
	setup_unref(viewer->wish);
	viewer->wish = wish;
	cover_clear(&viewer->cover);
}

static int accept_welcome(struct viewer *viewer, const struct share_options *options,
			  struct error *error)
{
	const struct welcome *welcome = &viewer->message.welcome;

	if (viewer->message.kind != MESSAGE_WELCOME)
		return error_set(error, "spoke out of turn");
	if (cover_check_root(viewer->wish, viewer->cover.theirs, welcome, error) ||
	    cover_check_host_root(options->host_root, welcome, error))
		return -1;
	if (welcome->restricted)
		complete_wish(viewer, options);
	return 0;
}

struct source *viewer_new(int fd, struct setup *wish)
{
	struct viewer *viewer = xcalloc(1, sizeof(*viewer));

	viewer->source = (struct source){ .ops = &viewer_ops, .kind = SOURCE_LIVE };
	viewer->fd = fd;
	viewer->input = alloc_check(evbuffer_new());
	viewer->output = alloc_check(evbuffer_new());
	viewer->decoder = decoder_new();
	viewer->wish = wish ? setup_ref(wish) : setup_new();
	return &viewer->source;
}

/* VISIT_ATTACHED if `message` is now the next one. */
static enum visit poll_message(struct viewer *viewer, struct error *error)
{
	const bool connected = protocol_receive(viewer->fd, viewer->input, READ_BYTES);
	const int result = next_message(viewer, error);

	if (result)
		return result < 0 ? VISIT_DECLINED : VISIT_ATTACHED;
	return connected ? VISIT_PENDING : VISIT_NOBODY;
}

enum visit viewer_read_welcome(struct source *source, const struct share_options *options,
			       struct error *error)
{
	struct viewer *viewer = viewer_of(source);
	const enum visit visit = poll_message(viewer, error);

	viewer->wants_past = options->wants_past;
	if (visit == VISIT_ATTACHED && accept_welcome(viewer, options, error))
		return VISIT_DECLINED;
	return visit;
}

/* Starting ends an interval, which brings every viewer's sum up to the moment of the change. */
enum visit viewer_ask_to_yield(struct source *source, const struct setup *wish, struct error *error)
{
	struct viewer *viewer = viewer_of(source);
	enum visit visit;

	while ((visit = poll_message(viewer, error)) == VISIT_ATTACHED) {
		if (viewer->message.kind != MESSAGE_WELCOME)
			continue;
		if (cover_check_successor(wish, viewer->cover.theirs, error)) {
			error_set(error, "cannot become a viewer, as this one %s", error->message);
			return VISIT_DECLINED;
		}
		queue_request(viewer, &(struct request){ .kind = REQUEST_START });
		queue_request(viewer, &(struct request){ .kind = REQUEST_YIELD });
		protocol_send(viewer->fd, viewer->output);
	}
	return visit;
}

int viewer_check_path(const struct source *source, const char *typed, struct error *error)
{
	const char *own = viewer_of(source)->own_path;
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

const struct sample *viewer_remains(const struct source *source)
{
	return &viewer_of(source)->parts;
}

bool viewer_gave_up(const struct source *source)
{
	return viewer_of(source)->gave_up;
}
