/*
 * Keeps one run of samples going while the source underneath changes. Whatever that source yields
 * is queued, and handed on from an event of this file's own: the consumer never runs inside the
 * source, so it can always be replaced.
 */
#include "share/share.h"

#include <event2/event.h>
#include <poll.h>
#include <sys/stat.h>

#include "sample/source/demand.h"
#include "share/election.h"
#include "share/peer.h"
#include "share/server/collector.h"

/* Rates over the first instant of a new source would be noise. */
#define SETTLING_NS (100 * NS_PER_MS)

/* What becomes of the source's samples. */
enum sample_flow {
	FLOW_STOPPED, /* there is no source that is ready */
	FLOW_PRIMING, /* its next sample only starts an interval with the details */
	FLOW_RUNNING, /* it gets every request, once `settled` has passed */
	FLOW_ENDED,   /* for good */
};

enum sink_call_kind {
	CALL_SAMPLE,
	CALL_READY,
	CALL_END,
};

struct sink_call {
	enum sink_call_kind kind;
	struct sample sample;
};

struct share {
	struct source source;
	struct share_options options;
	struct election election;
	struct event_base *loop;
	struct sink input, *output;
	struct event *dispatch, *election_event, *settled;
	VEC(struct sink_call) queue;
	size_t dispatched;
	struct demand demand;
	uint32_t owed; /* requests whose answers are not yet queued */
	bool ready;    /* the consumer's ready() has been queued */
	enum sample_flow flow;
	struct sample remains; /* what earlier sources counted after the last sample queued */
	struct sample bridge;  /* the gap and the new tree, which go before the next sample */
	struct env *env;       /* of the last sample queued */
	uint64_t root;
	struct error error; /* why it ended */
};

static struct share *share_of(struct source *source)
{
	return container_of(source, struct share, source);
}

static bool is_flowing(const struct share *share)
{
	return share->flow == FLOW_PRIMING || share->flow == FLOW_RUNNING;
}

static void on_election(evutil_socket_t fd, short what, void *pointer);

/* After anything that may have changed the election's wait. */
static void schedule_election(struct share *share)
{
	const int fd = share->election.handshake.fd;
	const struct timeval wait = clock_timeval(share->election.wait_ns);

	event_del(share->election_event);
	event_assign(share->election_event, share->loop, fd, fd < 0 ? 0 : EV_READ, on_election,
		     share);
	if (share->election.wait_ns != ELECTION_NEVER)
		event_add(share->election_event, &wait);
}

static void on_dispatch(evutil_socket_t fd, short what, void *pointer)
{
	struct share *share = pointer;
	struct sink_call call = share->queue.at[share->dispatched++];

	(void)fd;
	(void)what;
	if (share->dispatched < share->queue.len)
		event_active(share->dispatch, 0, 0);
	else
		share->dispatched = share->queue.len = 0;
	if (call.kind == CALL_SAMPLE)
		share->output->sample(share->output, &call.sample);
	else if (call.kind == CALL_READY)
		share->output->ready(share->output);
	else
		share->output->end(share->output, &share->error);
	sample_clear(&call.sample);
}

static struct sample *queue_call(struct share *share, enum sink_call_kind kind)
{
	struct sink_call *call = vec_add(&share->queue);

	call->kind = kind;
	event_active(share->dispatch, 0, 0);
	return &call->sample;
}

/* `error` has been set. */
static void end_with_error(struct share *share)
{
	if (share->flow != FLOW_ENDED)
		queue_call(share, CALL_END);
	share->flow = FLOW_ENDED;
	event_del(share->election_event);
}

/* Leaves in `bridge` all that has happened since the last sample queued. */
static void gather_sample(struct share *share, const struct sample *sample)
{
	sample_add(&share->bridge, sample);
	if (share->remains.env && env_compatible(share->remains.env, sample->env)) {
		sample_add(&share->remains, &share->bridge);
		sample_clear(&share->bridge);
		share->bridge = share->remains;
		share->remains = (struct sample){ 0 };
	}
	sample_clear(&share->remains);
}

static void forward_sample(struct share *share, const struct sample *sample)
{
	gather_sample(share, sample);
	const uint64_t root = sample_described_root(&share->bridge);

	/* A tree has one root for good, unless the env says that it starts afresh. */
	if (root && share->root && root != share->root &&
	    env_compatible(share->env, share->bridge.env)) {
		error_set(&share->error, "the cgroup that this process may see has changed; "
					 "start cgperf again");
		end_with_error(share);
		return;
	}
	share->root = root ?: share->root;
	env_unref(share->env);
	share->env = env_ref(share->bridge.env);
	if (share->election.why_alone)
		sample_warn(&share->bridge, "not_shared", "%s", share->election.why_alone);
	if (share->options.gives_max_cost && share->bridge.env->shared)
		sample_warn(&share->bridge, "max_cost_ignored",
			    "the collector's --max-cost applies; add --no-share to use your own");
	*queue_call(share, CALL_SAMPLE) = share->bridge;
	share->bridge = (struct sample){ 0 };
}

static void pass_demand(struct share *share)
{
	struct source *source = share->election.source;

	/* A collector waits for no viewer's symbols, so a profile would miss its last stacks. */
	if (share->election.state == ELECTION_VIEWER && share->demand.patient &&
	    (share->demand.details & DETAIL_STACKS) && peer_self_is_privileged()) {
		share->flow = FLOW_STOPPED;
		election_secede(&share->election, "would not wait for a profile's symbols");
		schedule_election(share);
	} else if (source && source->ops->demand) {
		source->ops->demand(source, &share->demand);
	}
}

static void on_sample(struct sink *sink, const struct sample *sample)
{
	struct share *share = container_of(sink, struct share, input);

	if (share->flow == FLOW_ENDED)
		return;
	if (!share->ready) {
		forward_sample(share, sample);
	} else if (share->flow != FLOW_RUNNING) {
		vec_each(change, &sample->changes)
			sample_change(&share->bridge, change);
		if (share->flow == FLOW_PRIMING)
			share->flow = FLOW_RUNNING;
	} else {
		share->owed--;
		share->election.failures = 0;
		forward_sample(share, sample);
	}
}

static void on_settled(evutil_socket_t fd, short what, void *pointer)
{
	const struct share *share = pointer;

	(void)fd;
	(void)what;
	for (uint32_t i = 0; is_flowing(share) && i < share->owed; i++)
		share->election.source->ops->request(share->election.source);
}

/* After a change of source, the details go on without waiting for the consumer's next request. */
static void on_ready(struct sink *sink)
{
	struct share *share = container_of(sink, struct share, input);
	struct source *source = share->election.source;
	const struct timeval settling = clock_timeval(SETTLING_NS);

	if (share->flow == FLOW_ENDED || election_confirm(&share->election, &share->error)) {
		end_with_error(share);
		return;
	}
	schedule_election(share);
	share->flow = share->ready && share->demand.details ? FLOW_PRIMING : FLOW_RUNNING;
	if (share->flow == FLOW_PRIMING)
		source->ops->request(source);
	if (share->ready) {
		evtimer_add(share->settled, &settling);
	} else {
		share->ready = true;
		queue_call(share, CALL_READY);
		on_settled(-1, 0, share);
	}
}

static void on_end(struct sink *sink, const struct error *error)
{
	struct share *share = container_of(sink, struct share, input);

	if (share->flow == FLOW_ENDED)
		return;
	const struct sample *remains = election_lose(&share->election, error);

	if (!remains) {
		error_set(&share->error, "%s",
			  error ? error->message : "the counters have stopped");
		share->error.status = error ? error->status : STATUS_FAILED;
		end_with_error(share);
		return;
	}
	if (share->flow == FLOW_RUNNING && remains->env) {
		gather_sample(share, remains);
		share->remains = share->bridge;
		share->bridge = (struct sample){ 0 };
	}
	share->flow = FLOW_STOPPED;
	schedule_election(share);
}

static void start_source(struct share *share)
{
	share->flow = FLOW_STOPPED;
	sample_clear(&share->bridge);
	if (share->env) {
		share->bridge.gap = true;
		sample_change(&share->bridge, &(struct change){ .kind = CHANGE_RESET });
	}
	share->election.source->ops->start(share->election.source, share->loop, &share->input);
	pass_demand(share);
}

static void on_election(evutil_socket_t fd, short what, void *pointer)
{
	struct share *share = pointer;

	(void)fd;
	(void)what;
	share->options.wants_backlog &= !share->env;
	const enum step step = election_step(&share->election, &share->error);

	if (step == STEP_FAILED) {
		end_with_error(share);
		return;
	}
	schedule_election(share);
	if (step == STEP_NEW_SOURCE)
		start_source(share);
}

static void share_start(struct source *source, struct event_base *loop, struct sink *sink)
{
	struct share *share = share_of(source);

	share->loop = loop;
	share->output = sink;
	share->dispatch = alloc_check(event_new(loop, -1, 0, on_dispatch, share));
	share->election_event = alloc_check(evtimer_new(loop, on_election, share));
	share->settled = alloc_check(evtimer_new(loop, on_settled, share));
	start_source(share);
}

static void share_request(struct source *source)
{
	struct share *share = share_of(source);

	share->owed++;
	if (is_flowing(share) && !evtimer_pending(share->settled, NULL))
		share->election.source->ops->request(share->election.source);
}

static void share_demand(struct source *source, const struct demand *demand)
{
	struct share *share = share_of(source);

	demand_copy(&share->demand, demand);
	if (share->loop && share->flow != FLOW_ENDED)
		pass_demand(share);
}

static void share_pause(struct source *source, bool paused)
{
	struct share *share = share_of(source);

	if (!share->loop || share->flow == FLOW_ENDED)
		return;
	event_del(share->election_event);
	if (paused) {
		share->flow = FLOW_STOPPED;
		election_clear(&share->election);
	} else {
		election_elect(&share->election);
	}
	schedule_election(share);
}

static void share_free(struct source *source)
{
	struct share *share = share_of(source);
	const bool collecting = is_flowing(share) && share->election.state == ELECTION_COLLECTOR;

	/* The consumer may be gone, so nothing more is handed on. */
	share->flow = FLOW_ENDED;
	if (share->loop) {
		event_del(share->dispatch);
		event_del(share->election_event);
		if (collecting)
			collector_wind_up(share->election.source);
		event_free(share->settled);
		event_free(share->dispatch);
		event_free(share->election_event);
	}
	election_clear(&share->election);
	for (size_t i = share->dispatched; i < share->queue.len; i++)
		sample_clear(&share->queue.at[i].sample);
	vec_free(&share->queue);
	demand_clear(&share->demand);
	sample_clear(&share->bridge);
	sample_clear(&share->remains);
	env_unref(share->env);
	env_unref(share->options.wanted_env);
	free((char *)share->options.socket);
	free(share);
}

static const struct source_ops share_ops = {
	.start = share_start,
	.request = share_request,
	.demand = share_demand,
	.pause = share_pause,
	.free = share_free,
};

char *share_socket_path(const char *given, const char *host_root)
{
	const char *path = given ?: getenv("CGPERF_SOCKET");
	struct stat hosts, ours;

	if (path && *path)
		return xstrdup(path);
	autofree char *below = xasprintf("%s" SHARE_DEFAULT_SOCKET, host_root ?: "");

	if (lstat(below, &hosts) || !S_ISSOCK(hosts.st_mode))
		return xstrdup(SHARE_DEFAULT_SOCKET);
	/* A container may have the host's / read-only, and the socket's directory mounted to write
	 * in. */
	const bool same = !lstat(SHARE_DEFAULT_SOCKET, &ours) && ours.st_dev == hosts.st_dev &&
			  ours.st_ino == hosts.st_ino;

	return xstrdup(same ? SHARE_DEFAULT_SOCKET : below);
}

struct source *share_open(const struct share_options *options, struct error *error)
{
	struct share *share = xcalloc(1, sizeof(*share));
	enum step step;

	share->source = (struct source){ .ops = &share_ops, .kind = SOURCE_LIVE };
	share->input = (struct sink){ on_sample, on_ready, on_end };
	share->options = *options;
	share->options.socket = share_socket_path(options->socket, options->host_root);
	env_ref(options->wanted_env);
	share->election = election_new(&share->options);
	/* No loop is running yet for the first election. */
	election_elect(&share->election);
	while ((step = election_step(&share->election, error)) == STEP_WAITING)
		poll(&(struct pollfd){ share->election.handshake.fd, POLLIN, 0 }, 1,
		     (int)(share->election.wait_ns / NS_PER_MS));
	if (step != STEP_FAILED && !handshake_check_path(&share->election.handshake, error))
		return &share->source;
	share_free(&share->source);
	return NULL;
}
