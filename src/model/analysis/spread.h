/* A running mean and standard deviation, by Welford's method. All zeros at first. */
#pragma once

#include <math.h>
#include <stddef.h>

struct spread {
	size_t count;
	double mean, squares;
};

static inline void spread_add(struct spread *spread, double value)
{
	const double before = value - spread->mean;

	spread->count++;
	spread->mean += before / (double)spread->count;
	spread->squares += before * (value - spread->mean);
}

static inline double spread_deviation(const struct spread *spread)
{
	return spread->count > 1 ? sqrt(spread->squares / (double)(spread->count - 1)) : 0;
}
