#include "ui/survey.h"

#define TELL_EVERY_NS (500 * NS_PER_MS)

enum {
	/* A recording that begins with this many samples without a budget has none. */
	ENOUGH_SAMPLES = 100
};

static void end_survey(struct sink *sink, const struct error *error UNUSED)
{
	struct survey *survey = container_of(sink, struct survey, sink);

	survey->reading = false;
	tree_clear(&survey->tree);
	if (survey->has_budgets)
		survey->progress(survey);
}

static void request_sample(struct sink *sink)
{
	struct survey *survey = container_of(sink, struct survey, sink);

	survey->source->ops->request(survey->source);
}

static void take_sample(struct sink *sink, const struct sample *sample)
{
	struct survey *survey = container_of(sink, struct survey, sink);
	const uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	const uint64_t root = sample_described_root(sample);

	if (root && survey->tree.root && survey->tree.root->id != root)
		tree_clear(&survey->tree);
	tree_follow(&survey->tree, sample);
	trouble_add(survey->trouble, sample, &survey->tree);
	survey->has_budgets |= sample->details & DETAIL_BUDGET;
	/* The first describes the tree, and was not asked for. */
	if (!survey->samples++)
		return;
	if (!survey->has_budgets && survey->samples > ENOUGH_SAMPLES) {
		end_survey(sink, NULL);
		return;
	}
	if (now_ns - survey->told_ns >= TELL_EVERY_NS) {
		survey->told_ns = now_ns;
		survey->progress(survey);
	}
	request_sample(sink);
}

void survey_start(struct survey *survey, struct event_base *loop)
{
	survey->sink = (struct sink){ take_sample, request_sample, end_survey };
	survey->reading = true;
	survey->told_ns = clock_ns(CLOCK_MONOTONIC);
	survey->source->ops->start(survey->source, loop, &survey->sink);
}

void survey_clear(struct survey *survey)
{
	tree_clear(&survey->tree);
}
