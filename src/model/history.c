#include "model/history.h"

/* Appends what happened to the tree after the one stamp, up to the other. */
static void add_changes(struct sample *sample, const struct tree *tree, uint64_t after,
			uint64_t until)
{
	node_each_below(node, tree->root) {
		if (node->born > after && node->born <= until)
			sample_change(sample, &(struct change){ CHANGE_PUT, node->id,
								node->parent ? node->parent->id : 0,
								node->name, node->naming });
		if (node->removed > after && node->removed <= until)
			sample_change(sample, &(struct change){ CHANGE_REMOVE, .id = node->id });
	}
}

/* A total has a budget only if every interval has, and the first ends before one is asked for. */
static const struct interval *find_oldest(const struct model *model)
{
	const struct interval *first = model->intervals.at;

	if (model->intervals.len > 1 && !(first[0].sample.details & DETAIL_BUDGET) &&
	    (first[1].sample.details & DETAIL_BUDGET))
		return first + 1;
	return first;
}

int history_replay(const struct model *model, sample_taker *take, void *context,
		   struct error *error)
{
	const struct interval *oldest = find_oldest(model);
	struct sample start = { .env = env_ref(oldest->sample.env),
				.time_ns = sample_start_ns(&oldest->sample) };
	uint64_t told = oldest->stamp;

	add_changes(&start, &model->tree, 0, told);
	sample_copy_warnings(&start, &oldest->sample);
	int result = take(context, &start, error);

	sample_clear(&start);
	vec_each(interval, &model->intervals) {
		if (result || interval < oldest || !interval->sample.interval_ns)
			continue;
		struct sample sample = { 0 };

		sample_add(&sample, &interval->sample);
		/* A paused screen keeps its interval after the ones that followed it have gone. */
		sample.gap |= interval->stamp - told > sample.interval_ns + NS_PER_S;
		add_changes(&sample, &model->tree, told, interval->stamp);
		told = interval->stamp;
		result = take(context, &sample, error);
		sample_clear(&sample);
	}
	return result;
}
