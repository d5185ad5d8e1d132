/* A live source that is read in step with its caller. */
#include <event2/event.h>
#include <sched.h>
#include <sys/param.h>

#include "cli/doctor/doctor.h"
#include "cli/live_source.h"

static void on_sample(struct sink *sink, const struct sample *sample)
{
	struct trial *trial = container_of(sink, struct trial, sink);

	trial->root = sample_described_root(sample) ?: trial->root;
	sample_clear(&trial->sample);
	sample_add(&trial->sample, sample);
	event_base_loopbreak(trial->loop);
}

static void on_ready(struct sink *sink)
{
	(void)sink;
}

static void on_end(struct sink *sink, const struct error *error)
{
	(void)error;
	event_base_loopbreak(container_of(sink, struct trial, sink)->loop);
}

void trial_next(struct trial *trial, uint32_t details)
{
	struct source *source = trial->source;

	source->ops->demand(source,
			    &(struct demand){ .details = details, .detail_root = trial->root });
	source->ops->request(source);
	event_base_dispatch(trial->loop);
}

int trial_open(struct trial *trial, const struct live_options *options, uint32_t details,
	       struct error *error)
{
	*trial = (struct trial){ .loop = origin_loop(error),
				 .sink = { on_sample, on_ready, on_end } };
	trial->source = trial->loop ? live_open(options, error) : NULL;
	if (!trial->source)
		return -1;
	trial->source->ops->start(trial->source, trial->loop, &trial->sink);
	event_base_dispatch(trial->loop);
	trial_next(trial, details);
	return 0;
}

void trial_close(struct trial *trial)
{
	if (trial->source)
		trial->source->ops->free(trial->source);
	if (trial->loop)
		event_base_free(trial->loop);
	sample_clear(&trial->sample);
}

bool trial_pin(const cpu_list *chosen)
{
	cpu_set_t set[CPU_LIMIT / CPU_SETSIZE];

	for (size_t i = 0; i < MAX(chosen->len, 1); i++) {
		CPU_ZERO_S(sizeof(set), set);
		CPU_SET_S(chosen->len ? chosen->at[i] : (uint32_t)sched_getcpu(), sizeof(set), set);
		if (!sched_setaffinity(0, sizeof(set), set))
			return true;
	}
	return false;
}
