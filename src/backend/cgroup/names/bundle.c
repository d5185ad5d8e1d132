/* The OCI bundles that containerd and CRI-O write before they start a container. */
#include "backend/cgroup/names/runtimes.h"
#include "base/text.h"

#define JSON_SPACE " \t\r\n"
#define TASKS "io.containerd.runtime.v2.task"

/*
 * Every pod has a sandbox to look up, and much of a bundle is seccomp rules, so only one member is
 * parsed. `key` has its quotes: inside a JSON string they would be escaped, and no other object of
 * the specification has a key "annotations" or "mounts".
 */
static json_t *read_member(struct names *names, const char *path, const char *key)
{
	autofree char *text = host_read(names->root, path);

	for (const char *at = text; at && (at = strstr(at, key));) {
		at += strlen(key);
		at += strspn(at, JSON_SPACE);
		if (*at == ':')
			return json_loads(at + 1, JSON_DISABLE_EOF_CHECK, NULL);
	}
	return NULL;
}

json_t *bundle_containerd(struct names *names, const char *namespace, const char *id)
{
	static const char *const states[] = { "run", "run/k3s", "run/k0s",
					      "var/snap/microk8s/common/run" };
	json_t *annotations = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(states) && !annotations; i++) {
		autofree char *path = xasprintf("%s/containerd/" TASKS "/%s/%s/config.json",
						states[i], namespace, id);

		annotations = read_member(names, path, "\"annotations\"");
	}
	return annotations;
}

json_t *bundle_crio(struct names *names, const char *id)
{
	autofree char *path =
		xasprintf("run/containers/storage/overlay-containers/%s/userdata/config.json", id);

	return read_member(names, path, "\"annotations\"");
}

/* Docker's namespace is "moby", or with userns-remap "moby-UID.GID". */
static void index_docker_namespace(const char *entry, json_t *index)
{
	if (text_starts_with(entry, "moby"))
		round_put(index, entry, entry);
}

/* Docker mounts DATA/containers/ID/hostname, and others beside it, into each container. */
static char *find_docker_data(const json_t *mounts, const char *id)
{
	autofree char *own = xasprintf("/containers/%s/", id);

	for (size_t i = 0; i < json_array_size(mounts); i++) {
		const char *source = host_string(json_array_get(mounts, i), "source");
		const char *end = source ? strstr(source, own) : NULL;

		if (end)
			return xstrndup(source, (size_t)(end - source));
	}
	return NULL;
}

char *bundle_docker_data(struct names *names, const char *id)
{
	/* The system's containerd, and the one that dockerd starts if there is none. */
	static const char *const tasks[] = { "run/containerd/" TASKS,
					     "run/docker/containerd/daemon/" TASKS };

	for (size_t i = 0; i < ARRAY_SIZE(tasks); i++) {
		json_t *namespaces, *ignored;
		const char *namespace;

		if (round_index(names, "docker namespaces", tasks[i], &namespaces))
			host_list(names->root, tasks[i], index_docker_namespace, namespaces);
		json_object_foreach(namespaces, namespace, ignored) {
			autofree char *path =
				xasprintf("%s/%s/%s/config.json", tasks[i], namespace, id);
			json_auto_t *mounts = read_member(names, path, "\"mounts\"");

			if (mounts)
				return find_docker_data(mounts, id);
		}
	}
	return NULL;
}

struct naming *bundle_nerdctl_name(struct names *names, const char *namespace, const char *id)
{
	json_auto_t *annotations = bundle_containerd(names, namespace, id);
	const char *name = host_string(annotations, "nerdctl/name");

	return name ? compose_name(xstrdup(name), "containerd", name, name) : NULL;
}
