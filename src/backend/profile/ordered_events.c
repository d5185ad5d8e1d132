#include "backend/profile/ordered_events.h"

#include <unistd.h>

#include "backend/profile/tasks/synthesize.h"
#include "base/clock.h"

#define BATCH_NS (100 * NS_PER_MS)
#define CURRENT_NS (500 * NS_PER_MS)

enum {
	/* Past this the rings are left to fill, and the kernel counts what it drops. */
	QUEUE_LIMIT = 200000
};

struct ordered_events {
	struct sampler *sampler;
	struct ring_sink sink;
	struct unwind_queue *unwinding;
	const struct stacks *stacks;
	struct event_base *loop;
	struct processes processes;
	record_list queue;
	uint32_t own_pid;
	uint64_t played_ns;
	uint64_t end_ns; /* UINT64_MAX until it is known */
	struct helper *synthesis;
	uint64_t synthesis_ns, full_synthesis_ns; /* when the latest began */
	uint64_t blind_ns;			  /* until then, an exec may have been missed */
};

static void start_synthesis(struct ordered_events *ordered, const struct idmap *pids)
{
	ordered->synthesis_ns = clock_ns(CLOCK_MONOTONIC);
	if (!pids)
		ordered->full_synthesis_ns = ordered->synthesis_ns;
	ordered->synthesis = synthesize_start(pids);
}

static bool wants_sample(const struct record *sample, void *context)
{
	const struct ordered_events *ordered = context;

	return sample->time_ns <= ordered->end_ns &&
	       stacks_want(ordered->stacks, sample->sample.cgroup);
}

struct ordered_events *ordered_events_new(struct sampler *sampler, struct stack_pool *pool,
					  struct unwind_queue *unwinding,
					  const struct stacks *stacks, struct event_base *loop)
{
	struct ordered_events *ordered = xcalloc(1, sizeof(*ordered));

	ordered->sampler = sampler;
	ordered->sink = (struct ring_sink){
		.records = &ordered->queue, .pool = pool, .wants = wants_sample, .context = ordered
	};
	ordered->unwinding = unwinding;
	ordered->stacks = stacks;
	ordered->loop = loop;
	ordered->end_ns = UINT64_MAX;
	ordered->own_pid = (uint32_t)getpid();
	start_synthesis(ordered, NULL);
	return ordered;
}

void ordered_events_free(struct ordered_events *ordered)
{
	helper_free(ordered->synthesis, ordered->loop);
	record_list_free(&ordered->queue);
	processes_clear(&ordered->processes);
	free(ordered);
}

static void play_gap(struct ordered_events *ordered, const struct record *gap)
{
	if (gap->gap_end_ns > ordered->blind_ns)
		ordered->blind_ns = gap->gap_end_ns;
	if (gap->gap_end_ns < ordered->full_synthesis_ns)
		return;
	processes_clear(&ordered->processes);
	start_synthesis(ordered, NULL);
}

/* Reading symbols would otherwise head the profile of whichever cgroup cgperf runs in. */
static bool is_own(const struct ordered_events *ordered, uint32_t pid,
		   const struct process *process)
{
	if (!process || strcmp(process->comm, HELPER_NAME) != 0)
		return pid == ordered->own_pid;
	/* A helper can have one of its own. */
	return process->ancestors[0] == ordered->own_pid ||
	       process->ancestors[1] == ordered->own_pid;
}

/* Takes the record. */
static void play_record(struct ordered_events *ordered, struct record *record)
{
	struct process *process = processes_find(&ordered->processes, record->pid);

	if (record->kind == RECORD_SAMPLE && !is_own(ordered, record->pid, process)) {
		if (record->time_ns <= ordered->blind_ns)
			process = NULL;
		snprintf(record->sample.comm, COMM_SIZE, "%s",
			 process_comm(process, record->tid) ?: "[unknown]");
		unwind_queue_add(ordered->unwinding, record, process);
		return;
	}
	/* The child may have gone on to exec on a CPU that we do not hear. */
	if (record->kind == RECORD_FORK && record->pid == record->tid &&
	    !sampler_hears_all(ordered->sampler))
		record->parent.pid = 0;
	if (record->kind == RECORD_GAP)
		play_gap(ordered, record);
	else if (record->kind == RECORD_SAMPLE)
		stacks_skip(ordered->stacks, record);
	else
		processes_apply(&ordered->processes, record);
	record_free(record);
}

static int by_time(const void *left, const void *right)
{
	const struct record *const *a = left, *const *b = right;

	return COMPARE((*a)->time_ns, (*b)->time_ns) ?: COMPARE((*a)->order, (*b)->order);
}

static void play_until(struct ordered_events *ordered, uint64_t until_ns)
{
	record_list *queue = &ordered->queue;
	size_t played = 0;

	vec_sort(queue, by_time);
	while (!ordered->synthesis && played < queue->len && queue->at[played]->time_ns <= until_ns)
		play_record(ordered, queue->at[played++]);
	if (played)
		memmove(queue->at, queue->at + played, (queue->len - played) * sizeof(*queue->at));
	queue->len -= played;
	if (!ordered->synthesis)
		ordered->played_ns = until_ns;
}

void ordered_events_advance(struct ordered_events *ordered)
{
	if (ordered_events_ended(ordered))
		return;
	const bool waiting =
		ordered->synthesis && helper_poll(ordered->synthesis) == HELPER_RUNNING;
	const bool synthesized = ordered->synthesis && !waiting;
	/* Whatever led to a record from before now is in some ring by the time that is drained. */
	const uint64_t now = clock_ns(CLOCK_MONOTONIC);

	if (!waiting || ordered->queue.len < QUEUE_LIMIT)
		sampler_drain(ordered->sampler, &ordered->sink);
	if (waiting)
		return;
	if (synthesized) {
		record_list found = { 0 };

		synthesize_read(ordered->synthesis, &found);
		synthesize_merge(&found, &ordered->queue,
				 sampler_hears_all(ordered->sampler) ? NULL : &ordered->processes);
		helper_free(ordered->synthesis, ordered->loop);
		ordered->synthesis = NULL;
	}
	if (sampler_hears_all(ordered->sampler)) {
		play_until(ordered, now);
	} else if (synthesized) {
		play_until(ordered, ordered->synthesis_ns);
	} else if (now >= ordered->end_ns || now > ordered->synthesis_ns + BATCH_NS) {
		struct idmap sampled = { 0 };

		vec_each(record, &ordered->queue)
			if ((*record)->kind == RECORD_SAMPLE)
				idmap_put(&sampled, (*record)->pid, *record);
		if (sampled.len)
			start_synthesis(ordered, &sampled);
		idmap_free(&sampled, NULL);
		play_until(ordered, now);
	}
	/* Not sooner: a synthesis is dated by the execs that the rings tell of. */
	if (ordered_events_ended(ordered))
		sampler_stop(ordered->sampler);
}

struct ring_sink *ordered_events_sink(struct ordered_events *ordered)
{
	return &ordered->sink;
}

void ordered_events_end(struct ordered_events *ordered, uint64_t end_ns)
{
	ordered->end_ns = end_ns;
}

bool ordered_events_ended(const struct ordered_events *ordered)
{
	return ordered->played_ns >= ordered->end_ns;
}

void ordered_events_review(struct ordered_events *ordered)
{
	if (!ordered_events_ended(ordered))
		sampler_review(ordered->sampler, &ordered->sink);
}

void ordered_events_sweep(struct ordered_events *ordered)
{
	/* Records that wait may be of processes that are dead by now. */
	if (ordered->played_ns + CURRENT_NS > clock_ns(CLOCK_MONOTONIC))
		processes_sweep(&ordered->processes);
}
