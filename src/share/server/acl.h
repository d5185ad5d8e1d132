/*
 * What an unprivileged viewer may know: one cgroup's subtree, shown as if it were the whole tree.
 *
 * - The schema says which numbers and lists it may see. A new one is private until it says so.
 * - A cgroup outside the ACL and one that does not exist are treated alike.
 */
#pragma once

#include "sample/source/source.h"

struct acl;

/* `depth` is that of `cgroup` in the collector's tree. */
struct acl *acl_new(uint64_t cgroup, uint32_t depth);
/* Takes NULL. */
void acl_free(struct acl *acl);
/* Whether the samples so far have described the cgroup. */
bool acl_is_known(const struct acl *acl);
/* Whether, at this blind_depth, the cgroup has counts of its own. */
bool acl_is_counted(const struct acl *acl, uint32_t blind_depth);
/* Cuts the sample down to what is allowed. It has to see every change to the subtree, in order. */
void acl_filter(struct acl *acl, struct sample *allowed);
/* Takes out of a demand whatever reaches beyond the ACL. Stacks are for the caller to refuse. */
void acl_confine(const struct acl *acl, struct demand *demand);
