/* The figures derived from counts. Each is exact or NaN: nothing here estimates. */
#pragma once

#include "sample/setup.h"

/* Below this, a denominator makes a ratio noise. */
enum {
	LEAST_DENOMINATOR = 10000
};

/* Counts, with what is needed to read them. */
struct figures {
	const struct counts *counts;
	uint64_t interval_ns; /* 0 if they were not measured at all */
	uint32_t absent;      /* the sample's */
	const int *roles;     /* the model's */
};

/* `event` may be -1. */
double metric_count(const struct figures *figures, int event);
double metric_per_s(const struct figures *figures, int event);
double metric_per_kilo_instruction(const struct figures *figures, int event);

double metric_cpu_pct(const struct figures *figures);
double metric_ipc(const struct figures *figures);
double metric_miss_pct(const struct figures *figures);
double metric_mpki(const struct figures *figures);
double metric_ghz(const struct figures *figures);
double metric_misses_per_s(const struct figures *figures);
double metric_switches_per_s(const struct figures *figures);
