#include "sample/cgroup/naming.h"

#include <stdlib.h>

#include "base/alloc.h"

#define LABEL_NAME(id, name) name,
const char *const label_names[LABEL_COUNT] = { LABELS(LABEL_NAME) };

struct naming *naming_copy(const struct naming *naming)
{
	if (!naming)
		return NULL;
	struct naming *copy = xcalloc(1, sizeof(*copy));

	copy->title = xstrdup(naming->title);
	for (int i = 0; i < LABEL_COUNT; i++)
		copy->labels[i] = xstrdup(naming->labels[i]);
	return copy;
}

void naming_free(struct naming *naming)
{
	if (!naming)
		return;
	free(naming->title);
	for (int i = 0; i < LABEL_COUNT; i++)
		free(naming->labels[i]);
	free(naming);
}
