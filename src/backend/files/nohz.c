#include "backend/files/nohz.h"

#include <glob.h>
#include <sched.h>

#include "base/file.h"

/* The most that the kernel can be built for. */
enum {
	MOST_CPUS = 8192
};

void nohz_read_cpus(const char *root, cpu_list *cpus)
{
	autofree char *path = xasprintf("%s/sys/devices/system/cpu/nohz_full", root);
	char text[4096];
	struct error ignored;

	if (file_read(AT_FDCWD, path, text, sizeof(text)) ||
	    parse_cpus("nohz_full", text, cpus, &ignored))
		cpus->len = 0;
}

static bool may_run_on(pid_t tid, const cpu_list *cpus)
{
	cpu_set_t allowed[MOST_CPUS / CPU_SETSIZE];

	if (sched_getaffinity(tid, sizeof(allowed), allowed))
		return false;
	vec_each(cpu, cpus)
		if (CPU_ISSET_S(*cpu, sizeof(allowed), allowed))
			return true;
	return false;
}

void nohz_update_threads(const cpu_list *cpus)
{
	glob_t threads;

	if (!cpus->len || glob("/proc/[0-9]*/task/[0-9]*", GLOB_NOSORT, NULL, &threads))
		return;
	for (size_t i = 0; i < threads.gl_pathc; i++) {
		const char *thread = threads.gl_pathv[i];
		char unused[16];

		if (!may_run_on((pid_t)strtol(strrchr(thread, '/') + 1, NULL, 10), cpus))
			continue;
		autofree char *path = xasprintf("%s/stat", thread);

		file_read(AT_FDCWD, path, unused, sizeof(unused));
	}
	globfree(&threads);
}
