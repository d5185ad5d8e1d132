#include "model/accumulator.h"

#include <time.h>

#include "base/clock.h"

enum {
	/* At the shortest interval, this many samples still outlast a removed cgroup's late counts.
	 */
	SWEEP_SAMPLES = 1024
};

bool adder_fits(const struct model *model, const struct sample *sample)
{
	if (!model->setup)
		return true;
	vec_each(change, &sample->changes)
		if (change->kind == CHANGE_PUT && !change->parent && model->tree.root &&
		    model->tree.root->id != change->id)
			return false;
	return setup_compatible(model->setup, sample->setup);
}

/* Forgets the cgroups that came and went without running, unless a frame may show them. */
static void sweep(struct adder *adder, struct model *model)
{
	const struct frame *oldest = &model->frames.at[0];
	struct node *held = tree_find(&model->tree, model->held);

	if (held)
		held->ran = model->stamps[0];
	tree_forget(&model->tree, adder->swept,
		    oldest->sample.interval_ns ? oldest->stamp - oldest->sample.interval_ns
					       : adder->began);
	adder->swept = model->stamps[0];
}

static void merge_newest(struct adder *adder)
{
	struct sample *newest = &adder->parts.at[--adder->parts.len];

	sample_add(newest - 1, newest);
	sample_clear(newest);
}

static size_t weight_of(const struct sample *sample)
{
	size_t entries = sample->waits.len + sample->readings.len + sample->stacks.len;

	for (int table = 0; table < TABLE_COUNT; table++)
		entries += sample->tables[table].len;
	return entries;
}

void adder_add(struct adder *adder, struct model *model, const struct sample *sample)
{
	struct sample counts = *sample;

	model_add_tree(model, sample);
	if (!adder->samples)
		adder->began = adder->swept = model->stamps[0];
	if (++adder->samples % SWEEP_SAMPLES == 0)
		sweep(adder, model);
	adder->interval_ns += sample->interval_ns;
	counts.changes.len = 0;
	const bool apart =
		!adder->parts.len || weight_of(vec_last(&adder->parts)) > 2 * weight_of(sample) + 1;

	sample_add(apart ? vec_add(&adder->parts) : vec_last(&adder->parts), &counts);
	while (adder->parts.len > 1 &&
	       weight_of(vec_last(&adder->parts) - 1) <= 2 * weight_of(vec_last(&adder->parts)))
		merge_newest(adder);
}

int adder_extend(struct adder *adder, struct model *model, const struct sample *sample,
		 struct error *error)
{
	const time_t seconds = (time_t)((sample->time_ns - sample->interval_ns) / NS_PER_S);
	char when[32];
	struct tm parts;

	if (!adder->samples || adder_fits(model, sample)) {
		adder_add(adder, model, sample);
		return 0;
	}
	strftime(when, sizeof(when), "%FT%TZ", gmtime_r(&seconds, &parts));
	return error_set(error,
			 "the boot, tree or events change at %s, so the counts do not add up; "
			 "choose a span on one side of that",
			 when);
}

void adder_finish(struct adder *adder, struct model *model)
{
	while (adder->parts.len > 1)
		merge_newest(adder);
	if (adder->parts.len)
		model_add(model, adder->parts.at);
	adder_clear(adder);
}

void adder_clear(struct adder *adder)
{
	vec_each(part, &adder->parts)
		sample_clear(part);
	vec_free(&adder->parts);
	*adder = (struct adder){ 0 };
}
