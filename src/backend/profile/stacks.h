/*
 * Turns samples into counted stacks of names. A sample waits until its symbols have loaded; when
 * too many wait, the newest take the names that there are.
 */
#pragma once

#include "backend/profile/symbols/dso.h"

struct stacks;

/* The arguments outlive it. `root` is the subtree's id. */
struct stacks *stacks_new(struct dsos *dsos, const struct hierarchy *hierarchy,
			  const struct tree *tree, uint64_t root);
void stacks_free(struct stacks *stacks);
/* False only for a cgroup that is known to be outside the subtree: the tree may lag. */
bool stacks_want(const struct stacks *stacks, uint64_t cgroup);
/* Whether a sample must wait no longer, as its cgroup is gone and the tree will forget it. */
bool stacks_losing_cgroup(const struct stacks *stacks, uint64_t cgroup, uint64_t time_ns);
/* `process` is the sample's as it was then, or NULL. */
void stacks_add(struct stacks *stacks, const struct record *sample, const struct process *process);
/* Told the frames of a block's sample, as in a struct stack; or NULL if it is left out. */
typedef void block_namer(void *context, uint64_t block, const char *frames);
/* Samples of blocks are only named. Their time is known later, and comes by stacks_count(). */
void stacks_name_blocks(struct stacks *stacks, block_namer *namer, void *context);
void stacks_count(struct stacks *stacks, const struct stack *stack);
/* For a sample that is not to be in the profile. */
void stacks_skip(const struct stacks *stacks, const struct record *sample);
/* Looks again at the samples that wait. Those up to `overdue_ns` wait no longer. */
void stacks_retry(struct stacks *stacks, uint64_t overdue_ns);
bool stacks_waiting(const struct stacks *stacks);
/* Once the tree is current: moves the interval's stacks into the sample, adds to lost_stacks, and
 * warns. */
void stacks_take(struct stacks *stacks, struct sample *sample);
