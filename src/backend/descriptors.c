#include "backend/descriptors.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/resource.h>

int descriptors_require(int count, struct error *error)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit))
		return 0;
	/* 256 CPUs with four events already need more than the usual soft limit. */
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
	for (int fd = 0; count && (rlim_t)fd < limit.rlim_cur; fd++)
		count -= fcntl(fd, F_GETFD) < 0;
	if (!count)
		return 0;
	return error_set(error,
			 "too few file descriptors (the limit is %" PRIu64
			 "); raise it with `ulimit -n`",
			 (uint64_t)limit.rlim_cur);
}

uint64_t descriptors_limit(void)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);
	return limit.rlim_cur;
}

size_t descriptors_in_use(void)
{
	DIR *directory = opendir("/proc/self/fd");
	size_t count = 0;

	if (!directory)
		return 0;
	while (readdir(directory))
		count++;
	closedir(directory);
	return count;
}
