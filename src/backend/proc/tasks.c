#include "backend/proc/tasks.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

/* The kernel's PROC_PID_INIT_INO. */
#define FIRST_PID_NAMESPACE 0xEFFFFFFCU

enum {
	FIELDS_FROM_STATE_TO_START = 19
};

void tasks_list(const struct hierarchy *hierarchy, const struct node *node, bool threads,
		task_id_list *ids)
{
	const char *name = !threads ? "cgroup.procs" : hierarchy->id ? "tasks" : "cgroup.threads";
	const int directory = hierarchy_open_same(hierarchy, node);

	ids->len = 0;
	if (directory < 0)
		return;
	const int fd = openat(directory, name, O_RDONLY | O_CLOEXEC);

	close(directory);
	if (fd < 0)
		return;
	FILE *list = alloc_check(fdopen(fd, "r"));

	/* A task of another PID namespace is listed as 0. */
	for (char line[16]; fgets(line, sizeof(line), list);)
		if (*line != '0')
			vec_push(ids, (uint32_t)strtoul(line, NULL, 10));
	fclose(list);
}

int tasks_read_stat(uint32_t tid, struct task_stat *stat)
{
	autofree char *path = xasprintf("/proc/%u/task/%u/stat", tid, tid);
	char text[1024];
	const int result = file_read(AT_FDCWD, path, text, sizeof(text));

	if (result)
		return result;
	/* The name may itself hold spaces and brackets. */
	const char *name = strchr(text, '('), *end = strrchr(text, ')');

	if (!name || !end || end < name || strlen(end) < strlen(") R"))
		return -EINVAL;
	const char *field = end + 1;

	snprintf(stat->comm, sizeof(stat->comm), "%.*s", (int)(end - name - 1), name + 1);
	stat->state = field[1];
	for (int i = 0; field && i < FIELDS_FROM_STATE_TO_START; i++)
		field = strchr(field + 1, ' ');
	if (!field)
		return -EINVAL;
	stat->start_ns = strtoull(field, NULL, 10) * (NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK));
	return 0;
}

bool tasks_have_host_ids(void)
{
	struct stat status;

	return !stat("/proc/self/ns/pid", &status) && status.st_ino == FIRST_PID_NAMESPACE;
}

/* "0.10 0.20 0.30 1/THREADS 4321" */
uint32_t tasks_count_threads(void)
{
	char text[128] = "";

	file_read(AT_FDCWD, "/proc/loadavg", text, sizeof(text));
	const char *slash = strchr(text, '/');

	return slash ? (uint32_t)strtoul(slash + 1, NULL, 10) : 0;
}
