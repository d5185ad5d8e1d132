/*
 * A span of history to compare cgroups against. A cgroup is matched to itself; failing that, to
 * the one that had its path; failing that, to the mean replica of its workload.
 */
#pragma once

#include "model/profile/profile.h"

struct baseline;

/* Of the `span_ns` that end with the rollup. It keeps nothing of the model. */
struct baseline *baseline_new(const struct rollup *rollup, uint64_t span_ns);
void baseline_free(struct baseline *baseline);
/* What it adds up: its time and interval say which span that is. */
const struct sample *baseline_sample(const struct baseline *baseline);
/* Fills an empty profile, unless the baseline has no stacks like those of the rollup and query. */
void baseline_profile(const struct baseline *baseline, struct profile *profile,
		      const struct rollup *rollup, const struct query *query);
/* Whether that cell is shown as a change. `baseline` may be NULL. */
bool baseline_applies(const struct baseline *baseline, const struct column *column,
		      const struct row *row);
/* NaN for a cgroup with no match. */
double baseline_value(const struct baseline *baseline, const struct column *column,
		      const struct row *row);
