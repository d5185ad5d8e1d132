/*
 * The tree as a run of samples leaves it, for someone who joins there. Removed cgroups stay as long
 * as late counts may name them. All zeros is the key frame before any sample.
 */
#pragma once

#include "sample/cgroup/tree.h"

struct keyframe {
	struct env *env;
	struct tree tree;
};

void keyframe_clear(struct keyframe *keyframe);
/* Whether the sample builds on the key frame, rather than starting afresh. */
bool keyframe_leads_to(const struct keyframe *keyframe, const struct sample *sample);
void keyframe_apply(struct keyframe *keyframe, const struct sample *sample);
/* Appends to `out` the changes that build the tree on which `next` builds. */
void keyframe_describe(const struct keyframe *keyframe, const struct sample *next,
		       struct sample *out);
