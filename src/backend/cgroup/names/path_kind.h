/* What a cgroup's path alone says that it is. Nothing here reads a file or allocates. */
#pragma once

#include "sample/cgroup/tree.h"

enum path_kind {
	PATH_KIND_PLAIN,
	PATH_KIND_POD,	      /* the key is its UID, perhaps with '_' for '-' */
	PATH_KIND_CONTAINER,  /* the key is its id */
	PATH_KIND_INNER,      /* what crun or nspawn makes inside a container's own cgroup */
	PATH_KIND_PODMAN_POD, /* the key is its id */
	PATH_KIND_LXC,	      /* the key is its name */
	PATH_KIND_LIBVIRT,    /* the key is its name, escaped */
	PATH_KIND_NSPAWN,     /* likewise */
	PATH_KIND_PROXMOX,    /* the key is the virtual machine's number */
	PATH_KIND_MACHINE,    /* some other unit in machine.slice */
	PATH_KIND_SLURM_JOB,  /* the key is its number */
	PATH_KIND_SLURM_STEP,
	PATH_KIND_NOMAD,   /* the key is ALLOCATION.TASK */
	PATH_KIND_USER,	   /* the key is the uid */
	PATH_KIND_ESCAPED, /* a systemd unit with \xNN in its name */
};

enum engine {
	ENGINE_UNKNOWN,
	ENGINE_DOCKER,
	ENGINE_PODMAN,
	ENGINE_CONTAINERD,
	ENGINE_CRIO,
};

enum {
	CONTAINER_ID_LENGTH = 64,
	UUID_LENGTH = 36,
	STATIC_POD_UID_LENGTH = 32,
};

/* Part of a node's name: it does not end in NUL. */
struct span {
	const char *at;
	int len;
};

#define HELPER_KATA "overhead"

struct path_shape {
	enum path_kind kind;
	struct span key;
	enum engine engine;
	struct span pod; /* the UID of a container's pod; empty outside Kubernetes */
	/* If it holds processes that serve the container and not the container: what they are
	 * called. */
	const char *helper;
};

struct path_shape shape_of(const struct node *node);
