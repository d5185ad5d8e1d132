#include "backend/profile/ordered_events.h"

#include <unistd.h>

#include "backend/profile/synthesize.h"
#include "base/clock.h"

#define BATCH_NS (100 * NS_PER_MS)
#define CURRENT_NS (500 * NS_PER_MS)

enum {
	/* Past this the rings are left to fill, and the kernel counts what it drops. */
	QUEUE_LIMIT = 200000
};

struct timeline {
	struct sampler *sampler;
	struct stacks *stacks;
	struct event_base *loop;
	struct processes processes;
	record_list queue;
	uint32_t own_pid;
	uint64_t order, played_ns;
	uint64_t end_ns; /* UINT64_MAX until it is known */
	struct helper *census;
	uint64_t census_ns, full_census_ns; /* when the latest began */
	uint64_t blind_ns;		    /* until then, an exec may have been missed */
};

static void start_census(struct timeline *timeline, const struct idmap *pids)
{
	timeline->census_ns = clock_ns(CLOCK_MONOTONIC);
	if (!pids)
		timeline->full_census_ns = timeline->census_ns;
	timeline->census = census_start(pids);
}

struct timeline *timeline_new(struct sampler *sampler, struct stacks *stacks,
			      struct event_base *loop)
{
	struct timeline *timeline = xcalloc(1, sizeof(*timeline));

	timeline->sampler = sampler;
	timeline->stacks = stacks;
	timeline->loop = loop;
	timeline->end_ns = UINT64_MAX;
	timeline->own_pid = (uint32_t)getpid();
	start_census(timeline, NULL);
	return timeline;
}

void timeline_free(struct timeline *timeline)
{
	helper_free(timeline->census, timeline->loop);
	record_list_free(&timeline->queue);
	processes_clear(&timeline->processes);
	free(timeline);
}

static void drain(struct timeline *timeline)
{
	record_list fresh = { 0 };

	sampler_drain(timeline->sampler, &fresh);
	vec_each(each, &fresh) {
		struct record *record = *each;

		if (record->kind == RECORD_SAMPLE &&
		    (record->time_ns > timeline->end_ns ||
		     !stacks_want(timeline->stacks, record->sample.cgroup))) {
			free(record);
			continue;
		}
		record->order = timeline->order++;
		vec_push(&timeline->queue, record);
	}
	vec_free(&fresh);
}

static void end_census(struct timeline *timeline)
{
	record_list found = { 0 };

	census_read(timeline->census, &found);
	census_merge(&found, &timeline->queue,
		     sampler_hears_all(timeline->sampler) ? NULL : &timeline->processes);
	helper_free(timeline->census, timeline->loop);
	timeline->census = NULL;
}

static void survey_sampled(struct timeline *timeline)
{
	struct idmap pids = { 0 };

	vec_each(record, &timeline->queue)
		if ((*record)->kind == RECORD_SAMPLE)
			idmap_put(&pids, (*record)->pid, *record);
	if (pids.len)
		start_census(timeline, &pids);
	idmap_free(&pids, NULL);
}

static void play_gap(struct timeline *timeline, const struct record *gap)
{
	if (gap->gap_end_ns > timeline->blind_ns)
		timeline->blind_ns = gap->gap_end_ns;
	if (gap->gap_end_ns < timeline->full_census_ns)
		return;
	processes_clear(&timeline->processes);
	start_census(timeline, NULL);
}

/* Reading symbols would otherwise head the profile of whichever cgroup cgperf runs in. */
static bool is_own(const struct timeline *timeline, uint32_t pid, const struct process *process)
{
	if (!process || strcmp(process->comm, HELPER_NAME) != 0)
		return pid == timeline->own_pid;
	/* A helper can have one of its own. */
	return process->ancestors[0] == timeline->own_pid ||
	       process->ancestors[1] == timeline->own_pid;
}

static void play_sample(struct timeline *timeline, const struct record *sample)
{
	const struct process *process = processes_find(&timeline->processes, sample->pid);

	if (!is_own(timeline, sample->pid, process))
		stacks_add(timeline->stacks, sample,
			   sample->time_ns <= timeline->blind_ns ? NULL : process);
}

static void play_record(struct timeline *timeline, struct record *record)
{
	/* The child may have gone on to exec on a CPU that we do not hear. */
	if (record->kind == RECORD_FORK && record->pid == record->tid &&
	    !sampler_hears_all(timeline->sampler))
		record->parent.pid = 0;
	if (record->kind == RECORD_GAP)
		play_gap(timeline, record);
	else if (record->kind == RECORD_SAMPLE)
		play_sample(timeline, record);
	else
		processes_apply(&timeline->processes, record);
}

static int by_time(const void *left, const void *right)
{
	const struct record *const *a = left, *const *b = right;

	return COMPARE((*a)->time_ns, (*b)->time_ns) ?: COMPARE((*a)->order, (*b)->order);
}

static void play(struct timeline *timeline, uint64_t until_ns)
{
	record_list *queue = &timeline->queue;
	size_t played = 0;

	vec_sort(queue, by_time);
	while (!timeline->census && played < queue->len && queue->at[played]->time_ns <= until_ns) {
		play_record(timeline, queue->at[played]);
		free(queue->at[played++]);
	}
	if (played)
		memmove(queue->at, queue->at + played, (queue->len - played) * sizeof(*queue->at));
	queue->len -= played;
	if (!timeline->census)
		timeline->played_ns = until_ns;
}

void timeline_advance(struct timeline *timeline)
{
	if (timeline_ended(timeline))
		return;
	const bool waiting = timeline->census && helper_poll(timeline->census) == HELPER_RUNNING;
	const bool surveyed = timeline->census && !waiting;
	/* Whatever led to a record from before now is in some ring by the time that is drained. */
	const uint64_t now = clock_ns(CLOCK_MONOTONIC);

	if (!waiting || timeline->queue.len < QUEUE_LIMIT)
		drain(timeline);
	if (waiting)
		return;
	if (surveyed)
		end_census(timeline);
	if (sampler_hears_all(timeline->sampler)) {
		play(timeline, now);
	} else if (surveyed) {
		play(timeline, timeline->census_ns);
	} else if (now >= timeline->end_ns || now > timeline->census_ns + BATCH_NS) {
		survey_sampled(timeline);
		play(timeline, now);
	}
	/* Not sooner: a census is dated by the execs that the rings tell of. */
	if (timeline_ended(timeline))
		sampler_stop(timeline->sampler);
}

void timeline_end(struct timeline *timeline, uint64_t end_ns)
{
	timeline->end_ns = end_ns;
}

bool timeline_ended(const struct timeline *timeline)
{
	return timeline->played_ns >= timeline->end_ns;
}

void timeline_review(struct timeline *timeline)
{
	sampler_review(timeline->sampler, &timeline->queue);
}

void timeline_sweep(struct timeline *timeline)
{
	/* Records that wait may be of processes that are dead by now. */
	if (timeline->played_ns + CURRENT_NS > clock_ns(CLOCK_MONOTONIC))
		processes_sweep(&timeline->processes);
}
