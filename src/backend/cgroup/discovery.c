#include "backend/cgroup/discovery.h"

#include <dirent.h>
#include <errno.h>
#include <poll.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

/* CGROUP is looked up in the first sample, where a missing name could select the wrong cgroup. */
#define FIRST_NAMING_BUDGET_NS (2 * NS_PER_S)
#define NAMING_BUDGET_NS (50 * NS_PER_MS)
#define FIRST_RETRY_NS (200 * NS_PER_MS)
#define LONGEST_RETRY_NS (30 * NS_PER_S)

struct name_lookup {
	uint64_t id, due_ns, wait_ns;
};

struct discovery {
	const struct hierarchy *hierarchy;
	struct names *names;
	struct tree tree;
	struct sample queued;
	VEC(struct name_lookup) lookups;
	uint64_t naming_budget_ns;
	uint64_t collected_ns; /* also the stamp of the changes since */
};

static bool make_change(struct discovery *discovery, const struct change *change)
{
	if (!tree_change(&discovery->tree, change, discovery->collected_ns))
		return false;
	sample_change(&discovery->queued, change);
	return true;
}

void discovery_put(struct discovery *discovery, uint64_t id, uint64_t parent, const char *name)
{
	const struct node *known = tree_find(&discovery->tree, id);

	/* In a cgroup namespace on v1, even the root can be renamed. */
	if (known && (!known->parent || (!known->removed && !strcmp(known->name, name))))
		return;
	if (make_change(discovery,
			&(struct change){ CHANGE_PUT, id, parent, (char *)name, NULL }) &&
	    parent && names_apply_to(tree_find(&discovery->tree, id)))
		vec_push(&discovery->lookups, ((struct name_lookup){ id, 0, FIRST_RETRY_NS }));
}

void discovery_remove(struct discovery *discovery, uint64_t id)
{
	make_change(discovery, &(struct change){ CHANGE_REMOVE, .id = id });
}

struct discovery *discovery_new(const struct hierarchy *hierarchy, struct names *names)
{
	struct discovery *discovery = xcalloc(1, sizeof(*discovery));

	discovery->hierarchy = hierarchy;
	discovery->names = names;
	discovery->naming_budget_ns = FIRST_NAMING_BUDGET_NS;
	discovery->collected_ns = clock_ns(CLOCK_MONOTONIC);
	discovery_put(discovery, hierarchy->root_id, 0, "");
	return discovery;
}

void discovery_free(struct discovery *discovery)
{
	if (!discovery)
		return;
	tree_clear(&discovery->tree);
	sample_clear(&discovery->queued);
	vec_free(&discovery->lookups);
	free(discovery);
}

const struct tree *discovery_tree(const struct discovery *discovery)
{
	return &discovery->tree;
}

#define COUNT_UNKNOWN UINT64_MAX

struct tree_walk {
	struct discovery *discovery;
	dev_t device;
	node_list pending; /* directories that have directories in them, the shallowest first */
	/* Cgroups below the root: by the kernel's count, by link counts so far, and as listed. */
	uint64_t expected, linked, listed;
};

static void scan_entry(struct tree_walk *scan, const struct node *parent, DIR *directory,
		       const struct dirent *entry)
{
	struct stat status;

	if (entry->d_type != DT_DIR || !strcmp(entry->d_name, ".") || !strcmp(entry->d_name, ".."))
		return;
	/* The entry's inode number is the cgroup's, even under something else that is mounted. */
	discovery_put(scan->discovery, entry->d_ino, parent->id, entry->d_name);
	struct node *node = tree_find(&scan->discovery->tree, entry->d_ino);

	if (!node)
		return;
	node->seen = true;
	scan->listed++;
	/* Once every cgroup's parent is known, the rest are leaves. */
	if (scan->linked == scan->expected ||
	    fstatat(dirfd(directory), entry->d_name, &status, AT_SYMLINK_NOFOLLOW))
		return;
	if (status.st_nlink > LEAF_LINKS || status.st_dev != scan->device)
		vec_push(&scan->pending, node);
	if (status.st_nlink > LEAF_LINKS && status.st_dev == scan->device)
		scan->linked += status.st_nlink - LEAF_LINKS;
}

/* What cannot be looked into is not thereby gone. */
static void assume_unchanged(const struct node *root)
{
	node_each_below(node, root)
		node->seen = true;
}

static void scan_directory(struct tree_walk *scan, const struct node *node)
{
	const int found = hierarchy_open(scan->discovery->hierarchy, node);
	struct stat status;

	if (found < 0) {
		if (found != -ENOENT)
			assume_unchanged(node);
		return;
	}
	const bool same = !fstat(found, &status) && status.st_dev == scan->device &&
			  status.st_ino == node->id;
	DIR *directory = same ? fdopendir(found) : NULL;

	if (!directory) {
		assume_unchanged(node);
		close(found);
		return;
	}
	for (const struct dirent *entry; (entry = readdir(directory));)
		scan_entry(scan, node, directory, entry);
	closedir(directory);
}

/* Marks what it finds as seen, and returns how many that is below the root. */
static uint64_t walk_tree(struct discovery *discovery, uint64_t expected)
{
	struct tree_walk scan = { .discovery = discovery, .expected = expected };
	struct stat status;

	if (fstat(discovery->hierarchy->fd, &status)) {
		assume_unchanged(discovery->tree.root);
		return 0;
	}
	scan.device = status.st_dev;
	scan.linked = MAX(status.st_nlink, LEAF_LINKS) - LEAF_LINKS;
	vec_push(&scan.pending, discovery->tree.root);
	for (size_t i = 0; i < scan.pending.len; i++)
		scan_directory(&scan, scan.pending.at[i]);
	vec_free(&scan.pending);
	return scan.listed;
}

static void remove_unseen(struct discovery *discovery)
{
	node_list gone = { 0 };

	node_each_below(node, discovery->tree.root) {
		if (node->parent && !node->removed && !node->seen)
			vec_push(&gone, node);
		node->seen = false;
	}
	while (gone.len)
		discovery_remove(discovery, gone.at[--gone.len]->id);
	vec_free(&gone);
}

void discovery_scan(struct discovery *discovery)
{
	walk_tree(discovery, COUNT_UNKNOWN);
	remove_unseen(discovery);
}

/*
 * A cgroup is counted, then announced, and only then listed. So if none was announced, all that
 * were listed are in the count, and an equal number leaves none out.
 */
void discovery_scan_watched(struct discovery *discovery, int changes_fd)
{
	/* Only v2 has the file. */
	const char *key = "nr_descendants ";
	autofree char *line =
		file_find_line(discovery->hierarchy->fd, "cgroup.stat", text_starts_with, key);
	const uint64_t expected = line ? strtoull(line + strlen(key), NULL, 10) : COUNT_UNKNOWN;
	struct pollfd changes = { .fd = changes_fd, .events = POLLIN };

	if (expected == COUNT_UNKNOWN || walk_tree(discovery, expected) != expected ||
	    poll(&changes, 1, 0))
		walk_tree(discovery, COUNT_UNKNOWN);
	remove_unseen(discovery);
}

/* Returns whether to look again later: for a name that has not come yet, or for a new one. */
static bool find_name(struct discovery *discovery, const struct node *node)
{
	const bool removed = node->removed;
	bool retry = false;
	struct naming *naming = names_resolve(discovery->names, node, &retry);

	if (naming && !(node->naming && !strcmp(naming->title, node->naming->title))) {
		autofree char *name = xstrdup(node->name);

		make_change(discovery, &(struct change){ CHANGE_PUT, node->id, node->parent->id,
							 name, naming });
		if (removed)
			discovery_remove(discovery, node->id);
	}
	naming_free(naming);
	return !removed && (retry || (node->naming && names_can_change(node->naming)));
}

static void find_names(struct discovery *discovery, uint64_t now)
{
	const uint64_t deadline = now + discovery->naming_budget_ns;
	size_t kept = 0;

	discovery->naming_budget_ns = NAMING_BUDGET_NS;
	names_begin(discovery->names);
	vec_each(lookup, &discovery->lookups) {
		const struct node *node = tree_find(&discovery->tree, lookup->id);

		if (!node)
			continue;
		if (lookup->due_ns <= now && clock_ns(CLOCK_MONOTONIC) < deadline) {
			if (!find_name(discovery, node))
				continue;
			if (node->naming)
				lookup->wait_ns = LONGEST_RETRY_NS;
			lookup->due_ns = now + lookup->wait_ns;
			lookup->wait_ns = MIN(lookup->wait_ns * 3 / 2, LONGEST_RETRY_NS);
		}
		discovery->lookups.at[kept++] = *lookup;
	}
	discovery->lookups.len = kept;
}

void discovery_collect(struct discovery *discovery, struct sample *sample)
{
	const uint64_t now = clock_ns(CLOCK_MONOTONIC);

	find_names(discovery, now);
	sample->changes = discovery->queued.changes;
	discovery->queued = (struct sample){ 0 };
	/* Those just removed carry the last collection's stamp, so they stay for one more at least.
	 */
	tree_forget(&discovery->tree,
		    discovery->collected_ns - MIN(discovery->collected_ns, TREE_LINGER_NS),
		    UINT64_MAX);
	discovery->collected_ns = now;
}
