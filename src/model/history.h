/* A model's history, turned back into the samples that a source would have given. */
#pragma once

#include "model/model.h"

/* Returns 0 to go on. The sample is only lent. */
typedef int sample_taker(void *context, const struct sample *sample, struct error *error);

/*
 * The first sample describes the tree. A live screen's first interval, which alone has no budget,
 * is left out. Returns the first result that is not 0.
 */
int history_replay(const struct model *model, sample_taker *take, void *context,
		   struct error *error);
