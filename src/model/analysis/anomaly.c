/* Marks a cgroup whose IPC has fallen, or whose misses have risen, against its own past. */
#include "model/analysis/diagnosis.h"
#include "model/analysis/spread.h"

enum {
	FEWEST_USUAL_FRAMES = 8,
	MOST_USUAL_FRAMES = 30,
	LASTING_FRAMES = 3
};

/* The ratios of a cgroup that hardly runs are mostly its wake-ups. */
#define LEAST_CPU_PCT 5.0
#define DEVIATIONS 3.0
/* A few frames can understate the noise. 1 + this / their number follows Student's t. */
#define SMALL_SAMPLE 4.5

struct watch {
	const struct scene *scene;
	const struct node *node;
	bool self;
	enum metric_id series;
	double direction;	  /* 1 if a rise is bad, -1 if a fall is */
	double least_part, least; /* of a change worth marking: relative, and absolute */
};

static double value_at(const struct watch *watch, size_t frame)
{
	const struct model *model = watch->scene->model;

	if (!(model_series(model, frame, watch->node, watch->self, METRIC_CPU_PCT) >=
	      LEAST_CPU_PCT) ||
	    !model_same_cores(model, frame, watch->scene->index, watch->node, watch->self))
		return NAN;
	return model_series(model, frame, watch->node, watch->self, watch->series);
}

static bool is_unusual(const struct watch *watch, const struct spread *usual, double value)
{
	const double least = fmax(watch->least_part * usual->mean, watch->least);
	const double deviations = DEVIATIONS * (1 + SMALL_SAMPLE / fmax((double)usual->count, 1));

	return watch->direction * (value - usual->mean) >
	       fmax(deviations * spread_deviation(usual), least);
}

/* The oldest frames in which it ran, so that a change stays marked for as long as can be. */
static struct spread find_usual(const struct watch *watch)
{
	const size_t end = watch->scene->index + 1;
	struct spread spread = { 0 };

	for (size_t frame = 0; frame + LASTING_FRAMES < end && spread.count < MOST_USUAL_FRAMES;
	     frame++) {
		const double value = value_at(watch, frame);

		/* The change itself must not become part of what is usual. */
		if (spread.count >= FEWEST_USUAL_FRAMES && is_unusual(watch, &spread, value))
			continue;
		if (!isnan(value))
			spread_add(&spread, value);
	}
	return spread;
}

static bool departs(const struct watch *watch, struct anomaly *anomaly)
{
	size_t frame = watch->scene->index + 1;
	struct spread since = { 0 };

	if (isnan(value_at(watch, watch->scene->index)))
		return false;
	const struct spread before = find_usual(watch);

	while (frame && is_unusual(watch, &before, value_at(watch, frame - 1)))
		spread_add(&since, value_at(watch, --frame));
	if (before.count < FEWEST_USUAL_FRAMES || since.count < LASTING_FRAMES || before.mean <= 0)
		return false;
	const struct sample *first = &watch->scene->model->frames.at[frame].sample;

	anomaly->change_pct = 100 * (since.mean / before.mean - 1);
	anomaly->since_ns = first->time_ns - first->interval_ns;
	return true;
}

struct anomaly anomaly_find(const struct scene *scene, const struct node *node, bool self)
{
	struct anomaly anomaly = { ANOMALY_NONE, 0, 0 };

	if (departs(&(struct watch){ scene, node, self, METRIC_IPC, -1, 0.2, 0 }, &anomaly))
		anomaly.kind = ANOMALY_IPC_DROP;
	else if (departs(&(struct watch){ scene, node, self, METRIC_MPKI, 1, 0.5, 0.5 }, &anomaly))
		anomaly.kind = ANOMALY_MISS_JUMP;
	return anomaly;
}
