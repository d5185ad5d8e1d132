#include "record/keyframe.h"

void keyframe_clear(struct keyframe *keyframe)
{
	env_unref(keyframe->env);
	tree_clear(&keyframe->tree);
	*keyframe = (struct keyframe){ 0 };
}

bool keyframe_leads_to(const struct keyframe *keyframe, const struct sample *sample)
{
	return keyframe->env && env_compatible(keyframe->env, sample->env);
}

void keyframe_apply(struct keyframe *keyframe, const struct sample *sample)
{
	if (!keyframe_leads_to(keyframe, sample)) {
		keyframe_clear(keyframe);
		keyframe->env = env_ref(sample->env);
	}
	tree_follow(&keyframe->tree, sample);
}

void keyframe_describe(const struct keyframe *keyframe, const struct sample *next,
		       struct sample *out)
{
	if (keyframe_leads_to(keyframe, next) && keyframe->tree.root)
		tree_describe(keyframe->tree.root, out);
}
