/* Sends each cgroup to the runtime that its path points at. */
#include "backend/cgroup/names/names.h"

#include <fcntl.h>
#include <unistd.h>

#include "backend/cgroup/names/runtimes.h"

/* Above the longest that Kubernetes allows, with room to spare. */
enum {
	TEXT_LIMIT = 1024
};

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
	return shape_of(node).kind != SHAPE_PLAIN;
}

void names_begin(struct names *names)
{
	json_object_clear(names->round);
	idmap_free(&names->spent, free);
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

static struct naming *name_container(struct names *names, const struct node *node)
{
	const struct path_shape shape = shape_of(node);
	struct naming *naming = shape.pod.len ? kubernetes_container_name(names, node, &shape)
					      : name_outside_pod(names, node, &shape);

	return shape.monitor ? compose_part(naming, " (conmon)", "conmon") : naming;
}

static struct naming *name_from_files(struct names *names, const struct node *node,
				      const struct path_shape *shape)
{
	if (shape->kind == SHAPE_POD)
		return kubernetes_pod_name(names, node, shape);
	if (shape->kind == SHAPE_PAYLOAD)
		return compose_part(name_container(names, node->parent), "/container", "container");
	return name_container(names, node);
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
	const struct path_shape shape = shape_of(node);
	const bool needs_file = shape.kind == SHAPE_POD || shape.kind == SHAPE_CONTAINER ||
				shape.kind == SHAPE_PAYLOAD;
	struct naming *naming =
		needs_file ? name_from_files(names, node, &shape) : paths_name(names, node, &shape);

	if (naming && is_oversized(naming)) {
		naming_free(naming);
		naming = NULL;
	}
	if (naming)
		drop_inherited_workload(naming, node);
	*retry = !naming && (needs_file || shape.kind == SHAPE_MACHINE);
	return naming;
}
