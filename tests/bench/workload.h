/* What the benchmark's small programs share. Any failure ends the program, with its cause. */
#pragma once

#include <errno.h>
#include <error.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

static inline void require(bool ok, const char *what)
{
	if (ok)
		return;
	error(0, errno, "%s", what);
	exit(1);
}

static inline long number(const char *text)
{
	return strtol(text, NULL, 10);
}

static inline void join_cgroup(const char *directory)
{
	require(!chdir(directory), directory);
	const int fd = open("cgroup.procs", O_WRONLY | O_CLOEXEC);

	require(fd >= 0 && write(fd, "0", 1) == 1 && !close(fd) && !chdir("/"), directory);
}

/* Returns true in the child, which dies with its parent. */
static inline bool fork_follower(void)
{
	const pid_t child = fork();

	require(child >= 0, "fork");
	if (!child)
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	return !child;
}

/* Takes one fault for each page. */
static inline void touch_pages(long pages)
{
	const long size = sysconf(_SC_PAGESIZE);
	char *memory = mmap(NULL, (size_t)(pages * size), PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	require(memory != MAP_FAILED, "mmap");
	madvise(memory, (size_t)(pages * size), MADV_NOHUGEPAGE);
	for (long page = 0; page < pages; page++)
		((volatile char *)memory)[page * size] = 1;
	munmap(memory, (size_t)(pages * size));
}
