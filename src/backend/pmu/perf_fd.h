/* The one thing that libperf has no public call for. */
#pragma once

struct perf_evsel;

/* The fd of an event that is open on one CPU, or -1. libperf does not make it close-on-exec. */
int perf_fd_of(struct perf_evsel *evsel);
