/* Podman's storage lists all of a user's containers in two files for each storage driver. */
#include <unistd.h>

#include "backend/cgroup/names/runtimes.h"

static void index_list(struct host_dir base, const char *path, json_t *index)
{
	json_auto_t *list = host_read_json(base, path);

	for (size_t i = 0; i < json_array_size(list); i++) {
		const json_t *entry = json_array_get(list, i);
		const json_t *name = json_array_get(json_object_get(entry, "names"), 0);

		round_put(index, host_string(entry, "id"), json_string_value(name));
	}
}

/* The drivers are named, not listed, so that a user cannot multiply the files to be read. */
static void index_storage(struct host_dir base, const char *storage, json_t *index)
{
	static const char *const drivers[] = { "overlay", "vfs", "btrfs", "zfs" };
	static const char *const lists[] = { "containers.json", "volatile-containers.json" };

	for (size_t driver = 0; driver < ARRAY_SIZE(drivers); driver++)
		for (size_t list = 0; list < ARRAY_SIZE(lists); list++) {
			autofree char *path = xasprintf("%s/%s-containers/%s", storage,
							drivers[driver], lists[list]);

			index_list(base, path, index);
		}
}

static const char *find_rootful(struct names *names, const char *id)
{
	json_t *index;

	if (round_index(names, "podman", "system", &index))
		index_storage(names->root, "var/lib/containers/storage", index);
	return host_string(index, id);
}

static const char *find_rootless(struct names *names, const char *uid, const char *id)
{
	json_t *index;

	if (round_index(names, "podman", uid, &index)) {
		const struct host_dir home = users_open_home(names, uid);

		if (home.fd < 0)
			return NULL;
		index_storage(home, ".local/share/containers/storage", index);
		close(home.fd);
	}
	return host_string(index, id);
}

struct naming *podman_name(struct names *names, const struct node *node, const char *id)
{
	autofree char *uid = users_owner(node);
	const char *name = uid ? find_rootless(names, uid, id) : NULL;

	if (!name)
		name = find_rootful(names, id);
	return name ? compose_name(xstrdup(name), "podman", name, name) : NULL;
}
