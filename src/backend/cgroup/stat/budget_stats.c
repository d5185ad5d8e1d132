#include "backend/cgroup/stat/budget_stats.h"

#include <sys/param.h>

#include "backend/cgroup/stat/oom_kills.h"

enum {
	/* A refresh starts on no further cgroup once it has read this many files: */
	MOST_FILES = 192,     /* in all */
	STANDBY_FILES = 48,   /* for totals that only the next interval may need */
	STARTING_FILES = 512, /* for those of the first interval */
	HEAVY_USERS = 16,
	/* The least loss that is explained, as a part of the interval. */
	LEAST_LOSS_DIVISOR = 1000,
	LEAST_QUEUEING_DIVISOR = 50,
};

#define LEAST_LOSS_NS NS_PER_MS
#define STANDBY_NS (60 * NS_PER_S)

/* STAT_IO_LIMITED stands for the cgroup's disks with their limits, and this for those without. */
#define DISK_TOTALS STAT_BIT(STAT_IO_READ_BYTES)
#define DISK_STATS (DISK_TOTALS | STAT_BIT(STAT_IO_LIMITED))

#define THROTTLING_FLOWS                                            \
	(STAT_BIT(STAT_THROTTLED_NS) | STAT_BIT(STAT_CPU_PERIODS) | \
	 STAT_BIT(STAT_CPU_THROTTLED_PERIODS))
#define FOR_THROTTLING (THROTTLING_FLOWS | STAT_BIT(STAT_CPU_LIMIT) | STAT_BIT(STAT_CPU_PERIOD_NS))
#define FOR_QUEUEING (STAT_BIT(STAT_CPUSET_CPUS) | STAT_BIT(STAT_CPU_WEIGHT))
#define FOR_HEAVY_USERS (STAT_BIT(STAT_MEMORY_CHARGED_BYTES) | DISK_TOTALS)
#define FOR_BLOCKING                                                                 \
	(FOR_HEAVY_USERS | STAT_BIT(STAT_IO_LIMITED) | STAT_BIT(STAT_MEMORY_BYTES) | \
	 STAT_BIT(STAT_MEMORY_LIMIT_BYTES) | STAT_BIT(STAT_MEMORY_HIGH_BYTES) |      \
	 STAT_BIT(STAT_MEMORY_HIGH_EVENTS) | STAT_BIT(STAT_MEMORY_MAX_EVENTS) |      \
	 STAT_BIT(STAT_MEMORY_REFAULT_BYTES))
#define FOR_STANDBY ((FOR_THROTTLING | FOR_BLOCKING) & STAT_FLOWS)

/* What one refresh read of a cgroup. */
struct cgroup_read {
	uint32_t tried, reported; /* STAT_BIT()s */
	struct stat_set values;
	bool has_disks;
	disk_io_list disks; /* running totals */
	uint64_t lost_ns;   /* when it last lost time */
};

struct candidate {
	uint64_t cgroup, rank;
	uint32_t stats;
};

typedef VEC(struct candidate) candidate_list;

struct budget_stats {
	const struct tree *tree;
	struct stat_files *files;
	struct oom_kills oom_kills;
	bool was_wanted;
	struct idmap before, now; /* the last refresh's reads, and this one's */
	uint64_t before_ns, now_ns;
	uint64_t newest_id; /* the kernel's ids only rise, so a higher one is of a cgroup made since
			     */
	uint32_t files_read;
};

struct budget_stats *budget_stats_new(const hierarchy_list *mounted, const struct hierarchy *shown,
				      const struct tree *tree, const char *root)
{
	struct budget_stats *stats = xcalloc(1, sizeof(*stats));

	stats->tree = tree;
	stats->newest_id = UINT64_MAX;
	stats->files = stat_files_new(mounted, shown, root);
	stats->oom_kills = (struct oom_kills){
		.files = stats->files, .shown = shown, .tree = tree, .root = root
	};
	return stats;
}

static void free_read(void *pointer)
{
	struct cgroup_read *read = pointer;

	vec_free(&read->disks);
	free(read);
}

void budget_stats_free(struct budget_stats *stats)
{
	if (!stats)
		return;
	idmap_free(&stats->before, free_read);
	oom_kills_clear(&stats->oom_kills);
	stat_files_free(stats->files);
	free(stats);
}

/* Reads those of `wanted` that this refresh has not tried yet. */
static struct cgroup_read *read_cgroup(struct budget_stats *stats, const struct node *node,
				       uint32_t wanted)
{
	struct cgroup_read *read = idmap_obtain(&stats->now, node->id, sizeof(*read));
	const uint32_t untried = wanted & ~read->tried;

	read->tried |= wanted;
	if (untried & ~DISK_STATS) {
		const struct stat_set values =
			stat_files_read(stats->files, node, untried & ~DISK_STATS);

		for (int stat = 0; stat < STAT_COUNT; stat++)
			if (values.found & STAT_BIT(stat))
				read->values.of[stat] = values.of[stat];
		read->values.found |= values.found;
		stats->files_read += MAX(values.files, 1);
	}
	if (untried & DISK_STATS) {
		read->disks.len = 0;
		const int files = stat_files_read_disks(
			stats->files, node, untried & STAT_BIT(STAT_IO_LIMITED), &read->disks);

		read->has_disks = files;
		stats->files_read += (uint32_t)MAX(files, 1);
	}
	return read;
}

static int compare_ranks(const void *a, const void *b)
{
	return COMPARE(((const struct candidate *)b)->rank, ((const struct candidate *)a)->rank);
}

/* Reads the highest, with their ancestors, and empties the list. */
static void read_ranked(struct budget_stats *stats, candidate_list *candidates, size_t most_cgroups,
			uint32_t most_files, bool reported)
{
	vec_sort(candidates, compare_ranks);
	for (size_t i = 0; i < MIN(candidates->len, most_cgroups) && stats->files_read < most_files;
	     i++) {
		const struct candidate *candidate = &candidates->at[i];

		/* The tree may be thousands deep. */
		for (const struct node *node = tree_find(stats->tree, candidate->cgroup);
		     node && stats->files_read < 2 * most_files; node = node->parent)
			if (!node->removed)
				read_cgroup(stats, node, candidate->stats)->reported |=
					reported ? candidate->stats : 0;
	}
	vec_free(candidates);
}

static struct candidate rank_loss(const struct budget_account *account, uint64_t interval_ns)
{
	const struct budget *budget = &account->budget;
	const uint64_t least_ns = MAX(LEAST_LOSS_NS, interval_ns / LEAST_LOSS_DIVISOR);
	const uint64_t queued_ns = budget->ns[PART_QUEUED_SELF] + budget->ns[PART_QUEUED_OTHERS];
	const uint64_t blocked_ns =
		budget->ns[PART_MEMORY] + budget->ns[PART_IO] + budget->uninterruptible_ns;
	struct candidate loss = { .cgroup = account->cgroup };

	if (budget->ns[PART_THROTTLED] >= least_ns)
		loss.stats |= FOR_THROTTLING;
	if (blocked_ns >= least_ns)
		loss.stats |= FOR_BLOCKING;
	if (budget->frozen_ns >= least_ns)
		loss.stats |= STAT_BIT(STAT_FROZEN);
	/* Waits already say who had the CPU, so files add least to queueing. */
	loss.rank = loss.stats ? budget->ns[PART_THROTTLED] + blocked_ns + budget->frozen_ns : 0;
	if (queued_ns >= MAX(least_ns, interval_ns / LEAST_QUEUEING_DIVISOR))
		loss.stats |= FOR_QUEUEING;
	loss.rank += queued_ns / LEAST_QUEUEING_DIVISOR;
	return loss;
}

static void read_losers(struct budget_stats *stats, const struct sample *sample)
{
	candidate_list losers = { 0 }, users = { 0 };
	uint32_t needed = 0;

	/* All that `budget_stats` has so far is OOM kills. */
	vec_each(kills, &sample->budget_stats)
		vec_push(&losers, ((struct candidate){ kills->cgroup, UINT64_MAX, FOR_BLOCKING }));
	vec_each(account, &sample->budgets) {
		const struct candidate loss = rank_loss(account, sample->interval_ns);

		if (loss.stats)
			vec_push(&losers, loss);
	}
	vec_each(loser, &losers)
		needed |= loser->stats;
	vec_each(account, &sample->budgets) {
		const uint64_t *ns = account->budget.ns;
		const uint64_t rank = ns[PART_KERNEL] + ns[PART_IO] + ns[PART_MEMORY] +
				      account->budget.uninterruptible_ns;

		if (needed & FOR_HEAVY_USERS)
			vec_push(&users,
				 ((struct candidate){ account->cgroup, rank, FOR_HEAVY_USERS }));
	}
	read_ranked(stats, &losers, SIZE_MAX, MOST_FILES - (users.len ? STANDBY_FILES : 0), true);
	idmap_each(slot, &stats->now)
		((struct cgroup_read *)slot->value)->lost_ns = stats->now_ns;
	read_ranked(stats, &users, HEAVY_USERS, MOST_FILES, true);
}

/* So that a flow is known from the first bad interval, where that is likeliest to come. */
static void read_standby(struct budget_stats *stats, const struct sample *sample)
{
	candidate_list likely = { 0 };

	if (stats->files_read >= STANDBY_FILES)
		return;
	vec_each(account, &sample->budgets) {
		const struct cgroup_read *before = idmap_get(&stats->before, account->cgroup);
		const bool lately =
			before && before->lost_ns && stats->now_ns - before->lost_ns < STANDBY_NS;
		const uint64_t awake_ns =
			budget_total_ns(&account->budget) - account->budget.ns[PART_SLEEP];

		vec_push(&likely,
			 ((struct candidate){ account->cgroup, lately ? UINT64_MAX : awake_ns,
					      FOR_STANDBY }));
	}
	read_ranked(stats, &likely, SIZE_MAX, STANDBY_FILES, false);
}

static void report_disks(const struct cgroup_read *now, const struct cgroup_read *before,
			 uint64_t span_ns, struct sample *sample)
{
	vec_each(total, &now->disks) {
		struct disk_io disk = *total;
		bool continues = before && before->has_disks;
		uint64_t any = 0;

		for (size_t i = 0; continues && i < before->disks.len; i++) {
			const struct disk_io *earlier = &before->disks.at[i];

			for (int measure = 0;
			     earlier->device == disk.device && measure < DISK_MEASURES; measure++)
				continues &= !__builtin_sub_overflow(disk.amounts[measure],
								     earlier->amounts[measure],
								     &disk.amounts[measure]);
		}
		disk.span_ns = continues ? span_ns : 0;
		if (!continues)
			memset(disk.amounts, 0, sizeof(disk.amounts));
		for (int measure = 0; measure < DISK_MEASURES; measure++)
			any |= disk.amounts[measure] | disk.limits[measure];
		if (any)
			vec_push(&sample->disks, disk);
	}
}

static bool has_disk_limit(const struct cgroup_read *read)
{
	vec_each(disk, &read->disks)
		for (int measure = 0; measure < DISK_MEASURES; measure++)
			if (disk->limits[measure])
				return true;
	return false;
}

static void report_cgroup(const struct budget_stats *stats, uint64_t id, struct cgroup_read *now,
			  struct sample *sample)
{
	static const struct cgroup_read unborn = { .has_disks = true };
	const bool is_new = id > stats->newest_id;
	const struct cgroup_read *before = is_new ? &unborn : idmap_get(&stats->before, id);
	const uint64_t span_ns = stats->now_ns - stats->before_ns;
	uint32_t reported = now->reported & now->values.found;

	if (before && !now->lost_ns)
		now->lost_ns = before->lost_ns;
	/* The kernel writes its report of a kill before it counts it, maybe an interval later. */
	if (before && now->values.of[STAT_MEMORY_MAX_EVENTS].value >
			      before->values.of[STAT_MEMORY_MAX_EVENTS].value)
		reported |= STAT_BIT(STAT_MEMORY_MAX_EVENTS);
	/* Without a limit, the rest is all zeros. */
	if (now->values.of[STAT_CPU_LIMIT].value == STAT_UNLIMITED)
		reported &= ~FOR_THROTTLING | STAT_BIT(STAT_CPU_LIMIT);
	for (enum cgroup_stat_id stat = 0; stat < STAT_COUNT; stat++) {
		const struct stat_field *field = &now->values.of[stat];
		struct stat_value value = { id, stat, field->value,
					    stat_is_flow(stat) ? span_ns : 0 };

		if (!(reported & STAT_BIT(stat)))
			continue;
		/* In another hierarchy, the directory may be older than the cgroup. */
		if (!stat_is_flow(stat) || (is_new && field->directory == id) ||
		    (before && (before->values.found & STAT_BIT(stat)) &&
		     stat_grew(stat, &before->values.of[stat], field, &value.value)))
			vec_push(&sample->budget_stats, value);
	}
	if (!now->has_disks || !(now->reported & DISK_STATS))
		return;
	report_disks(now, is_new && !stat_files_io_is_shown(stats->files) ? NULL : before, span_ns,
		     sample);
	if (now->reported & STAT_BIT(STAT_IO_LIMITED))
		vec_push(&sample->budget_stats,
			 ((struct stat_value){ id, STAT_IO_LIMITED, has_disk_limit(now), 0 }));
}

static void end_refresh(struct budget_stats *stats)
{
	idmap_free(&stats->before, free_read);
	stats->before = stats->now;
	stats->now = (struct idmap){ 0 };
	stats->before_ns = stats->now_ns;
	stats->files_read = 0;
	stats->newest_id = stats->tree->newest_id;
	stat_files_refresh(stats->files);
}

/* Nothing is known yet of who runs, so it reads from the top down. */
static void start_totals(struct budget_stats *stats)
{
	node_list pending = { 0 };

	stats->now_ns = clock_ns(CLOCK_MONOTONIC);
	oom_kills_read(&stats->oom_kills, NULL);
	vec_push(&pending, stats->tree->root);
	for (size_t i = 0; i < pending.len && stats->files_read < STARTING_FILES; i++) {
		const struct node *node = pending.at[i];

		read_cgroup(stats, node, FOR_STANDBY);
		node_each_child(child, node)
			if (!child->removed && pending.len < STARTING_FILES)
				vec_push(&pending, child);
	}
	vec_free(&pending);
	end_refresh(stats);
}

void budget_stats_read(struct budget_stats *stats, bool wanted, struct sample *sample)
{
	if (sample->details & DETAIL_BUDGET) {
		stats->now_ns = clock_ns(CLOCK_MONOTONIC);
		oom_kills_read(&stats->oom_kills, sample);
		read_losers(stats, sample);
		read_standby(stats, sample);
		idmap_each(slot, &stats->now)
			report_cgroup(stats, slot->id, slot->value, sample);
		end_refresh(stats);
	} else if (wanted && !stats->was_wanted) {
		start_totals(stats);
	} else {
		idmap_free(&stats->before, free_read);
		stats->newest_id = UINT64_MAX;
		oom_kills_clear(&stats->oom_kills);
	}
	stats->was_wanted = wanted;
}
