#include "backend/cgroup/stat/oom_kills.h"

#include <sys/param.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

#define NO_OWN_COUNT UINT64_MAX

/* A subtree's kills in this interval. */
struct new_kills {
	uint64_t count;
	uint64_t unplaced; /* those not yet found further down, or NO_OWN_COUNT */
};

/* Inside a cgroup namespace the root has a file, and the host's count is of others too. */
static bool read_root_total(const struct oom_kills *kills, uint64_t *total)
{
	if (!hierarchy_is_whole(kills->shown)) {
		const struct stat_set values =
			stat_files_read(kills->files, kills->tree->root, STAT_BIT(STAT_OOM_KILLS));

		*total = values.of[STAT_OOM_KILLS].value;
		return values.found;
	}
	const char *key = "oom_kill ";
	autofree char *path = xasprintf("%s/proc/vmstat", kills->root);
	autofree char *line = file_find_line(AT_FDCWD, path, text_starts_with, key);

	*total = line ? strtoull(line + strlen(key), NULL, 10) : 0;
	return line;
}

/* Takes at most `most`, so that a kill during the walk is left whole for the next one. */
static uint64_t take_growth(struct oom_kills *kills, const struct node *node, uint64_t total,
			    uint64_t most)
{
	if (!total)
		return 0;
	uint64_t *counted = idmap_obtain(&kills->counted, node->id, sizeof(*counted));

	/* A controller that is switched off and on again starts afresh. */
	if (total < *counted)
		*counted = 0;
	const uint64_t growth = MIN(total - *counted, most);

	*counted += growth;
	return growth;
}

/* The nearest one above that has a count of its own. The root always has. */
static const struct node *find_counted_above(const struct idmap *found, const struct node *node)
{
	for (node = node->parent; node->parent; node = node->parent) {
		const struct new_kills *above = idmap_get(found, node->id);

		if (above && above->unplaced != NO_OWN_COUNT)
			break;
	}
	return node;
}

/* Moves kills from `above` down to `node`. Those between have no count but their children's. */
static void place_kills(struct idmap *found, const struct node *above, const struct node *node,
			uint64_t count)
{
	((struct new_kills *)idmap_get(found, above->id))->unplaced -= count;
	*(struct new_kills *)idmap_obtain(found, node->id, sizeof(struct new_kills)) =
		(struct new_kills){ count, count };
	for (node = node->parent; node != above; node = node->parent) {
		struct new_kills *between = idmap_obtain(found, node->id, sizeof(*between));

		*between = (struct new_kills){ between->count + count, NO_OWN_COUNT };
	}
}

static void find_kills(struct oom_kills *kills, struct idmap *found)
{
	const struct node *root = kills->tree->root;
	bool descend = true;

	for (const struct node *node = root; (node = node_next(root, node, descend));) {
		const struct node *above = find_counted_above(found, node);
		const uint64_t unplaced =
			((struct new_kills *)idmap_get(found, above->id))->unplaced;

		descend = false;
		if (node->removed || !unplaced)
			continue;
		const struct stat_set values =
			stat_files_read(kills->files, node, STAT_BIT(STAT_OOM_KILLS));
		const uint64_t count =
			values.found ? take_growth(kills, node, values.of[STAT_OOM_KILLS].value,
						   unplaced)
				     : 0;

		if (count)
			place_kills(found, above, node, count);
		descend = values.found ? count > 0 : !values.disabled;
	}
}

static bool is_gone(const struct oom_kills *kills, const struct node *node)
{
	const int fd = node->removed ? -1 : hierarchy_open_same(kills->shown, node);

	if (fd >= 0)
		close(fd);
	return fd < 0;
}

/*
 * A runtime removes a container's cgroup, and its count, as soon as it has died. Kills that no
 * living child has are given to a cgroup that stalled for memory and then went, if just one did.
 */
static void place_in_vanished(const struct oom_kills *kills, const struct sample *sample,
			      struct idmap *found)
{
	node_list vanished = { 0 };
	node_list homes = { 0 };

	vec_each(account, &sample->budgets) {
		struct node *node = tree_find(kills->tree, account->cgroup);

		if (node && node->parent && account->budget.ns[PART_MEMORY] &&
		    !idmap_get(found, node->id) && is_gone(kills, node)) {
			vec_push(&vanished, node);
			vec_push(&homes, (struct node *)find_counted_above(found, node));
		}
	}
	for (size_t i = 0; i < vanished.len; i++) {
		const uint64_t unplaced =
			((struct new_kills *)idmap_get(found, homes.at[i]->id))->unplaced;
		const struct node *living = vanished.at[i];
		size_t rivals = 0;

		vec_each(home, &homes)
			rivals += *home == homes.at[i];
		while (living != homes.at[i] && is_gone(kills, living))
			living = living->parent;
		/* One in between that is still there would have counted them. */
		if (unplaced && rivals == 1 &&
		    (living == homes.at[i] ||
		     !stat_files_read(kills->files, living, STAT_BIT(STAT_OOM_KILLS)).found))
			place_kills(found, homes.at[i], vanished.at[i], unplaced);
	}
	vec_free(&vanished);
	vec_free(&homes);
}

static void forget_removed(struct oom_kills *kills)
{
	for (size_t i = kills->counted.len; i--;)
		if (!tree_find(kills->tree, kills->counted.slots[i].id))
			free(idmap_take(&kills->counted, kills->counted.slots[i].id));
}

void oom_kills_read(struct oom_kills *kills, struct sample *sample)
{
	const struct node *root = kills->tree->root;
	const bool reports = sample && kills->started;
	struct idmap found = { 0 };
	uint64_t total;

	kills->started = read_root_total(kills, &total);
	const uint64_t count = kills->started ? take_growth(kills, root, total, UINT64_MAX) : 0;

	if (!count)
		return;
	*(struct new_kills *)idmap_obtain(&found, root->id, sizeof(struct new_kills)) =
		(struct new_kills){ count, count };
	find_kills(kills, &found);
	if (reports) {
		place_in_vanished(kills, sample, &found);
		idmap_each(slot, &found)
			vec_push(&sample->budget_stats,
				 ((struct stat_value){ slot->id, STAT_OOM_KILLS,
						       ((struct new_kills *)slot->value)->count,
						       sample->interval_ns }));
	}
	idmap_free(&found, free);
	forget_removed(kills);
}

void oom_kills_clear(struct oom_kills *kills)
{
	idmap_free(&kills->counted, free);
	kills->started = false;
}
