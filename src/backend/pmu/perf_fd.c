#include "backend/pmu/perf_fd.h"

#include <internal/evsel.h>
#include <internal/xyarray.h>

int perf_fd_of(struct perf_evsel *evsel)
{
	const int *fd = evsel->fd ? xyarray__entry(evsel->fd, 0, 0) : NULL;

	return fd ? *fd : -1;
}
