#include "record/keyframe.h"

#include <sys/param.h>

#include "base/clock.h"

#define LINGER_NS (10 * NS_PER_S)

void backdrop_clear(struct backdrop *backdrop)
{
	setup_unref(backdrop->setup);
	tree_clear(&backdrop->tree);
	*backdrop = (struct backdrop){ 0 };
}

bool backdrop_leads_to(const struct backdrop *backdrop, const struct sample *sample)
{
	return backdrop->setup && setup_compatible(backdrop->setup, sample->setup);
}

void backdrop_apply(struct backdrop *backdrop, const struct sample *sample)
{
	if (!backdrop_leads_to(backdrop, sample)) {
		backdrop_clear(backdrop);
		backdrop->setup = setup_ref(sample->setup);
	}
	/* Capped, so that a cgroup outlasts the long sample that removed it by a few more. */
	backdrop->elapsed_ns += MIN(sample->interval_ns, NS_PER_S);
	tree_apply(&backdrop->tree, sample, backdrop->elapsed_ns + LINGER_NS);
	tree_forget(&backdrop->tree, backdrop->elapsed_ns, backdrop->elapsed_ns);
}

void backdrop_describe(const struct backdrop *backdrop, const struct sample *next,
		       struct sample *out)
{
	if (backdrop_leads_to(backdrop, next) && backdrop->tree.root)
		tree_describe(backdrop->tree.root, out);
}

uint64_t backdrop_start_ns(const struct sample *sample)
{
	return sample->time_ns - MIN(sample->interval_ns, sample->time_ns);
}
