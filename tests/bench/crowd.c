/*
 * `crowd PERIOD_MS CGROUP...`: a process in each cgroup, which wakes once a period and takes a few
 * faults, a different number each time so that a screen of them keeps changing. Each writes one
 * byte once it is in its cgroup.
 */
#include "workload.h"

enum {
	MOST_PAGES = 8
};

static void live(const char *cgroup, long period_ms, unsigned int seed)
{
	join_cgroup(cgroup);
	require(write(STDOUT_FILENO, ".", 1) == 1, "write");
	close(STDOUT_FILENO);
	usleep((useconds_t)(rand_r(&seed) % (period_ms * 1000)));
	for (;;) {
		touch_pages(1 + rand_r(&seed) % MOST_PAGES);
		usleep((useconds_t)(period_ms * 1000));
	}
}

int main(int argc, char **argv)
{
	require(argc > 2 && number(argv[1]) > 0, "usage: crowd PERIOD_MS CGROUP...");
	for (int i = 2; i < argc; i++)
		if (fork_follower())
			live(argv[i], number(argv[1]), (unsigned int)i);
	close(STDOUT_FILENO);
	pause();
	return 0;
}
