/*
 * The tree as a run of samples leaves it, for someone who joins there. Removed cgroups stay as long
 * as late counts may name them. All zeros is the scene before any sample.
 */
#pragma once

#include "sample/tree.h"

struct scene {
	struct setup *setup;
	struct tree tree;
	uint64_t elapsed_ns;
};

void scene_clear(struct scene *scene);
/* Whether the sample builds on the scene, rather than starting afresh. */
bool scene_leads_to(const struct scene *scene, const struct sample *sample);
void scene_apply(struct scene *scene, const struct sample *sample);
/* Appends to `out` the changes that build the tree on which `next` builds. */
void scene_describe(const struct scene *scene, const struct sample *next, struct sample *out);
/* When its interval began, since the epoch. */
uint64_t scene_start_ns(const struct sample *sample);
