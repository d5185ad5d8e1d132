/*
 * What an unprivileged viewer may know: one cgroup's subtree, shown as if it were the whole tree.
 *
 * - A sample for that viewer is built afresh from what is allowed, so a new field stays private.
 * - A cgroup outside the scope and one that does not exist are treated alike.
 */
#pragma once

#include "sample/source.h"

struct scope;

/* `depth` is that of `cgroup` in the collector's tree. */
struct scope *scope_new(uint64_t cgroup, uint32_t depth);
/* Takes NULL. */
void scope_free(struct scope *scope);
/* Whether the samples so far have described the cgroup. */
bool scope_is_known(const struct scope *scope);
/* Whether, at this blind_depth, the cgroup has counts of its own. */
bool scope_is_counted(const struct scope *scope, uint32_t blind_depth);
/* Fills the empty `allowed`. It has to see every change to the subtree, in order. */
void scope_filter(struct scope *scope, const struct sample *sample, struct sample *allowed);
/* Takes out of a demand whatever reaches beyond the scope. Stacks are for the caller to refuse. */
void scope_confine(const struct scope *scope, struct demand *demand);
