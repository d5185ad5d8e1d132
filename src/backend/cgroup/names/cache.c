/* What has been read in this round. */
#include "backend/cgroup/names/runtimes.h"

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
