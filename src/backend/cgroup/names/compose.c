/* Puts names together. */
#include "backend/cgroup/names/runtimes.h"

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
