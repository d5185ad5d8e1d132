/* A cgroup's human name and its parts. The strings are owned, and untrusted. */
#pragma once

enum label {
	LABEL_RUNTIME,
	LABEL_NAMESPACE,
	LABEL_POD,
	LABEL_CONTAINER,
	LABEL_WORKLOAD, /* the same across replicas and rollouts */
	LABEL_COUNT,
};

extern const char *const label_names[LABEL_COUNT];

struct naming {
	char *title;		   /* never NULL */
	char *labels[LABEL_COUNT]; /* NULL where a part does not apply */
};

/* Both take NULL. */
struct naming *naming_copy(const struct naming *naming);
void naming_free(struct naming *naming);
