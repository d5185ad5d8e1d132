/* What a cgroup's path alone says that it is. Nothing here reads a file or allocates. */
#pragma once

#include "sample/cgroup/tree.h"

enum shape_kind {
	SHAPE_PLAIN,
	SHAPE_POD,	 /* the key is its UID, perhaps with '_' for '-' */
	SHAPE_CONTAINER, /* the key is its id */
	SHAPE_PAYLOAD,	 /* the "container" that crun makes inside a container's scope */
	SHAPE_LXC,	 /* the key is its name */
	SHAPE_LIBVIRT,	 /* the key is its name, escaped */
	SHAPE_NSPAWN,	 /* likewise */
	SHAPE_MACHINE,	 /* some other unit in machine.slice */
	SHAPE_SLURM_JOB, /* the key is its number */
	SHAPE_SLURM_STEP,
	SHAPE_NOMAD,   /* the key is ALLOCATION.TASK */
	SHAPE_USER,    /* the key is the uid */
	SHAPE_ESCAPED, /* a systemd unit with \xNN in its name */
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

struct path_shape {
	enum shape_kind kind;
	struct span key;
	enum engine engine;
	struct span pod; /* the UID of a container's pod; empty outside Kubernetes */
	bool monitor;	 /* it holds the process that watches the container, not the container */
};

struct path_shape shape_of(const struct node *node);
