#include "model/metrics.h"

#include <math.h>

static double per_second(const struct figures *figures, double count)
{
	return figures->interval_ns ? 1e9 * count / (double)figures->interval_ns : NAN;
}

static double ratio(double numerator, double denominator)
{
	return denominator >= LEAST_DENOMINATOR ? numerator / denominator : NAN;
}

static double role_count(const struct figures *figures, enum role role)
{
	return metric_count(figures, figures->roles[role]);
}

double metric_count(const struct figures *figures, int event)
{
	if (!figures->interval_ns || !counts_have_event(figures->counts, figures->absent, event))
		return NAN;
	return (double)figures->counts->events[event];
}

double metric_per_s(const struct figures *figures, int event)
{
	return per_second(figures, metric_count(figures, event));
}

double metric_per_kilo_instruction(const struct figures *figures, int event)
{
	return 1000 * ratio(metric_count(figures, event), role_count(figures, ROLE_INSTRUCTIONS));
}

double metric_cpu_pct(const struct figures *figures)
{
	return per_second(figures, (double)figures->counts->cpu_ns) / 1e7;
}

double metric_ipc(const struct figures *figures)
{
	return ratio(role_count(figures, ROLE_INSTRUCTIONS), role_count(figures, ROLE_CYCLES));
}

double metric_miss_pct(const struct figures *figures)
{
	return 100 * ratio(role_count(figures, ROLE_MISSES), role_count(figures, ROLE_REFERENCES));
}

double metric_mpki(const struct figures *figures)
{
	return metric_per_kilo_instruction(figures, figures->roles[ROLE_MISSES]);
}

double metric_ghz(const struct figures *figures)
{
	return ratio(role_count(figures, ROLE_CYCLES), (double)figures->counts->counted_ns);
}

double metric_misses_per_s(const struct figures *figures)
{
	return metric_per_s(figures, figures->roles[ROLE_MISSES]);
}

double metric_switches_per_s(const struct figures *figures)
{
	if (!counts_have_switches(figures->counts, figures->absent))
		return NAN;
	return per_second(figures, (double)figures->counts->switches);
}
