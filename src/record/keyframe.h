/*
 * The tree as a run of samples leaves it, for someone who joins there. Removed cgroups stay as long
 * as late counts may name them. All zeros is the backdrop before any sample.
 */
#pragma once

#include "sample/tree.h"

struct backdrop {
	struct setup *setup;
	struct tree tree;
	uint64_t elapsed_ns;
};

void backdrop_clear(struct backdrop *backdrop);
/* Whether the sample builds on the backdrop, rather than starting afresh. */
bool backdrop_leads_to(const struct backdrop *backdrop, const struct sample *sample);
void backdrop_apply(struct backdrop *backdrop, const struct sample *sample);
/* Appends to `out` the changes that build the tree on which `next` builds. */
void backdrop_describe(const struct backdrop *backdrop, const struct sample *next,
		       struct sample *out);
/* When its interval began, since the epoch. */
uint64_t backdrop_start_ns(const struct sample *sample);
