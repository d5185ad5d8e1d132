#include "model/analysis/suspects.h"

#include "base/clock.h"
#include "base/text.h"
#include "model/analysis/spread.h"

enum {
	FEWEST_INTERVALS = 12,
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

/* An interval in which the victim ran enough to be judged. */
struct observation {
	const struct interval *interval;
	double cpi, misses_per_s;
	uint64_t domains;
};

typedef VEC(struct observation) observation_list;
typedef VEC(double) number_list;

/* One other cgroup's sums over the observations. Where it did not run, it adds nothing. */
struct suspect_sums {
	double use, weighted;
	double traffic, squares, products, slow_traffic;
	size_t active_outliers;
};

struct suspect_search {
	const struct model *model;
	double threshold;
	struct spread cpi;	   /* of every observation */
	struct spread slow_misses; /* the victim's, in its outliers; NaN if they are not counted */
	struct idmap sums_by_cgroup;
};

static int compare_numbers(const void *a, const void *b)
{
	return COMPARE(*(const double *)a, *(const double *)b);
}

/* Frees the list. */
static double take_quantile(number_list *numbers, double part)
{
	vec_sort(numbers, compare_numbers);
	const double value = numbers->len ? numbers->at[(size_t)(part * (double)numbers->len)] : 0;

	vec_free(numbers);
	return value;
}

/*
 * Slowdowns are in the history too, and must not pass for noise. They hardly move the lower
 * quartile, or the median step from one interval to the next, so those two say what is usual.
 */
static struct spread find_usual_cpi(const observation_list *seen)
{
	number_list levels = { 0 }, steps = { 0 };
	struct spread usual = { 0 };

	vec_each(observation, seen) {
		vec_push(&levels, observation->cpi);
		if (observation > seen->at)
			vec_push(&steps, fabs(log(observation->cpi / observation[-1].cpi)));
	}
	const double noise = fmax(take_quantile(&steps, 0.5) / MEDIAN_STEP, LEAST_DEVIATION);
	const double ceiling = take_quantile(&levels, 0.25) * (1 + USUAL_DEVIATIONS * noise);

	vec_each(observation, seen)
		if (observation->cpi <= ceiling)
			spread_add(&usual, observation->cpi);
	return usual;
}

static double measure_traffic(const struct suspect_search *search, const struct sample *sample,
			      const struct counts *counts)
{
	if (isnan(search->slow_misses.mean))
		return (double)counts->cpu_ns / (double)sample->interval_ns;
	const struct metric_input input = { counts, sample->interval_ns, sample->absent,
					    search->model->metrics };

	/* Misses that were not counted are no evidence. */
	return fmax(metric_value(&input, METRIC_MISSES_PER_S), 0);
}

static void add_observation(struct suspect_search *search, const struct observation *observation)
{
	const struct sample *sample = &observation->interval->sample;
	const double cpi = observation->cpi, threshold = search->threshold;

	vec_each(account, &sample->cgroups) {
		/* On another socket or type of core, it was not in the victim's cache. */
		if (observation->domains && !(observation->domains & account->counts.domains))
			continue;
		struct suspect_sums *sums =
			idmap_obtain(&search->sums_by_cgroup, account->cgroup, sizeof(*sums));
		const double use = (double)account->counts.cpu_ns;
		const double traffic = measure_traffic(search, sample, &account->counts);

		sums->use += use;
		sums->weighted +=
			use * (cpi > threshold ? 1 - threshold / cpi : cpi / threshold - 1);
		sums->traffic += traffic;
		sums->squares += traffic * traffic;
		sums->products += traffic * (cpi - search->cpi.mean);
		if (cpi <= threshold)
			continue;
		sums->active_outliers += use >= ACTIVE_CPUS * (double)sample->interval_ns;
		sums->slow_traffic += traffic;
	}
}

static struct suspect score_suspect(const struct suspect_search *search, const struct node *node,
				    const struct suspect_sums *sums)
{
	const double intervals = (double)search->cpi.count,
		     slow = (double)search->slow_misses.count;
	const double variation = sums->squares - sums->traffic * sums->traffic / intervals;
	struct suspect suspect = {
		.node = node,
		.score = sums->weighted / sums->use,
		.correlation =
			variation > 0 ? sums->products / sqrt(variation * search->cpi.squares) : 0,
		.traffic = sums->slow_traffic / slow -
			   (sums->traffic - sums->slow_traffic) / (intervals - slow),
	};
	const double r = suspect.correlation;
	const bool follows =
		r >= (suspect.score >= SUSPECT_SCORE ? WEAK_CORRELATION : STRONG_CORRELATION) &&
		r * r * (intervals - 2) >= LEAST_T * LEAST_T * (1 - r * r);

	suspect.accused = follows && sums->active_outliers >= VICTIM_OUTLIERS &&
			  !(suspect.traffic < LEAST_MISS_SHARE * search->slow_misses.mean);
	return suspect;
}

static int compare_suspects(const void *left, const void *right)
{
	const struct suspect *a = left, *b = right;

	return COMPARE(b->accused, a->accused) ?:
	       COMPARE(b->correlation * b->traffic, a->correlation * a->traffic) ?:
	       COMPARE(a->node->id, b->node->id);
}

static void score_suspects(const struct rollup *rollup, const struct node *victim,
			   const observation_list *seen, struct suspects *found)
{
	const struct spread usual = find_usual_cpi(seen);
	const double deviation = fmax(spread_deviation(&usual), LEAST_DEVIATION * usual.mean);
	struct suspect_search search = { rollup->model, .threshold = usual.mean + 2 * deviation };
	struct spread recent = { 0 };

	vec_each(observation, seen) {
		spread_add(&search.cpi, observation->cpi);
		if (observation->cpi <= search.threshold)
			continue;
		spread_add(&search.slow_misses, observation->misses_per_s);
		if (rollup->interval->stamp - observation->interval->stamp < RECENT_NS &&
		    observation->cpi >= (1 + LEAST_SLOWDOWN) * usual.mean)
			spread_add(&recent, observation->cpi);
	}
	if (recent.count < VICTIM_OUTLIERS)
		return;
	found->slowdown_pct = 100 * (recent.mean / usual.mean - 1);
	vec_each(observation, seen)
		add_observation(&search, observation);
	idmap_each(slot, &search.sums_by_cgroup) {
		const struct suspect_sums *sums = slot->value;
		const struct node *node = tree_find(&rollup->model->tree, slot->id);

		if (node && sums->use > 0 && !node_within(node, victim) &&
		    !node_within(victim, node))
			vec_push(&found->list, score_suspect(&search, node, sums));
	}
	vec_sort(&found->list, compare_suspects);
	idmap_free(&search.sums_by_cgroup, free);
}

struct suspects suspects_find(const struct rollup *rollup, const struct node *victim, bool self)
{
	struct suspects found = { 0 };
	const struct metric_input now = rollup_input_of(rollup, victim, self);
	const char *cache = rollup->sample->env->cache_level;

	/* A neighbour cannot move the misses of a core's own cache. */
	if (isnan(metric_value(&now, METRIC_IPC)) || text_equal(cache, "L1D") ||
	    text_equal(cache, "L2"))
		return found;
	const struct model *model = rollup->model;
	observation_list seen = { 0 };

	for (size_t i = 0; i <= rollup->index; i++) {
		if (!(model_series(model, i, victim, self, METRIC_CPU_PCT) >= LEAST_CPU_PCT) ||
		    !model_same_cores(model, i, rollup->index, victim, self))
			continue;
		const double ipc = model_series(model, i, victim, self, METRIC_IPC);
		const double rate = model_series(model, i, victim, self, METRIC_MISSES_PER_S);

		if (ipc > 0)
			vec_push(&seen,
				 ((struct observation){ &model->intervals.at[i], 1 / ipc, rate,
							model_domains(model, i, victim, self) }));
	}
	found.checked = seen.len >= FEWEST_INTERVALS;
	if (found.checked)
		score_suspects(rollup, victim, &seen, &found);
	vec_free(&seen);
	return found;
}
