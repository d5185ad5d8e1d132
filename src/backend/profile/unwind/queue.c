#include "backend/profile/unwind/queue.h"

#include <inttypes.h>
#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "backend/profile/helper.h"
#include "backend/profile/unwind/walk.h"

/* Between batches, which cost a fork each. The first come soon, for the screen's sake. */
#define SHORTEST_PAUSE_NS (30 * NS_PER_MS)
#define LONGEST_PAUSE_NS (500 * NS_PER_MS)
#define TIMEOUT_NS (10 * NS_PER_S)

enum {
	BATCH_LIMIT = 8192,	     /* samples */
	BATCH_BYTES = 2 << 20,	     /* of stack: so much does not wait for the pause to end */
	MAPS_BYTES_LIMIT = 32 << 20, /* of the mappings that samples keep as they were */
	MEMORY_LIMIT = 256 << 20,
	ROUND_LIMIT = 32,
};

struct queued_sample {
	struct record *record;
	struct process *process;
	struct stack_frame needed; /* it waits for this one's table */
	size_t maps_bytes;
	uint32_t rounds;
};

typedef VEC(struct queued_sample) queued_list;

/* The helper's output, which it keeps current, so that a crash loses nothing and has a culprit. */
struct batch_progress {
	uint64_t done;	       /* samples */
	uint64_t busy_address; /* see walker_new() */
	/* A walk follows for each sample that is done, without its unused addresses. */
};

struct unwind_queue {
	struct stack_pool *pool;
	struct dsos *dsos;
	struct stacks *stacks;
	struct event_base *loop;
	queued_list waiting, batch;
	struct helper *helper; /* NULL while the batch is empty */
	uint64_t due_ns, pause_ns, longest_pause_ns;
	size_t fresh_bytes, maps_bytes;
	uint64_t not_unwound;
};

struct unwind_queue *unwind_queue_new(struct stack_pool *pool, struct dsos *dsos,
				      struct stacks *stacks, struct event_base *loop)
{
	struct unwind_queue *queue = xcalloc(1, sizeof(*queue));

	*queue = (struct unwind_queue){ pool, dsos, stacks, .loop = loop,
					.longest_pause_ns = LONGEST_PAUSE_NS };
	return queue;
}

static void release_sample(struct unwind_queue *queue, struct queued_sample *queued)
{
	queue->maps_bytes -= queued->maps_bytes;
	stack_frame_release(&queued->needed);
	process_unref(queued->process);
	record_free(queued->record);
}

static void abandon_batch(struct unwind_queue *queue)
{
	helper_free(queue->helper, queue->loop);
	queue->helper = NULL;
	vec_each(queued, &queue->batch)
		vec_push(&queue->waiting, *queued);
	queue->batch.len = 0;
}

void unwind_queue_free(struct unwind_queue *queue)
{
	abandon_batch(queue);
	vec_each(queued, &queue->waiting)
		release_sample(queue, queued);
	vec_free(&queue->waiting);
	vec_free(&queue->batch);
	free(queue);
}

static void pass_as_it_is(struct unwind_queue *queue, struct queued_sample *queued)
{
	queue->not_unwound++;
	stacks_add(queue->stacks, queued->record, queued->process);
	release_sample(queue, queued);
}

static void pass_unwound(struct unwind_queue *queue, struct queued_sample *queued,
			 const struct walk *walk)
{
	const struct record *sample = queued->record;
	const size_t kept = record_user_chain(sample) * sizeof(uint64_t);
	const size_t found = walk->depth * sizeof(uint64_t);

	/* A sample in no mapping keeps its one unknown frame. */
	if (walk->depth) {
		queued->record = xreallocarray(queued->record, 1, sizeof(*sample) + kept + found);
		queued->record->size = (uint32_t)(kept + found);
		memcpy((char *)queued->record->data + kept, walk->addresses, found);
	}
	stacks_add(queue->stacks, queued->record, queued->process);
	release_sample(queue, queued);
}

/* Asks for the table at once, while the process may still be there. */
static void wait_for_table(struct unwind_queue *queue, struct queued_sample *queued,
			   uint64_t address)
{
	stack_frame_release(&queued->needed);
	queued->needed = dsos_user_frame(queue->dsos, queued->process, queued->record, address);
	stack_frame_settle(&queued->needed, queued->record->time_ns);
}

void unwind_queue_add(struct unwind_queue *queue, struct record *sample, struct process *process)
{
	const size_t first = record_user_chain(sample), end = sample->size / sizeof(uint64_t);

	if (!process || !sample->sample.stack || first == end) {
		stacks_add(queue->stacks, sample, process);
		record_free(sample);
		return;
	}
	struct queued_sample queued = { .record = sample, .process = process_ref(process) };

	if (process->references == 2)
		queued.maps_bytes = process->maps.len * sizeof(struct mapping);
	queue->maps_bytes += queued.maps_bytes;
	if (queue->maps_bytes > MAPS_BYTES_LIMIT) {
		pass_as_it_is(queue, &queued);
		return;
	}
	/* The kernel's chain shows some of the files that the walk will need. */
	for (size_t at = end; at-- > first;)
		wait_for_table(queue, &queued, sample->data[at]);
	queue->fresh_bytes += sample->sample.stack->size;
	vec_push(&queue->waiting, queued);
}

static size_t walk_bytes(uint32_t depth)
{
	return offsetof(struct walk, addresses) + depth * sizeof(uint64_t);
}

static bool unwind_batch(const void *argument, int output)
{
	const struct unwind_queue *queue = argument;
	const size_t size = sizeof(struct batch_progress) + queue->batch.len * sizeof(struct walk);

	helper_limit_memory(MEMORY_LIMIT);
	if (!helper_drop_privilege() || ftruncate(output, (off_t)size) < 0)
		return false;
	helper_confine();
	char *mapping = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, output, 0);

	if (mapping == MAP_FAILED)
		return false;
	volatile struct batch_progress *progress = (void *)mapping;
	struct walker *walker = walker_new(queue->dsos, &progress->busy_address);
	char *next = mapping + sizeof(*progress);

	vec_each(queued, &queue->batch) {
		struct walk *walk = (void *)next;

		walker_walk(walker, queued->record, queued->process, walk);
		next += walk_bytes(walk->depth);
		progress->done++;
	}
	walker_free(walker);
	return true;
}

/* The helper has read untrusted tables, so nothing that it wrote is relied on. */
static bool read_walk(FILE *output, struct walk *walk)
{
	if (fread(walk, walk_bytes(0), 1, output) != 1 || walk->depth > WALK_DEPTH_LIMIT ||
	    fread(walk->addresses, sizeof(uint64_t), walk->depth, output) != walk->depth)
		return false;
	for (uint32_t at = 0; at < walk->depth; at++)
		if (walk->addresses[at] >= PERF_CONTEXT_MAX)
			return false;
	return true;
}

/* Returns whether the file was still trusted, so that another try can end otherwise. */
static bool distrust_file(struct unwind_queue *queue, const struct queued_sample *queued,
			  uint64_t address)
{
	struct stack_frame frame =
		dsos_user_frame(queue->dsos, queued->process, queued->record, address);
	const bool changed = stack_frame_distrust(&frame);

	stack_frame_release(&frame);
	return changed;
}

static void end_batch(struct unwind_queue *queue, enum helper_state state)
{
	FILE *output = helper_read_output(queue->helper);
	struct batch_progress progress;
	bool again = false;
	struct walk walk;

	if (!output || fread(&progress, sizeof(progress), 1, output) != 1)
		progress = (struct batch_progress){ 0 };
	if (state == HELPER_FAILED && progress.busy_address && progress.done < queue->batch.len)
		again = distrust_file(queue, &queue->batch.at[progress.done],
				      progress.busy_address);
	for (size_t at = 0; at < queue->batch.len; at++) {
		struct queued_sample *queued = &queue->batch.at[at];
		const bool walked = at < progress.done && read_walk(output, &walk);

		if (walked && (!walk.waiting || !walk.depth)) {
			pass_unwound(queue, queued, &walk);
			continue;
		}
		if ((!walked && !again) || ++queued->rounds > ROUND_LIMIT) {
			pass_as_it_is(queue, queued);
			continue;
		}
		if (walked)
			wait_for_table(queue, queued,
				       walk.addresses[walk.depth - 1] - (walk.depth > 1));
		vec_push(&queue->waiting, *queued);
		queue->due_ns = MIN(queue->due_ns, clock_ns(CLOCK_MONOTONIC) + SHORTEST_PAUSE_NS);
	}
	if (output)
		fclose(output);
	queue->batch.len = 0;
	abandon_batch(queue);
}

static void start_batch(struct unwind_queue *queue)
{
	size_t kept = 0;

	vec_each(queued, &queue->waiting) {
		const bool ready = stack_frame_is_jit(&queued->needed) ||
				   stack_frame_settle(&queued->needed, queued->record->time_ns);

		if (ready && queue->batch.len < BATCH_LIMIT)
			vec_push(&queue->batch, *queued);
		else
			queue->waiting.at[kept++] = *queued;
	}
	queue->waiting.len = kept;
	queue->fresh_bytes = 0;
	if (!queue->batch.len)
		return;
	queue->pause_ns = MIN(MAX(2 * queue->pause_ns, SHORTEST_PAUSE_NS), queue->longest_pause_ns);
	queue->due_ns = clock_ns(CLOCK_MONOTONIC) + (kept ? SHORTEST_PAUSE_NS : queue->pause_ns);
	stack_pool_inherit(queue->pool, true);
	queue->helper = helper_start(unwind_batch, queue, TIMEOUT_NS);
	stack_pool_inherit(queue->pool, false);
	if (!queue->helper)
		end_batch(queue, HELPER_FAILED);
}

void unwind_queue_advance(struct unwind_queue *queue, bool hurry)
{
	if (queue->helper) {
		const enum helper_state state = helper_poll(queue->helper);

		if (state == HELPER_RUNNING)
			return;
		end_batch(queue, state);
	}
	if (hurry || queue->fresh_bytes >= BATCH_BYTES ||
	    clock_ns(CLOCK_MONOTONIC) >= queue->due_ns)
		start_batch(queue);
}

void unwind_queue_expire(struct unwind_queue *queue, uint64_t overdue_ns)
{
	size_t kept = 0;

	/* A batch has a time limit of its own, unless nothing is to wait any longer. */
	if (overdue_ns == UINT64_MAX)
		abandon_batch(queue);
	vec_each(queued, &queue->waiting) {
		const struct record *sample = queued->record;

		if (sample->time_ns <= overdue_ns ||
		    stacks_losing_cgroup(queue->stacks, sample->sample.cgroup, sample->time_ns))
			pass_as_it_is(queue, queued);
		else
			queue->waiting.at[kept++] = *queued;
	}
	queue->waiting.len = kept;
}

bool unwind_queue_waiting(const struct unwind_queue *queue)
{
	return queue->waiting.len > 0 || queue->batch.len > 0;
}

void unwind_queue_report(struct unwind_queue *queue, struct sample *sample)
{
	const uint64_t count = queue->not_unwound + stack_pool_take_refused(queue->pool);

	/* So that every interval has stacks, however short it is. */
	queue->longest_pause_ns = MIN(sample->interval_ns / 2, LONGEST_PAUSE_NS);
	queue->not_unwound = 0;
	if (count)
		sample_warn(
			sample, "callers_missing",
			"%" PRIu64 " samples could not be unwound in time, so their callers come "
			"from frame pointers alone; cgperf may be short of CPU, tasks or privilege",
			count);
}
