#include "cli/http/server.h"

#include <assert.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <sys/queue.h>
#include <zlib.h>

#include "cli/http/accept.h"

#define REQUEST_NS (5 * NS_PER_S)
#define REPLY_NS (60 * NS_PER_S)

enum {
	CLIENT_LIMIT = 64,
	HEADER_LIMIT = 16 << 10,
	/* evhttp's own limits miss a chunk's first line, and what is sent during the reply. */
	RECEIVED_LIMIT = 64 << 10,
	/* Replies under way hold at most this much, or this many pages if that is more. */
	HELD_BYTES = 4 << 20,
	HELD_PAGES = 3,
	/* The 16 asks zlib for gzip's framing. */
	GZIP_WINDOW_BITS = MAX_WBITS + 16,
};

struct body {
	char *text;
	size_t size;
	uint32_t references;
	uint64_t pruning; /* the last that let it stay */
};

struct held_pages {
	uint64_t pruning;
	size_t bytes, pages;
};

struct http_client {
	TAILQ_ENTRY(http_client) link;
	struct http *http;
	struct bufferevent *stream;
	struct evhttp_connection *connection; /* NULL until it is adopted */
	struct evbuffer_cb_entry *input_watch;
	size_t received;
	uint64_t deadline_ns;
	struct body *body; /* being sent, or NULL */
};

struct http {
	const struct exporter *exporter;
	struct evhttp *server;
	struct evconnlistener *listener;
	struct event *prune;
	uint64_t prunings;
	TAILQ_HEAD(client_queue, http_client) clients; /* oldest first */
	struct body *plain[DIALECT_COUNT], *gzipped[DIALECT_COUNT];
};

static void body_unref(struct body *body)
{
	if (body && !--body->references) {
		free(body->text);
		free(body);
	}
}

static void on_sent(const void *data UNUSED, size_t size UNUSED, void *body)
{
	body_unref(body);
}

/* At the fastest level, since counting waits meanwhile. */
static struct body *compress_body(const struct body *plain)
{
	struct body *body = xcalloc(1, sizeof(*body));
	z_stream stream = { .next_in = (Bytef *)plain->text, .avail_in = (uInt)plain->size };

	alloc_check(deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, MAX_MEM_LEVEL,
				 Z_DEFAULT_STRATEGY) == Z_OK
			    ? body
			    : NULL);
	stream.avail_out = (uInt)deflateBound(&stream, plain->size);
	body->text = alloc_check(malloc(stream.avail_out));
	stream.next_out = (Bytef *)body->text;
	const int result = deflate(&stream, Z_FINISH);

	assert(result == Z_STREAM_END);
	body->size = stream.total_out;
	body->text = alloc_check(realloc(body->text, body->size));
	body->references = 1;
	deflateEnd(&stream);
	return body;
}

static struct body *obtain_body(struct http *http, enum dialect dialect, bool gzip)
{
	if (!http->plain[dialect]) {
		struct body *body = xcalloc(1, sizeof(*body));
		FILE *stream = alloc_check(open_memstream(&body->text, &body->size));

		report_openmetrics(stream, http->exporter, dialect);
		const bool whole = !ferror(stream);

		alloc_check(!fclose(stream) && whole ? body->text : NULL);
		body->references = 1;
		http->plain[dialect] = body;
	}
	if (gzip && !http->gzipped[dialect])
		http->gzipped[dialect] = compress_body(http->plain[dialect]);
	return gzip ? http->gzipped[dialect] : http->plain[dialect];
}

void http_refresh(struct http *http)
{
	for (int dialect = 0; dialect < DIALECT_COUNT; dialect++) {
		body_unref(http->plain[dialect]);
		body_unref(http->gzipped[dialect]);
		http->plain[dialect] = http->gzipped[dialect] = NULL;
	}
}

static void forget_client(struct evhttp_connection *connection UNUSED, void *context)
{
	struct http_client *client = context;

	evbuffer_remove_cb_entry(bufferevent_get_input(client->stream), client->input_watch);
	TAILQ_REMOVE(&client->http->clients, client, link);
	body_unref(client->body);
	free(client);
}

/* evhttp 2.1 tells of a new connection only by making it the argument of its stream's callbacks. */
static bool adopt_connection(struct http_client *client)
{
	struct bufferevent *stream = client->stream;
	void *connection = NULL;

	bufferevent_getcb(stream, NULL, NULL, NULL, &connection);
	client->connection = connection;
	if (connection)
		evhttp_connection_set_closecb(connection, forget_client, client);
	else
		forget_client(NULL, client);
	bufferevent_decref(stream);
	return connection;
}

/* Pages are met newest first, and each is counted once. */
static bool may_hold(struct held_pages *held, struct body *body)
{
	if (!body || body->pruning == held->pruning)
		return true;
	held->bytes += body->size;
	if (++held->pages > HELD_PAGES && held->bytes > HELD_BYTES)
		return false;
	body->pruning = held->pruning;
	return true;
}

/* Connections are closed only here, outside any callback of their own. */
static void on_prune(evutil_socket_t fd UNUSED, short what UNUSED, void *context)
{
	struct http *http = context;
	const uint64_t now = clock_ns(CLOCK_MONOTONIC);
	struct held_pages held = { .pruning = ++http->prunings };
	size_t kept = 0;

	for (struct http_client *client = TAILQ_LAST(&http->clients, client_queue), *older; client;
	     client = older) {
		older = TAILQ_PREV(client, client_queue, link);
		if (!client->connection && !adopt_connection(client))
			continue;
		if (now >= client->deadline_ns || client->received > RECEIVED_LIMIT ||
		    !may_hold(&held, client->body) || ++kept > CLIENT_LIMIT)
			evhttp_connection_free(client->connection);
	}
	evconnlistener_enable(http->listener);
}

static void on_received(struct evbuffer *buffer UNUSED, const struct evbuffer_cb_info *info,
			void *context)
{
	struct http_client *client = context;

	client->received += info->n_added;
	if (client->received > RECEIVED_LIMIT)
		event_active(client->http->prune, 0, 0);
}

/* Accepting waits for the pruning, so that a flood of connections takes turns with the samples. */
static struct bufferevent *on_connection(struct event_base *loop, void *context)
{
	struct http *http = context;
	struct http_client *client = xcalloc(1, sizeof(*client));

	client->http = http;
	client->deadline_ns = clock_ns(CLOCK_MONOTONIC) + REQUEST_NS;
	client->stream = alloc_check(bufferevent_socket_new(loop, -1, BEV_OPT_CLOSE_ON_FREE));
	client->input_watch = alloc_check(
		evbuffer_add_cb(bufferevent_get_input(client->stream), on_received, client));
	bufferevent_incref(client->stream);
	TAILQ_INSERT_TAIL(&http->clients, client, link);
	evconnlistener_disable(http->listener);
	event_active(http->prune, 0, 0);
	return client->stream;
}

/* Out of file descriptors, it would spin. The next pruning tries again. */
static void on_accept_failure(struct evconnlistener *listener, void *context UNUSED)
{
	evconnlistener_disable(listener);
}

static void attach_body(struct http *http, struct evhttp_request *request, struct body *body)
{
	const struct bufferevent *stream =
		evhttp_connection_get_bufferevent(evhttp_request_get_connection(request));
	struct http_client *client = TAILQ_FIRST(&http->clients);

	while (client->stream != stream)
		client = TAILQ_NEXT(client, link);
	/* One for the client, and one for the buffer, which libevent may free later. */
	body->references += 2;
	client->body = body;
	client->deadline_ns = clock_ns(CLOCK_MONOTONIC) + REPLY_NS;
	TAILQ_REMOVE(&http->clients, client, link);
	TAILQ_INSERT_TAIL(&http->clients, client, link);
	bufferevent_set_max_single_write(client->stream, body->size);
	alloc_check(evbuffer_add_reference(evhttp_request_get_output_buffer(request), body->text,
					   body->size, on_sent, body)
			    ? NULL
			    : body);
	event_active(http->prune, 0, 0);
}

static void on_metrics(struct evhttp_request *request, void *context)
{
	struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
	const struct representation form = http_accept(evhttp_request_get_input_headers(request));

	evhttp_add_header(headers, "Content-Type", form.content_type);
	if (form.gzip)
		evhttp_add_header(headers, "Content-Encoding", "gzip");
	evhttp_add_header(headers, "Vary", "Accept, Accept-Encoding");
	evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
	evhttp_add_header(headers, "Connection", "close");
	/* evhttp closes after HTTP/1.0 unless the request says otherwise. */
	evhttp_clear_headers(evhttp_request_get_input_headers(request));
	if (evhttp_request_get_command(request) == EVHTTP_REQ_GET)
		attach_body(context, request, obtain_body(context, form.dialect, form.gzip));
	evhttp_send_reply(request, HTTP_OK, "OK", NULL);
}

static void on_other(struct evhttp_request *request, void *context UNUSED)
{
	evhttp_send_error(request, HTTP_NOTFOUND, "Not Found; see /metrics");
}

struct http *http_new(struct event_base *loop, int socket, const struct exporter *exporter)
{
	const struct timeval round = clock_timeval(NS_PER_S);
	struct http *http = xcalloc(1, sizeof(*http));

	http->exporter = exporter;
	TAILQ_INIT(&http->clients);
	http->server = alloc_check(evhttp_new(loop));
	evhttp_set_max_headers_size(http->server, HEADER_LIMIT);
	evhttp_set_max_body_size(http->server, 0);
	evhttp_set_allowed_methods(http->server, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
	evhttp_set_bevcb(http->server, on_connection, http);
	evhttp_set_cb(http->server, "/metrics", on_metrics, http);
	evhttp_set_gencb(http->server, on_other, NULL);
	http->listener = alloc_check(evconnlistener_new(
		loop, NULL, NULL, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, socket));
	alloc_check(evhttp_bind_listener(http->server, http->listener));
	evconnlistener_set_error_cb(http->listener, on_accept_failure);
	http->prune = alloc_check(event_new(loop, -1, EV_PERSIST, on_prune, http));
	event_add(http->prune, &round);
	return http;
}

void http_free(struct http *http)
{
	if (!http)
		return;
	on_prune(-1, 0, http);
	evhttp_free(http->server);
	event_free(http->prune);
	http_refresh(http);
	free(http);
}
