/* Sends each cgroup to the runtime that its path points at. */
#include "backend/cgroup/names/names.h"

#include <fcntl.h>
#include <unistd.h>

#include "backend/cgroup/names/runtimes.h"
#include "base/text.h"

/* Above the longest that Kubernetes allows, with room to spare. */
enum {
	TEXT_LIMIT = 1024
};

/* By the marks that the kubelet, Docker and Podman leave. */
static bool runs_in_container(void)
{
	return getenv("KUBERNETES_SERVICE_HOST") || !access("/.dockerenv", F_OK) ||
	       !access("/run/.containerenv", F_OK);
}

struct names *names_new(const char *host_root, struct error *error)
{
	const char *path = host_root ? host_root : "/";
	const int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0) {
		error_usage(error,
			    "cannot open the host root %s: %m; give --host-root the directory "
			    "where the host's / is mounted",
			    path);
		return NULL;
	}
	struct names *names = xcalloc(1, sizeof(*names));

	names->root.fd = fd;
	names->confined = !host_root && runs_in_container();
	names->round = alloc_check(json_object());
	return names;
}

void names_free(struct names *names)
{
	if (!names)
		return;
	close(names->root.fd);
	json_decref(names->round);
	idmap_free(&names->spent, free);
	free(names);
}

bool names_apply_to(const struct node *node)
{
	return shape_of(node).kind != PATH_KIND_PLAIN;
}

bool names_can_change(const struct naming *naming)
{
	const char *runtime = naming->labels[LABEL_RUNTIME];

	return naming->labels[LABEL_CONTAINER] &&
	       (!strcmp(runtime, "docker") || !strcmp(runtime, "podman"));
}

bool names_lack_host_root(const struct names *names)
{
	return names->confined && names->missed;
}

void names_begin(struct names *names)
{
	json_object_clear(names->round);
	idmap_free(&names->spent, free);
}

bool round_index(struct names *names, const char *kind, const char *key, json_t **index)
{
	autofree char *full = xasprintf("%s %s", kind, key);

	*index = json_object_get(names->round, full);
	if (*index)
		return false;
	*index = alloc_check(json_object());
	alloc_check(json_object_set_new_nocheck(names->round, full, *index) ? NULL : *index);
	return true;
}

void round_put(json_t *index, const char *key, const char *value)
{
	if (key && value)
		json_object_set_new_nocheck(index, key, json_string_nocheck(value));
}

struct naming *compose_name(char *title, const char *runtime, const char *container,
			    const char *workload)
{
	struct naming *naming = xcalloc(1, sizeof(*naming));

	naming->title = title;
	naming->labels[LABEL_RUNTIME] = xstrdup(runtime);
	naming->labels[LABEL_CONTAINER] = xstrdup(container);
	naming->labels[LABEL_WORKLOAD] = xstrdup(workload);
	return naming;
}

struct naming *compose_part(struct naming *naming, const char *title_suffix, const char *part)
{
	if (!naming)
		return NULL;
	autofree char *title = naming->title;
	autofree char *workload = naming->labels[LABEL_WORKLOAD];

	naming->title = xasprintf("%s%s", title, title_suffix);
	naming->labels[LABEL_WORKLOAD] = workload ? xasprintf("%s/%s", workload, part) : NULL;
	return naming;
}

static struct naming *name_outside_pod(struct names *names, const struct node *node,
				       const struct path_shape *shape)
{
	autofree char *id = xstrndup(shape->key.at, (size_t)shape->key.len);

	if (shape->engine == ENGINE_PODMAN)
		return podman_name(names, node, id);
	if (shape->engine == ENGINE_CONTAINERD)
		return bundle_nerdctl_name(names, "default", id);
	/* A bare id is Docker's under any --cgroup-parent, or containerd's under its namespace. */
	struct naming *naming = docker_name(names, node, id);

	if (naming || shape->engine != ENGINE_UNKNOWN || !node->parent)
		return naming;
	return bundle_nerdctl_name(names, node->parent->name, id);
}

static struct naming *name_container(struct names *names, const struct node *node,
				     const struct path_shape *shape)
{
	if (shape->pod.len)
		return kubernetes_container_name(names, node, shape);
	struct naming *naming = name_outside_pod(names, node, shape);

	/* Kata keeps a pod's overhead outside the pod. */
	if (!naming && text_equal(shape->helper, HELPER_KATA))
		return kubernetes_container_name(names, node, shape);
	return naming;
}

static bool needs_engine(const struct path_shape *shape)
{
	return shape->kind == PATH_KIND_POD || shape->kind == PATH_KIND_PODMAN_POD ||
	       shape->kind == PATH_KIND_CONTAINER;
}

static struct naming *name_from_engine(struct names *names, const struct node *node,
				       const struct path_shape *shape)
{
	autofree char *id = xstrndup(shape->key.at, (size_t)shape->key.len);
	struct naming *naming;

	if (shape->kind == PATH_KIND_POD)
		naming = kubernetes_pod_name(names, node, shape);
	else if (shape->kind == PATH_KIND_PODMAN_POD)
		naming = podman_pod_name(names, node, id);
	else
		naming = name_container(names, node, shape);
	if (naming)
		names->confined = false;
	else
		names->missed = true;
	return naming;
}

static struct naming *name_outer(struct names *names, const struct node *node,
				 const struct path_shape *shape)
{
	struct naming *naming = needs_engine(shape) ? name_from_engine(names, node, shape)
						    : paths_name(names, node, shape);

	if (!shape->helper)
		return naming;
	autofree char *suffix = xasprintf(" (%s)", shape->helper);

	return compose_part(naming, suffix, shape->helper);
}

/* It has no workload of its own, so that what runs in it counts in the container's. */
static struct naming *name_inner(struct names *names, const struct node *node,
				 const struct path_shape *outer)
{
	autofree char *suffix = xasprintf("/%s", node->name);
	struct naming *naming = name_outer(names, node->parent, outer);

	if (!naming)
		return NULL;
	free(naming->labels[LABEL_WORKLOAD]);
	naming->labels[LABEL_WORKLOAD] = NULL;
	return compose_part(naming, suffix, node->name);
}

static bool is_oversized(const struct naming *naming)
{
	for (int i = 0; i < LABEL_COUNT; i++)
		if (naming->labels[i] && strlen(naming->labels[i]) > TEXT_LIMIT)
			return true;
	return strlen(naming->title) > TEXT_LIMIT;
}

/* A sum over one workload would count the inner of two nested namesakes twice. */
static void drop_inherited_workload(struct naming *naming, const struct node *node)
{
	char **workload = &naming->labels[LABEL_WORKLOAD];

	for (const struct node *above = node->parent; above && *workload; above = above->parent) {
		const char *other = node_label(above, LABEL_WORKLOAD);

		if (other && !strcmp(other, *workload)) {
			free(*workload);
			*workload = NULL;
		}
	}
}

struct naming *names_resolve(struct names *names, const struct node *node, bool *retry)
{
	const bool inner = shape_of(node).kind == PATH_KIND_INNER;
	const struct path_shape shape = shape_of(inner ? node->parent : node);
	struct naming *naming =
		inner ? name_inner(names, node, &shape) : name_outer(names, node, &shape);

	if (naming && is_oversized(naming)) {
		naming_free(naming);
		naming = NULL;
	}
	if (naming)
		drop_inherited_workload(naming, node);
	*retry = !naming && (needs_engine(&shape) || shape.kind == PATH_KIND_MACHINE ||
			     shape.kind == PATH_KIND_PROXMOX);
	return naming;
}
