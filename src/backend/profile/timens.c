#include "backend/profile/timens.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"

/* Older kernels leave a process that unshares the namespace outside it, even after an exec. */
static bool children_have_other_clocks(void)
{
	struct stat own, children;

	return stat("/proc/self/ns/time", &own) == 0 &&
	       stat("/proc/self/ns/time_for_children", &children) == 0 &&
	       own.st_ino != children.st_ino;
}

int timens_monotonic_offset(int64_t *offset_ns, struct error *error)
{
	int64_t seconds, nanoseconds;
	char text[256];

	*offset_ns = 0;
	if (children_have_other_clocks())
		return error_set(error,
				 "cannot profile: cgperf's children would be in another time "
				 "namespace than its own; start it with `unshare --fork`");
	/* A kernel without time namespaces has no such file. */
	if (file_read(AT_FDCWD, "/proc/self/timens_offsets", text, sizeof(text)) == 0 &&
	    sscanf(text, "%*s %" SCNd64 " %" SCNd64, &seconds, &nanoseconds) == 2)
		*offset_ns = seconds * (int64_t)NS_PER_S + nanoseconds;
	return 0;
}
