#include "backend/cgroup_fd/watchlist.h"
#include "backend/descriptors.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

enum {
	/* Beyond this many, opening and reading them holds up the screen. */
	MOST_FDS = 65536,
	SPARE_FDS = 16,
	MOST_COUNTING_LEVELS = 8,
};

/* Some are left for files, viewers and the profiler. */
static size_t fd_budget(size_t cpus)
{
	const uint64_t limit = descriptors_limit();
	const size_t most = MIN(limit, MOST_FDS);
	const size_t kept = descriptors_in_use() + SPARE_FDS + cpus + most / 8;

	return most > kept ? most - kept : 0;
}

static uint32_t counting_levels(const struct meter_context *context, const cpu_list *online)
{
	const struct pmu *tried = NULL;
	uint32_t levels = MOST_COUNTING_LEVELS;

	if (!(events_hardware(context->events) & events_listed(context->events)))
		return UINT32_MAX;
	vec_each(cpu, online) {
		const struct pmu *pmu = topology_core_pmu(context->topology, *cpu);

		if (cpu == online->at || pmu != tried)
			levels = tally_room(context->events, *cpu, levels);
		tried = pmu;
	}
	return levels;
}

void watchlist_init(struct watchlist *list, const struct meter_context *context)
{
	*list = (struct watchlist){ .context = context,
				    .whole = hierarchy_is_whole(context->hierarchy) };
	vec_each(cpu, &context->cpus)
		vec_push(&list->cpus, *cpu);
	list->open = xcalloc(list->cpus.len, sizeof(*list->open));
	cpu_list online = { 0 };

	topology_online_among(context->topology, &list->cpus, &online);
	list->fd_budget = fd_budget(online.len);
	list->counting_levels = counting_levels(context, &online);
	vec_free(&online);
}

void watchlist_clear(struct watchlist *list)
{
	vec_each(watch, &list->watches)
		watch_free(*watch);
	vec_free(&list->watches);
	vec_free(&list->cpus);
	idmap_free(&list->by_id, NULL);
	free(list->open);
}

void watchlist_close_lane(struct watchlist *list, size_t lane)
{
	vec_each(watch, &list->watches)
		watch_close_lane(*watch, lane);
	list->open[lane] = false;
}

static void add_children(node_list *nodes, const struct node *node)
{
	node_each_child(child, node)
		if (!child->removed)
			vec_push(nodes, child);
}

/* Lists the top levels, parents first, and returns the first depth left out, or 0. */
static uint32_t choose_nodes(const struct watchlist *list, size_t cpus, node_list *nodes)
{
	const size_t fds_each =
		cpus * (TALLY_CLOCK_SIZE + (size_t)events_count(list->context->events));

	vec_push(nodes, list->context->tree->root);
	for (size_t start = 0, end = 1; start < end; start = end, end = nodes->len) {
		for (size_t i = start; i < end; i++)
			add_children(nodes, nodes->at[i]);
		if (nodes->len > end && nodes->len * fds_each > list->fd_budget) {
			nodes->len = end;
			return nodes->at[end - 1]->depth + 1;
		}
	}
	return 0;
}

/* A watch is never wanted without its parent. */
static void drop_unwanted(struct watchlist *list)
{
	size_t kept = 0;

	vec_each(watch, &list->watches) {
		if ((*watch)->wanted) {
			list->watches.at[kept++] = *watch;
		} else {
			idmap_take(&list->by_id, (*watch)->id);
			watch_free(*watch);
		}
	}
	list->watches.len = kept;
}

static void want(struct watchlist *list, const struct node *node)
{
	struct watch *watch = idmap_get(&list->by_id, node->id);

	if (!watch) {
		struct watch *parent =
			node->parent ? idmap_get(&list->by_id, node->parent->id) : NULL;

		watch = watch_new(node->id, parent, list->cpus.len);
		vec_push(&list->watches, watch);
		idmap_put(&list->by_id, node->id, watch);
	}
	watch->wanted = true;
}

static void plan(struct watchlist *list, size_t cpus)
{
	node_list nodes = { 0 };

	list->blind_depth = choose_nodes(list, cpus, &nodes);
	vec_each(watch, &list->watches) {
		(*watch)->wanted = false;
		(*watch)->height = 0;
	}
	vec_each(node, &nodes)
		want(list, *node);
	vec_free(&nodes);
	drop_unwanted(list);
	for (size_t i = list->watches.len; i--;) {
		struct watch *watch = list->watches.at[i];

		if (watch->parent)
			watch->parent->height = MAX(watch->parent->height, watch->height + 1);
		if (watch->height >= list->counting_levels)
			watch_stop_counting(watch);
	}
}

static int open_lane(struct watchlist *list, struct watch *watch, int cgroup, size_t lane)
{
	struct watch_lane *tallies = &watch->lanes[lane];
	const uint32_t cpu = list->cpus.at[lane];
	int result = tallies->clock.size ? 0 : tally_open_clock(&tallies->clock, cgroup, cpu);

	if (!result && watch->counting && !tallies->events.size)
		result = tally_open_events(&tallies->events, list->context->events, cgroup, cpu);
	if (result != -ENODEV)
		return result;
	watchlist_close_lane(list, lane);
	return 0;
}

static int open_lanes(struct watchlist *list, struct watch *watch, int cgroup)
{
	int result = 0;

	watch->counting = watch->height < list->counting_levels;
	for (size_t lane = 0; lane < list->cpus.len && !result; lane++)
		if (list->open[lane])
			result = open_lane(list, watch, cgroup, lane);
	return result;
}

static int open_watch(struct watchlist *list, struct watch *watch)
{
	if (!watch->parent && list->whole)
		return open_lanes(list, watch, TALLY_WHOLE_CPU);
	const struct node *node = tree_find(list->context->tree, watch->id);
	const int directory = hierarchy_open_same(list->context->hierarchy, node);

	if (directory < 0)
		return directory;
	const int result = open_lanes(list, watch, directory);

	/* ENOENT is also the answer for a cgroup that exists, but has no perf_event state. */
	if (result == -ENOENT && !faccessat(directory, "cgroup.procs", F_OK, 0))
		list->inert = true;
	close(directory);
	return result;
}

static void complete(struct watchlist *list, struct watch *watch, bool new_lanes)
{
	if (watch->parent && !watch->parent->wanted)
		watch->wanted = false;
	if (!watch->wanted || (watch->started && !new_lanes &&
			       watch->counting == (watch->height < list->counting_levels)))
		return;
	const int result = open_watch(list, watch);

	list->added += !result && !watch->started;
	watch->started = watch->wanted = !result;
	if (result && result != -ENOENT) {
		list->failed++;
		list->failure = result;
	}
}

/* Returns whether any is to be opened. */
static bool follow_cpus(struct watchlist *list, const cpu_list *online)
{
	bool any = false;

	for (size_t lane = 0; lane < list->cpus.len; lane++) {
		const bool up = cpu_list_has(online, list->cpus.at[lane]);

		if (list->open[lane] && !up)
			watchlist_close_lane(list, lane);
		any |= up && !list->open[lane];
		list->open[lane] = up;
	}
	return any;
}

void watchlist_update(struct watchlist *list)
{
	cpu_list online = { 0 };

	topology_online_among(list->context->topology, &list->cpus, &online);
	const bool new_lanes = follow_cpus(list, &online);

	list->added = list->failed = 0;
	list->inert = false;
	plan(list, online.len);
	vec_each(watch, &list->watches)
		complete(list, *watch, new_lanes);
	drop_unwanted(list);
	/* One cgroup alone gives that answer while it is being removed. */
	list->inert &= list->watches.len <= 1;
	if (list->inert)
		list->blind_depth = 1;
	vec_free(&online);
}
