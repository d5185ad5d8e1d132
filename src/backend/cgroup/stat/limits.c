#include "backend/cgroup/stat/limits.h"

#include <sys/param.h>
#include <unistd.h>

#define UNKNOWN UINT64_MAX

/* What binds one cgroup. Each is a limit, STAT_UNLIMITED or UNKNOWN. */
struct bounds {
	uint64_t quota, cpuset, memory;
};

static uint32_t stats_needed(uint32_t wanted)
{
	uint32_t needed = 0;

	if (wanted & STAT_BIT(STAT_EFFECTIVE_CPU_LIMIT))
		needed |= STAT_BIT(STAT_CPU_LIMIT) | STAT_BIT(STAT_CPUSET_CPUS);
	if (wanted & STAT_BIT(STAT_EFFECTIVE_MEMORY_LIMIT_BYTES))
		needed |= STAT_BIT(STAT_MEMORY_LIMIT_BYTES) | STAT_BIT(STAT_MEMORY_HIGH_BYTES) |
			  STAT_BIT(STAT_EFFECTIVE_MEMORY_LIMIT_BYTES);
	return needed;
}

/* The limit that is set on the cgroup itself. */
static uint64_t own_limit(const struct stat_set *own, enum cgroup_stat_id stat)
{
	if (own->found & STAT_BIT(stat))
		return own->of[stat].value;
	return own->disabled & STAT_BIT(stat) ? STAT_UNLIMITED : UNKNOWN;
}

static uint64_t tighter(uint64_t a, uint64_t b)
{
	return a == UNKNOWN || b == UNKNOWN ? UNKNOWN : MIN(a, b);
}

/*
 * The nearest cpuset holds, not the smallest: a partition's CPUs are taken out of its parent's.
 * On v1, most cgroups have no directory in the cpuset hierarchy.
 */
static uint64_t cpuset_limit(const struct stat_set *own, uint64_t above)
{
	const uint64_t cpus = own->of[STAT_CPUSET_CPUS].value;

	if (own->disabled & STAT_BIT(STAT_CPUSET_CPUS))
		return above;
	if (!(own->found & STAT_BIT(STAT_CPUSET_CPUS)) ||
	    cpus >= (uint64_t)sysconf(_SC_NPROCESSORS_ONLN))
		return STAT_UNLIMITED;
	return 1000 * cpus;
}

static uint64_t memory_limit(const struct stat_set *own, uint64_t above)
{
	/* v1 has worked it out, and knows whether the limits above apply. */
	if (own->found & STAT_BIT(STAT_EFFECTIVE_MEMORY_LIMIT_BYTES))
		return own->of[STAT_EFFECTIVE_MEMORY_LIMIT_BYTES].value;
	return tighter(above, tighter(own_limit(own, STAT_MEMORY_LIMIT_BYTES),
				      own_limit(own, STAT_MEMORY_HIGH_BYTES)));
}

static struct bounds find_bounds(struct limits *limits, const struct node *node)
{
	struct bounds bounds = { STAT_UNLIMITED, STAT_UNLIMITED, STAT_UNLIMITED };
	VEC(const struct node *) unread = { 0 };

	for (; node && !idmap_get(&limits->known, node->id); node = node->parent)
		vec_push(&unread, node);
	if (node)
		bounds = *(struct bounds *)idmap_get(&limits->known, node->id);
	while (unread.len) {
		node = unread.at[--unread.len];
		const struct stat_set own =
			stat_files_read(limits->files, node, stats_needed(limits->wanted));

		bounds.quota = tighter(bounds.quota, own_limit(&own, STAT_CPU_LIMIT));
		bounds.cpuset = cpuset_limit(&own, bounds.cpuset);
		bounds.memory = memory_limit(&own, bounds.memory);
		*(struct bounds *)idmap_obtain(&limits->known, node->id, sizeof(bounds)) = bounds;
	}
	vec_free(&unread);
	return bounds;
}

static void add_limit(const struct limits *limits, enum cgroup_stat_id stat, uint64_t value,
		      struct stat_set *values)
{
	/* A limit may be set above a subtree, out of sight. */
	if (!(limits->wanted & STAT_BIT(stat)) || value == UNKNOWN ||
	    (value == STAT_UNLIMITED && !limits->whole))
		return;
	values->found |= STAT_BIT(stat);
	values->of[stat].value = value;
}

void limits_read(struct limits *limits, const struct node *node, struct stat_set *values)
{
	if (!(limits->wanted & EFFECTIVE_LIMITS))
		return;
	const struct bounds bounds = find_bounds(limits, node);

	add_limit(limits, STAT_EFFECTIVE_CPU_LIMIT, tighter(bounds.quota, bounds.cpuset), values);
	add_limit(limits, STAT_EFFECTIVE_MEMORY_LIMIT_BYTES, bounds.memory, values);
}
