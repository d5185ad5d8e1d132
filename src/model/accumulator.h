/*
 * Adds a run of samples up into one interval of a model. However long the run, memory follows the
 * cgroups that ran in it. All zeros is an empty run.
 */
#pragma once

#include "model/model.h"

struct accumulator {
	/* Sums of ever fewer samples, oldest first, so that no count is sorted many times over. */
	VEC(struct sample) parts;
	uint64_t samples, interval_ns;
	uint64_t began, swept; /* the model's stamps */
};

/* The sample must continue the model, unless the run is empty. Its changes go to the model's tree
 * at once. */
void accumulator_add(struct accumulator *accumulator, struct model *model,
		     const struct sample *sample);
/* The same, for a run that is wanted whole: a sample that does not is an error. */
int accumulator_extend(struct accumulator *accumulator, struct model *model,
		       const struct sample *sample, struct error *error);
/* Makes the sum the model's newest interval, and leaves the run empty. */
void accumulator_finish(struct accumulator *accumulator, struct model *model);
void accumulator_clear(struct accumulator *accumulator);
