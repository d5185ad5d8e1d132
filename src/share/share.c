/*
 * Keeps one run of samples going while the part underneath changes. Whatever that part yields is
 * queued, and handed on from an event of this file's own: the consumer never runs inside the part,
 * so it can always be replaced.
 */
#include "share/share.h"

#include <event2/event.h>

#include "sample/demand.h"
#include "share/collector.h"
#include "share/part.h"
#include "share/peer.h"
#include "share/viewer.h"

#define REVIEW_NS (2 * NS_PER_S)
/* Rates over the first instant of a new part would be noise. */
#define SETTLING_NS (100 * NS_PER_MS)
/* Time for the one that asked for the socket to bind it. */
#define GIVING_WAY_NS (200 * NS_PER_MS)

enum {
	/* Connections in a row that end before their first answer. */
	FAILURE_LIMIT = 3
};

enum news_kind {
	NEWS_SAMPLE,
	NEWS_READY,
	NEWS_END,
};

struct news {
	enum news_kind kind;
	struct sample sample;
};

struct share {
	struct source source;
	struct share_options options;
	struct part part;
	struct event_base *loop;
	struct sink input, *output;
	struct event *post, *restart, *review, *settled;
	VEC(struct news) queue;
	size_t posted;
	struct demand demand;
	uint32_t owed; /* requests whose answers are not yet queued */
	bool ready;    /* the consumer's ready() has been queued */
	bool flowing;  /* the part is ready, and gets every request once `settled` has passed */
	bool priming;  /* the part's next sample only starts an interval with the details */
	bool ended, has_viewed;
	struct sample remains; /* what earlier parts counted after the last sample queued */
	struct sample bridge;  /* the gap and the new tree, which go before the next sample */
	struct setup *setup;   /* of the last sample queued */
	uint64_t root;
	uint32_t failures;
	struct error error; /* why the viewer, or this source, ended */
};

static struct share *share_of(struct source *source)
{
	return container_of(source, struct share, source);
}

static void start_timer(struct event *timer, uint64_t wait_ns)
{
	const struct timeval wait = clock_timeval(wait_ns);

	evtimer_add(timer, &wait);
}

static void on_post(evutil_socket_t fd, short what, void *pointer)
{
	struct share *share = pointer;
	struct news news = share->queue.at[share->posted++];

	(void)fd, (void)what;
	if (share->posted < share->queue.len)
		event_active(share->post, 0, 0);
	else
		share->posted = share->queue.len = 0;
	if (news.kind == NEWS_SAMPLE)
		share->output->sample(share->output, &news.sample);
	else if (news.kind == NEWS_READY)
		share->output->ready(share->output);
	else
		share->output->end(share->output, &share->error);
	sample_clear(&news.sample);
}

static struct sample *enqueue(struct share *share, enum news_kind kind)
{
	struct news *news = vec_add(&share->queue);

	news->kind = kind;
	event_active(share->post, 0, 0);
	return &news->sample;
}

/* `error` has been set. */
static void fail(struct share *share)
{
	if (!share->ended)
		enqueue(share, NEWS_END);
	share->ended = true;
	share->flowing = false;
}

/* A tree has one root for good, unless the setup says that it starts afresh. */
static bool keeps_root(struct share *share, const struct sample *sample)
{
	const uint64_t root = sample_described_root(sample);

	if (root && share->root && root != share->root &&
	    setup_compatible(share->setup, sample->setup))
		return false;
	share->root = root ?: share->root;
	setup_unref(share->setup);
	share->setup = setup_ref(sample->setup);
	return true;
}

/* Leaves in `bridge` all that has happened since the last sample queued. */
static void gather(struct share *share, const struct sample *sample)
{
	sample_add(&share->bridge, sample);
	if (share->remains.setup && setup_compatible(share->remains.setup, sample->setup)) {
		sample_add(&share->remains, &share->bridge);
		sample_clear(&share->bridge);
		share->bridge = share->remains;
		share->remains = (struct sample){ 0 };
	}
	sample_clear(&share->remains);
}

static void keep_remains(struct share *share, const struct sample *remains)
{
	if (!share->flowing || share->priming || !remains->setup)
		return;
	gather(share, remains);
	share->remains = share->bridge;
	share->bridge = (struct sample){ 0 };
}

static void forward(struct share *share, const struct sample *sample)
{
	gather(share, sample);
	if (!keeps_root(share, &share->bridge)) {
		error_set(&share->error, "the cgroup that this process may see has changed; "
					 "start cgperf again");
		fail(share);
		return;
	}
	if (share->part.why_alone)
		sample_warn(&share->bridge, "not_shared", "%s", share->part.why_alone);
	*enqueue(share, NEWS_SAMPLE) = share->bridge;
	share->bridge = (struct sample){ 0 };
}

/* A collector waits for no viewer's symbols, so the last stacks of a profile would be missing. */
static bool needs_own_profiler(const struct share *share)
{
	return share->part.kind == PART_VIEWER && share->demand.patient &&
	       (share->demand.details & DETAIL_STACKS) && peer_self_is_privileged();
}

static void pass_demand(struct share *share)
{
	struct source *source = share->part.source;

	if (needs_own_profiler(share)) {
		share->flowing = false;
		start_timer(share->restart, 0);
	} else if (source && source->ops->demand) {
		source->ops->demand(source, &share->demand);
	}
}

static void on_sample(struct sink *sink, const struct sample *sample)
{
	struct share *share = container_of(sink, struct share, input);

	if (share->ended)
		return;
	if (!share->ready) {
		forward(share, sample);
	} else if (!share->flowing || share->priming) {
		vec_each(change, &sample->changes)
			sample_change(&share->bridge, change);
		share->priming = false;
	} else {
		share->owed--;
		share->failures = 0;
		forward(share, sample);
	}
}

static void on_settled(evutil_socket_t fd, short what, void *pointer)
{
	const struct share *share = pointer;

	(void)fd, (void)what;
	for (uint32_t i = 0; share->flowing && i < share->owed; i++)
		share->part.source->ops->request(share->part.source);
}

/* After a change of part, the details go on without waiting for the consumer's next request. */
static void on_ready(struct sink *sink)
{
	struct share *share = container_of(sink, struct share, input);
	struct source *source = share->part.source;

	if (share->ended || part_confirm(&share->part, &share->options, &share->error)) {
		fail(share);
		return;
	}
	share->priming = share->ready && share->demand.details;
	share->flowing = true;
	share->has_viewed |= share->part.kind == PART_VIEWER;
	if (share->priming)
		source->ops->request(source);
	if (share->ready) {
		start_timer(share->settled, SETTLING_NS);
	} else {
		share->ready = true;
		enqueue(share, NEWS_READY);
		on_settled(-1, 0, share);
	}
	if (share->part.kind == PART_CANDIDATE || share->part.rejoins)
		start_timer(share->review, REVIEW_NS);
}

/* Those who would be the better collector get a head start. */
static uint64_t restart_delay_ns(const struct share_options *options)
{
	if (options->must_offer)
		return 0;
	return (part_may_collect(options) ? 20 : 100) * NS_PER_MS;
}

static bool gave_way(const struct part *part)
{
	return part->kind == PART_COLLECTOR && collector_gave_way(part->source);
}

static void on_end(struct sink *sink, const struct error *error)
{
	struct share *share = container_of(sink, struct share, input);

	if (share->ended)
		return;
	error_set(&share->error, "%s", error ? error->message : "the counters have stopped");
	if (gave_way(&share->part)) {
		keep_remains(share, collector_remains(share->part.source));
		share->flowing = false;
		start_timer(share->restart, 0);
		return;
	}
	if (share->part.kind != PART_VIEWER) {
		share->error.status = error ? error->status : STATUS_FAILED;
		fail(share);
		return;
	}
	keep_remains(share, viewer_remains(share->part.source));
	share->flowing = false;
	share->failures++;
	start_timer(share->restart, restart_delay_ns(&share->options));
}

static void start_part(struct share *share)
{
	share->flowing = share->priming = false;
	sample_clear(&share->bridge);
	if (share->setup) {
		share->bridge.gap = true;
		sample_change(&share->bridge, &(struct change){ .kind = CHANGE_RESET });
	}
	share->part.source->ops->start(share->part.source, share->loop, &share->input);
	pass_demand(share);
}

static void on_restart(evutil_socket_t fd, short what, void *pointer)
{
	struct share *share = pointer;
	const bool hung = share->part.kind == PART_VIEWER && viewer_gave_up(share->part.source);
	const bool profiles = needs_own_profiler(share);
	struct part *part = &share->part;
	const bool displaced = gave_way(part);
	int result;

	(void)fd, (void)what;
	part_clear(part);
	if (displaced) {
		start_timer(share->restart, GIVING_WAY_NS);
		return;
	}
	share->options.wants_past &= !share->setup;
	if (profiles) {
		result = part_secede(part, &share->options,
				     "would not wait for a profile's symbols", &share->error);
	} else if (hung || share->failures >= FAILURE_LIMIT) {
		result = part_secede(part, &share->options, share->error.message, &share->error);
		part->rejoins = hung;
	} else {
		result = part_choose(part, &share->options, &share->error);
	}
	if (result) {
		fail(share);
		return;
	}
	if (share->has_viewed && !profiles && share->failures < FAILURE_LIMIT)
		part_await_collector(part, &share->options);
	start_part(share);
}

static void on_review(evutil_socket_t fd, short what, void *pointer)
{
	struct share *share = pointer;

	(void)fd, (void)what;
	if (share->ended || (share->part.kind != PART_CANDIDATE && !share->part.rejoins))
		return;
	if (share->part.rejoins && share->options.offer &&
	    part_rejoin(&share->part, &share->options)) {
		start_part(share);
		return;
	}
	part_claim(&share->part, &share->options);
	start_timer(share->review, REVIEW_NS);
}

static void share_start(struct source *source, struct event_base *loop, struct sink *sink)
{
	struct share *share = share_of(source);

	share->loop = loop;
	share->output = sink;
	share->post = alloc_check(event_new(loop, -1, 0, on_post, share));
	share->restart = alloc_check(evtimer_new(loop, on_restart, share));
	share->review = alloc_check(evtimer_new(loop, on_review, share));
	share->settled = alloc_check(evtimer_new(loop, on_settled, share));
	start_part(share);
}

static void share_request(struct source *source)
{
	struct share *share = share_of(source);

	share->owed++;
	if (share->flowing && !evtimer_pending(share->settled, NULL))
		share->part.source->ops->request(share->part.source);
}

static void share_demand(struct source *source, const struct demand *demand)
{
	struct share *share = share_of(source);

	demand_copy(&share->demand, demand);
	if (share->loop)
		pass_demand(share);
}

static void share_pause(struct source *source, bool paused)
{
	struct share *share = share_of(source);

	if (!share->loop || share->ended)
		return;
	if (paused) {
		share->flowing = false;
		share->failures = 0;
		evtimer_del(share->restart);
		part_clear(&share->part);
	} else if (share->part.kind == PART_NONE) {
		start_timer(share->restart, 0);
	}
}

/* The consumer may be gone, so nothing more is handed on. */
static void wind_up(struct share *share)
{
	const bool collecting = share->flowing && share->part.kind == PART_COLLECTOR;

	share->ended = true;
	share->flowing = false;
	event_del(share->post);
	event_del(share->restart);
	if (collecting)
		collector_wind_up(share->part.source);
}

static void share_free(struct source *source)
{
	struct share *share = share_of(source);

	if (share->loop)
		wind_up(share);
	part_clear(&share->part);
	if (share->loop) {
		event_free(share->settled);
		event_free(share->post);
		event_free(share->restart);
		event_free(share->review);
	}
	for (size_t i = share->posted; i < share->queue.len; i++)
		sample_clear(&share->queue.at[i].sample);
	vec_free(&share->queue);
	demand_clear(&share->demand);
	sample_clear(&share->bridge);
	sample_clear(&share->remains);
	setup_unref(share->setup);
	setup_unref(share->options.wish);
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

const char *share_socket_path(const char *given)
{
	const char *path = given ?: getenv("CGPERF_SOCKET");

	return path && *path ? path : SHARE_DEFAULT_SOCKET;
}

struct source *share_open(const struct share_options *options, struct error *error)
{
	struct share *share = xcalloc(1, sizeof(*share));

	share->source = (struct source){ .ops = &share_ops, .kind = SOURCE_LIVE };
	share->input = (struct sink){ on_sample, on_ready, on_end };
	share->options = *options;
	share->options.socket = xstrdup(share_socket_path(options->socket));
	setup_ref(options->wish);
	if (!part_choose(&share->part, &share->options, error) &&
	    (share->part.kind != PART_VIEWER ||
	     !viewer_check_path(share->part.source, options->cgroup, error)))
		return &share->source;
	share_free(&share->source);
	return NULL;
}
