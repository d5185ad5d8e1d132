/* Follows the demanded cgroups from read to read, and turns running totals into flows. */
#include "backend/cgroup/stat/cgroup_stats.h"

#include "backend/backend.h"
#include "backend/cgroup/stat/limits.h"
#include "base/clock.h"
#include "sample/source/demand.h"

/*
 * The kernel adds to some totals in lumps, so the moment between a scroll and the next refresh
 * would show as a spike. So short a span is left to grow until the next read.
 */
#define LEAST_SPAN_NS (20 * NS_PER_MS)
#define SLICE_NS (5 * NS_PER_MS)

struct stat_cgroup {
	uint32_t known; /* the flows that have a total to count from */
	uint32_t fresh; /* those that are newly asked for, and not yet read */
	struct stat_field totals[__builtin_popcount(STAT_FLOWS)];
};

struct cgroup_stats {
	struct stat_reader reader;
	const struct tree *tree;
	const struct hierarchy *shown;
	struct stat_files *files;
	struct demand asked;	 /* the stats as last demanded */
	struct idmap cgroups;	 /* one for each cgroup in it */
	size_t started, read;	 /* how far each sweep has come through its cgroups */
	struct backend *backend; /* or NULL */
};

struct cgroup_stats *cgroup_stats_new(const hierarchy_list *mounted, const struct hierarchy *shown,
				      const struct tree *tree, const char *root)
{
	struct cgroup_stats *stats = xcalloc(1, sizeof(*stats));

	stats->tree = tree;
	stats->shown = shown;
	stats->files = stat_files_new(mounted, shown, root);
	return stats;
}

void cgroup_stats_free(struct cgroup_stats *stats)
{
	if (!stats)
		return;
	stat_files_free(stats->files);
	demand_clear(&stats->asked);
	idmap_free(&stats->cgroups, free);
	free(stats);
}

void cgroup_stats_yield_to(struct cgroup_stats *stats, struct backend *backend)
{
	stats->backend = backend;
}

static uint64_t begin_slice(const struct cgroup_stats *stats)
{
	if (!stats->backend || !stats->backend->ops->catch_up || !stats->asked.stat_cgroups.len)
		return UINT64_MAX;
	stats->backend->ops->catch_up(stats->backend);
	return clock_ns(CLOCK_MONOTONIC) + SLICE_NS;
}

static struct stat_set read_values(struct cgroup_stats *stats, uint64_t id, uint32_t wanted)
{
	const struct node *node = tree_find(stats->tree, id);

	if (!node || node->removed || !wanted)
		return (struct stat_set){ 0 };
	return stat_files_read(stats->files, node, wanted);
}

static struct stat_field *find_total(struct stat_cgroup *cgroup, enum cgroup_stat_id stat)
{
	return &cgroup->totals[__builtin_popcount(STAT_FLOWS & (STAT_BIT(stat) - 1))];
}

static void start_flows(struct cgroup_stats *stats, uint64_t id)
{
	struct stat_cgroup *cgroup = idmap_get(&stats->cgroups, id);
	const struct stat_set values = read_values(stats, id, cgroup->fresh);

	for (enum cgroup_stat_id stat = 0; stat < STAT_COUNT; stat++)
		if (values.found & STAT_BIT(stat))
			*find_total(cgroup, stat) = values.of[stat];
	cgroup->known |= values.found;
	cgroup->fresh = 0;
}

/* Moves a cgroup's totals out of the last demand's, or makes one. */
static struct stat_cgroup *carry_over(struct cgroup_stats *stats, uint64_t id, uint32_t wanted)
{
	struct stat_cgroup *cgroup = idmap_take(&stats->cgroups, id);
	const uint32_t fresh = wanted & STAT_FLOWS & ~(cgroup ? stats->asked.stats : 0);

	if (!cgroup)
		cgroup = xcalloc(1, sizeof(*cgroup));
	cgroup->known &= wanted;
	cgroup->fresh = (cgroup->fresh & wanted) | fresh;
	return cgroup;
}

static struct cgroup_stats *from_reader(struct stat_reader *reader)
{
	return container_of(reader, struct cgroup_stats, reader);
}

static void take_demand(struct stat_reader *reader, const struct demand *demand)
{
	struct cgroup_stats *stats = from_reader(reader);
	struct idmap cgroups = { 0 };

	stats->started = stats->read = 0;
	if (demand_same_stats(&stats->asked, demand))
		return;
	struct demand asked = { 0 };

	demand_copy_stats(&asked, demand);
	vec_each(id, &asked.stat_cgroups)
		idmap_put(&cgroups, *id, carry_over(stats, *id, asked.stats));
	idmap_free(&stats->cgroups, free);
	stats->cgroups = cgroups;
	demand_clear(&stats->asked);
	stats->asked = asked;
}

static bool start_some_flows(struct stat_reader *reader, uint64_t until_ns)
{
	struct cgroup_stats *stats = from_reader(reader);
	const id_list *ids = &stats->asked.stat_cgroups;

	while (stats->started < ids->len && clock_ns(CLOCK_MONOTONIC) < until_ns)
		start_flows(stats, ids->at[stats->started++]);
	return stats->started == ids->len;
}

void cgroup_stats_demand(struct cgroup_stats *stats, const struct demand *demand)
{
	take_demand(&stats->reader, demand);
	while (!start_some_flows(&stats->reader, begin_slice(stats)))
		continue;
}

/* Makes `stat_value` a flow since the last total. False if there is none to give. */
static bool advance_flow(struct stat_cgroup *cgroup, const struct stat_field *now,
			 struct stat_value *stat_value)
{
	struct stat_field *before = find_total(cgroup, stat_value->stat);
	const bool known = (cgroup->known & STAT_BIT(stat_value->stat)) &&
			   stat_grew(stat_value->stat, before, now, &stat_value->value);

	stat_value->span_ns = now->time_ns - before->time_ns;
	if (known && stat_value->span_ns < LEAST_SPAN_NS)
		return false;
	*before = *now;
	return known;
}

static void read_cgroup(struct cgroup_stats *stats, uint64_t id, struct limits *limits,
			struct sample *sample)
{
	struct stat_cgroup *cgroup = idmap_get(&stats->cgroups, id);
	struct stat_set values = read_values(stats, id, stats->asked.stats & ~EFFECTIVE_LIMITS);
	const struct node *node = tree_find(stats->tree, id);

	if (node && !node->removed)
		limits_read(limits, node, &values);
	for (enum cgroup_stat_id stat = 0; stat < STAT_COUNT; stat++) {
		struct stat_value stat_value = { id, stat, values.of[stat].value, 0 };

		if ((values.found & STAT_BIT(stat)) &&
		    (!stat_is_flow(stat) || advance_flow(cgroup, &values.of[stat], &stat_value)))
			vec_push(&sample->stat_values, stat_value);
	}
	/* A controller that is switched off and on again starts its totals afresh. */
	cgroup->known = values.found & STAT_FLOWS;
	cgroup->fresh = 0;
}

static bool read_some(struct stat_reader *reader, struct sample *sample, uint64_t until_ns)
{
	struct cgroup_stats *stats = from_reader(reader);
	const id_list *ids = &stats->asked.stat_cgroups;
	struct limits limits = { .files = stats->files, .wanted = stats->asked.stats };

	limits.whole = (limits.wanted & EFFECTIVE_LIMITS) && hierarchy_is_whole(stats->shown);
	while (stats->read < ids->len && clock_ns(CLOCK_MONOTONIC) < until_ns)
		read_cgroup(stats, ids->at[stats->read++], &limits, sample);
	idmap_free(&limits.known, free);
	stat_files_refresh(stats->files);
	return stats->read == ids->len;
}

void cgroup_stats_read(struct cgroup_stats *stats, struct sample *sample)
{
	stats->read = 0;
	while (!read_some(&stats->reader, sample, begin_slice(stats)))
		continue;
}

static void free_reader(struct stat_reader *reader)
{
	cgroup_stats_free(from_reader(reader));
}

struct stat_reader *cgroup_stats_reader(struct cgroup_stats *stats)
{
	stats->reader =
		(struct stat_reader){ take_demand, start_some_flows, read_some, free_reader };
	return &stats->reader;
}
