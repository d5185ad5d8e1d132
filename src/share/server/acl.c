#include "share/server/acl.h"

#include "sample/filter/filter.h"

struct acl {
	uint64_t cgroup;
	uint32_t depth;
	struct tree tree; /* exactly what the viewer was told of */
};

struct acl *acl_new(uint64_t cgroup, uint32_t depth)
{
	struct acl *acl = xcalloc(1, sizeof(*acl));

	acl->cgroup = cgroup;
	acl->depth = depth;
	return acl;
}

void acl_free(struct acl *acl)
{
	if (acl)
		tree_clear(&acl->tree);
	free(acl);
}

bool acl_is_known(const struct acl *acl)
{
	return acl->tree.root;
}

bool acl_is_counted(const struct acl *acl, uint32_t blind_depth)
{
	return !blind_depth || blind_depth > acl->depth;
}

/* The time that a tenant waited is its own to know. For whom it waited is not. */
static uint64_t map_to_own(const void *tree, struct cgroup_ref ref)
{
	return tree_find(tree, ref.id) ? ref.id : 0;
}

void acl_filter(struct acl *acl, struct sample *allowed)
{
	const uint64_t now_ns = tree_advance(&acl->tree, allowed->interval_ns);
	struct sample unfiltered = { .changes = allowed->changes, .warnings = allowed->warnings };

	memset(&allowed->changes, 0, sizeof(allowed->changes));
	memset(&allowed->warnings, 0, sizeof(allowed->warnings));
	vec_each(original, &unfiltered.changes) {
		struct change change = *original;

		if (change.kind == CHANGE_PUT && change.id == acl->cgroup) {
			change.parent = 0;
			change.name = "";
		} else if (change.kind == CHANGE_PUT && !tree_find(&acl->tree, change.parent)) {
			continue;
		}
		if (tree_change(&acl->tree, &change, now_ns) && acl_is_known(acl))
			sample_change(allowed, &change);
	}
	sample_copy_warnings_with(allowed, &unfiltered, WARNING_PUBLIC);
	sample_clear(&unfiltered);
	sample_filter(allowed, map_to_own, &acl->tree);
	sample_withhold(allowed);
	sample_keep_details(allowed, tree_find(&acl->tree, allowed->detail_root)
					     ? DETAILS_ALL
					     : DETAILS_UNROOTED);
	allowed->blind_depth =
		allowed->blind_depth > acl->depth ? allowed->blind_depth - acl->depth : 0;
	sample_warn(allowed, "own_cgroup_only",
		    "only this process's cgroup is shown, as /; run as root to see the whole host");
}

void acl_confine(const struct acl *acl, struct demand *demand)
{
	size_t kept = 0;

	/* Groups take the counters from everyone else for part of the time. */
	demand->groups = 0;
	if (!demand->detail_root)
		demand->detail_root = acl->cgroup;
	if (!tree_find(&acl->tree, demand->detail_root)) {
		demand->details &= DETAILS_UNROOTED;
		demand->detail_root = 0;
	}
	vec_each(id, &demand->stat_cgroups)
		if (tree_find(&acl->tree, *id))
			demand->stat_cgroups.at[kept++] = *id;
	demand->stat_cgroups.len = kept;
}
