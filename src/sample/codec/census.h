/*
 * Holds the tree that a run of samples builds to the codec's limits. It keeps only depths, and
 * forgets removed cgroups once they are many. All zeros is an empty census.
 */
#pragma once

#include "base/idmap.h"
#include "sample/codec/codec.h"

struct census {
	struct idmap cgroups;
	size_t existing;
	uint64_t resets;
};

void census_clear(struct census *census);
int census_apply(struct census *census, const struct sample *sample, struct error *error);
