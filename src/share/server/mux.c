#include "share/server/mux.h"

#include <assert.h>
#include <event2/event.h>

#include "sample/source/demand.h"

/* The least time between answers to one subscriber, and between intervals ended for one rank. */
static const uint64_t spacing_ns[RANK_COUNT] = {
	[RANK_ROOT] = 5 * NS_PER_MS,
	[RANK_USER] = 100 * NS_PER_MS,
};

/* Starting to measure waits loads a program, which a user must not be able to repeat at will. */
#define WAITS_LINGER_NS (30 * NS_PER_S)

static void pass_demand(struct mux *mux)
{
	if (mux->local->ops->demand)
		mux->local->ops->demand(mux->local, &mux->united);
}

static void unite_groups(struct mux *mux)
{
	const uint32_t before = mux->united.groups;

	mux->united.groups = 0;
	vec_each(subscriber, &mux->subscribers)
		mux->united.groups |= (*subscriber)->wanted.groups;
	if (mux->united.groups != before)
		pass_demand(mux);
}

static void schedule_sweep(struct mux *mux)
{
	evtimer_add(mux->sweeper, &(struct timeval){ 0 });
}

static void close_files(struct subscriber *subscriber)
{
	if (subscriber->files)
		subscriber->files->free(subscriber->files);
	subscriber->files = NULL;
}

static bool awaits_interval(const struct subscriber *subscriber)
{
	return subscriber->requests && subscriber->sweep != SWEEP_ANSWERING;
}

static void end_interval(struct mux *mux, uint64_t now_ns)
{
	vec_each(entry, &mux->subscribers) {
		struct subscriber *subscriber = *entry;

		if (!awaits_interval(subscriber) || subscriber->due_ns > now_ns)
			continue;
		subscriber->requests--;
		subscriber->answering = true;
		subscriber->due_ns = mux->due_ns[subscriber->rank] =
			now_ns + spacing_ns[subscriber->rank];
		demand_copy_details(&subscriber->next.demand, &subscriber->wanted);
	}
	struct demand before = { 0 };

	demand_copy_details(&before, &mux->united);
	subscribers_unite(&mux->subscribers, &mux->tree, &mux->united);
	vec_each(subscriber, &mux->subscribers)
		if ((*subscriber)->rank == RANK_USER &&
		    ((*subscriber)->next.demand.details & (DETAIL_WAITS | DETAIL_BUDGET)))
			mux->waits_until_ns = now_ns + WAITS_LINGER_NS;
	if (now_ns < mux->waits_until_ns && !(mux->united.details & DETAIL_BUDGET))
		mux->united.details |= DETAIL_WAITS;
	if (!demand_same_details(&before, &mux->united))
		pass_demand(mux);
	demand_clear(&before);
	assert(mux->ready && !mux->owed);
	mux->owed = true;
	mux->local->ops->request(mux->local);
}

static void schedule_interval(struct mux *mux)
{
	const uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	uint64_t due_ns = UINT64_MAX; /* if nobody waits */

	/* A rank is never due before one of its subscribers. */
	vec_each(subscriber, &mux->subscribers)
		if (awaits_interval(*subscriber) && mux->due_ns[(*subscriber)->rank] < due_ns)
			due_ns = mux->due_ns[(*subscriber)->rank];
	if (!mux->ready || mux->owed || due_ns == UINT64_MAX)
		return;
	if (due_ns <= now_ns) {
		end_interval(mux, now_ns);
	} else {
		const struct timeval wait = clock_timeval(due_ns - now_ns + NS_PER_MS);

		evtimer_add(mux->timer, &wait);
	}
}

static void on_timer(evutil_socket_t fd, short what, void *mux)
{
	(void)fd;
	(void)what;
	schedule_interval(mux);
}

static void on_sweep(evutil_socket_t fd, short what, void *pointer)
{
	struct mux *mux = pointer;

	(void)fd;
	(void)what;
	for (size_t i = 0; i < mux->subscribers.len; i++) {
		mux->swept = (mux->swept + 1) % mux->subscribers.len;
		if (mux->subscribers.at[mux->swept]->sweep == SWEEP_NONE)
			continue;
		subscriber_sweep(mux->subscribers.at[mux->swept]);
		schedule_sweep(mux);
		schedule_interval(mux);
		return;
	}
}

static void on_sample(struct sink *sink, const struct sample *sample)
{
	struct mux *mux = container_of(sink, struct mux, input);

	if (mux->env && !env_compatible(mux->env, sample->env)) {
		tree_clear(&mux->tree);
		backlog_free(mux->backlog);
		mux->backlog = backlog_new();
		vec_each(subscriber, &mux->subscribers) {
			(*subscriber)->answering |= (*subscriber)->sweep == SWEEP_ANSWERING;
			subscriber_end_sweep(*subscriber);
			sample_clear(&(*subscriber)->pending);
		}
	}
	env_unref(mux->env);
	mux->env = env_ref(sample->env);
	mux->blind_depth = sample->blind_depth;
	tree_follow(&mux->tree, sample);
	backlog_add(mux->backlog, sample);
	if (!mux->ready) {
		mux->output->sample(mux->output, sample);
		return;
	}
	vec_each(entry, &mux->subscribers) {
		struct subscriber *subscriber = *entry;
		const bool answered = subscriber->answering;

		subscriber->answering = false;
		subscriber_take(subscriber, sample, &mux->tree);
		if (answered && subscriber->wanted.stats) {
			subscriber_start_sweep(subscriber, sample);
			schedule_sweep(mux);
		} else if (subscriber->sweep != SWEEP_ANSWERING) {
			subscriber->notify(subscriber, answered);
		}
	}
	mux->owed = false;
	schedule_interval(mux);
}

static void on_ready(struct sink *sink)
{
	struct mux *mux = container_of(sink, struct mux, input);

	mux->ready = true;
	mux->on_ready(mux);
	mux->output->ready(mux->output);
	schedule_interval(mux);
}

static void on_end(struct sink *sink, const struct error *error)
{
	struct mux *mux = container_of(sink, struct mux, input);

	mux->ready = false;
	mux->output->end(mux->output, error);
}

void mux_clear(struct mux *mux)
{
	vec_each(subscriber, &mux->subscribers)
		close_files(*subscriber);
	mux->local->ops->free(mux->local);
	if (mux->timer) {
		event_free(mux->timer);
		event_free(mux->sweeper);
	}
	vec_free(&mux->subscribers);
	demand_clear(&mux->united);
	env_unref(mux->env);
	tree_clear(&mux->tree);
	backlog_free(mux->backlog);
}

void mux_start(struct mux *mux, struct event_base *loop, struct sink *sink)
{
	mux->loop = loop;
	mux->input = (struct sink){ on_sample, on_ready, on_end };
	mux->output = sink;
	mux->timer = alloc_check(evtimer_new(loop, on_timer, mux));
	mux->sweeper = alloc_check(evtimer_new(loop, on_sweep, mux));
	mux->local->ops->start(mux->local, loop, &mux->input);
}

void mux_remove(struct mux *mux, struct subscriber *subscriber)
{
	size_t kept = 0;

	vec_each(entry, &mux->subscribers)
		if (*entry != subscriber)
			mux->subscribers.at[kept++] = *entry;
	mux->subscribers.len = kept;
	close_files(subscriber);
	unite_groups(mux);
}

void mux_request(struct mux *mux, struct subscriber *subscriber)
{
	subscriber->requests++;
	schedule_interval(mux);
}

void mux_demand(struct mux *mux, struct subscriber *subscriber, const struct demand *demand)
{
	demand_copy(&subscriber->wanted, demand);
	if (subscriber->acl)
		acl_confine(subscriber->acl, &subscriber->wanted);
	if (subscriber->wanted.stats && !subscriber->files)
		subscriber->files = mux->local->ops->open_stats(mux->local);
	unite_groups(mux);
	subscriber_want_files(subscriber);
	schedule_sweep(mux);
}
