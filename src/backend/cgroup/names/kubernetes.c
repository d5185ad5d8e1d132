/*
 * Pods and their containers. Two listings of the kubelet's logs name nearly all of them, whatever
 * the runtime; the runtime's own file is read only for the rest, sandboxes above all.
 */
#include <unistd.h>

#include "backend/cgroup/names/runtimes.h"

/* The kubelet cuts a link's name to 255 bytes, and the end of the id goes first. */
enum {
	SHORT_ID_LENGTH = 12
};

/* What the runtimes call it themselves. It cannot clash: a container's name is in lower case. */
#define SANDBOX "POD"

/* NAMESPACE_POD_UID, by UID. None of the three can hold an underscore. */
static void index_pod(const char *entry, json_t *index)
{
	const char *last = strrchr(entry, '_');

	if (last)
		round_put(index, last + 1, entry);
}

/* POD_NAMESPACE_CONTAINER-ID.log, by the start of the id. */
static void index_container(const char *entry, json_t *index)
{
	const char *last = strrchr(entry, '-');

	if (!last || strcspn(last + 1, ".") < SHORT_ID_LENGTH)
		return;
	autofree char *key = xstrndup(last + 1, SHORT_ID_LENGTH);

	round_put(index, key, entry);
}

/* A node of kind is a Docker container, with its /var in a volume. NULL on an ordinary node. */
static char *nested_var(struct names *names, const struct node *node)
{
	for (const struct node *above = node->parent; above; above = above->parent) {
		const struct path_shape shape = shape_of(above);

		if (shape.kind == PATH_KIND_CONTAINER) {
			autofree char *id = xstrndup(shape.key.at, (size_t)shape.key.len);

			return docker_var_volume(names, above, id);
		}
	}
	return NULL;
}

static const json_t *listing(struct names *names, const struct node *node, const char *path,
			     void (*add)(const char *entry, json_t *index))
{
	autofree char *nested = nested_var(names, node);
	json_t *index;

	if (!round_index(names, path, nested ? nested : "", &index))
		return index;
	if (nested) {
		const struct host_dir var = { .fd = host_open_directory(names->root, nested),
					      .untrusted = true };

		host_list(var, path, add, index);
		if (var.fd >= 0)
			close(var.fd);
	} else {
		autofree char *full = xasprintf("var/%s", path);

		host_list(names->root, full, add, index);
	}
	return index;
}

static struct naming *name_pod(const char *namespace, const char *pod, struct span uid)
{
	if (!namespace || !*namespace || !pod || !*pod)
		return NULL;
	/* A static pod has no owner, and ends in its node's name, which may look like a suffix. */
	const size_t owner = uid.len == STATIC_POD_UID_LENGTH ? strlen(pod) : owner_length(pod);
	autofree char *workload = xasprintf("%s/%.*s", namespace, (int)owner, pod);
	struct naming *naming =
		compose_name(xasprintf("%s/%s", namespace, pod), "kubernetes", NULL, workload);

	naming->labels[LABEL_NAMESPACE] = xstrdup(namespace);
	naming->labels[LABEL_POD] = xstrdup(pod);
	return naming;
}

/* Extends a pod's name, or frees it if there is no container. */
static struct naming *add_container(struct naming *pod, const char *container)
{
	if (!pod || !container || !*container) {
		naming_free(pod);
		return NULL;
	}
	autofree char *suffix = xasprintf("/%s", container);

	pod->labels[LABEL_CONTAINER] = xstrdup(container);
	return compose_part(pod, suffix, container);
}

static struct naming *pod_from_logs(struct names *names, const struct node *node, struct span uid)
{
	autofree char *key = xstrndup(uid.at, (size_t)uid.len);

	for (char *at = key; (at = strchr(at, '_'));)
		*at = '-';
	autofree char *entry =
		xstrdup(host_string(listing(names, node, "log/pods", index_pod), key));
	char *rest = entry;
	const char *namespace = strsep(&rest, "_");
	const char *pod = strsep(&rest, "_");

	return rest ? name_pod(namespace, pod, uid) : NULL;
}

static struct naming *container_from_logs(struct names *names, const struct node *node,
					  const char *id, struct span uid)
{
	const json_t *index = listing(names, node, "log/containers", index_container);
	autofree char *key = xstrndup(id, SHORT_ID_LENGTH);
	autofree char *entry = xstrdup(host_string(index, key));

	if (!entry)
		return NULL;
	char *rest = entry, *dash = strrchr(entry, '-');

	if (strncmp(dash + 1, id, strcspn(dash + 1, ".")))
		return NULL;
	*dash = '\0';
	const char *pod = strsep(&rest, "_");
	const char *namespace = strsep(&rest, "_");

	return add_container(name_pod(namespace, pod, uid), rest);
}

/* The labels that the kubelet gives a container, and that Docker and CRI-O keep as they are. */
static struct naming *container_from_labels(const json_t *labels, struct span uid)
{
	return add_container(name_pod(host_string(labels, "io.kubernetes.pod.namespace"),
				      host_string(labels, "io.kubernetes.pod.name"), uid),
			     host_string(labels, "io.kubernetes.container.name"));
}

static struct naming *container_from_containerd(struct names *names, const struct node *node,
						const char *id, struct span uid)
{
	json_auto_t *notes = bundle_containerd(names, "k8s.io", id);
	const char *type = host_string(notes, "io.kubernetes.cri.container-type");
	const char *container = type && !strcmp(type, "sandbox")
					? SANDBOX
					: host_string(notes, "io.kubernetes.cri.container-name");

	if (!container)
		return NULL;
	struct naming *pod = name_pod(host_string(notes, "io.kubernetes.cri.sandbox-namespace"),
				      host_string(notes, "io.kubernetes.cri.sandbox-name"), uid);

	return add_container(pod ? pod : pod_from_logs(names, node, uid), container);
}

static bool may_be(const struct path_shape *shape, enum engine engine)
{
	return shape->engine == engine || shape->engine == ENGINE_UNKNOWN;
}

struct naming *kubernetes_pod_name(struct names *names, const struct node *node,
				   const struct path_shape *shape)
{
	return pod_from_logs(names, node, shape->key);
}

struct naming *kubernetes_container_name(struct names *names, const struct node *node,
					 const struct path_shape *shape)
{
	autofree char *id = xstrndup(shape->key.at, (size_t)shape->key.len);
	struct naming *naming = container_from_logs(names, node, id, shape->pod);

	if (!naming && may_be(shape, ENGINE_CONTAINERD))
		naming = container_from_containerd(names, node, id, shape->pod);
	if (!naming && may_be(shape, ENGINE_CRIO)) {
		json_auto_t *annotations = bundle_crio(names, id);

		naming = container_from_labels(annotations, shape->pod);
	}
	if (!naming && may_be(shape, ENGINE_DOCKER)) {
		json_auto_t *config = docker_config(names, node, id);

		naming = container_from_labels(
			json_object_get(json_object_get(config, "Config"), "Labels"), shape->pod);
	}
	return naming;
}
