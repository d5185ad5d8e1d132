/* What the files of this folder share. Each *_name() returns an allocated name, or NULL. */
#pragma once

#include "backend/cgroup/names/host.h"
#include "backend/cgroup/names/path_kind.h"

struct names {
	struct host_dir root;
	json_t *round; /* the indexes made in this round, by key; jansson serves as a string map */
	struct idmap spent; /* by uid, the bytes read from that user's home in this round */
	/* We run in a container, with no --host-root, and have not yet named any from its files. */
	bool confined;
	bool missed; /* a pod or container was left unnamed */
};

/* Sets `index` to this round's object of that kind and key. True if it is new, and to be filled. */
bool round_index(struct names *names, const char *kind, const char *key, json_t **index);
/* Takes any bytes. Does nothing if either is NULL. */
void round_put(json_t *index, const char *key, const char *value);

/* Takes over `title`, and copies the rest. Labels may be NULL. */
struct naming *compose_name(char *title, const char *runtime, const char *container,
			    const char *workload);
/* Turns a name, which may be NULL, into that of a cgroup beside or below the one it names. */
struct naming *compose_part(struct naming *naming, const char *title_suffix, const char *part);

/* The shapes that need no file of a container engine's. */
struct naming *paths_name(struct names *names, const struct node *node,
			  const struct path_shape *shape);

struct naming *users_name(struct names *names, const struct path_shape *shape);
/* The uid, allocated, of the user whose slice holds `node`; or NULL. */
char *users_owner(const struct node *node);
/* A directory of that user's. The caller closes it if it is not negative. */
struct host_dir users_open(struct names *names, const char *uid, const char *directory);
struct host_dir users_open_home(struct names *names, const char *uid);

/* The container's config.v2.json: a new reference, or NULL. */
json_t *docker_config(struct names *names, const struct node *node, const char *id);
struct naming *docker_name(struct names *names, const struct node *node, const char *id);
/* Allocated: where the host keeps the volume that the container has at /var; or NULL. */
char *docker_var_volume(struct names *names, const struct node *node, const char *id);

struct naming *podman_name(struct names *names, const struct node *node, const char *id);
struct naming *podman_pod_name(struct names *names, const struct node *node, const char *id);

/* The annotations of a container's OCI bundle: a new reference, or NULL. */
json_t *bundle_containerd(struct names *names, const char *namespace, const char *id);
json_t *bundle_crio(struct names *names, const char *id);
/* Allocated: the data directory of the Docker daemon that runs the container; or NULL. */
char *bundle_docker_data(struct names *names, const char *id);
struct naming *bundle_nerdctl_name(struct names *names, const char *namespace, const char *id);

struct naming *kubernetes_pod_name(struct names *names, const struct node *node,
				   const struct path_shape *shape);
struct naming *kubernetes_container_name(struct names *names, const struct node *node,
					 const struct path_shape *shape);
/* How much of a pod's name is that of its owner: its Deployment, say. */
size_t owner_length(const char *pod);
