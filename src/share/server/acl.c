#include "share/server/acl.h"

#include "sample/demand.h"
#include "share/server/ledger.h"

struct scope {
	uint64_t cgroup;
	uint32_t depth;
	struct tree tree; /* exactly what the viewer was told of */
};

struct scope *scope_new(uint64_t cgroup, uint32_t depth)
{
	struct scope *scope = xcalloc(1, sizeof(*scope));

	scope->cgroup = cgroup;
	scope->depth = depth;
	return scope;
}

void scope_free(struct scope *scope)
{
	if (scope)
		tree_clear(&scope->tree);
	free(scope);
}

bool scope_is_known(const struct scope *scope)
{
	return scope->tree.root;
}

bool scope_is_counted(const struct scope *scope, uint32_t blind_depth)
{
	return !blind_depth || blind_depth > scope->depth;
}

static bool contains(const struct scope *scope, uint64_t cgroup)
{
	return tree_find(&scope->tree, cgroup);
}

static void filter_change(struct scope *scope, struct change change, struct sample *allowed,
			  uint64_t now_ns)
{
	if (change.kind == CHANGE_PUT && change.id == scope->cgroup) {
		change.parent = 0;
		change.name = "";
	} else if (change.kind == CHANGE_PUT && !contains(scope, change.parent)) {
		return;
	}
	if (tree_change(&scope->tree, &change, now_ns) && scope_is_known(scope))
		sample_change(allowed, &change);
}

static void filter_counts(struct scope *scope, const struct sample *sample, struct sample *allowed,
			  uint64_t now_ns)
{
	for (int table = 0; table < TABLE_COUNT; table++) {
		vec_each(account, &sample->tables[table]) {
			struct node *node = tree_find(&scope->tree, account->cgroup);

			if (!node)
				continue;
			node->ran = now_ns;
			vec_push(&allowed->tables[table], *account);
		}
	}
	vec_each(reading, &sample->readings)
		if (contains(scope, reading->cgroup))
			vec_push(&allowed->readings, *reading);
}

/* The time that it waited is its own to know. For whom it waited is not. */
static void filter_waits(const struct scope *scope, const struct sample *sample,
			 struct sample *allowed)
{
	vec_each(wait, &sample->waits) {
		if (!contains(scope, wait->cgroup))
			continue;
		vec_push(&allowed->waits, *wait);
		if (!contains(scope, wait->holder))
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

void scope_filter(struct scope *scope, const struct sample *sample, struct sample *allowed)
{
	const struct counts withheld = { .missing = MISSING_EVENTS | MISSING_SWITCHES };
	const uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	*allowed = (struct sample){
		.setup = setup_ref(sample->setup),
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
	if (sample->blind_depth > scope->depth)
		allowed->blind_depth = sample->blind_depth - scope->depth;
	vec_each(change, &sample->changes)
		filter_change(scope, *change, allowed, now_ns);
	filter_counts(scope, sample, allowed, now_ns);
	filter_waits(scope, sample, allowed);
	if (contains(scope, sample->detail_root))
		allowed->detail_root = sample->detail_root;
	sample_keep_details(allowed, allowed->detail_root ? DETAILS_ALL : DETAIL_WAITS);
	sample_normalize(allowed);
	filter_warnings(sample, allowed);
	sample_warn(allowed, "own_cgroup_only",
		    "only this process's cgroup is shown, as /; run as root to see the whole host");
	ledger_forget(&scope->tree, now_ns);
}

void scope_confine(const struct scope *scope, struct demand *demand)
{
	size_t kept = 0;

	/* Groups take the counters from everyone else for part of the time. */
	demand->groups = 0;
	if (!demand->detail_root)
		demand->detail_root = scope->cgroup;
	if (!contains(scope, demand->detail_root)) {
		demand->details &= DETAIL_WAITS;
		demand->detail_root = 0;
	}
	vec_each(id, &demand->gauged)
		if (contains(scope, *id))
			demand->gauged.at[kept++] = *id;
	demand->gauged.len = kept;
}
