#include "model/analysis/suspects.h"

#include "base/clock.h"
#include "base/text.h"
#include "model/analysis/spread.h"

enum {
	FEWEST_FRAMES = 12,
	VICTIM_OUTLIERS = 3
};

#define LEAST_CPU_PCT 25.0
#define RECENT_NS (60 * NS_PER_S)
#define LEAST_DEVIATION 0.02 /* of the usual CPI */
#define LEAST_SLOWDOWN 0.1
/* The median difference of two normal variables, in standard deviations of one. */
#define MEDIAN_STEP 0.954
#define USUAL_DEVIATIONS 3.0
#define ACTIVE_CPUS 0.1
#define LEAST_MISS_SHARE 0.1 /* of the victim's own misses */
/* A suspect has the score and the weaker correlation, or else the stronger correlation. */
#define SUSPECT_SCORE 0.35
#define WEAK_CORRELATION 0.6
#define STRONG_CORRELATION 0.7
/* What a correlation has to show besides, by Student's t, so that a short history is no proof. */
#define LEAST_T 6.0

/* A frame in which the victim ran enough to be judged. */
struct observation {
	const struct frame *frame;
	double cpi, misses_per_s;
	uint64_t domains;
};

typedef VEC(struct observation) observation_list;
typedef VEC(double) number_list;

/* One other cgroup's sums over the observations. Where it did not run, it adds nothing. */
struct tally {
	double use, weighted;
	double traffic, squares, products, slow_traffic;
	size_t active_outliers;
};

struct inquiry {
	const struct model *model;
	double threshold;
	struct spread cpi;	   /* of every observation */
	struct spread slow_misses; /* the victim's, in its outliers; NaN if they are not counted */
	struct idmap tallies;
};

static observation_list observe(const struct scene *scene, const struct node *victim, bool self)
{
	const struct model *model = scene->model;
	observation_list seen = { 0 };

	for (size_t i = 0; i <= scene->index; i++) {
		if (!(model_series(model, i, victim, self, METRIC_CPU_PCT) >= LEAST_CPU_PCT) ||
		    !model_same_cores(model, i, scene->index, victim, self))
			continue;
		const double ipc = model_series(model, i, victim, self, METRIC_IPC);
		const double rate = model_series(model, i, victim, self, METRIC_MISSES_PER_S);

		if (ipc > 0)
			vec_push(&seen,
				 ((struct observation){ &model->frames.at[i], 1 / ipc, rate,
							model_domains(model, i, victim, self) }));
	}
	return seen;
}

static int ascending(const void *a, const void *b)
{
	return COMPARE(*(const double *)a, *(const double *)b);
}

/* Frees the list. */
static double quantile(number_list *numbers, double part)
{
	vec_sort(numbers, ascending);
	const double value = numbers->len ? numbers->at[(size_t)(part * (double)numbers->len)] : 0;

	vec_free(numbers);
	return value;
}

/*
 * Slowdowns are in the history too, and must not pass for noise. They hardly move the lower
 * quartile, or the median step from one frame to the next, so those two say what is usual.
 */
static struct spread usual_cpi(const observation_list *seen)
{
	number_list levels = { 0 }, steps = { 0 };
	struct spread usual = { 0 };

	vec_each(observation, seen) {
		vec_push(&levels, observation->cpi);
		if (observation > seen->at)
			vec_push(&steps, fabs(log(observation->cpi / observation[-1].cpi)));
	}
	const double noise = fmax(quantile(&steps, 0.5) / MEDIAN_STEP, LEAST_DEVIATION);
	const double ceiling = quantile(&levels, 0.25) * (1 + USUAL_DEVIATIONS * noise);

	vec_each(observation, seen)
		if (observation->cpi <= ceiling)
			spread_add(&usual, observation->cpi);
	return usual;
}

static double traffic_of(const struct inquiry *inquiry, const struct sample *sample,
			 const struct counts *counts)
{
	if (isnan(inquiry->slow_misses.mean))
		return (double)counts->cpu_ns / (double)sample->interval_ns;
	const struct figures figures = { counts, sample->interval_ns, sample->absent,
					 inquiry->model->metrics };

	/* Misses that were not counted are no evidence. */
	return fmax(metric_value(&figures, METRIC_MISSES_PER_S), 0);
}

static void tally_frame(struct inquiry *inquiry, const struct observation *observation)
{
	const struct sample *sample = &observation->frame->sample;
	const double cpi = observation->cpi, threshold = inquiry->threshold;

	vec_each(account, &sample->tables[TABLE_CGROUPS]) {
		/* On another socket or type of core, it was not in the victim's cache. */
		if (observation->domains && !(observation->domains & account->counts.domains))
			continue;
		struct tally *tally =
			idmap_obtain(&inquiry->tallies, account->cgroup, sizeof(*tally));
		const double use = (double)account->counts.cpu_ns;
		const double traffic = traffic_of(inquiry, sample, &account->counts);

		tally->use += use;
		tally->weighted +=
			use * (cpi > threshold ? 1 - threshold / cpi : cpi / threshold - 1);
		tally->traffic += traffic;
		tally->squares += traffic * traffic;
		tally->products += traffic * (cpi - inquiry->cpi.mean);
		if (cpi <= threshold)
			continue;
		tally->active_outliers += use >= ACTIVE_CPUS * (double)sample->interval_ns;
		tally->slow_traffic += traffic;
	}
}

static bool follows(const struct suspect *suspect, double frames)
{
	const double r = suspect->correlation;

	return r >= (suspect->score >= SUSPECT_SCORE ? WEAK_CORRELATION : STRONG_CORRELATION) &&
	       r * r * (frames - 2) >= LEAST_T * LEAST_T * (1 - r * r);
}

static struct suspect weigh(const struct inquiry *inquiry, const struct node *node,
			    const struct tally *tally)
{
	const double frames = (double)inquiry->cpi.count, slow = (double)inquiry->slow_misses.count;
	const double variation = tally->squares - tally->traffic * tally->traffic / frames;
	struct suspect suspect = {
		.node = node,
		.score = tally->weighted / tally->use,
		.correlation = variation > 0
				       ? tally->products / sqrt(variation * inquiry->cpi.squares)
				       : 0,
		.traffic = tally->slow_traffic / slow -
			   (tally->traffic - tally->slow_traffic) / (frames - slow),
	};

	suspect.accused = follows(&suspect, frames) && tally->active_outliers >= VICTIM_OUTLIERS &&
			  !(suspect.traffic < LEAST_MISS_SHARE * inquiry->slow_misses.mean);
	return suspect;
}

static int likeliest_first(const void *left, const void *right)
{
	const struct suspect *a = left, *b = right;

	return COMPARE(b->accused, a->accused) ?:
	       COMPARE(b->correlation * b->traffic, a->correlation * a->traffic) ?:
	       COMPARE(a->node->id, b->node->id);
}

static void rank(const struct inquiry *inquiry, const struct node *victim, struct suspects *found)
{
	idmap_each(slot, &inquiry->tallies) {
		const struct tally *tally = slot->value;
		const struct node *node = tree_find(&inquiry->model->tree, slot->id);

		if (node && tally->use > 0 && !node_within(node, victim) &&
		    !node_within(victim, node))
			vec_push(&found->list, weigh(inquiry, node, tally));
	}
	vec_sort(&found->list, likeliest_first);
}

static void inquire(const struct scene *scene, const struct node *victim,
		    const observation_list *seen, struct suspects *found)
{
	const struct spread usual = usual_cpi(seen);
	const double deviation = fmax(spread_deviation(&usual), LEAST_DEVIATION * usual.mean);
	struct inquiry inquiry = { scene->model, .threshold = usual.mean + 2 * deviation };
	struct spread recent = { 0 };

	vec_each(observation, seen) {
		spread_add(&inquiry.cpi, observation->cpi);
		if (observation->cpi <= inquiry.threshold)
			continue;
		spread_add(&inquiry.slow_misses, observation->misses_per_s);
		if (scene->frame->stamp - observation->frame->stamp < RECENT_NS &&
		    observation->cpi >= (1 + LEAST_SLOWDOWN) * usual.mean)
			spread_add(&recent, observation->cpi);
	}
	if (recent.count < VICTIM_OUTLIERS)
		return;
	found->slowdown_pct = 100 * (recent.mean / usual.mean - 1);
	vec_each(observation, seen)
		tally_frame(&inquiry, observation);
	rank(&inquiry, victim, found);
	idmap_free(&inquiry.tallies, free);
}

/* A neighbour cannot move the misses of a core's own cache. */
static bool counts_private_cache(const struct setup *setup)
{
	return text_equal(setup->cache_level, "L1D") || text_equal(setup->cache_level, "L2");
}

struct suspects suspects_find(const struct scene *scene, const struct node *victim, bool self)
{
	struct suspects found = { 0 };
	const struct figures now = scene_figures_of(scene, victim, self);

	if (isnan(metric_value(&now, METRIC_IPC)) || counts_private_cache(scene->sample->setup))
		return found;
	observation_list seen = observe(scene, victim, self);

	found.checked = seen.len >= FEWEST_FRAMES;
	if (found.checked)
		inquire(scene, victim, &seen, &found);
	vec_free(&seen);
	return found;
}
