/* Cuts the lists that come with budgets down to what is worth keeping in every sample. */
#pragma once

#include "sample/sample.h"

/* Finer digits than microseconds would be a third of a recording. */
static inline uint64_t round_to(uint64_t ns, uint64_t unit_ns)
{
	return (ns + unit_ns / 2) / unit_ns * unit_ns;
}

/* It needs the sample's interval. With `all_holders` the waits stay as they are. */
void trim_budget_lists(struct sample *sample, bool all_holders);
