#include "backend/profile/off_cpu/blocks.h"

#include <sys/param.h>

#include "backend/profile/off_cpu/stack_reader.h"
#include "base/text.h"

#define UNDER_WAY UINT64_MAX

enum {
	SWEEP_PAUSE_FACTOR = 50, /* sweeps take at most a fiftieth of a CPU */
	READ_BATCH = 256,
	UNNAMED_LIMIT = 2048, /* stacks to read wait while so many fill the pool */
	BLOCK_LIMIT = 2 * BLOCK_THREAD_LIMIT,
};

enum stack_state {
	STACK_NONE,
	STACK_NAMING,
	STACK_NAMED,
};

struct block {
	uint64_t id;
	uint32_t thread, weight;
	uint64_t start_ns, counted_ns, end_ns; /* its time up to counted_ns is in the profile */
	struct stack stack;		       /* has no frames if it is left out */
	enum stack_state state;
	struct block_start *swept; /* while its stack waits to be read */
};

struct blocks {
	struct block_source *source;
	struct ring_sink *sink;
	struct stacks *stacks;
	struct event_base *loop;
	struct idmap by_id, by_thread; /* the second has those under way */
	VEC(struct block *) unread, reading;
	struct stack_reader *reader;
	uint64_t last_id, sweep_due_ns, lost_ns;
	uint64_t end_ns; /* UNDER_WAY until it is stopped */
	size_t unnamed;
	bool estimated, refused, finished;
};

static void free_block(void *pointer)
{
	struct block *block = pointer;

	free(block->stack.frames);
	free(block->swept);
	free(block);
}

static void count_time(struct blocks *blocks, struct block *block, uint64_t until_ns)
{
	until_ns = MIN(MIN(until_ns, block->end_ns), blocks->end_ns);
	if (until_ns <= block->counted_ns)
		return;
	const uint64_t ns = (until_ns - block->counted_ns) * block->weight;

	block->counted_ns = until_ns;
	block->stack.count = (ns + NS_PER_US / 2) / NS_PER_US;
	blocks->estimated |= block->weight > 1;
	if (block->state != STACK_NAMED)
		blocks->lost_ns += ns;
	else if (block->stack.frames && block->stack.count)
		stacks_count(blocks->stacks, &block->stack);
}

/* Counts and frees it, if nothing more is to come. */
static void settle_block(struct blocks *blocks, struct block *block)
{
	if (block->end_ns == UNDER_WAY || block->swept || block->state == STACK_NAMING)
		return;
	count_time(blocks, block, block->end_ns);
	free_block(idmap_take(&blocks->by_id, block->id));
}

/* The innermost kernel frames of a stack that was taken in a hook are those of the hook. */
static size_t measure_without_hook(const char *frames)
{
	static const char *const hooks[] = { "\n__traceiter_", "\n__bpf_trace_", "\nbpf_trace_run",
					     "\nbpf_prog_" };

	for (const char *frame = frames; (frame = strchr(frame, '\n')); frame++)
		for (size_t i = 0; i < ARRAY_SIZE(hooks); i++)
			if (text_starts_with(frame, hooks[i]) &&
			    text_starts_with(strchrnul(frame, '\t'), "\t[kernel]"))
				return (size_t)(frame - frames);
	return strlen(frames);
}

static void name_block(void *context, uint64_t id, const char *frames)
{
	struct blocks *blocks = context;
	struct block *block = idmap_get(&blocks->by_id, id);

	block->stack.frames = frames ? xstrndup(frames, measure_without_hook(frames)) : NULL;
	block->state = STACK_NAMED;
	blocks->unnamed--;
	settle_block(blocks, block);
}

static void send_sample(struct blocks *blocks, struct block *block, struct record *sample)
{
	sample->time_ns = block->start_ns;
	sample->sample.block = block->id;
	block->state = STACK_NAMING;
	blocks->unnamed++;
	ring_sink_push(blocks->sink, sample);
}

static void end_block(void *context, uint32_t thread, uint64_t end_ns)
{
	struct blocks *blocks = context;
	struct block *block = idmap_take(&blocks->by_thread, thread);

	if (!block)
		return;
	block->end_ns = end_ns;
	settle_block(blocks, block);
}

static struct block *add_block(struct blocks *blocks, const struct block_start *message,
			       uint64_t start_ns)
{
	struct block *block = idmap_obtain(&blocks->by_id, ++blocks->last_id, sizeof(*block));

	*block = (struct block){
		.id = blocks->last_id,
		.thread = message->thread,
		.weight = message->weight,
		.start_ns = start_ns,
		.counted_ns = start_ns,
		.end_ns = UNDER_WAY,
		.stack = { .cgroup = message->cgroup, .pid = message->pid, .tid = message->tid },
	};
	idmap_put(&blocks->by_thread, block->thread, block);
	return block;
}

static void start_block(void *context, const struct block_start *message, uint64_t start_ns)
{
	struct blocks *blocks = context;
	struct block *block = idmap_get(&blocks->by_thread, message->thread);

	/* A sweep can race with the hooks, and tell of a block that has just ended. */
	if (!start_ns || (block && start_ns < block->start_ns))
		return;
	if (block && start_ns > block->start_ns) {
		end_block(blocks, message->thread, start_ns);
		block = NULL;
	}
	if (start_ns >= blocks->end_ns || blocks->finished)
		return;
	block = block ?: add_block(blocks, message, start_ns);
	/* Without a stack, its time is counted as lost. */
	if (blocks->by_id.len > BLOCK_LIMIT)
		return;
	if (message->swept && !block->swept) {
		block->swept = memcpy(xcalloc(1, sizeof(*message)), message, sizeof(*message));
		vec_push(&blocks->unread, block);
	} else if (!message->swept && block->state == STACK_NONE) {
		send_sample(blocks, block, block_make_sample(message, blocks->sink->pool));
	}
}

static void drain_messages(struct blocks *blocks)
{
	block_source_drain(blocks->source,
			   &(struct block_handler){ start_block, end_block, blocks });
}

/* Takes the sample, which has a stack only if that was read by `read_ns`. */
static void finish_swept(struct blocks *blocks, struct block *block, struct record *sample,
			 uint64_t read_ns)
{
	if (read_ns < block->end_ns) {
		block->weight = 1;
	} else {
		stack_copy_free(sample->sample.stack);
		sample->sample.stack = NULL;
	}
	if (block->weight && block->state == STACK_NONE)
		send_sample(blocks, block, sample);
	else
		record_free(sample);
	free(block->swept);
	block->swept = NULL;
	settle_block(blocks, block);
}

static void start_reading(struct blocks *blocks)
{
	record_list samples = { 0 };

	while (blocks->unread.len && samples.len < READ_BATCH) {
		struct block *block = blocks->unread.at[--blocks->unread.len];

		if (block->end_ns != UNDER_WAY) {
			finish_swept(blocks, block, block_make_sample(block->swept, NULL),
				     UNDER_WAY);
			continue;
		}
		vec_push(&blocks->reading, block);
		vec_push(&samples, block_make_sample(block->swept, blocks->sink->pool));
	}
	if (samples.len)
		blocks->reader = stack_reader_start(samples, blocks->sink->pool);
}

static void finish_reading(struct blocks *blocks)
{
	vec_each(block, &blocks->reading) {
		uint64_t read_ns;
		struct record *sample =
			stack_reader_take(blocks->reader, &read_ns, &blocks->refused);

		finish_swept(blocks, *block, sample, read_ns);
	}
	blocks->reading.len = 0;
	stack_reader_free(blocks->reader, blocks->loop);
	blocks->reader = NULL;
}

static void sweep_threads(struct blocks *blocks)
{
	const uint64_t before_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	block_source_sweep(blocks->source);
	blocks->sweep_due_ns = clock_ns(CLOCK_MONOTONIC) +
			       SWEEP_PAUSE_FACTOR * (clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns);
}

struct blocks *blocks_new(struct block_source *source, struct ring_sink *sink,
			  struct stacks *stacks, struct event_base *loop)
{
	struct blocks *blocks = xcalloc(1, sizeof(*blocks));

	*blocks = (struct blocks){ source, sink, stacks, loop, .end_ns = UNDER_WAY };
	stacks_name_blocks(stacks, name_block, blocks);
	blocks_advance(blocks);
	/* The first sweep, which sends every blocked thread, costs more than the rest. */
	blocks->sweep_due_ns = 0;
	return blocks;
}

void blocks_free(struct blocks *blocks)
{
	if (!blocks)
		return;
	stack_reader_free(blocks->reader, blocks->loop);
	block_source_close(blocks->source);
	idmap_free(&blocks->by_thread, NULL);
	idmap_free(&blocks->by_id, free_block);
	vec_free(&blocks->unread);
	vec_free(&blocks->reading);
	free(blocks);
}

bool blocks_advance(struct blocks *blocks)
{
	/* Before the drain, which then has every end that came before a stack was read. */
	const bool read = blocks->reader && stack_reader_is_done(blocks->reader);

	if (blocks->end_ns == UNDER_WAY && clock_ns(CLOCK_MONOTONIC) >= blocks->sweep_due_ns)
		sweep_threads(blocks);
	drain_messages(blocks);
	if (read)
		finish_reading(blocks);
	if (!blocks->reader && blocks->unnamed < UNNAMED_LIMIT)
		start_reading(blocks);
	if (blocks->finished || blocks->end_ns == UNDER_WAY || blocks->reader || blocks->unread.len)
		return false;
	blocks->finished = true;
	return true;
}

void blocks_stop(struct blocks *blocks, uint64_t end_ns)
{
	blocks->end_ns = end_ns;
	sweep_threads(blocks);
}

void blocks_report(struct blocks *blocks, struct sample *sample)
{
	const uint64_t now = clock_ns(CLOCK_MONOTONIC);

	drain_messages(blocks);
	idmap_each(slot, &blocks->by_id) {
		struct block *block = slot->value;

		/* A greater weight may yet give way to a sweep's. */
		if (blocks->end_ns != UNDER_WAY ||
		    (block->state == STACK_NAMED && block->weight == 1))
			count_time(blocks, block, now);
	}
	if (blocks->estimated)
		sample_warn(
			sample, "profile_estimated",
			"threads block too often for every stack to be taken, so the time of short waits is estimated from a random share of them");
	if (blocks->refused)
		sample_warn(
			sample, "callers_missing",
			"the stacks of some threads that were already blocked could not be read, so they have no user callers; that takes the right to trace them (CAP_SYS_PTRACE)");
	sample->lost_stacks += blocks->lost_ns / NS_PER_US;
	blocks->lost_ns = 0;
	blocks->estimated = blocks->refused = false;
	block_source_report(blocks->source, sample);
}
