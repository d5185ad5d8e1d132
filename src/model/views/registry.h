/* Every view, in the order of reports, help and the key bar. Each is defined in a file here. */
#pragma once

#define EACH_VIEW(VIEW)                     \
	VIEW(BY_CGROUP, cgroups_view)       \
	VIEW(BY_PROCESS, processes_view)    \
	VIEW(BY_COMMAND, commands_view)     \
	VIEW(BY_THREAD, threads_view)       \
	VIEW(BY_CPU, cpus_view)             \
	VIEW(BY_NEIGHBOUR, neighbours_view) \
	VIEW(BY_FUNCTION, functions_view)   \
	VIEW(BY_STACK, stacks_view)         \
	VIEW(BY_TIME, time_view)

/* What the rows of a table are. Every view after the first is a breakdown of a cgroup. */
#define VIEW_ID(id, name) id,
enum breakdown {
	EACH_VIEW(VIEW_ID) VIEW_COUNT
};
