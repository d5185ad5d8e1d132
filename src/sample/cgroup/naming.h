/* A cgroup's human name and its parts. The strings are owned, and untrusted. */
#pragma once

/* Each with its name in reports and recordings. */
#define LABELS(LABEL)                       \
	LABEL(LABEL_RUNTIME, "runtime")     \
	LABEL(LABEL_NAMESPACE, "namespace") \
	LABEL(LABEL_POD, "pod")             \
	LABEL(LABEL_CONTAINER, "container") \
	LABEL(LABEL_WORKLOAD, "workload") /* the same across replicas and rollouts */

#define LABEL_ID(id, name) id,
enum label {
	LABELS(LABEL_ID) LABEL_COUNT
};

extern const char *const label_names[LABEL_COUNT];

struct naming {
	char *title;		   /* never NULL */
	char *labels[LABEL_COUNT]; /* NULL where a part does not apply */
};

/* Both take NULL. */
struct naming *naming_copy(const struct naming *naming);
void naming_free(struct naming *naming);
