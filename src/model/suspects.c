#include "model/suspects.h"

#include "base/clock.h"
#include "model/spread.h"

enum {
	FEWEST_FRAMES = 12,
	VICTIM_OUTLIERS = 3
};

#define LEAST_CPU_PCT 25.0
#define RECENT_NS (60 * NS_PER_S)
/* Slowdowns are in the history too. CPIs this far above its lower quartile are not "usual". */
#define USUAL_CEILING 1.35
#define LEAST_DEVIATION 0.02 /* of the mean */
#define ACTIVE_CPUS 0.1
#define LEAST_MISS_SHARE 0.1 /* of the victim's own misses */

/* A frame in which the victim ran enough to be judged. */
struct observation {
	const struct frame *frame;
	double cpi, misses;
};

typedef VEC(struct observation) observation_list;

struct tally {
	double use, weighted, traffic;
	size_t active_outliers;
};

struct inquiry {
	const struct model *model;
	double threshold;
	size_t outliers;
	double victim_misses; /* over the outliers; NaN if they are not counted */
	struct idmap tallies;
};

static observation_list observe(const struct scene *scene, const struct node *victim, bool self)
{
	const struct model *model = scene->model;
	observation_list seen = { 0 };

	for (size_t i = 0; i <= scene->index; i++) {
		if (!(model_series(model, i, victim, self, SERIES_CPU_PCT) >= LEAST_CPU_PCT))
			continue;
		const struct frame *frame = &model->frames.at[i];
		const double ipc = model_series(model, i, victim, self, SERIES_IPC);
		const double rate = model_series(model, i, victim, self, SERIES_MISSES_PER_S);

		if (ipc > 0)
			vec_push(&seen, ((struct observation){
						frame, 1 / ipc,
						rate * (double)frame->sample.interval_ns / 1e9 }));
	}
	return seen;
}

static int by_cpi(const void *a, const void *b)
{
	return COMPARE(((const struct observation *)a)->cpi, ((const struct observation *)b)->cpi);
}

static struct spread usual_cpi(observation_list *seen)
{
	struct spread usual = { 0 };

	vec_sort(seen, by_cpi);
	vec_each(observation, seen)
		if (observation->cpi <= USUAL_CEILING * seen->at[seen->len / 4].cpi)
			spread_add(&usual, observation->cpi);
	return usual;
}

static void tally_frame(struct inquiry *inquiry, const struct observation *observation)
{
	const struct sample *sample = &observation->frame->sample;
	const double cpi = observation->cpi, threshold = inquiry->threshold;
	const int misses = inquiry->model->roles[ROLE_MISSES];

	vec_each(account, &sample->tables[TABLE_CGROUPS]) {
		struct tally *tally =
			idmap_obtain(&inquiry->tallies, account->cgroup, sizeof(*tally));
		const double use = (double)account->counts.cpu_ns;

		tally->use += use;
		tally->weighted +=
			use * (cpi > threshold ? 1 - threshold / cpi : cpi / threshold - 1);
		if (cpi <= threshold)
			continue;
		tally->active_outliers += use >= ACTIVE_CPUS * (double)sample->interval_ns;
		tally->traffic += isnan(inquiry->victim_misses)
					  ? use
					  : (double)account->counts.events[misses];
	}
}

static int likeliest_first(const void *left, const void *right)
{
	const struct suspect *a = left, *b = right;

	return COMPARE(b->accused, a->accused) ?:
	       COMPARE(b->score * b->traffic, a->score * a->traffic) ?: COMPARE(a->node->id, b->node->id);
}

static void rank(const struct inquiry *inquiry, const struct node *victim, struct suspects *found)
{
	idmap_each(slot, &inquiry->tallies) {
		const struct tally *tally = slot->value;
		const struct node *node = tree_find(&inquiry->model->tree, slot->id);

		if (!node || node_within(node, victim) || node_within(victim, node) ||
		    tally->use <= 0)
			continue;
		struct suspect suspect = { node, tally->weighted / tally->use, tally->traffic,
					   false };

		suspect.accused = suspect.score >= SUSPECT_SCORE &&
				  tally->active_outliers >= VICTIM_OUTLIERS &&
				  3 * tally->active_outliers >= inquiry->outliers &&
				  !(tally->traffic < LEAST_MISS_SHARE * inquiry->victim_misses);
		vec_push(&found->list, suspect);
	}
	vec_sort(&found->list, likeliest_first);
}

static void inquire(const struct scene *scene, const struct node *victim, observation_list *seen,
		    struct suspects *found)
{
	const struct spread usual = usual_cpi(seen);
	const double deviation = fmax(spread_deviation(&usual), LEAST_DEVIATION * usual.mean);
	struct inquiry inquiry = { scene->model, .threshold = usual.mean + 2 * deviation };
	struct spread recent = { 0 };

	vec_each(observation, seen) {
		if (observation->cpi <= inquiry.threshold)
			continue;
		inquiry.outliers++;
		inquiry.victim_misses += observation->misses;
		if (scene->frame->stamp - observation->frame->stamp < RECENT_NS)
			spread_add(&recent, observation->cpi);
	}
	if (recent.count < VICTIM_OUTLIERS)
		return;
	found->slowdown_pct = 100 * (recent.mean / usual.mean - 1);
	/* No score can pass that of the worst frame, which spares the usual case the search. */
	if (1 - inquiry.threshold / vec_last(seen)->cpi < SUSPECT_SCORE)
		return;
	vec_each(observation, seen)
		tally_frame(&inquiry, observation);
	rank(&inquiry, victim, found);
	idmap_free(&inquiry.tallies, free);
}

struct suspects suspects_find(const struct scene *scene, const struct node *victim, bool self)
{
	struct suspects found = { 0 };
	const struct figures now = scene_figures_of(scene, victim, self);

	if (isnan(metric_ipc(&now)))
		return found;
	observation_list seen = observe(scene, victim, self);

	found.checked = seen.len >= FEWEST_FRAMES;
	if (found.checked)
		inquire(scene, victim, &seen, &found);
	vec_free(&seen);
	return found;
}
