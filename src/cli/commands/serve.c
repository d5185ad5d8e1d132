/* `cgperf serve`: one collector for every viewer, for Prometheus and for recordings. */
#include <errno.h>
#include <unistd.h>

#include "cli/commands/commands.h"
#include "cli/http/address.h"
#include "cli/http/server.h"
#include "cli/live/recording.h"

#define DEFAULT_MAX_SIZE (UINT64_C(1) << 30)
#define RECORDING_RETRY_NS (10 * NS_PER_S)

struct server {
	struct address address;
	int socket; /* -1 without --listen, and once `http` has it */
	struct http *http;
	struct exporter exporter;
	struct recording recording;
	uint64_t retry_ns; /* when to try recording again; 0 unless it has failed */
};

static void stop_recording(struct server *server, struct error *failure)
{
	const struct recorder_options options = server->recording.options;

	if (!server->retry_ns)
		error_log("not recording for now: %s", failure->message);
	recording_close(&server->recording, -1, failure);
	server->recording = (struct recording){ .options = options };
	server->retry_ns = clock_ns(CLOCK_MONOTONIC) + RECORDING_RETRY_NS;
}

static void record_sample(struct server *server, struct session *session,
			  const struct sample *sample)
{
	struct recording *recording = &server->recording;
	struct error failure;

	if (!recording->recorder) {
		if (clock_ns(CLOCK_MONOTONIC) >= server->retry_ns &&
		    recording_begin(recording, session, sample, &failure))
			stop_recording(server, &failure);
	} else if (recording_take(recording, session, sample, &failure)) {
		stop_recording(server, &failure);
	} else if (server->retry_ns) {
		server->retry_ns = 0;
		error_log("recording again in %s", recording->options.path);
	}
}

static void export_sample(struct server *server, const struct session *session,
			  const struct sample *sample)
{
	exporter_add(&server->exporter, sample, &session->model.tree, &session->display.query);
	if (server->retry_ns)
		sample_warn(&server->exporter.latest, "not_recording", "see the log for the cause");
	http_refresh(server->http);
}

/* Every series is there from the first scrape, at zero, so that rate() sees its first counts. */
static void start_exporting(struct server *server, const struct session *session,
			    const struct sample *sample)
{
	const struct sample start = { .env = sample->env,
				      .time_ns = sample->time_ns,
				      .cpu_count = sample->cpu_count,
				      .absent = sample->absent,
				      .blind_depth = sample->blind_depth,
				      .idle.missing =
					      sample->idle.cpu_ns ? 0 : sample->idle.missing,
				      .warnings = sample->warnings };

	server->http = http_new(session->loop, server->socket, &server->exporter);
	server->socket = -1;
	export_sample(server, session, &start);
	vec_each(warning, &sample->warnings)
		error_log("warning: %s", warning->message);
	error_log("serving http://%s/metrics", server->address.text);
}

static int begin_serving(struct session *session, const struct sample *sample, struct error *error)
{
	struct server *server = session->plan->context;

	session_spool(session, STDERR_FILENO);
	if (session->options->record &&
	    recording_begin(&server->recording, session, sample, error)) {
		/* A wrong directory or size is the user's to correct. A full disk is no reason to
		 * stop. */
		if (error->cause != ENOSPC && error->cause != EDQUOT)
			return -1;
		stop_recording(server, error);
	}
	if (session->options->listen)
		start_exporting(server, session, sample);
	return 0;
}

static int serve_sample(struct session *session, const struct sample *sample,
			struct error *error UNUSED)
{
	struct server *server = session->plan->context;

	if (session->options->record)
		record_sample(server, session, sample);
	if (server->http)
		export_sample(server, session, sample);
	return 0;
}

static void stop_http(struct session *session)
{
	struct server *server = session->plan->context;

	http_free(server->http);
}

static int check_options(const struct options *options, struct error *error)
{
	if (options->max_size && !options->record)
		return error_usage(error, "--max-size limits recordings; add --record DIR");
	if (options->display.depth != DEPTH_UNLIMITED && !options->listen)
		return error_usage(error, "--depth limits what /metrics holds; add --listen PORT");
	if (options->no_share && options->allow_users)
		return error_usage(error,
				   "--no-share admits no viewers; leave it or --allow-users out");
	if (options->no_share && !options->listen && !options->record)
		return error_usage(error, "with --no-share there is nothing to serve; add --listen "
					  "PORT or --record DIR");
	return 0;
}

int command_serve(const struct options *options, struct error *error)
{
	struct server server = {
		.socket = -1,
		.recording.options = { .path = options->record,
				       .max_size = options->max_size ?: DEFAULT_MAX_SIZE,
				       .directory = true },
	};
	const struct session_plan plan = {
		.role = { .offer = true, .must_offer = true },
		.duration_ns = options->duration_ns,
		.budgets = true,
		.finishes = true,
		.begin = begin_serving,
		.take = serve_sample,
		.end = stop_http,
		.context = &server,
	};

	if (check_options(options, error))
		return -1;
	if (options->listen) {
		if (address_parse(options->listen, &server.address, error))
			return -1;
		server.socket = address_listen(&server.address, error);
		if (server.socket < 0)
			return -1;
	}
	const int result = session_run(options, &plan, error);

	if (server.socket >= 0)
		close(server.socket);
	exporter_clear(&server.exporter);
	return recording_close(&server.recording, result, error);
}
