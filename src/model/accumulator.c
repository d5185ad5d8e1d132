#include "model/accumulator.h"

#include <time.h>

#include "base/clock.h"

enum {
	/* At the shortest interval, this many samples still outlast a removed cgroup's late counts.
	 */
	SWEEP_SAMPLES = 1024
};

static void merge_newest(struct accumulator *accumulator)
{
	struct sample *newest = &accumulator->parts.at[--accumulator->parts.len];

	sample_add(newest - 1, newest);
	sample_clear(newest);
}

void accumulator_add(struct accumulator *accumulator, struct model *model,
		     const struct sample *sample)
{
	struct sample counts = *sample;

	model_add_tree(model, sample);
	if (!accumulator->samples)
		accumulator->began = accumulator->swept = model->stamps[0];
	/* Forget the cgroups that came and went without running, unless an interval may show them.
	 */
	if (++accumulator->samples % SWEEP_SAMPLES == 0) {
		const struct interval *oldest = &model->intervals.at[0];
		struct node *held = tree_find(&model->tree, model->held);

		if (held)
			held->ran = model->stamps[0];
		tree_forget(&model->tree, accumulator->swept,
			    oldest->sample.interval_ns ? oldest->stamp - oldest->sample.interval_ns
						       : accumulator->began);
		accumulator->swept = model->stamps[0];
	}
	accumulator->interval_ns += sample->interval_ns;
	counts.changes.len = 0;
	const bool apart =
		!accumulator->parts.len ||
		sample_entries(vec_last(&accumulator->parts)) > 2 * sample_entries(sample) + 1;

	sample_add(apart ? vec_add(&accumulator->parts) : vec_last(&accumulator->parts), &counts);
	while (accumulator->parts.len > 1 &&
	       sample_entries(vec_last(&accumulator->parts) - 1) <=
		       2 * sample_entries(vec_last(&accumulator->parts)))
		merge_newest(accumulator);
}

int accumulator_extend(struct accumulator *accumulator, struct model *model,
		       const struct sample *sample, struct error *error)
{
	const time_t seconds = (time_t)((sample->time_ns - sample->interval_ns) / NS_PER_S);
	char when[32];
	struct tm parts;

	if (!accumulator->samples || model_continues(model, sample)) {
		accumulator_add(accumulator, model, sample);
		return 0;
	}
	strftime(when, sizeof(when), "%FT%TZ", gmtime_r(&seconds, &parts));
	return error_set(error,
			 "the boot, tree or events change at %s, so the counts do not add up; "
			 "choose a span on one side of that",
			 when);
}

void accumulator_finish(struct accumulator *accumulator, struct model *model)
{
	while (accumulator->parts.len > 1)
		merge_newest(accumulator);
	if (accumulator->parts.len)
		model_add(model, accumulator->parts.at);
	accumulator_clear(accumulator);
}

void accumulator_clear(struct accumulator *accumulator)
{
	vec_each(part, &accumulator->parts)
		sample_clear(part);
	vec_free(&accumulator->parts);
	*accumulator = (struct accumulator){ 0 };
}
