/*
 * `pingpong CPU CGROUP CGROUP`: two processes that pass a message to and fro on one CPU. They last
 * through a whole comparison, so that their layout in memory is the same for every monitor.
 * The control is a write and a read of a pipe with no switch, which tells the CPU's present speed.
 *
 * Each line of input gets one of output:
 *   time BURSTS   for each burst, the ns of a switch and of the control; then the number of
 *                 switches that the first process made
 *   toggle MAP    for each of many pairs of bursts, how many ns longer a switch is with this CPU
 *                 enabled in MAP, the id of a cgperf's map `cpus`
 *   touch PAGES   an empty line, once each process has taken that many faults
 */
#include <bpf/bpf.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "accounts.h"
#include "base/clock.h"
#include "workload.h"

/* Long enough for every burst to include what cgperf does once in 251 switches. */
enum {
	TRIPS = 128
};

enum {
	TOGGLED_PAIRS = 256
};

struct channel {
	int in, out;
};

/* The message is the number of pages to touch. */
static void trip(struct channel channel, int pages)
{
	require(write(channel.out, &pages, sizeof(pages)) == sizeof(pages) &&
			read(channel.in, &pages, sizeof(pages)) == sizeof(pages),
		"ping");
}

static void answer(struct channel channel)
{
	int pages;

	while (read(channel.in, &pages, sizeof(pages)) == sizeof(pages)) {
		if (pages)
			touch_pages(pages);
		require(write(channel.out, &pages, sizeof(pages)) == sizeof(pages), "pong");
	}
}

static long switches_so_far(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return usage.ru_nvcsw + usage.ru_nivcsw;
}

static double time_trips(struct channel channel, int trips)
{
	const uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);

	for (int i = 0; i < trips; i++)
		trip(channel, 0);
	return (double)(clock_ns(CLOCK_MONOTONIC) - start_ns) / trips;
}

static void time_bursts(struct channel channel, struct channel mirror, long bursts)
{
	const long before = switches_so_far();

	for (long burst = 0; burst < bursts; burst++) {
		const double switch_ns = time_trips(channel, TRIPS) / 2;

		printf("%.1f %.2f ", switch_ns, time_trips(mirror, TRIPS));
	}
	printf("%ld", switches_so_far() - before);
}

/* Each burst begins and ends in this process, so the hook finds its CPU as it left it. */
static void time_toggled(struct channel channel, long map_id)
{
	const int cpu = sched_getcpu(), map = bpf_map_get_fd_by_id((uint32_t)map_id);
	const size_t size = (size_t)(cpu + 1) * sizeof(struct accounts_cpu);
	struct accounts_cpu *cpus = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, map, 0);

	require(cpus != MAP_FAILED, "mapping cgperf's accounts");
	volatile struct accounts_cpu *state = &cpus[cpu];

	for (int pair = 0; pair < TOGGLED_PAIRS; pair++) {
		double switch_ns[2];

		/* They take turns to go first, which cancels a drift. */
		for (int burst = 0; burst < 2; burst++) {
			const int enabled = (pair + burst) % 2;

			state->enabled = enabled;
			switch_ns[enabled] = time_trips(channel, TRIPS) / 2;
		}
		printf("%.1f ", switch_ns[1] - switch_ns[0]);
	}
	state->enabled = 1;
	munmap(cpus, size);
	close(map);
}

static void obey(struct channel channel)
{
	char line[64];
	int mirror[2];

	require(!pipe(mirror), "pipe");
	trip(channel, 0);
	while (fgets(line, sizeof(line), stdin)) {
		const long count = number(line + strcspn(line, " "));

		if (!strncmp(line, "time ", 5)) {
			time_bursts(channel, (struct channel){ mirror[0], mirror[1] }, count);
		} else if (!strncmp(line, "toggle ", 7)) {
			time_toggled(channel, count);
		} else {
			touch_pages(count);
			trip(channel, (int)count);
		}
		putchar('\n');
		fflush(stdout);
	}
}

int main(int argc, char **argv)
{
	int there[2], back[2];
	cpu_set_t cpus;

	require(argc == 4, "usage: pingpong CPU CGROUP CGROUP");
	CPU_ZERO(&cpus);
	CPU_SET(number(argv[1]), &cpus);
	require(!sched_setaffinity(0, sizeof(cpus), &cpus), "sched_setaffinity");
	require(!pipe(there) && !pipe(back), "pipe");
	if (fork_follower()) {
		join_cgroup(argv[3]);
		answer((struct channel){ there[0], back[1] });
		return 0;
	}
	close(back[1]);
	join_cgroup(argv[2]);
	obey((struct channel){ back[0], there[1] });
	return 0;
}
