#include "record/keyframe.h"

#include <sys/param.h>

#include "base/clock.h"

#define LINGER_NS (10 * NS_PER_S)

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
	/* Capped, so that a cgroup outlasts the long sample that removed it by a few more. */
	keyframe->elapsed_ns += MIN(sample->interval_ns, NS_PER_S);
	tree_apply(&keyframe->tree, sample, keyframe->elapsed_ns + LINGER_NS);
	tree_forget(&keyframe->tree, keyframe->elapsed_ns, keyframe->elapsed_ns);
}

void keyframe_describe(const struct keyframe *keyframe, const struct sample *next,
		       struct sample *out)
{
	if (keyframe_leads_to(keyframe, next) && keyframe->tree.root)
		tree_describe(keyframe->tree.root, out);
}

uint64_t sample_start_ns(const struct sample *sample)
{
	return sample->time_ns - MIN(sample->interval_ns, sample->time_ns);
}
