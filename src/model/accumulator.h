/*
 * Adds a run of samples up into one frame of a model. However long the run, memory follows the
 * cgroups that ran in it. All zeros is an empty run.
 */
#pragma once

#include "model/model.h"

struct adder {
	/* Sums of ever fewer samples, oldest first, so that no count is sorted many times over. */
	VEC(struct sample) parts;
	uint64_t samples, interval_ns;
	uint64_t began, swept; /* the model's stamps */
};

/* Whether the sample continues the model's: the same boot, tree and events. */
bool adder_fits(const struct model *model, const struct sample *sample);
/* The sample must fit, unless the run is empty. Its changes go to the model's tree at once. */
void adder_add(struct adder *adder, struct model *model, const struct sample *sample);
/* The same, for a run that is wanted whole: a sample that does not fit is an error. */
int adder_extend(struct adder *adder, struct model *model, const struct sample *sample,
		 struct error *error);
/* Makes the sum the model's newest frame, and leaves the run empty. */
void adder_finish(struct adder *adder, struct model *model);
void adder_clear(struct adder *adder);
