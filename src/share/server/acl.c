#include "share/server/acl.h"

#include "sample/demand.h"
#include "share/server/ledger.h"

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

static bool contains(const struct acl *acl, uint64_t cgroup)
{
	return tree_find(&acl->tree, cgroup);
}

static void filter_change(struct acl *acl, struct change change, struct sample *allowed,
			  uint64_t now_ns)
{
	if (change.kind == CHANGE_PUT && change.id == acl->cgroup) {
		change.parent = 0;
		change.name = "";
	} else if (change.kind == CHANGE_PUT && !contains(acl, change.parent)) {
		return;
	}
	if (tree_change(&acl->tree, &change, now_ns) && acl_is_known(acl))
		sample_change(allowed, &change);
}

static void filter_counts(struct acl *acl, const struct sample *sample, struct sample *allowed,
			  uint64_t now_ns)
{
	for (int table = 0; table < TABLE_COUNT; table++) {
		vec_each(account, &sample->tables[table]) {
			struct node *node = tree_find(&acl->tree, account->cgroup);

			if (!node)
				continue;
			node->ran = now_ns;
			vec_push(&allowed->tables[table], *account);
		}
	}
	vec_each(stat_value, &sample->stat_values)
		if (contains(acl, stat_value->cgroup))
			vec_push(&allowed->stat_values, *stat_value);
}

/* The time that it waited is its own to know. For whom it waited is not. */
static void filter_waits(const struct acl *acl, const struct sample *sample, struct sample *allowed)
{
	vec_each(wait, &sample->waits) {
		if (!contains(acl, wait->cgroup))
			continue;
		vec_push(&allowed->waits, *wait);
		if (!contains(acl, wait->holder))
			vec_last(&allowed->waits)->holder = 0;
	}
}

/* These tell of the hardware, and so of no tenant. */
static void filter_warnings(const struct sample *sample, struct sample *allowed)
{
	static const char *const codes[] = { "no_pmu", "no_cache_events", "partial_events" };

	for (size_t i = 0; i < ARRAY_SIZE(codes); i++)
		if (sample_warning(sample, codes[i]))
			sample_warn(allowed, codes[i], "%s", sample_warning(sample, codes[i]));
}

void acl_filter(struct acl *acl, const struct sample *sample, struct sample *allowed)
{
	const struct counts withheld = { .missing = MISSING_EVENTS | MISSING_SWITCHES };
	const uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	*allowed = (struct sample){
		.env = env_ref(sample->env),
		.time_ns = sample->time_ns,
		.interval_ns = sample->interval_ns,
		.gap = sample->gap,
		.cpu_count = sample->cpu_count,
		.offline_ns = sample->offline_ns,
		.absent = sample->absent,
		.details = sample->details & ~(uint32_t)DETAIL_STACKS,
		.idle = withheld,
		.unattributed = withheld,
	};
	if (sample->blind_depth > acl->depth)
		allowed->blind_depth = sample->blind_depth - acl->depth;
	vec_each(change, &sample->changes)
		filter_change(acl, *change, allowed, now_ns);
	filter_counts(acl, sample, allowed, now_ns);
	filter_waits(acl, sample, allowed);
	if (contains(acl, sample->detail_root))
		allowed->detail_root = sample->detail_root;
	sample_keep_details(allowed, allowed->detail_root ? DETAILS_ALL : DETAIL_WAITS);
	sample_normalize(allowed);
	filter_warnings(sample, allowed);
	sample_warn(allowed, "own_cgroup_only",
		    "only this process's cgroup is shown, as /; run as root to see the whole host");
	ledger_forget(&acl->tree, now_ns);
}

void acl_confine(const struct acl *acl, struct demand *demand)
{
	size_t kept = 0;

	/* Groups take the counters from everyone else for part of the time. */
	demand->groups = 0;
	if (!demand->detail_root)
		demand->detail_root = acl->cgroup;
	if (!contains(acl, demand->detail_root)) {
		demand->details &= DETAIL_WAITS;
		demand->detail_root = 0;
	}
	vec_each(id, &demand->stat_cgroups)
		if (contains(acl, *id))
			demand->stat_cgroups.at[kept++] = *id;
	demand->stat_cgroups.len = kept;
}
