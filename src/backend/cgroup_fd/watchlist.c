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

static uint32_t counting_levels(const struct backend_context *context, const cpu_list *online)
{
	const struct pmu *tried = NULL;
	uint32_t levels = MOST_COUNTING_LEVELS;

	if (!(events_hardware(context->events) & events_listed(context->events)))
		return UINT32_MAX;
	vec_each(cpu, online) {
		const struct pmu *pmu = topology_core_pmu(context->topology, *cpu);

		if (cpu == online->at || pmu != tried)
			levels = cgroup_counter_room(context->events, *cpu, levels);
		tried = pmu;
	}
	return levels;
}

void watchlist_init(struct watchlist *list, const struct backend_context *context)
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

void watchlist_close_percpu(struct watchlist *list, size_t percpu)
{
	vec_each(watch, &list->watches)
		watch_close_percpu(*watch, percpu);
	list->open[percpu] = false;
}

/* Lists the top levels, parents first, and returns the first depth left out, or 0. */
static uint32_t choose_nodes(const struct watchlist *list, size_t cpus, node_list *nodes)
{
	const size_t fds_each =
		cpus * (CGROUP_COUNTER_CLOCK_SIZE + (size_t)list->context->events->count);

	vec_push(nodes, list->context->tree->root);
	for (size_t start = 0, end = 1; start < end; start = end, end = nodes->len) {
		for (size_t i = start; i < end; i++)
			node_each_child(child, nodes->at[i])
				if (!child->removed)
					vec_push(nodes, child);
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

static void plan(struct watchlist *list, size_t cpus)
{
	node_list nodes = { 0 };

	list->blind_depth = choose_nodes(list, cpus, &nodes);
	vec_each(watch, &list->watches) {
		(*watch)->wanted = false;
		(*watch)->height = 0;
	}
	vec_each(each, &nodes) {
		const struct node *node = *each;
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

static int open_percpus(struct watchlist *list, struct watch *watch, int cgroup)
{
	int result = 0;

	watch->counting = watch->height < list->counting_levels;
	for (size_t percpu = 0; percpu < list->cpus.len && !result; percpu++) {
		struct watch_percpu *counters = &watch->percpus[percpu];
		const uint32_t cpu = list->cpus.at[percpu];

		if (!list->open[percpu])
			continue;
		if (!counters->clock.size)
			result = cgroup_counter_open_clock(&counters->clock, cgroup, cpu);
		if (!result && watch->counting && !counters->events.size)
			result = cgroup_counter_open_events(&counters->events,
							    list->context->events, cgroup, cpu);
		if (result == -ENODEV) {
			watchlist_close_percpu(list, percpu);
			result = 0;
		}
	}
	return result;
}

static int open_watch(struct watchlist *list, struct watch *watch)
{
	if (!watch->parent && list->whole)
		return open_percpus(list, watch, CGROUP_COUNTER_WHOLE_CPU);
	const struct node *node = tree_find(list->context->tree, watch->id);
	const int directory = hierarchy_open_same(list->context->hierarchy, node);

	if (directory < 0)
		return directory;
	const int result = open_percpus(list, watch, directory);

	/* ENOENT is also the answer for a cgroup that exists, but has no perf_event state. */
	if (result == -ENOENT && !faccessat(directory, "cgroup.procs", F_OK, 0))
		list->inert = true;
	close(directory);
	return result;
}

static void complete(struct watchlist *list, struct watch *watch, bool new_percpus)
{
	if (watch->parent && !watch->parent->wanted)
		watch->wanted = false;
	if (!watch->wanted || (watch->started && !new_percpus &&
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

void watchlist_update(struct watchlist *list)
{
	cpu_list online = { 0 };
	bool new_percpus = false;

	topology_online_among(list->context->topology, &list->cpus, &online);
	for (size_t percpu = 0; percpu < list->cpus.len; percpu++) {
		const bool up = cpu_list_has(&online, list->cpus.at[percpu]);

		if (list->open[percpu] && !up)
			watchlist_close_percpu(list, percpu);
		new_percpus |= up && !list->open[percpu];
		list->open[percpu] = up;
	}
	list->added = list->failed = 0;
	list->inert = false;
	plan(list, online.len);
	vec_each(watch, &list->watches)
		complete(list, *watch, new_percpus);
	drop_unwanted(list);
	/* One cgroup alone gives that answer while it is being removed. */
	list->inert &= list->watches.len <= 1;
	if (list->inert)
		list->blind_depth = 1;
	vec_free(&online);
}
