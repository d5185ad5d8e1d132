#include "record/replay.h"

#include <event2/event.h>
#include <sys/param.h>

#include "base/clock.h"

#define BACKGROUND_NS (60 * NS_PER_S)

enum {
	BACKGROUND_SAMPLES_MOST = 300
};

enum replay_phase {
	PHASE_SEEK,
	PHASE_TREE,
	PHASE_BACKGROUND,
	PHASE_READY,
	PHASE_RUNNING,
	PHASE_ENDED,
};

/*
 * Each turn of the loop makes one call to the sink, as its last act. So the sink may call back in,
 * and keys are never kept waiting.
 */
struct replay {
	struct source source;
	struct reader *reader;
	struct sink *sink;
	struct event *turn, *input;
	enum replay_phase phase;
	struct sample held; /* read, but so far only its tree was delivered */
	uint64_t requests;
	bool sought;
	uint64_t seek_ns;
};

static struct replay *replay_of(const struct source *source)
{
	return container_of(source, struct replay, source);
}

static void schedule_turn(struct replay *replay)
{
	if (replay->turn)
		evtimer_add(replay->turn, &(struct timeval){ 0 });
}

static void deliver_sample(struct replay *replay, struct sample *sample)
{
	if (replay->phase == PHASE_TREE && sample->interval_ns) {
		/* Holds back what the sample measured, and leaves its changes to the tree. */
		struct sample *held = &replay->held;

		*held = *sample;
		*sample = (struct sample){ .env = env_ref(held->env),
					   .time_ns = sample_start_ns(held),
					   .cpu_count = held->cpu_count,
					   .absent = held->absent,
					   .blind_depth = held->blind_depth,
					   .changes = held->changes };
		memset(&held->changes, 0, sizeof(held->changes));
		sample_copy_warnings(sample, held);
		replay->phase = replay->sought ? PHASE_BACKGROUND : PHASE_READY;
	} else if (replay->phase != PHASE_RUNNING) {
		const bool short_of = replay->sought && sample->time_ns < replay->seek_ns;

		replay->phase = short_of ? PHASE_BACKGROUND : PHASE_READY;
	} else if (replay->requests) {
		replay->requests--;
	}
	schedule_turn(replay);
	replay->sink->sample(replay->sink, sample);
	sample_clear(sample);
}

static void read_sample(struct replay *replay)
{
	struct sample sample = replay->held;
	struct error error;
	const enum reader_result result =
		sample.env ? READER_SAMPLE : reader_poll(replay->reader, &sample, &error);

	replay->held = (struct sample){ 0 };
	if (result == READER_SAMPLE) {
		deliver_sample(replay, &sample);
	} else if (result == READER_WAIT) {
		event_add(replay->input, NULL);
	} else if (result == READER_END && replay->phase == PHASE_BACKGROUND) {
		replay->phase = PHASE_READY;
		schedule_turn(replay);
	} else {
		replay->phase = PHASE_ENDED;
		replay->sink->end(replay->sink, result == READER_END ? NULL : &error);
	}
}

static void take_turn(evutil_socket_t fd, short what, void *context)
{
	struct replay *replay = context;
	const bool unasked = replay->source.kind == SOURCE_RECORDING && !replay->requests;

	(void)fd;
	(void)what;
	if (replay->phase == PHASE_SEEK) {
		struct sample target = { 0 };
		struct error error;

		reader_seek(replay->reader, replay->seek_ns);
		if (reader_next(replay->reader, &target, &error) == READER_SAMPLE)
			replay->seek_ns = target.time_ns;
		/* The sample at the target tells how far back the background may reach. */
		const uint64_t reach_ns =
			BACKGROUND_SAMPLES_MOST *
			MIN(target.interval_ns, BACKGROUND_NS / BACKGROUND_SAMPLES_MOST);

		reader_seek(replay->reader, replay->seek_ns);
		reader_back_up(replay->reader, reach_ns);
		sample_clear(&target);
		replay->phase = PHASE_TREE;
	}
	if (replay->phase == PHASE_READY) {
		replay->phase = PHASE_RUNNING;
		schedule_turn(replay);
		replay->sink->ready(replay->sink);
	} else if (replay->phase != PHASE_ENDED && !(replay->phase == PHASE_RUNNING && unasked)) {
		read_sample(replay);
	}
}

static void replay_start(struct source *source, struct event_base *loop, struct sink *sink)
{
	struct replay *replay = replay_of(source);

	replay->sink = sink;
	replay->turn = alloc_check(evtimer_new(loop, take_turn, replay));
	replay->input =
		alloc_check(event_new(loop, reader_fd(replay->reader), EV_READ, take_turn, replay));
	schedule_turn(replay);
}

static void replay_request(struct source *source)
{
	replay_of(source)->requests++;
	schedule_turn(replay_of(source));
}

static void replay_seek(struct source *source, uint64_t time_ns)
{
	struct replay *replay = replay_of(source);

	sample_clear(&replay->held);
	replay->phase = PHASE_SEEK;
	replay->requests = 0;
	replay->sought = true;
	replay->seek_ns = time_ns;
	schedule_turn(replay);
}

static void replay_free(struct source *source)
{
	struct replay *replay = replay_of(source);

	if (replay->turn) {
		event_free(replay->turn);
		event_free(replay->input);
	}
	sample_clear(&replay->held);
	reader_close(replay->reader);
	free(replay);
}

struct source *recording_source_new(struct reader *reader)
{
	static const struct source_ops file_ops = { .start = replay_start,
						    .request = replay_request,
						    .seek = replay_seek,
						    .free = replay_free };
	static const struct source_ops stream_ops = { .start = replay_start,
						      .request = replay_request,
						      .free = replay_free };
	struct replay *replay = xcalloc(1, sizeof(*replay));
	const bool file = reader_can_seek(reader);

	replay->source = (struct source){ .ops = file ? &file_ops : &stream_ops,
					  .kind = file ? SOURCE_RECORDING : SOURCE_STREAM,
					  .first_ns = reader_span(reader).first_ns,
					  .last_ns = reader_span(reader).last_ns };
	replay->reader = reader;
	replay->phase = PHASE_TREE;
	return &replay->source;
}

const struct sample *recording_source_peek(struct source *source, struct error *error)
{
	struct replay *replay = replay_of(source);
	const enum reader_result result = reader_next(replay->reader, &replay->held, error);

	if (result == READER_END)
		error_set(error, "there are no samples; record for longer");
	return result == READER_SAMPLE ? &replay->held : NULL;
}

const struct sample *recording_source_warnings(const struct source *source)
{
	return reader_warnings(replay_of(source)->reader);
}
