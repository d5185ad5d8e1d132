/* Keeping a tree up to date with samples, in memory that follows the cgroups that exist. */
#pragma once

#include "base/clock.h"
#include "sample/tree.h"

/* Forgets the removed cgroups for which no more counts can come. Stamps are in nanoseconds. */
static inline void ledger_forget(struct tree *tree, uint64_t now_ns)
{
	const uint64_t linger_ns = 15 * NS_PER_S;

	if (now_ns > linger_ns)
		tree_forget(tree, now_ns - linger_ns, now_ns - linger_ns);
}

static inline void ledger_apply(struct tree *tree, const struct sample *sample, uint64_t now_ns)
{
	tree_apply(tree, sample, now_ns);
	ledger_forget(tree, now_ns);
}
