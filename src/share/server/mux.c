#include "share/server/mux.h"

#include <event2/event.h>

#include "sample/demand.h"
#include "share/server/ledger.h"

/* The least time between answers to one seat, and between intervals ended for one rank. */
static const uint64_t spacing_ns[RANK_COUNT] = {
	[RANK_ROOT] = 5 * NS_PER_MS,
	[RANK_USER] = 100 * NS_PER_MS,
};

/* Starting to measure waits loads a program, which a user must not be able to repeat at will. */
#define WAITS_LINGER_NS (30 * NS_PER_S)

struct hub {
	struct source *local;
	struct sink input, *output;
	struct event *timer, *sweeper;
	size_t swept;	  /* the seat whose files were read last */
	bool ready, owed; /* owed: the local source has yet to answer */
	seat_list seats;
	struct demand united;
	uint64_t due_ns[RANK_COUNT], waits_until_ns;
	struct setup *setup;
	uint32_t blind_depth;
	struct tree tree;
	struct past *past;
};

static void pass_demand(struct hub *hub)
{
	if (hub->local->ops->demand)
		hub->local->ops->demand(hub->local, &hub->united);
}

static void unite_groups(struct hub *hub)
{
	const uint32_t before = hub->united.groups;

	hub->united.groups = 0;
	vec_each(seat, &hub->seats)
		hub->united.groups |= (*seat)->wanted.groups;
	if (hub->united.groups != before)
		pass_demand(hub);
}

static void schedule_sweep(struct hub *hub)
{
	evtimer_add(hub->sweeper, &(struct timeval){ 0 });
}

static void close_files(struct seat *seat)
{
	if (seat->files)
		seat->files->free(seat->files);
	seat->files = NULL;
}

static void unite_details(struct hub *hub, uint64_t now_ns)
{
	struct demand before = { 0 };

	demand_copy_details(&before, &hub->united);
	seats_unite(&hub->seats, &hub->tree, &hub->united);
	vec_each(seat, &hub->seats)
		if ((*seat)->rank == RANK_USER && ((*seat)->next.demand.details & DETAIL_WAITS))
			hub->waits_until_ns = now_ns + WAITS_LINGER_NS;
	if (now_ns < hub->waits_until_ns)
		hub->united.details |= DETAIL_WAITS;
	if (!demand_same_details(&before, &hub->united))
		pass_demand(hub);
	demand_clear(&before);
}

static bool awaits_interval(const struct seat *seat)
{
	return seat->requests && seat->sweep != SWEEP_ANSWERING;
}

static void end_interval(struct hub *hub, uint64_t now_ns)
{
	vec_each(entry, &hub->seats) {
		struct seat *seat = *entry;

		if (!awaits_interval(seat) || seat->due_ns > now_ns)
			continue;
		seat->requests--;
		seat->answering = true;
		seat->due_ns = hub->due_ns[seat->rank] = now_ns + spacing_ns[seat->rank];
		demand_copy_details(&seat->next.demand, &seat->wanted);
	}
	unite_details(hub, now_ns);
	hub->owed = true;
	hub->local->ops->request(hub->local);
}

/* UINT64_MAX if nobody waits. A rank is never due before one of its seats. */
static uint64_t next_due(const struct hub *hub)
{
	uint64_t earliest = UINT64_MAX;

	vec_each(seat, &hub->seats)
		if (awaits_interval(*seat) && hub->due_ns[(*seat)->rank] < earliest)
			earliest = hub->due_ns[(*seat)->rank];
	return earliest;
}

static void schedule(struct hub *hub)
{
	const uint64_t due_ns = next_due(hub), now_ns = clock_ns(CLOCK_MONOTONIC);

	if (!hub->ready || hub->owed || due_ns == UINT64_MAX)
		return;
	if (due_ns <= now_ns) {
		end_interval(hub, now_ns);
	} else {
		const struct timeval wait = clock_timeval(due_ns - now_ns + NS_PER_MS);

		evtimer_add(hub->timer, &wait);
	}
}

static void on_timer(evutil_socket_t fd, short what, void *hub)
{
	(void)fd, (void)what;
	schedule(hub);
}

static void on_sweep(evutil_socket_t fd, short what, void *pointer)
{
	struct hub *hub = pointer;

	(void)fd, (void)what;
	for (size_t i = 0; i < hub->seats.len; i++) {
		hub->swept = (hub->swept + 1) % hub->seats.len;
		if (hub->seats.at[hub->swept]->sweep == SWEEP_NONE)
			continue;
		seat_sweep(hub->seats.at[hub->swept]);
		schedule_sweep(hub);
		schedule(hub);
		return;
	}
}

static void remember(struct hub *hub, const struct sample *sample)
{
	if (hub->setup && !setup_compatible(hub->setup, sample->setup)) {
		tree_clear(&hub->tree);
		past_free(hub->past);
		hub->past = past_new();
		vec_each(seat, &hub->seats) {
			(*seat)->answering |= (*seat)->sweep == SWEEP_ANSWERING;
			seat_end_sweep(*seat);
			sample_clear(&(*seat)->pending);
		}
	}
	setup_unref(hub->setup);
	hub->setup = setup_ref(sample->setup);
	hub->blind_depth = sample->blind_depth;
	ledger_apply(&hub->tree, sample, clock_ns(CLOCK_MONOTONIC));
	past_add(hub->past, sample);
}

static void on_sample(struct sink *sink, const struct sample *sample)
{
	struct hub *hub = container_of(sink, struct hub, input);

	remember(hub, sample);
	if (!hub->ready) {
		hub->output->sample(hub->output, sample);
		return;
	}
	vec_each(entry, &hub->seats) {
		struct seat *seat = *entry;
		const bool answered = seat->answering;

		seat->answering = false;
		seat_take(seat, sample, &hub->tree);
		if (answered && seat->wanted.gauges) {
			seat_start_sweep(seat, sample);
			schedule_sweep(hub);
		} else if (seat->sweep != SWEEP_ANSWERING) {
			seat->notify(seat, answered);
		}
	}
	hub->owed = false;
	schedule(hub);
}

static void on_ready(struct sink *sink)
{
	struct hub *hub = container_of(sink, struct hub, input);

	hub->ready = true;
	hub->output->ready(hub->output);
	schedule(hub);
}

static void on_end(struct sink *sink, const struct error *error)
{
	struct hub *hub = container_of(sink, struct hub, input);

	hub->ready = false;
	hub->output->end(hub->output, error);
}

struct hub *hub_new(struct source *local)
{
	struct hub *hub = xcalloc(1, sizeof(*hub));

	hub->local = local;
	hub->input = (struct sink){ on_sample, on_ready, on_end };
	hub->past = past_new();
	return hub;
}

void hub_free(struct hub *hub)
{
	vec_each(seat, &hub->seats)
		close_files(*seat);
	hub->local->ops->free(hub->local);
	if (hub->timer) {
		event_free(hub->timer);
		event_free(hub->sweeper);
	}
	vec_free(&hub->seats);
	demand_clear(&hub->united);
	setup_unref(hub->setup);
	tree_clear(&hub->tree);
	past_free(hub->past);
	free(hub);
}

void hub_start(struct hub *hub, struct event_base *loop, struct sink *sink)
{
	hub->output = sink;
	hub->timer = alloc_check(evtimer_new(loop, on_timer, hub));
	hub->sweeper = alloc_check(evtimer_new(loop, on_sweep, hub));
	hub->local->ops->start(hub->local, loop, &hub->input);
}

void hub_add(struct hub *hub, struct seat *seat)
{
	vec_push(&hub->seats, seat);
}

void hub_remove(struct hub *hub, struct seat *seat)
{
	size_t kept = 0;

	vec_each(entry, &hub->seats)
		if (*entry != seat)
			hub->seats.at[kept++] = *entry;
	hub->seats.len = kept;
	close_files(seat);
	unite_groups(hub);
}

void hub_request(struct hub *hub, struct seat *seat)
{
	seat->requests++;
	schedule(hub);
}

void hub_demand(struct hub *hub, struct seat *seat, const struct demand *demand)
{
	demand_copy(&seat->wanted, demand);
	if (seat->scope)
		scope_confine(seat->scope, &seat->wanted);
	if (seat->wanted.gauges && !seat->files)
		seat->files = hub->local->ops->open_gauges(hub->local);
	unite_groups(hub);
	seat_want_files(seat);
	schedule_sweep(hub);
}

struct setup *hub_setup(const struct hub *hub)
{
	return hub->setup;
}

uint32_t hub_blind_depth(const struct hub *hub)
{
	return hub->blind_depth;
}

const struct tree *hub_tree(const struct hub *hub)
{
	return &hub->tree;
}

const struct past *hub_past(const struct hub *hub)
{
	return hub->past;
}
