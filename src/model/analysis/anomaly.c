/* Marks a cgroup whose IPC has fallen, or whose misses have risen, against its own history. */
#include "model/analysis/diagnosis.h"
#include "model/analysis/spread.h"

enum {
	FEWEST_USUAL_INTERVALS = 8,
	MOST_USUAL_INTERVALS = 30,
	LASTING_INTERVALS = 3
};

/* The ratios of a cgroup that hardly runs are mostly its wake-ups. */
#define LEAST_CPU_PCT 5.0
#define DEVIATIONS 3.0
/* A few intervals can understate the noise. 1 + this / their number follows Student's t. */
#define SMALL_SAMPLE 4.5

struct anomaly_query {
	const struct rollup *rollup;
	const struct node *node;
	bool self;
	enum metric_id metric;
	double direction;	  /* 1 if a rise is bad, -1 if a fall is */
	double least_part, least; /* of a change worth marking: relative, and absolute */
};

static double get_value(const struct anomaly_query *query, size_t interval)
{
	const struct model *model = query->rollup->model;

	if (!(model_series(model, interval, query->node, query->self, METRIC_CPU_PCT) >=
	      LEAST_CPU_PCT) ||
	    !model_same_cores(model, interval, query->rollup->index, query->node, query->self))
		return NAN;
	return model_series(model, interval, query->node, query->self, query->metric);
}

static bool is_unusual(const struct anomaly_query *query, const struct spread *usual, double value)
{
	const double least = fmax(query->least_part * usual->mean, query->least);
	const double deviations = DEVIATIONS * (1 + SMALL_SAMPLE / fmax((double)usual->count, 1));

	return query->direction * (value - usual->mean) >
	       fmax(deviations * spread_deviation(usual), least);
}

static bool find_departure(const struct anomaly_query *query, struct anomaly *anomaly)
{
	size_t interval = query->rollup->index + 1;
	struct spread before = { 0 }, since = { 0 };

	if (isnan(get_value(query, query->rollup->index)))
		return false;
	/* Usual is the oldest intervals in which it ran, so that a change stays marked longest. */
	for (size_t i = 0; i + LASTING_INTERVALS < interval && before.count < MOST_USUAL_INTERVALS;
	     i++) {
		const double value = get_value(query, i);

		/* The change itself must not become part of what is usual. */
		if (before.count >= FEWEST_USUAL_INTERVALS && is_unusual(query, &before, value))
			continue;
		if (!isnan(value))
			spread_add(&before, value);
	}
	while (interval && is_unusual(query, &before, get_value(query, interval - 1))) {
		interval--;
		spread_add(&since, get_value(query, interval));
	}
	if (before.count < FEWEST_USUAL_INTERVALS || since.count < LASTING_INTERVALS ||
	    before.mean <= 0)
		return false;
	const struct sample *first = &query->rollup->model->intervals.at[interval].sample;

	anomaly->change_pct = 100 * (since.mean / before.mean - 1);
	anomaly->since_ns = first->time_ns - first->interval_ns;
	return true;
}

struct anomaly anomaly_find(const struct rollup *rollup, const struct node *node, bool self)
{
	struct anomaly anomaly = { ANOMALY_NONE, 0, 0 };

	if (find_departure(&(struct anomaly_query){ rollup, node, self, METRIC_IPC, -1, 0.2, 0 },
			   &anomaly))
		anomaly.kind = ANOMALY_IPC_DROP;
	else if (find_departure(
			 &(struct anomaly_query){ rollup, node, self, METRIC_MPKI, 1, 0.5, 0.5 },
			 &anomaly))
		anomaly.kind = ANOMALY_MISS_JUMP;
	return anomaly;
}
