/*
 * Podman's storage lists all of a user's containers in two files for each storage driver. Its pods
 * are only in its database. With --transient-store, both are under /run.
 */
#include <stdio.h>
#include <unistd.h>

#include "backend/cgroup/names/runtimes.h"

/* Enough of a record for its id and its name. */
enum {
	RECORD_START = 400
};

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
static void index_containers(struct host_dir base, const char *storage, json_t *index)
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

/*
 * SQLite and BoltDB both keep a pod as plain JSON that starts {"id":"ID","name":"NAME". A pod
 * cannot be renamed, so a stale copy on a free page is as good as the live one.
 */
static void index_database(struct host_dir base, const char *path, json_t *index)
{
	static const char start[] = "{\"id\":\"";
	size_t size = 0;
	autofree char *bytes = host_read_bytes(base, path, &size);

	for (const char *at = bytes;
	     at && (at = memmem(at, size - (size_t)(at - bytes), start, strlen(start)));) {
		char record[RECORD_START] = "", id[CONTAINER_ID_LENGTH + 1], name[RECORD_START],
		     quote;

		at += strlen(start);
		memcpy(record, at, strnlen(at, sizeof(record) - 1));
		if (sscanf(record, "%64[0-9a-f]\",\"name\":\"%[-_.0-9A-Za-z]%c", id, name,
			   &quote) == 3 &&
		    quote == '"')
			round_put(index, id, name);
	}
}

static void index_pods(struct host_dir base, const char *storage, json_t *index)
{
	static const char *const databases[] = { "db.sql", "libpod/bolt_state.db" };

	for (size_t i = 0; i < ARRAY_SIZE(databases); i++) {
		autofree char *path = xasprintf("%s/%s", storage, databases[i]);

		index_database(base, path, index);
	}
}

struct catalog {
	const char *kind;
	void (*fill)(struct host_dir base, const char *storage, json_t *index);
};

static const char *find_rootful(struct names *names, const struct catalog *catalog, const char *id)
{
	json_t *index;

	if (round_index(names, catalog->kind, "system", &index)) {
		catalog->fill(names->root, "var/lib/containers/storage", index);
		catalog->fill(names->root, "run/containers/storage", index);
	}
	return host_string(index, id);
}

/* Closes `directory`. */
static void index_rootless(const struct catalog *catalog, struct host_dir directory,
			   const char *storage, json_t *index)
{
	if (directory.fd < 0)
		return;
	catalog->fill(directory, storage, index);
	close(directory.fd);
}

static const char *find_rootless(struct names *names, const struct catalog *catalog,
				 const char *uid, const char *id)
{
	json_t *index;

	if (round_index(names, catalog->kind, uid, &index)) {
		autofree char *run = xasprintf("run/user/%s", uid);

		index_rootless(catalog, users_open_home(names, uid),
			       ".local/share/containers/storage", index);
		index_rootless(catalog, users_open(names, uid, run), "containers", index);
	}
	return host_string(index, id);
}

static const char *find_name(struct names *names, const struct catalog *catalog,
			     const struct node *node, const char *id)
{
	autofree char *uid = users_owner(node);
	const char *name = uid ? find_rootless(names, catalog, uid, id) : NULL;

	return name ?: find_rootful(names, catalog, id);
}

struct naming *podman_name(struct names *names, const struct node *node, const char *id)
{
	static const struct catalog containers = { "podman", index_containers };
	const char *name = find_name(names, &containers, node, id);

	return name ? compose_name(xstrdup(name), "podman", name, name) : NULL;
}

struct naming *podman_pod_name(struct names *names, const struct node *node, const char *id)
{
	static const struct catalog pods = { "podman pods", index_pods };
	const char *name = find_name(names, &pods, node, id);

	if (!name)
		return NULL;
	struct naming *naming = compose_name(xstrdup(name), "podman", NULL, name);

	naming->labels[LABEL_POD] = xstrdup(name);
	return naming;
}
